import type { Chat } from '../chat.ts';
import { contentOf, messageIdsOf, type Part, replyId, type Turn } from '../turns.ts';
import { type ChatMessage, type ChatPart, callPart, waitingPart } from './parts.ts';

/** Loading messages runs no client call, so none is handed over. */
async function partOf(part: Part, chat: Chat): Promise<ChatPart[]> {
  if (part.type === 'arguments') return [];
  if (part.type !== 'call') return ['text' in part ? { ...part, state: 'done' } : part];
  return [part.status === 'waiting' ? await waitingPart(part, chat, async () => true) : callPart(part)];
}

/** A chat as `useChat` takes it: all the steps of a turn are one assistant message. */
export async function messagesOf(turns: readonly Turn[], chat: Chat): Promise<ChatMessage[]> {
  const ids = messageIdsOf(turns);
  const messages: ChatMessage[] = [];
  for (const [turn, { message, steps }] of turns.entries()) {
    if (message)
      messages.push({
        id: ids[turn] as string,
        role: 'user',
        parts: message.content.flatMap((part) => contentOf(part) ?? []),
      });
    const parts: ChatPart[] = [];
    for (const step of steps) {
      parts.push({ type: 'step-start' });
      for (const part of step) parts.push(...(await partOf(part, chat)));
    }
    if (parts.length > 0) messages.push({ id: replyId(turn), role: 'assistant', parts });
  }
  return messages;
}
