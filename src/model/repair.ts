import { isLocalCall, type Message, textPart } from '../thread/messages.ts';
import { hasSubstance } from './reply.ts';

type AnyPart = Message['content'][number];

const LEFT_OUT: Message = { role: 'user', content: [textPart('[Earlier messages were left out.]')] };

const idsOf = (message: Message | undefined, keep: (part: AnyPart) => boolean): Set<string> =>
  new Set(message?.content.flatMap((part) => (keep(part) && 'toolCallId' in part ? part.toolCallId : [])));

/**
 * Makes history sendable again after a hook has cut it: no call without its result, no result without its call,
 * no empty message, and a user message first.
 */
export function repairHistory(messages: readonly Message[]): Message[] {
  const repaired: Message[] = [];
  const providerCalls = new Set<string>();
  for (const [index, message] of messages.entries()) {
    const [before, after] = [messages[index - 1], messages[index + 1]];
    let keep = (_part: AnyPart): boolean => true;
    if (message.role === 'assistant') {
      const answered = idsOf(after?.role === 'tool' ? after : undefined, () => true);
      for (const id of idsOf(message, (part) => part.type === 'tool-call' && !isLocalCall(part))) providerCalls.add(id);
      keep = (part) =>
        isLocalCall(part)
          ? answered.has(part.toolCallId)
          : part.type !== 'tool-result' || providerCalls.has(part.toolCallId);
    } else if (message.role === 'tool') {
      const asked = idsOf(before, isLocalCall);
      keep = (part) => (part.type === 'tool-result' ? asked.has(part.toolCallId) : before?.role === 'assistant');
    }
    const content = (message.content as readonly AnyPart[]).filter(keep);
    if (!content.some(hasSubstance)) continue;
    repaired.push(content.length === message.content.length ? message : ({ ...message, content } as Message));
  }
  return repaired[0]?.role === 'user' ? repaired : [LEFT_OUT, ...repaired];
}
