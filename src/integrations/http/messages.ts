import type { ToolOutput } from '../../thread/messages.ts';
import type { CallView, Pending } from '../../thread/view.ts';
import {
  type CallPart,
  type ChatMessage,
  type ChatPart,
  contentPart,
  endedPart,
  runningPart,
  type Step,
  waitingPart,
} from './parts.ts';
import { replyId, type Turn } from './turns.ts';

/** Whether a call that waits is this browser's to answer. `undefined` shows it as running, as when it has just answered. */
export type Offer = (pending: Pending) => Promise<boolean | undefined>;

/** History keeps no result for a provider's call that was not approved. */
const NOT_RUN: ToolOutput = { type: 'error-text', value: 'The call was not run.' };

async function callPart(view: CallView, offer: Offer): Promise<CallPart> {
  const { id, toolCallId, status, pending } = view;
  const call = { toolCallId, toolName: view.tool, input: view.edit ?? view.written };
  const isOffered = pending && (await offer(pending));
  if (pending && isOffered !== undefined) return waitingPart(call, pending, isOffered);
  const output = view.output ?? (['denied', 'failed', 'cancelled', 'unknown'].includes(status) ? NOT_RUN : undefined);
  return output ? endedPart(call, output, status === 'denied' ? id : undefined) : runningPart(call);
}

export const stepsOf = ({ steps }: Turn, offer: Offer): Promise<Step[]> =>
  Promise.all(
    steps.map((step) => Promise.all(step.map((part) => (part.type === 'call' ? callPart(part, offer) : part)))),
  );

/** A chat as `useChat` takes it. */
export async function messagesOf(turns: readonly Turn[], offer: Offer): Promise<ChatMessage[]> {
  const latest = new Map(turns.map(({ message }) => [message?.id, message]));
  const messages: ChatMessage[] = [];
  for (const [index, turn] of turns.entries()) {
    const { message } = turn;
    if (message) {
      // An edited message comes with the id of the one that it was meant to replace.
      const id = latest.get(message.id) === message ? message.id : `${message.id}-${index - 1}`;
      const parts = message.content.flatMap((part) =>
        part.type === 'text' ? { type: part.type, text: part.text } : (contentPart(part) ?? []),
      );
      messages.push({ id, role: 'user', parts });
    }
    const parts = (await stepsOf(turn, offer)).flatMap((step): ChatPart[] => [{ type: 'step-start' }, ...step]);
    if (parts.length > 0) messages.push({ id: replyId(index), role: 'assistant', parts });
  }
  return messages;
}
