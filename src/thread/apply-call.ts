import type { CallFact, Repeated } from './facts.ts';
import type { AnswerRecord, CallCore, CallRecord, EndedCall, SavedAnswer, StepResult } from './format.ts';
import {
  adopt,
  type CallRef,
  hostOf,
  isInDoubt,
  pathTo,
  recordAt,
  type Thread,
  type Transcript,
  transcriptOf,
  type Writable,
  waitOf,
} from './thread.ts';

type FactOf<Type> = Extract<CallFact, { type: Type }>;

/** More than a record or a result takes, apart from any text of the model's, a tool's or a person's. */
export const RECORD_BYTES = 1024;

/** A record in another phase, with none of the last phase's own fields. Nothing is `undefined`, as in its JSON. */
export function inPhase<Phase extends CallRecord['phase']>(record: CallCore, phase: Phase) {
  const { id, tool, toolId, message, part, approvalId, verdict, edit, answers, started } = record;
  const { step, unwinding, reopened, acknowledged } = record;
  const next: Writable<CallCore> & { phase: Phase } = { id, tool, toolId, message, part, phase };
  if (approvalId !== undefined) next.approvalId = approvalId;
  if (verdict) next.verdict = verdict;
  if (edit) next.edit = edit;
  if (answers) next.answers = answers;
  if (started) next.started = started;
  if (step) next.step = step;
  if (unwinding) next.unwinding = unwinding;
  if (reopened && phase !== 'ended') next.reopened = true;
  if (acknowledged) next.acknowledged = acknowledged;
  return next as Writable<Extract<CallRecord, { phase: Phase }>>;
}

export function setCall(thread: Writable<Thread>, ref: CallRef, record: CallRecord, addedAtMost?: number): void {
  const calls = ref.transcript.calls as CallRecord[];
  thread.size.add(record, calls[ref.index], addedAtMost);
  calls[ref.index] = record;
  if (isInDoubt(record)) thread.doubts = ((thread.doubts as Map<string, CallRef>) ?? new Map()).set(record.id, ref);
  else (thread.doubts as Map<string, CallRef> | undefined)?.delete(record.id);
}

/** What is kept of an answer once it has taken effect. */
const answersWith = (
  { answers = [] }: CallCore,
  { args, value, content, remember, ...kept }: SavedAnswer,
): AnswerRecord[] => [...answers, kept];

function acknowledge(thread: Thread, repeated: Repeated | undefined): void {
  for (const [id, acknowledged] of repeated ?? []) {
    const ref = thread.doubts?.get(id);
    if (ref) setCall(thread, ref, { ...(recordAt(ref) as EndedCall), acknowledged });
  }
}

/** A request of this transcript carries the notes about its own calls, and about those of its sub-agents. */
export function markHeard(thread: Thread, transcript: Transcript): void {
  for (const ref of thread.doubts?.values() ?? []) {
    const { unheard, ...record } = recordAt(ref) as EndedCall;
    if (unheard && pathTo(ref).some((each) => each.transcript === transcript)) setCall(thread, ref, record);
  }
}

/** JSON may take six bytes for one byte of text. Media and outputs are rare enough to be measured. */
const boundOf = ({ output, bytes, finish }: StepResult): number | undefined =>
  output.type === 'content' || finish ? undefined : RECORD_BYTES + 6 * bytes;

function beginStep(thread: Writable<Thread>, call: CallRef, { stepId, step }: FactOf<'step'>): void {
  const { id, tool, toolId, message, part } = recordAt(call);
  let transcript = thread.body(id);
  if (transcript === undefined) {
    transcript = transcriptOf(call);
    thread.bodies = ((thread.bodies as Map<string, Transcript>) ?? new Map()).set(id, transcript);
    thread.size.addTranscript();
  }
  const ref = { transcript, index: transcript.calls.length };
  (thread.open as Map<string, CallRef>).set(stepId, ref);
  setCall(thread, ref, inPhase({ id: stepId, tool, toolId, message, part, step }, 'active'));
}

/** The highest `order` among a body's steps, so that it is not searched for each time. A step that is reopened loses its own. */
const lastOrders = new WeakMap<Transcript, number>();

function nextOrderIn(body: Transcript): number {
  const last =
    lastOrders.get(body) ?? body.calls.reduce((most, each) => Math.max(most, (each as EndedCall).order ?? -1), -1);
  lastOrders.set(body, last + 1);
  return last + 1;
}

function endCall(thread: Writable<Thread>, ref: CallRef, fact: FactOf<'result'>): void {
  const { outcome, result, unfinished } = fact;
  const record = recordAt(ref);
  const { transcript, index } = ref;
  const answer = fact.answer ?? waitOf(record)?.answer;
  const next = inPhase(record, 'ended');
  next.outcome = outcome;
  next.result = result;
  if (fact.partial) next.partial = true;
  if (fact.cleared) next.cleared = true;
  if (unfinished) next.unfinished = unfinished;
  if (fact.unwinding) next.unwinding = fact.unwinding;
  if (record.approval && (unfinished || record.step)) next.approval = record.approval;
  if (answer) next.answers = answersWith(record, answer);
  if (next.started?.resources && outcome !== 'unknown' && !unfinished && !fact.partial) {
    const { resources: _, ...started } = next.started;
    next.started = started;
  }
  if (record.step) next.order = nextOrderIn(transcript);
  const isAdopted = index < transcript.openFrom;
  if (isAdopted) {
    const host: Writable<Transcript> = hostOf(ref);
    host.adopted = host.adopted.filter((each) => recordAt(each) !== record);
    if (outcome === 'ok') next.unheard = true;
  }
  if (isAdopted || record.step) (thread.open as Map<string, CallRef>).delete(record.id);
  if (outcome !== 'unknown') thread.crashes = 0;
  setCall(thread, ref, next, fact.unwinding ? undefined : boundOf(result));
}

export function applyToCall(thread: Writable<Thread>, fact: CallFact): void {
  const ref = thread.find(fact.id) as CallRef;
  const record = recordAt(ref);
  const waiting = waitOf(record);
  const { approval } = record;

  switch (fact.type) {
    case 'check': {
      // What made a call ask or denied it is kept; that it was allowed afterwards says less.
      const { verdict } = fact;
      if (verdict.decision !== 'allow' || (verdict.by !== 'default' && !record.verdict))
        setCall(thread, ref, { ...record, verdict });
      return;
    }
    case 'wait': {
      const { wait } = fact;
      const next = inPhase(record, 'waiting');
      next.waiting = wait;
      if (approval && wait.for !== 'approval') next.approval = approval;
      const open = thread.open as Map<string, CallRef>;
      if (wait.id) open.set(wait.id, ref);
      setCall(thread, ref, next);
      return;
    }
    case 'vote':
      if (record.phase === 'waiting' && waiting?.for === 'approval') {
        const votes = [...(waiting.votes ?? []), fact.answer];
        setCall(thread, ref, { ...record, answers: answersWith(record, fact.answer), waiting: { ...waiting, votes } });
      }
      return;
    case 'step':
      beginStep(thread, ref, fact);
      return;
    case 'reopened': {
      lastOrders.delete(ref.transcript);
      if (ref.index < ref.transcript.openFrom) adopt(ref);
      (thread.open as Map<string, CallRef>).set(record.id, ref);
      setCall(thread, ref, { ...inPhase(record, 'active'), ...(approval && { approval }), reopened: true });
      return;
    }
    case 'answer':
      if (fact.signal !== undefined) thread.signals = thread.signals.toSpliced(fact.signal, 1);
      if (record.phase === 'waiting')
        setCall(thread, ref, { ...record, waiting: { ...record.waiting, answer: fact.answer } });
      return;
    case 'wait-end': {
      const next = inPhase(record, 'active');
      if (waiting?.for === 'approval' && waiting.answer) {
        next.approval = waiting;
        next.answers = answersWith(record, waiting.answer);
        if (waiting.answer.args) next.edit = waiting.answer.args;
      } else if (approval) next.approval = approval;
      setCall(thread, ref, next);
      return;
    }
    case 'intent': {
      const next = inPhase(record, 'active');
      next.started = fact.intent;
      if (approval) next.approval = approval;
      setCall(thread, ref, next, fact.intent.resources ? undefined : RECORD_BYTES);
      acknowledge(thread, fact.acknowledges);
      return;
    }
    case 'subagent':
      thread.subagents = ((thread.subagents as Map<string, never>) ?? new Map()).set(
        record.id,
        transcriptOf(ref) as never,
      );
      thread.size.addTranscript();
      acknowledge(thread, fact.acknowledges);
      return;
    case 'result':
      endCall(thread, ref, fact);
      return;
    case 'settled': {
      const answers = fact.answer && { answers: answersWith(record, fact.answer) };
      const unheard = fact.answer?.type === 'resolve' && { unheard: true };
      const { unfinished: _, ...ended } = record as EndedCall;
      setCall(thread, ref, { ...ended, ...answers, ...unheard, settled: true });
      return;
    }
    default:
      throw new TypeError(`'${(fact as CallFact).type}' is no kind of fact`);
  }
}
