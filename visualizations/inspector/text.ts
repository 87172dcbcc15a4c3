import { toJsonText } from '../../src/base/json.ts';
import type { Message, ToolOutput } from '../../src/thread/messages.ts';

const MAX_LENGTH = 32_768;

/** Keeps both ends, since the mark of a result that was cut is at its end. */
export function clipped(text: string): string {
  if (text.length <= MAX_LENGTH) return text;
  const [start, end] = [text.slice(0, MAX_LENGTH / 2), text.slice(-MAX_LENGTH / 2)];
  return `${start}\n[The inspector leaves out ${text.length - MAX_LENGTH} characters.]\n${end}`;
}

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
  return part.type === 'tool-result' ? `[Result of ${part.toolName}: ${shownOutput(part.output)}]` : undefined;
}

export const partsText = (parts: readonly Part[]): string =>
  clipped(parts.flatMap((part) => partText(part) ?? []).join('\n'));

export const shownOutput = (output: ToolOutput): string =>
  output.type === 'content' ? partsText(output.value) : shown(output.value);

export const replyText = (parts: readonly Part[]): { text: string; reasoning: string } => ({
  text: partsText(parts),
  reasoning: clipped(parts.flatMap((part) => (part.type === 'reasoning' ? part.text : [])).join('\n')),
});
