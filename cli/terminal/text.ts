import { toJsonText } from '../../src/json.ts';

/** Written as JSON would write it, so that JSON text stays valid and keeps its value. */
const escaped = (found: string): string =>
  found
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');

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
  const text = indent ? JSON.stringify(JSON.parse(compact), null, indent) : compact;
  return text.replace(/(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu, escaped);
}

/** A word of a command that a person can paste into a POSIX shell. */
export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${printable(word).replaceAll("'", "'\\''")}'`;

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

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
