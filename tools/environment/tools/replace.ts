import { ToolError } from 'runchart';
import { LINE_END, withLineFeeds } from '../text.ts';

const MAX_PLACES = 1_000_000;

/**
 * Every place where `part` starts in `text`, by Knuth, Morris and Pratt. On repetitive text `indexOf` takes the product
 * of their lengths, which for a long `old_text` would block the process for minutes.
 */
function* placesOf(part: string, text: string): Generator<number, undefined> {
  const borders = new Int32Array(part.length);
  const extend = (matched: number, code: number): number => {
    let length = matched;
    while (length > 0 && part.charCodeAt(length) !== code) length = borders[length - 1] as number;
    return part.charCodeAt(length) === code ? length + 1 : 0;
  };
  for (let at = 1; at < part.length; at++) borders[at] = extend(borders[at - 1] as number, part.charCodeAt(at));
  for (let at = 0, matched = 0; at < text.length; at++) {
    matched = extend(matched, text.charCodeAt(at));
    if (matched < part.length) continue;
    yield at + 1 - matched;
    matched = borders[matched - 1] as number;
  }
}

function lineAt(text: string, place: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at >= 0 && at < place; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

/** Maps rising places in the text with line feeds to places in `original`, where each CRLF takes one more. */
function mapperFor(original: string): (place: number) => number {
  let extra = 0;
  let next = original.indexOf('\r\n');
  return (place) => {
    for (; next >= 0 && next < place + extra; extra++) next = original.indexOf('\r\n', next + 2);
    return place + extra;
  };
}

/** Gives, for rising places, the end of the line that each is in. A last line without one takes the first line's. */
function lineEndsOf(text: string): (place: number) => string {
  const search = new RegExp(LINE_END, 'g');
  const first = LINE_END.exec(text)?.[0] ?? '\n';
  let found = { index: -1, end: first };
  return (place) => {
    if (found.index < place) {
      search.lastIndex = place;
      const match = search.exec(text);
      found = { index: match?.index ?? Infinity, end: match?.[0] ?? first };
    }
    return found.end;
  };
}

/** Spaces can matter, so a near match is pointed out and never edited. */
function whyAbsent(old: string, text: string): string {
  if (text === '') return 'The file is empty: use write_file.';
  const [bareOld, bareText] = [old, text].map((some) => some.replace(/[^\S\n]+/g, '')) as [string, string];
  const near = bareOld.trim() === '' ? undefined : placesOf(bareOld, bareText).next().value;
  return near === undefined
    ? 'Read the file, and copy the text exactly, without line numbers.'
    : `The text at line ${lineAt(bareText, near)} differs only in spaces or tabs, which may be at the ends of lines. Copy it exactly.`;
}

export interface Replacement {
  readonly old_text: string;
  readonly new_text: string;
  readonly replace_all: boolean;
}

/**
 * Any line end in `old_text` matches any in the file, because the model is shown none. New lines get the end of the
 * line that they are put into, and everything outside the matches stays exactly as it is.
 */
export function replaceText(original: string, { old_text, new_text, replace_all }: Replacement, maxLength: number) {
  const text = withLineFeeds(original);
  const old = withLineFeeds(old_text);
  const lines = new_text.split(LINE_END);
  const places: number[] = [];
  for (const place of placesOf(old, text)) {
    const last = places.at(-1);
    if (last !== undefined && !replace_all) {
      throw new ToolError(
        `old_text is in the file more than once, first at lines ${lineAt(text, last)} and ${lineAt(text, place)}. Add text around it until it is unique, or set replace_all.`,
      );
    }
    if (last === undefined || place >= last + old.length) places.push(place);
    if (places.length > MAX_PLACES) throw new ToolError('One edit can replace at most 1,000,000 places.');
  }
  const [first] = places;
  if (first === undefined) throw new ToolError(`old_text is not in the file. ${whyAbsent(old, text)}`);
  if (text.length + places.length * (new_text.length - old.length) > maxLength) {
    throw new ToolError('The edit would make the file larger than the limit of 64 MiB.');
  }

  const inOriginal = mapperFor(original);
  const lineEndAt = lineEndsOf(original);
  let edited = '';
  let from = 0;
  for (const place of places) {
    const start = inOriginal(place);
    edited += original.slice(from, start) + lines.join(lineEndAt(start));
    from = inOriginal(place + old.length);
  }
  return { edited: edited + original.slice(from), count: places.length, line: lineAt(text, first) };
}
