// Records how calls end, and ends those that no actor is working on: those of a paused or crashed Thread, and those that never got a slot.
import type { Outcome } from '../../../machines/domain.ts';
import type { CallErrorCode } from '../../base/errors.ts';
import type { Limits } from '../../base/limits.ts';
import { unansweredApprovalsIn } from '../../model/withheld.ts';
import { canGoOn, leavesEffects, owedUndos, stepsOf } from '../../thread/body.ts';
import type { CallFact } from '../../thread/facts.ts';
import type { StepResult, Unwinding } from '../../thread/format.ts';
import { outputText, textResult } from '../../thread/results.ts';
import { closeStep, type Recorder, recordIn } from '../../thread/step.ts';
import {
  type CallRef,
  isUnknown,
  openCallsOf,
  recordAt,
  type Thread,
  type Transcript,
  transcriptOf,
  waitOf,
} from '../../thread/thread.ts';
import { outcomeOfCancel } from '../xstate/actor.ts';
import { noteAbout, recordAnswerAsSettled } from './late.ts';
import { hasEnded, openCallOf } from './open-call.ts';
import { hasActed } from './repeats.ts';
import { mayHaveRun, notRun, withAccount } from './wording.ts';

/** What else is known about how a call ended. */
export interface Circumstances {
  readonly code: CallErrorCode;
  readonly isCleared?: boolean | undefined;
  /** It was reopened, and has ended as it was. */
  readonly isNoNews?: boolean | undefined;
}

type Ended = Omit<Extract<CallFact, { type: 'result' }>, 'type' | 'id'>;

/** A body's steps have the last word: it is unknown if one of them is, and unfinished while any is left to undo. */
function endOfBody(
  recorder: Recorder,
  ref: CallRef,
  given: Outcome,
  result: StepResult,
  code: CallErrorCode,
  limits: Limits,
): Ended {
  const { thread } = recorder;
  const record = recordAt(ref);
  const text = outputText(result.output);
  const unwinding =
    record.unwinding ?? (given === 'ok' || given === 'unknown' ? undefined : { outcome: given, code, text });
  const mayGoOn = given === 'unknown' && !unwinding;
  for (const step of openCallsOf(thread.body(record.id) ?? transcriptOf(undefined)))
    if (!mayGoOn || !waitOf(recordAt(step))) abandonCall(recorder, step, 'its call has ended', limits);
  if (given === 'ok') return { outcome: given, result };

  const steps = stepsOf(thread, record.id);
  const hasUnknown = steps.some(isUnknown);
  const isAstray = code === 'steps_changed' || (given === 'unknown' && !hasUnknown);
  const outcome = hasUnknown || isAstray ? 'unknown' : (unwinding as Unwinding).outcome;
  const isUnfinished = hasUnknown || owedUndos(steps).length > 0;
  return {
    outcome,
    result: { ...result, ...textResult('error-text', withAccount(text, steps)) },
    ...((isAstray || isUnfinished) && { unfinished: isAstray ? 'astray' : 'yes', ...(unwinding && { unwinding }) }),
    ...(leavesEffects(steps) && { partial: true }),
  };
}

/** Whether a call that has just ended is about to be reopened for its undos, so that its end is not yet worth telling. */
export const undoesNext = (thread: Thread, ref: CallRef): boolean =>
  recordAt(ref).unwinding !== undefined && canGoOn(thread, ref);

/** Records how a call or a step ended, whether or not it had an actor. */
export function recordOutcome(
  recorder: Recorder,
  ref: CallRef,
  given: Outcome,
  result: StepResult,
  { code, isCleared, isNoNews }: Circumstances,
  limits: Limits,
): void {
  const { thread } = recorder;
  const record = recordAt(ref);
  const { id, step, started } = record;
  // A body can go on without a read, or try it again, so nobody is asked to settle one.
  const outcome = step && given === 'unknown' && started?.idempotency === 'read-only' ? 'failed' : given;
  const below = outcome === 'ok' ? undefined : thread.subagent(id);
  let ended: Ended = { outcome, result };
  if (started?.idempotency === 'steps') ended = endOfBody(recorder, ref, outcome, result, code, limits);
  else if (below && hasActed(thread, below, ['ok'])) ended = { outcome, result, partial: true };
  else if (isCleared && !step) ended = { outcome, result, cleared: true };
  recorder.record({ type: 'result', id, ...ended });
  // A client's answer that no Run got to use still says what happened.
  const wait = waitOf(record);
  if (outcome === 'unknown' && wait?.for === 'client' && wait.answer)
    recordAnswerAsSettled(recorder, ref, wait.answer, limits);
  if (ref.index >= ref.transcript.openFrom || isNoNews || undoesNext(thread, ref)) return;
  const text = outputText(ended.result.output);
  if (ended.outcome === 'unknown') noteAbout(recorder, ref, 'is still unknown', text, limits);
  else
    noteAbout(recorder, ref, 'is now known', outcome === 'ok' ? `It took effect. Its result: ${text}` : text, limits);
}

/** Ends a call, and whatever is open inside it. Steps that it has to undo are left to a Run. */
export function abandonCall(recorder: Recorder, ref: CallRef, why: string, limits: Limits): void {
  if (hasEnded(ref)) return;
  const { thread } = recorder;
  const { id, unwinding, reopened } = recordAt(ref);
  const subagent = thread.subagent(id);
  const outcome = unwinding?.outcome ?? outcomeOfCancel(openCallOf(thread, ref, undefined, 0));
  if (subagent) abandonStep(recorder, subagent, why, limits);
  const text =
    outcome === 'unknown' ? mayHaveRun(interruptionOf(ref), subagent) : (unwinding?.text ?? notRun(why, subagent));
  const circumstances = { code: 'cancelled', isNoNews: reopened && outcome === 'unknown' } as const;
  recordOutcome(recorder, ref, outcome, textResult('error-text', text), circumstances, limits);
}

export const interruptionOf = (ref: CallRef): string | undefined =>
  waitOf(recordAt(ref))?.for === 'client' ? 'It was handed to the client, and no answer came.' : undefined;

export function abandonStep(recorder: Recorder, transcript: Transcript, why: string, limits: Limits): void {
  for (const ref of openCallsOf(transcript)) abandonCall(recorder, ref, why, limits);
  closeStep(recorder, transcript, limits.stepResultBytes);
}

/** The provider may have acted on an approval that got no reply. Sending it again could run its tool twice. */
export function withholdApprovals(recorder: Recorder, transcript: Transcript): void {
  const withheld = unansweredApprovalsIn(transcript);
  if (withheld === undefined) return;
  const sent = transcript.calls.filter(
    ({ message, approvalId, outcome }) =>
      message === withheld.message - 1 && approvalId !== undefined && outcome === 'ok',
  );
  recordIn(recorder, transcript, { type: 'withheld', withheld });
  for (const { tool } of sent) {
    const text = `[About your call to ${tool}: ${mayHaveRun('It was approved, and no reply came.')}]`;
    recordIn(recorder, transcript, { type: 'note', text });
  }
}

/** Leaves a transcript whose Run was cancelled or failed so that any later Run can go on from it. */
export function stopTurn(recorder: Recorder, transcript: Transcript, why: string, limits: Limits): void {
  abandonStep(recorder, transcript, why, limits);
  withholdApprovals(recorder, transcript);
  recordIn(recorder, transcript, { type: 'turn-stopped' });
}
