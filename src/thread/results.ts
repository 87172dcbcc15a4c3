import type { BoundedResult } from './format.ts';
import { type ToolOutput, textOf, textPart } from './messages.ts';

/** The longest start of `text` that fits in `maxBytes` of UTF-8 and splits no character. */
function startOf(text: string, maxBytes: number): string {
  const start = text.slice(0, maxBytes);
  const { read } = new TextEncoder().encodeInto(start, new Uint8Array(Math.min(maxBytes, 3 * start.length)));
  // A slice would keep the whole text alive, and could end in half a pair.
  return Buffer.from(text.slice(0, read)).toString();
}

/** The longest end of `text` that fits in `maxBytes` of UTF-8 and splits no character. */
function endOf(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text.slice(Math.max(0, text.length - maxBytes)));
  let from = Math.max(0, bytes.length - maxBytes);
  while (((bytes[from] ?? 0) & 0xc0) === 0x80) from++;
  return bytes.toString('utf8', from);
}

export function outputText(output: ToolOutput): string {
  if (output.type === 'content') return textOf(output.value);
  return typeof output.value === 'string' ? output.value : JSON.stringify(output.value);
}

/**
 * The start and the end of `text`, where a log says how it ended, in at most `maxBytes` with the mark between them.
 * Only a limit smaller than the mark itself is exceeded. A second cut takes out the middle, and the first mark with it.
 */
export function cutText(text: string, maxBytes: number, wholeBytes: number): string {
  const mark = `\n[cut: ${wholeBytes} bytes in all]\n`;
  const room = Math.max(0, maxBytes - mark.length);
  return startOf(text, Math.ceil(room / 2)) + mark + endOf(text, Math.floor(room / 2));
}

/** Cuts a result's text to `maxBytes`. Media is not counted, and stays. */
export function cut(result: BoundedResult, maxBytes: number): BoundedResult {
  if (result.bytes <= maxBytes) return result;
  const { output, cutFrom = result.bytes } = result;
  const value = cutText(outputText(output), maxBytes, cutFrom);
  const bytes = Buffer.byteLength(value);
  if (output.type !== 'content') {
    return { output: { type: output.type.startsWith('error') ? 'error-text' : 'text', value }, bytes, cutFrom };
  }
  const media = output.value.filter((part) => part.type === 'file');
  return { output: { type: 'content', value: [textPart(value), ...media] }, bytes, cutFrom };
}

export const textResult = (type: 'text' | 'error-text', text: string): BoundedResult => ({
  output: { type, value: text.toWellFormed() },
  bytes: Buffer.byteLength(text),
});

/**
 * The size to cut a step's results to, so that together they fit in `budget`. Small results stay whole and the large
 * ones share the rest equally, whichever finished first.
 */
export function fairShare(sizes: readonly number[], budget: number): number {
  let total = 0;
  for (const size of sizes) total += size;
  if (total <= budget) return Infinity;
  let left = budget;
  let count = sizes.length;
  for (const size of sizes.toSorted((a, b) => a - b)) {
    if (size * count > left) break;
    left -= size;
    count--;
  }
  return Math.floor(left / count);
}

/** A text of about this many characters at most: its start and its end. */
export const ends = (text: string, most: number): string =>
  text.length <= most ? text : `${text.slice(0, most / 2)}\n[…]\n${text.slice(-most / 2)}`.toWellFormed();
