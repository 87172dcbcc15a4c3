import { hash } from 'node:crypto';
import type { UserPart } from '../../thread/messages.ts';
import type { Thread } from '../../thread/thread.ts';
import { type CallView, type Entry, viewOf } from '../../thread/view.ts';
import type { UserMessage } from './body.ts';
import { type ContentPart, contentPart } from './parts.ts';

/** A message from the browser, and every reply until the next one. The browser has those as one assistant message. */
export interface Turn {
  /** Left out in turn 0, which is whatever the host put in the Thread before the browser's first message. */
  readonly message?: { readonly id: string; readonly promptId: string; readonly content: readonly UserPart[] };
  readonly steps: (ContentPart | CallView)[][];
}

export const replyId = (turn: number): string => `reply-${turn}`;

/** With other content, the same message id is an edit, and so a new prompt. */
export const promptIdOf = ({ id, prompt }: UserMessage): string =>
  `${hash('sha256', JSON.stringify(prompt), 'base64url').slice(0, 16)} ${id}`;

const messageIdIn = (promptId: string): string | undefined => /^[\w-]{16} (.+)$/s.exec(promptId)?.[1];

const callsIn = (entries: readonly Entry[] = []): CallView[] =>
  entries.flatMap((entry) => (entry.type === 'reply' ? entry.parts.filter((part) => part.type === 'call') : []));

const hasAsked = ({ pending, answers, verdict }: CallView): boolean =>
  pending !== undefined || answers.length > 0 || verdict?.decision === 'ask';

/** The calls of a sub-agent that asked for an answer. They go by their own ids, since a provider's may repeat there. */
const surfacedBelow = ({ subagent }: CallView): CallView[] =>
  callsIn(subagent).flatMap((call) => [
    ...(hasAsked(call) ? [{ ...call, toolCallId: call.id as string }] : []),
    ...surfacedBelow(call),
  ]);

/** What a browser may see of a Thread. That leaves out notes for the model, and the host's own prompts. */
export function turnsOf(thread: Thread): Turn[] {
  const turns: Turn[] = [{ steps: [] }];
  for (const entry of viewOf(thread)) {
    if (entry.type === 'reply') {
      const step = entry.parts.flatMap<ContentPart | CallView>((part) =>
        part.type === 'call' ? [part, ...surfacedBelow(part)] : (contentPart(part) ?? []),
      );
      if (step.length > 0) turns.at(-1)?.steps.push(step);
    } else if (entry.type === 'prompt' && entry.id !== undefined) {
      const id = messageIdIn(entry.id);
      if (id !== undefined) turns.push({ message: { id, promptId: entry.id, content: entry.content }, steps: [] });
    }
  }
  return turns;
}

export const callsOf = (turns: readonly Turn[]): CallView[] =>
  turns.flatMap(({ steps }) => steps.flat().filter((part) => part.type === 'call'));
