import { toJsonText } from '../../src/json.ts';
import type { Message } from '../../src/thread/messages.ts';

const MAX_LENGTH = 32_768;

/** The start of a long text is copied, since a slice would keep all of it in memory. */
export const clipped = (text: string): string =>
  text.length <= MAX_LENGTH
    ? text
    : `${structuredClone(text.slice(0, MAX_LENGTH))}\n[The inspector leaves out ${text.length - MAX_LENGTH} more characters.]`;

/** A tool may return anything, a cycle included. */
export function shown(value: unknown): string {
  try {
    return clipped(typeof value === 'string' ? value : toJsonText(value));
  } catch {
    return '[A value that is not JSON.]';
  }
}

type Part = Message['content'][number];

function partText(part: Part): string | undefined {
  if (part.type === 'text') return part.text;
  if (part.type === 'file') return `[A file: ${[part.filename, part.mediaType].filter(Boolean).join(', ')}]`;
  if (part.type === 'tool-call' && part.providerExecuted)
    return `[The provider ran ${part.toolName}: ${shown(part.input)}]`;
  return part.type === 'tool-result' ? `[Result of ${part.toolName}: ${shown(part.output.value)}]` : undefined;
}

export const partsText = (parts: readonly Part[]): string =>
  clipped(parts.flatMap((part) => partText(part) ?? []).join('\n'));

export const replyText = (parts: readonly Part[]): { text: string; reasoning: string } => ({
  text: partsText(parts),
  reasoning: clipped(parts.flatMap((part) => (part.type === 'reasoning' ? part.text : [])).join('\n')),
});
