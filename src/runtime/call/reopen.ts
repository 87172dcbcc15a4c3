// A call that has ended may have more to do: to undo its steps, to go on past a step that has been settled, or to ask
// again what became of it. It is then reopened, and gets an actor like any other call.
import type { OpenCall } from '../../../machines/domain.ts';
import { canGoOn, stepsOf, unfinishedIn } from '../../thread/body.ts';
import type { CallRecord, EndedCall } from '../../thread/format.ts';
import type { Recorder } from '../../thread/step.ts';
import { type CallRef, hostOf, isUnknown, pathTo, recordAt, type Thread } from '../../thread/thread.ts';
import { type LiveRun, treeOf } from '../live/live.ts';
import { entryIfAny } from './entry-for.ts';
import { openCallsFor } from './open-call.ts';

function mayLearnMore(run: LiveRun, ref: CallRef): boolean {
  const record = recordAt(ref) as EndedCall;
  const isLost = (each: CallRecord): boolean => isUnknown(each) && !run.setup.world.strays.running(each.id);
  if (record.unfinished === 'astray') return true;
  if (record.unfinished)
    return stepsOf(run.workspace.thread, record.id).some((each) => each.step.reconciles && isLost(each));
  const isPlain = record.started !== undefined && record.started.idempotency !== 'steps';
  return isPlain && isLost(record) && entryIfAny(run, ref)?.traits.reconciles === true;
}

/** Reopens those of this Run's calls that can go on, that have undos to run, or that may learn more as well. */
export function reopen(run: LiveRun, which: 'ready' | 'undos' | 'all'): CallRef[] {
  const { thread, transcript, session } = run.workspace;
  const refs = [...(thread.doubts?.values() ?? [])].filter((ref) => {
    const { phase, step, unwinding } = recordAt(ref);
    if (phase !== 'ended' || step || hostOf(ref) !== transcript || (which === 'undos' && !unwinding)) return false;
    return canGoOn(thread, ref) || (which === 'all' && mayLearnMore(run, ref));
  });
  for (const ref of refs) session.record({ type: 'reopened', id: recordAt(ref).id });
  return refs;
}

export const reopenedCalls = (run: LiveRun, which: 'ready' | 'undos'): OpenCall[] =>
  run.workspace.thread.doubts?.size ? openCallsFor(run, reopen(run, which)) : [];

/** Has the Runs that are dispatching take up what can go on. Any other finds it when it next saves. */
export function offerReopened(top: LiveRun): void {
  for (const run of top.workspace.thread.bodies ? [...treeOf(top)] : []) {
    const calls = run.link.actor?.getSnapshot().matches('dispatching') ? reopenedCalls(run, 'ready') : [];
    if (calls.length > 0) run.link.send({ type: 'calls.reopened', calls });
  }
}

/** The bodies of this turn that ended unknown, and would go on once they were settled. */
export const stoppableIn = (thread: Thread): CallRef[] =>
  unfinishedIn(thread).filter(
    (ref) => !recordAt(ref).unwinding && recordAt(pathTo(ref)[0] as CallRef).message >= thread.root.turnFrom,
  );

/** A cancel stops those too. */
export function reopenToCancel(recorder: Recorder): void {
  for (const ref of stoppableIn(recorder.thread)) recorder.record({ type: 'reopened', id: recordAt(ref).id });
}
