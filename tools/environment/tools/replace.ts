import { ToolError } from 'runchart';
import { LINE_END, withLineFeeds } from '../text.ts';

const MAX_LINES_NAMED = 5;

/** Where `part` starts in `text`, without overlaps. */
function placesOf(part: string, text: string): number[] {
  const places: number[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length)) places.push(at);
  return places;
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
  const first = text.indexOf(old);
  if (first < 0) {
    throw new ToolError(
      'old_text is not in the file. Read the file, and copy the text exactly: with its indentation, without line numbers.',
    );
  }
  const places = placesOf(old, text);
  // A second match that overlaps the first makes the place just as uncertain.
  if (!replace_all && text.includes(old, first + 1)) {
    const named = new Set(places.slice(0, MAX_LINES_NAMED).map((place) => lineAt(text, place)));
    throw new ToolError(
      `old_text is in the file more than once (line ${[...named].join(', ')}${places.length > MAX_LINES_NAMED ? ' and on' : ''}). Add text around it until it is unique, or set replace_all.`,
    );
  }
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
