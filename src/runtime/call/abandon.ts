// Ends calls that no actor is working on: those of a paused or crashed Thread, and those that never got a slot.
import type { Outcome } from '../../../machines/domain.ts';
import type { Limits } from '../../base/limits.ts';
import { unansweredApprovalsIn } from '../../model/withheld.ts';
import type { StepResult } from '../../thread/format.ts';
import { textResult } from '../../thread/results.ts';
import { closeStep, type Recorder, recordIn } from '../../thread/step.ts';
import { type CallRef, openCallsOf, recordAt, type Transcript, waitOf } from '../../thread/thread.ts';
import { outcomeOfCancel } from '../xstate/actor.ts';
import { recordAnswerAsSettled } from './late.ts';
import { hasEnded, openCallOf } from './open-call.ts';
import { hasActed } from './repeats.ts';
import { mayHaveRun, notRun } from './wording.ts';

/** Records how a call ended, whether or not it had an actor. */
export function recordOutcome(
  recorder: Recorder,
  ref: CallRef,
  outcome: Outcome,
  result: StepResult,
  limits: Limits,
): void {
  const { thread } = recorder;
  const record = recordAt(ref);
  const { id } = record;
  const below = outcome === 'ok' ? undefined : thread.subagent(id);
  const isPartial = below !== undefined && hasActed(thread, below, ['ok']);
  recorder.record(
    isPartial ? { type: 'result', id, outcome, result, partial: true } : { type: 'result', id, outcome, result },
  );
  // A client's answer that no Run got to use still says what happened.
  const wait = waitOf(record);
  if (outcome === 'unknown' && wait?.for === 'client' && wait.answer)
    recordAnswerAsSettled(recorder, ref, wait.answer, limits);
}

/** Ends a call, and whatever its sub-agent left open. */
export function abandonCall(recorder: Recorder, ref: CallRef, why: string, limits: Limits): void {
  if (hasEnded(ref)) return;
  const { thread } = recorder;
  const subagent = thread.subagent(recordAt(ref).id);
  const outcome = outcomeOfCancel(openCallOf(thread, ref, undefined, 0));
  if (subagent) abandonStep(recorder, subagent, why, limits);
  const text = outcome === 'unknown' ? mayHaveRun(interruptionOf(ref), subagent) : notRun(why, subagent);
  recordOutcome(recorder, ref, outcome, textResult('error-text', text), limits);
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
