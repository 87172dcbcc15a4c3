// What a browser may see of a Thread, in no protocol's terms.
import { hash } from 'node:crypto';
import type { Outcome, PromptPart } from '../../../machines/domain.ts';
import type { JsonObject } from '../../base/json.ts';
import type { AssistantPart, ToolOutput, UserPart } from '../../thread/messages.ts';
import { type CallRef, recordAt, type Thread } from '../../thread/thread.ts';
import { type CallView, type Entry, type Pending, viewOf } from '../../thread/view.ts';

export interface Words {
  readonly type: 'text' | 'reasoning';
  readonly text: string;
}

export type Attachment =
  | { readonly type: 'file'; readonly mediaType: string; readonly url: string; readonly filename?: string }
  | { readonly type: 'source-url'; readonly sourceId: string; readonly url: string; readonly title?: string };

/** A call whose arguments the model is still writing, as JSON text. */
export interface Arguments {
  readonly type: 'arguments';
  readonly toolCallId: string;
  readonly tool: string;
  readonly text: string;
}

export interface KnownCall {
  readonly type: 'call';
  /** runchart's id, for a call that it dispatches. */
  readonly id?: string | undefined;
  readonly toolCallId: string;
  readonly tool: string;
  readonly input: JsonObject;
  /** The provider runs it. */
  readonly isProvided?: boolean | undefined;
}

export interface WaitingCall extends KnownCall {
  readonly status: 'waiting';
  readonly pending: Pending;
  /** It asks only because the browser had gone, so the chat's own user may answer. */
  readonly isUnattended: boolean;
  /** A client call that is unsafe to repeat. */
  readonly isHandedOnce: boolean;
}

export interface EndedCall extends KnownCall {
  readonly status: Outcome;
  /** Bounded, and free of credentials and of the text of exceptions. */
  readonly output: ToolOutput;
}

export type Call = (KnownCall & { readonly status: 'running' }) | WaitingCall | EndedCall;
export type Part = Words | Attachment | Arguments | Call;
/** One reply of the model's. It is never empty. */
export type Step = readonly Part[];

export interface UserMessage {
  readonly id: string;
  readonly prompt: readonly PromptPart[];
  /** The same, as a Thread keeps it. */
  readonly content: readonly UserPart[];
}

/** A message from the browser, and every reply until the next one. */
export interface Turn {
  /** Left out in turn 0, which is whatever the host put in the Thread before the browser's first message. */
  readonly message?: { readonly id: string; readonly promptId: string; readonly content: readonly UserPart[] };
  readonly steps: readonly Step[];
}

/** A chat that has no Thread yet. */
export const NO_TURNS: readonly Turn[] = [{ steps: [] }];

export const replyId = (turn: number): string => `reply-${turn}`;

/** With other content, the same message id is an edit, and so a new prompt. */
export const promptIdOf = ({ id, prompt }: { readonly id: string; readonly prompt: readonly object[] }): string =>
  `${hash('sha256', JSON.stringify(prompt), 'base64url').slice(0, 16)} ${id}`;

const messageIdIn = (promptId: string): string | undefined => /^[\w-]{16} (.+)$/s.exec(promptId)?.[1];

/** An id for each turn's message. An edit has the id of the message that it was meant to replace, which gives it up. */
export function messageIdsOf(turns: readonly Turn[]): string[] {
  const latest = new Map(turns.map(({ message }, turn) => [message?.id, turn]));
  return turns.map(({ message }, turn) =>
    message && latest.get(message.id) === turn ? message.id : `${message?.id}-${turn - 1}`,
  );
}

/** Provider options stay behind: they hold signatures and encrypted reasoning. */
export function contentOf(part: AssistantPart): Words | Attachment | undefined {
  if (part.type === 'text' || part.type === 'reasoning')
    return part.text ? { type: part.type, text: part.text } : undefined;
  if (part.type !== 'file') return undefined;
  const { mediaType, filename, data, url = `data:${mediaType};base64,${data}` } = part;
  return { type: 'file', mediaType, url, ...(filename && { filename }) };
}

export const asRunning = ({ id, toolCallId, tool, input, isProvided }: Omit<KnownCall, 'type'>): Call => ({
  type: 'call',
  id,
  toolCallId,
  tool,
  input,
  isProvided,
  status: 'running',
});

/** `wasUnattended` is what the call's own check found, which says nothing of a question inside it. */
export const asWaiting = (
  call: KnownCall,
  pending: Pending,
  wasUnattended: boolean,
  isHandedOnce = false,
): WaitingCall => ({
  ...call,
  input: pending.args,
  status: 'waiting',
  pending,
  isUnattended: wasUnattended && pending.name === undefined,
  isHandedOnce,
});

const errorText = (value: string): ToolOutput => ({ type: 'error-text', value });
/** What the model is told of such a call is advice for the model. */
const UNKNOWN = errorText('The outcome of this call is unknown. It may have taken effect.');
/** History keeps no result for a provider's call that was not approved. */
const NOT_RUN = errorText('The call was not run.');

export function asEnded(call: Omit<KnownCall, 'type'>, outcome: Outcome, output = NOT_RUN): EndedCall {
  const status = outcome === 'ok' && output.type.startsWith('error') ? 'failed' : outcome;
  return { ...asRunning(call), status, output: status === 'unknown' ? UNKNOWN : output };
}

/** The result that cleared up an unknown outcome is kept only in a note for the model. */
export const asSettled = (call: Omit<KnownCall, 'type'>, tookEffect: boolean): EndedCall =>
  tookEffect
    ? asEnded(call, 'ok', { type: 'json', value: null })
    : asEnded(call, 'failed', errorText('The call did not take effect.'));

/** A call shows one of its waits at a time, and first one that a person can end. */
export const foremost = (waits: readonly (Pending | undefined)[]): Pending | undefined =>
  waits.find((wait) => wait?.kind === 'approval') ?? waits.find((wait) => wait !== undefined);

function callOf(thread: Thread, view: CallView, toolCallId: string): Call {
  const { id, tool, status, output, providerExecuted: isProvided } = view;
  const pending = foremost([view.pending, ...view.steps.map((step) => step.pending)]);
  const call = asRunning({ id, toolCallId, tool, input: view.edit ?? view.written, isProvided });
  if (pending) {
    const isHandedOnce =
      pending.kind === 'client' && recordAt(thread.find(id as string) as CallRef).started?.idempotency === 'none';
    return asWaiting(call, pending, view.verdict?.by === 'unattended', isHandedOnce);
  }
  const settledBy = view.settled ? view.answers.at(-1)?.type : undefined;
  if (settledBy === 'resolve' || settledBy === 'reject') return asSettled(call, settledBy === 'resolve');
  if (status === 'queued' || status === 'waiting' || status === 'answered' || status === 'started') return call;
  // An approved call of the provider's own goes on until a later reply has its result.
  return status === 'ok' && output === undefined ? call : asEnded(call, status, output);
}

const callsIn = (entries: readonly Entry[] = []): CallView[] =>
  entries.flatMap((entry) => (entry.type === 'reply' ? entry.parts.filter((part) => part.type === 'call') : []));

const hasAsked = ({ pending, answers, verdict, steps }: CallView): boolean =>
  pending !== undefined ||
  answers.length > 0 ||
  verdict?.decision === 'ask' ||
  steps.some(({ kind }) => kind !== 'work' && kind !== 'undo');

/** The calls of a sub-agent that have had to wait. They go by their own ids, since a provider's may repeat there. */
const surfacedBelow = (thread: Thread, { subagent }: CallView): Call[] =>
  callsIn(subagent).flatMap((call) => [
    ...(hasAsked(call) ? [callOf(thread, call, call.id as string)] : []),
    ...surfacedBelow(thread, call),
  ]);

/** This leaves out notes for the model, and the host's own prompts. */
export function turnsOf(thread: Thread): Turn[] {
  let steps: Step[] = [];
  const turns: Turn[] = [{ steps }];
  for (const entry of viewOf(thread)) {
    if (entry.type === 'reply') {
      const step: Part[] = [];
      for (const part of entry.parts) {
        const shown = part.type === 'call' ? callOf(thread, part, part.toolCallId) : contentOf(part);
        if (shown) step.push(shown);
        if (part.type === 'call' && part.subagent) step.push(...surfacedBelow(thread, part));
      }
      if (step.length > 0) steps.push(step);
    } else if (entry.type === 'prompt' && entry.id !== undefined) {
      const id = messageIdIn(entry.id);
      if (id === undefined) continue;
      steps = [];
      turns.push({ message: { id, promptId: entry.id, content: entry.content }, steps });
    }
  }
  return turns;
}

export const callsOf = (turns: readonly Turn[]): Call[] =>
  turns.flatMap(({ steps }) => steps.flat().filter((part) => part.type === 'call'));

export const waitingIn = (turns: readonly Turn[]): WaitingCall[] =>
  callsOf(turns).filter((call) => call.status === 'waiting');

/** The same steps, with some of the calls that wait shown as running, so that nobody is asked about them. */
export const withoutWaits = (steps: readonly Step[], isHidden: (pending: Pending) => boolean): Step[] =>
  steps.map((step) =>
    step.map((part) =>
      part.type === 'call' && part.status === 'waiting' && isHidden(part.pending) ? asRunning(part) : part,
    ),
  );
