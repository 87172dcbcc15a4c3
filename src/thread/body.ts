// What the saved steps of a call say about its body.
import type { CallRecord, EndedCall, Step } from './format.ts';
import { type CallRef, isUnknown, recordAt, type Thread, waitOf } from './thread.ts';

export type StepRecord = CallRecord & { readonly step: Step };

export const stepsOf = (thread: Thread, callId: string): readonly StepRecord[] =>
  (thread.body(callId)?.calls ?? []) as readonly StepRecord[];

/** The undos that have begun, by the name of the step that each undoes. */
const undosIn = (steps: readonly StepRecord[]): Map<string, StepRecord> =>
  new Map(steps.filter(({ step }) => step.kind === 'undo').map((undo) => [undo.step.name, undo]));

/** The work that has finished, in that order, each with its undo if that has begun. */
export function finishedWork(
  steps: readonly StepRecord[],
): (readonly [work: StepRecord, undo: StepRecord | undefined])[] {
  const undos = undosIn(steps);
  return steps
    .filter(({ step, outcome }) => step.kind === 'work' && outcome === 'ok')
    .sort((a, b) => ((a as EndedCall).order ?? 0) - ((b as EndedCall).order ?? 0))
    .map((work) => [work, undos.get(work.step.name)]);
}

/** The finished work whose undo has yet to end, the last first. */
export const owedUndos = (steps: readonly StepRecord[]): StepRecord[] =>
  finishedWork(steps)
    .filter(([work, undo]) => work.step.hasUndo && undo?.phase !== 'ended')
    .map(([work]) => work)
    .reverse();

/** Whether a step has changed something, and that has not been undone. */
export const leavesEffects = (steps: readonly StepRecord[]): boolean =>
  finishedWork(steps).some(([work, undo]) => work.started?.idempotency !== 'read-only' && undo?.outcome !== 'ok');

export const hasFailedUndo = ({ bodies }: Thread): boolean =>
  [...(bodies?.values() ?? [])].some(({ calls }) =>
    calls.some(({ step, outcome }) => step?.kind === 'undo' && outcome === 'failed'),
  );

/** Whether a step waits for an approval that it has had once before. */
export function isAskedAgain(record: CallRecord): boolean {
  const wait = waitOf(record);
  return (
    record.step !== undefined && wait?.for === 'approval' && (record.answers?.length ?? 0) > (wait.votes?.length ?? 0)
  );
}

/** The calls that have ended although their bodies have more to do. */
export const unfinishedIn = ({ doubts }: Thread): CallRef[] =>
  doubts ? [...doubts.values()].filter((ref) => (recordAt(ref) as EndedCall).unfinished) : [];

/** Whether such a call can go on now: it has steps to undo, or none of its steps is unknown any more. */
export function canGoOn(thread: Thread, ref: CallRef): boolean {
  const { id, unfinished, unwinding } = recordAt(ref) as EndedCall;
  const steps = stepsOf(thread, id);
  return unfinished === 'yes' && ((unwinding !== undefined && owedUndos(steps).length > 0) || !steps.some(isUnknown));
}

/** The ids of the calls whose bodies may yet start a step. */
export const liveBodiesIn = (thread: Thread): string[] =>
  [...(thread.bodies ?? [])].flatMap(([id, { parent }]) => {
    const record = recordAt(parent as CallRef);
    return record.phase !== 'ended' || record.unfinished ? id : [];
  });
