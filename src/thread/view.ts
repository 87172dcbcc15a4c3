import type { Outcome } from '../../machines/domain.ts';
import { copyPlain, type Json, type JsonObject } from '../base/json.ts';
import { stepsOf } from './body.ts';
import {
  type AnswerRecord,
  type CallRecord,
  type EndedCall,
  type Mark,
  type Step,
  signalOf,
  type Verdict,
} from './format.ts';
import type { AssistantPart, ToolCallPart, ToolOutput, ToolResultPart, UserPart } from './messages.ts';
import { textOf } from './messages.ts';
import { describeQuorums } from './quorum.ts';
import {
  argsAt,
  type CallRef,
  callAt,
  isUnknown,
  ownWaitOf,
  partOf,
  recordAt,
  type Thread,
  type Transcript,
  waitOf,
} from './thread.ts';

/** A call that waits, or a wait inside one. */
export interface Pending {
  /** What an answer must name. It is the call's own id, unless the call has had to wait again or the wait is inside it. */
  readonly id: string;
  /** Set when `id` is not the call's own. */
  readonly callId?: string;
  readonly kind: 'approval' | 'client' | 'event' | 'timer';
  /** The name that the tool gave to `ctx.ask`, `ctx.waitFor` or `ctx.sleep`. A signal with this name answers an event. */
  readonly name?: string;
  readonly tool: string;
  readonly toolId: string;
  /** As validated, and so as the tool will get them. */
  readonly args: JsonObject;
  /** What a managed tool's call would touch. */
  readonly resources?: readonly string[];
  readonly reason?: string;
  readonly details?: Json;
  /** How many people must approve, which ones may, and who has so far. They are left out if one approval will do. */
  readonly needs?: number;
  readonly approvers?: readonly string[];
  readonly approvedBy?: readonly string[];
  /** For a client tool with `idempotency: 'key'`. */
  readonly idempotencyKey?: string;
  /** Milliseconds since the epoch, as is `expiresAt`, when an approval or an event is too late or a timer is due. */
  readonly createdAt: number;
  readonly expiresAt?: number;
}

/** A call, or a step inside one, that may or may not have had its effect. */
export interface UnknownCall {
  readonly id: string;
  /** For a step: its call, and its name. An undo's is `undo <name>`. */
  readonly callId?: string;
  readonly step?: string;
  readonly tool: string;
  readonly toolId: string;
  readonly args: JsonObject;
  readonly idempotencyKey: string;
}

/** Something that a body did or waits for, as it stands. */
export interface StepView extends Pick<CallView, 'status' | 'pending' | 'answers' | 'tries' | 'output'> {
  readonly id: string;
  readonly name: string;
  readonly kind: Step['kind'];
}

/** A call of a reply, as it stands. */
export interface CallView {
  readonly type: 'call';
  /** Left out, with `toolId`, for a call that runchart does not dispatch: the provider's own, or the output's. */
  readonly id?: string | undefined;
  readonly toolId?: string | undefined;
  readonly tool: string;
  /** The provider's id. It is unique only within one transcript. */
  readonly toolCallId: string;
  readonly providerExecuted: boolean;
  /** What the model wrote. */
  readonly written: JsonObject;
  /** What an approver put in its place, even if no Run has acted on that answer yet. */
  readonly edit: JsonObject | undefined;
  /** A call is `answered` from when an answer is saved until a Run acts on it, and `started` once its intent is. */
  readonly status: 'queued' | 'waiting' | 'answered' | 'started' | Outcome;
  /** Its outcome was unknown, and has since been cleared up. */
  readonly settled: boolean;
  /** Its own wait, or else the first among its steps. */
  readonly pending: Pending | undefined;
  readonly verdict: Verdict | undefined;
  readonly answers: readonly AnswerRecord[];
  readonly tries: number;
  /** What the model is given, once there is a result. */
  readonly output: ToolOutput | undefined;
  readonly subagent: readonly Entry[] | undefined;
  readonly steps: readonly StepView[];
}

export type Entry =
  | { readonly type: 'prompt'; readonly id: string | undefined; readonly content: readonly UserPart[] }
  /** Words that runchart wrote for the model. */
  | { readonly type: 'note'; readonly text: string }
  | {
      readonly type: 'reply';
      readonly message: number;
      readonly parts: readonly (Exclude<AssistantPart, ToolCallPart | ToolResultPart> | CallView)[];
    };

export const keyOf = ({ id, started }: CallRecord): string => started?.key ?? id;

export function pendingAt(ref: CallRef): Pending | undefined {
  const record = recordAt(ref);
  const { id, tool, toolId, started, step } = record;
  const wait = ownWaitOf(record);
  if (wait === undefined || wait.answer || recordAt(callAt(ref)).phase === 'ended') return undefined;
  const { args = argsAt(ref), resources } = wait.shown;
  const pending = {
    id: wait.id ?? id,
    kind: wait.for,
    tool,
    toolId,
    args: copyPlain(args, false),
    createdAt: wait.since,
  };
  return Object.assign(
    pending,
    (wait.id !== undefined || step) && { callId: recordAt(callAt(ref)).id },
    step && { name: signalOf(step) },
    wait.for === 'approval' && describeQuorums(wait),
    wait.for === 'approval' && wait.details !== undefined && { details: copyPlain(wait.details, false) },
    resources && { resources: [...resources] },
    wait.reason !== undefined && { reason: wait.reason },
    wait.for === 'client' && started?.idempotency === 'key' && { idempotencyKey: keyOf(record) },
    wait.for !== 'client' && wait.expiresAt !== undefined && { expiresAt: wait.expiresAt },
  );
}

/** What waits for an answer in a transcript and in the sub-agents below it. */
export const pendingIn = (thread: Thread, transcript: Transcript = thread.root): Pending[] =>
  thread
    .openCalls(transcript)
    .map(pendingAt)
    .filter((pending) => pending !== undefined);

export const labelOf = ({ name, kind }: Step): string => (kind === 'undo' ? `undo ${name}` : name);

/** A body that is unknown only because of its steps is not listed beside them. */
export const unknownCallsIn = (thread: Thread): CallRef[] =>
  thread.doubts
    ? [...thread.doubts.values()].filter((ref) => {
        const record = recordAt(ref) as EndedCall;
        return isUnknown(record) && record.unfinished !== 'yes' && !stepsOf(thread, record.id).some(isUnknown);
      })
    : [];

function unknownAt(ref: CallRef): UnknownCall {
  const record = recordAt(ref);
  const { id, tool, toolId, step } = record;
  const inside = step && { callId: recordAt(callAt(ref)).id, step: labelOf(step) };
  return { id, ...inside, tool, toolId, args: copyPlain(argsAt(ref), false), idempotencyKey: keyOf(record) };
}

export const unknownIn = (thread: Thread): UnknownCall[] => unknownCallsIn(thread).map(unknownAt);

/** It acts, has started and has no result. A body never is: its steps account for themselves. */
export const isInFlight = ({ phase, started }: CallRecord): boolean =>
  phase === 'active' && (started?.idempotency === 'none' || started?.idempotency === 'key');

/** For a Thread that no Run holds: the calls and steps whose outcome is unknown because their Run died. */
export const lostIn = (thread: Thread): UnknownCall[] =>
  thread
    .openCalls()
    .filter((ref) => isInFlight(recordAt(ref)))
    .map(unknownAt);

/** What the model was given for a call that has ended. */
export function outputAt(ref: CallRef): ToolOutput | undefined {
  const record = recordAt(ref);
  if (record.phase !== 'ended') return undefined;
  if (record.result || record.step) return record.result?.output;
  const { toolCallId } = partOf(ref.transcript, record);
  for (const part of ref.transcript.messages[record.message + 1]?.content ?? []) {
    if (part.type === 'tool-result' && part.toolCallId === toolCallId) return part.output;
  }
  return undefined;
}

function statusOf(record: CallRecord | undefined, output: ToolOutput | undefined): CallView['status'] {
  if (record === undefined) return output === undefined ? 'started' : output.type.startsWith('error') ? 'failed' : 'ok';
  if (record.phase === 'ended') return record.outcome;
  if (record.phase === 'waiting') return record.waiting.answer ? 'answered' : 'waiting';
  return record.started ? 'started' : 'queued';
}

function answersOf(record: CallRecord | undefined): readonly AnswerRecord[] {
  const answer = record && waitOf(record)?.answer;
  const answers = record?.answers ?? [];
  return answer ? [...answers, { type: answer.type, by: answer.by, at: answer.at, reason: answer.reason }] : answers;
}

export function viewOfStep(ref: CallRef): StepView {
  const record = recordAt(ref);
  const { name, kind } = record.step as Step;
  const [status, output, tries] = [statusOf(record, undefined), outputAt(ref), record.started?.tries ?? 0];
  return { id: record.id, name, kind, status, pending: pendingAt(ref), answers: answersOf(record), tries, output };
}

function viewOfPart(
  part: ToolCallPart,
  ref: CallRef | undefined,
  output: ToolOutput | undefined,
  subagent?: readonly Entry[],
  body?: Transcript,
): CallView {
  const record = ref && recordAt(ref);
  const answer = record && waitOf(record)?.answer;
  const steps = body?.calls.map((_, index) => viewOfStep({ transcript: body, index })) ?? [];
  return {
    type: 'call',
    id: record?.id,
    toolId: record?.toolId,
    tool: part.toolName,
    toolCallId: part.toolCallId,
    providerExecuted: part.providerExecuted === true,
    written: part.input,
    edit: answer?.args ?? record?.edit,
    status: statusOf(record, output),
    settled: record?.phase === 'ended' && record.settled === true,
    pending: (ref && pendingAt(ref)) ?? steps.find(({ pending }) => pending)?.pending,
    verdict: record?.verdict,
    answers: answersOf(record),
    tries: record?.started?.tries ?? 0,
    output,
    subagent,
    steps,
  };
}

/** One call as `viewOf` gives it, without its sub-agent's entries. It has its steps if the Thread is given. */
export const viewOfCall = (ref: CallRef, thread?: Thread): CallView =>
  viewOfPart(partOf(ref.transcript, recordAt(ref)), ref, outputAt(ref), undefined, thread?.body(recordAt(ref).id));

function userEntries(content: readonly UserPart[], marks: readonly Mark[] = []): Entry[] {
  const entries: Entry[] = [];
  let next = 0;
  for (const { start, end, promptId } of [...marks, { start: content.length, end: content.length }] as Mark[]) {
    if (start > next) entries.push({ type: 'prompt', id: undefined, content: content.slice(next, start) });
    const own = content.slice(start, end);
    if (promptId !== undefined) entries.push({ type: 'prompt', id: promptId, content: own });
    else if (own.length > 0) entries.push({ type: 'note', text: textOf(own) });
    next = end;
  }
  return entries;
}

/**
 * A Thread as a person reads it: prompts, notes and replies in order, with each call as it stands now. Every view is
 * drawn from this. To see an earlier moment, fold the journal up to it.
 */
export function viewOf(thread: Thread, transcript: Transcript = thread.root): Entry[] {
  const { messages, calls, inbox } = transcript;
  const marks = new Map<number | undefined, Mark[]>();
  for (const mark of transcript.marks) marks.get(mark.message)?.push(mark) ?? marks.set(mark.message, [mark]);
  const outputs = new Map<string, ToolOutput>();
  for (const { content } of messages) {
    for (const part of content) if (part.type === 'tool-result') outputs.set(part.toolCallId, part.output);
  }

  let index = 0;
  const viewAt = (part: ToolCallPart, message: number, at: number): CallView => {
    const record = calls[index];
    const inHistory = outputs.get(part.toolCallId);
    if (record?.message !== message || record.part !== at) return viewOfPart(part, undefined, inHistory);
    // An approved call of the provider's own goes on until the provider gives its result.
    const isOwnResult = record.phase === 'ended' && !(part.providerExecuted && record.outcome === 'ok');
    const below = thread.subagent(record.id);
    // A call that was reopened has a later result than the one in history, or none yet.
    const output = record.reopened ? undefined : ((isOwnResult ? record.result?.output : undefined) ?? inHistory);
    return viewOfPart(
      part,
      { transcript, index: index++ },
      output,
      below && viewOf(thread, below),
      thread.body(record.id),
    );
  };

  const entries = messages.flatMap(({ role, content }, message): Entry[] => {
    if (role !== 'assistant') return role === 'user' ? userEntries(content, marks.get(message)) : [];
    const parts = content
      .map((part, at) => (part.type === 'tool-call' ? viewAt(part, message, at) : part))
      .filter((part) => part.type !== 'tool-result');
    return [{ type: 'reply', message, parts }];
  });
  return entries.concat(userEntries(inbox, marks.get(undefined)));
}
