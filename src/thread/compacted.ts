// What a compaction leaves of a transcript: in requests, and in a state that has had to shed weight.
import type { Compaction, PartAt, TranscriptState } from './format.ts';
import { ASK_USER, leftOut, type Message, type ToolOutput, textPart, type UserPart } from './messages.ts';
import { outputText } from './results.ts';

type AnyPart = Message['content'][number];

/** A result of up to this many characters is never cleared. */
const LARGE = 1000;
/** What is left of a longer one at each end, where a log says what it is and how it ended. */
const EDGE = 150;

function shortened(text: string, why: string): string {
  const gap = `\n[${text.length - 2 * EDGE} characters were ${why}.]\n`;
  return (text.slice(0, EDGE) + gap + text.slice(-EDGE)).toWellFormed();
}

function clearedOutput(output: ToolOutput): ToolOutput {
  const text =
    output.type === 'content'
      ? output.value.map((part) => (part.type === 'file' ? leftOut(part, 'it is old') : part).text).join('\n')
      : outputText(output);
  if (text.length <= LARGE && output.type !== 'content') return output;
  const value = text.length <= LARGE ? text : shortened(text, 'cleared from this old result');
  return { type: output.type.startsWith('error') ? 'error-text' : 'text', value };
}

const withParts = (message: Message, change: (part: AnyPart) => AnyPart): Message => {
  const content = message.content.map(change);
  return content.every((part, index) => part === message.content[index])
    ? message
    : ({ ...message, content } as Message);
};

function clearedPart(part: AnyPart): AnyPart {
  if (part.type !== 'tool-result' || part.toolName === ASK_USER) return part;
  const output = clearedOutput(part.output);
  return output === part.output ? part : { ...part, output };
}

const cleared = new WeakMap<Message, Message>();

/** A message without its large results. Those of a provider's own tools stay, since it reads their form. */
export function withResultsCleared(message: Message): Message {
  if (message.role !== 'tool') return message;
  if (!cleared.has(message)) cleared.set(message, withParts(message, clearedPart));
  return cleared.get(message) as Message;
}

/** A message that no request will hold again, with only enough left for a person to see what it was. */
export const withWeightShed = (message: Message, keepsArguments: boolean): Message =>
  withParts(message, (part) => {
    if ('mediaType' in part) return leftOut(part, 'the Thread was near its size limit');
    if ('text' in part)
      return part.text.length > 16 * LARGE ? { type: part.type, text: shortened(part.text, 'shed') } : part;
    if (part.type !== 'tool-call' || keepsArguments) return clearedPart(part);
    const written = JSON.stringify(part.input);
    return written.length > 16 * LARGE ? { ...part, input: { shed: shortened(written, 'shed') } } : part;
  });

/** The message that goes before what is left of history; `undefined` if there is nothing to say. */
export function headOf(
  { earlier, current, text }: Compaction,
  messageAt: (index: number) => Message,
): Message | undefined {
  const section = (title: string, places: readonly PartAt[]): UserPart[] =>
    places.length === 0
      ? []
      : [textPart(title), ...places.map(([at, part]) => messageAt(at).content[part] as UserPart)];
  const content = [
    ...section("[The user's earlier messages, word for word:]", earlier),
    ...(text ? [textPart(text)] : []),
    ...section("[The user's current request, word for word:]", current),
  ];
  return content.length > 0 ? { role: 'user', content } : undefined;
}

/** History as a request holds it. `messageAt` gives each message as it may be sent. */
export function sentHistory(
  { messages, compaction }: TranscriptState,
  messageAt: (index: number) => Message,
): Message[] {
  const head = compaction && headOf(compaction, messageAt);
  const sent = head ? [head] : [];
  for (let index = compaction?.from ?? 0; index < messages.length; index++)
    sent.push(index < (compaction?.cleared ?? 0) ? withResultsCleared(messageAt(index)) : messageAt(index));
  return sent;
}
