import { ToolError } from 'runchart';
import { decoded, lossNotes } from '../../encoding.ts';
import { withLineFeeds } from '../text.ts';

export interface Range {
  readonly offset: number;
  readonly limit: number;
  readonly column: number;
  readonly encoding: string | undefined;
}

/** A file's text in pieces, without its BOM and with LF for every line end. */
async function* textOf(chunks: AsyncIterable<Uint8Array>, encoding: string | undefined): AsyncGenerator<string> {
  let afterReturn = false;
  for await (const text of decoded(chunks, encoding)) {
    yield withLineFeeds(afterReturn && text.startsWith('\n') ? text.slice(1) : text);
    if (text !== '') afterReturn = text.endsWith('\r');
  }
}

/** The text from a line and column on, up to just past `length` characters. What comes before is not kept. */
async function textFrom(pieces: AsyncIterable<string>, { offset, column }: Range, length: number) {
  let [line, skip, text, lineIsOpen] = [1, column - 1, '', false];
  for await (const piece of pieces) {
    if (piece !== '') lineIsOpen = !piece.endsWith('\n');
    let at = 0;
    for (; line < offset; line++) {
      at = piece.indexOf('\n', at) + 1;
      if (at === 0) break;
    }
    if (line < offset) continue;
    if (skip > 0) {
      const feed = piece.indexOf('\n', at);
      const skipped = Math.min(skip, (feed < 0 ? piece.length : feed) - at);
      at += skipped;
      skip = feed < 0 ? skip - skipped : 0;
    }
    text += piece.slice(at, at + length + 1);
    if (text.length > length) break;
  }
  return { text, linesSeen: lineIsOpen ? line : line - 1 };
}

/** Numbered lines in about `maxBytes`. A line that is longer than that is paged too, so all of a file can be read. */
export async function pageOf(chunks: AsyncIterable<Uint8Array>, range: Range, maxBytes: number): Promise<string> {
  const { offset, limit, column, encoding } = range;
  const { text, linesSeen } = await textFrom(textOf(chunks, encoding), range, maxBytes);
  if (text === '') {
    if (linesSeen === 0) return '[The file is empty.]';
    throw new ToolError(`That is past the end of the file, whose last line is ${linesSeen}.`);
  }

  const page: string[] = [];
  let room = maxBytes;
  let next: string | undefined;
  for (const [index, line] of text.replace(/\n$/, '').split('\n').entries()) {
    const numbered = `${offset + index}\t${line}`;
    room -= Buffer.byteLength(numbered) + 1;
    if (room >= 0 && index < limit) {
      page.push(numbered);
      continue;
    }
    next = `offset ${offset + index}`;
    if (index === 0) {
      const { read } = new TextEncoder().encodeInto(line, new Uint8Array(maxBytes));
      page.push(`${offset}\t${line.slice(0, read)}`);
      next += ` and column ${column + read}`;
    }
    break;
  }
  page.push(...lossNotes(page.join(''), encoding));
  if (next) page.push(`[There is more. Go on with ${next}.]`);
  return page.join('\n');
}
