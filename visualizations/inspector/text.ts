import { toJsonText } from '../../src/base/json.ts';
import { type Message, type ToolOutput, textPart } from '../../src/thread/messages.ts';

const MAX_LENGTH = 32_768;

/** Keeps both ends, since the mark of a result that was cut is at its end. */
export function clipped(text: string): string {
  if (text.length <= MAX_LENGTH) return text;
  const [start, end] = [text.slice(0, MAX_LENGTH / 2), text.slice(-MAX_LENGTH / 2)];
  // The mark of a result that was cut for the model is in the middle too.
  const [mark = '\n'] = /\n\[cut: \d+ bytes in all\]\n/.exec(text.slice(start.length, -end.length)) ?? [];
  return `${start}\n[The inspector leaves out ${text.length - MAX_LENGTH} characters.]${mark}${end}`;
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

function linesOf(part: Part): string[] {
  if (part.type === 'text') return [part.text];
  if (part.type === 'file') return [`[A file: ${[part.filename, part.mediaType].filter(Boolean).join(', ')}]`];
  if (part.type === 'tool-call') return [`[Call of ${part.toolName}: ${shown(part.input)}]`];
  if (part.type === 'tool-result') return [`[Result of ${part.toolName}: ${shownOutput(part.output)}]`];
  return [];
}

export const partsText = (parts: readonly Part[]): string => clipped(parts.flatMap(linesOf).join('\n'));

export const shownOutput = (output: ToolOutput): string =>
  output.type === 'content' ? partsText(output.value) : shown(output.value);

/** Unlike `partsText`, it has the reasoning too. */
export const messageText = ({ content }: Message): string =>
  partsText(content.map((part) => (part.type === 'reasoning' ? textPart(`[Reasoning: ${part.text}]`) : part)));
