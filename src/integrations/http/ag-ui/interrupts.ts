// A call that waits is an interrupt, and an entry of `resume` is its answer.
import { z } from 'zod';
import type { Answer } from '../../../../machines/domain.ts';
import { DECISION, decisionOf, parse } from '../body.ts';
import type { Chat } from '../chat.ts';
import { Refusal } from '../refusal.ts';
import type { Submission } from '../submit.ts';
import { callsOf, type Turn, type WaitingCall, waitingIn } from '../turns.ts';
import type { ResumeEntry, RunInput } from './body.ts';

/** A field that would be ignored, such as `editedArgs`, is refused. */
const PAYLOAD = DECISION.strict();

/** Interrupts have ids of their own, so that one that has been answered can still be traced to its call. */
const interruptId = ({ id, pending }: WaitingCall): string => (pending.id === id ? id : `${id}.${pending.id}`);

/** A wait that the caller cannot end is an interrupt too, or the browser would take the call for one that it is to run. */
export async function interruptOf(call: WaitingCall, chat: Chat): Promise<object> {
  const { toolCallId, tool } = call;
  const common = { id: interruptId(call), toolCallId };
  const wait = await chat.describe(call);
  if (!wait.canAnswer)
    return { ...common, reason: 'runchart:waiting', message: `${tool} is waiting.`, metadata: { runchart: wait } };
  return {
    ...common,
    reason: 'tool_call',
    message: wait.reason ?? `Approve ${tool}?`,
    responseSchema: z.toJSONSchema(wait.canRemember ? PAYLOAD : PAYLOAD.omit({ remember: true })),
    expiresAt: wait.expiresAt && new Date(wait.expiresAt).toISOString(),
    metadata: { runchart: wait },
  };
}

const decisionIn = ({ status, payload }: ResumeEntry, id: string): Answer =>
  decisionOf(id, status === 'cancelled' ? { approved: false } : parse(PAYLOAD, payload, 'The payload of a resume'));

/** A tool message holds only text. `read` makes a value of it. */
export function submissionOf(
  { user, resume, resultOf }: RunInput,
  chat: Chat,
  read: (text: string) => unknown,
): Submission {
  /** The waits for which an entry with no decision only asks how things stand. */
  const othersToAnswer = new Set<string>();

  async function check(turns: readonly Turn[], isNewMessage: boolean): Promise<void> {
    const ids = new Set(callsOf(turns).map(({ id }) => id));
    if ([...resume.keys()].some((id) => !ids.has(id.split('.')[0])))
      throw new Refusal(409, 'unknown_call', 'The resume names an interrupt that this thread never had.');
    const open: string[] = [];
    for (const call of waitingIn(turns)) {
      if (call.pending.kind === 'client') continue;
      if (await chat.canAnswer(call)) open.push(interruptId(call));
      else othersToAnswer.add(call.pending.id);
    }
    // A resume that addresses none of them is one that has been sent before.
    const missed = open.filter((id) => !resume.has(id));
    if (missed.length > 0 && (isNewMessage || missed.length < open.length))
      throw new Refusal(
        409,
        'calls_pending',
        `The resume must address every open interrupt, and misses ${missed.join(', ')}.`,
      );
  }

  function answerTo(call: WaitingCall): Answer | undefined {
    const { id, kind } = call.pending;
    if (kind === 'client') {
      const { text, error } = resultOf(call.toolCallId) ?? {};
      if (error !== undefined) return { type: 'reject', id, message: error };
      return text === undefined ? undefined : { type: 'resolve', id, value: read(text) };
    }
    const entry = resume.get(interruptId(call));
    if (!entry || (othersToAnswer.has(id) && (entry.status === 'cancelled' || entry.payload == null))) return undefined;
    return decisionIn(entry, id);
  }

  return { user, retries: true, check, answerTo };
}
