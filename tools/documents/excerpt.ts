import { type ConvertedDocument, ModelRetry, type ToolContext } from 'runchart';
import { z } from 'zod';

/** Room for the note that says where to go on. */
const NOTE_BYTES = 128;
const MIN_BYTES = 64;

export const OFFSET = z
  .int()
  .min(0)
  .default(0)
  .describe('Where to go on reading a long text, as an earlier result said.');

/** As much of a document, from `offset` on, as fits in one result, and how to get the rest. */
export function excerpt(
  { text, title }: ConvertedDocument,
  offset: number,
  ctx: ToolContext,
  notes: readonly string[] = [],
): string {
  if (offset > 0 && offset >= text.length)
    throw new ModelRetry(`The offset must be below ${text.length}, the length of the text.`);
  const lines = title ? [`Title: ${title.slice(0, 200)}`, ...notes] : notes;
  const head = lines.length > 0 ? `${lines.join('\n')}\n\n` : '';
  const budget = Math.min(ctx.limits.resultBytes, ctx.limits.stepResultBytes, 2 ** 26);
  const room = new Uint8Array(Math.max(MIN_BYTES, budget - Buffer.byteLength(head) - NOTE_BYTES));
  const end = offset + new TextEncoder().encodeInto(text.slice(offset), room).read;
  const more =
    end < text.length ? `\n\n[Cut at character ${end} of ${text.length}. Call again with offset ${end} for more.]` : '';
  return `${head}${text.slice(offset, end) || '[It holds no text.]'}${more}`;
}
