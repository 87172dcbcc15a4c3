import { messageOf, RunchartError } from '../../src/base/errors.ts';
import { toJsonText } from '../../src/base/json.ts';
import { escaped, visible } from '../../visualizations/wording.ts';

/** Text with no way to move the cursor, change the terminal or reorder what is shown. Line ends and tabs stay. */
export const printable = (text: string): string =>
  text.replaceAll('\r', '').replace(/(?![\n\t])[\p{Cc}\u202A-\u202E\u2066-\u2069]/gu, escaped);

/** One printable line, cut at `length` characters. */
export function oneLine(text: string, length = Infinity): string {
  const kept = text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
  return printable(kept.replace(/\s+/g, ' ').trim());
}

/** JSON in which no character is invisible: what a person reads is what a call gets. */
export function visibleJson(value: unknown, indent?: number): string {
  const compact = toJsonText(value);
  return visible(indent ? JSON.stringify(JSON.parse(compact), null, indent) : compact);
}

export function parseJson(what: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new RunchartError('invalid_input', `${what} is not JSON: ${messageOf(error)}`);
  }
}

/** A word of a command that a person can paste into a POSIX shell. */
export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${printable(word).replaceAll("'", "'\\''")}'`;

/** Columns that line up. The last is not padded. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell)));
  const widths: number[] = [];
  for (const row of cells) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  return cells.map((row) =>
    row
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}
