import { setImmediate, setTimeout } from 'node:timers/promises';
import type { LiveCall, LiveRun } from '../../runtime/live/live.ts';
import { timersOf } from '../../runtime/xstate/timers.ts';
import { wasWrittenBy } from '../../store/lease.ts';
import { recordAt } from '../../thread/thread.ts';
import type { Stage } from './stage.ts';
import type { Task } from './task.ts';

// An actor is at rest if its state is tagged so, or if the stage holds what it waits for.

function isBodyAtRest({ body, id, run, link }: LiveCall, isWriting: boolean): boolean {
  if (body === undefined || body.isBusy || link.actor === undefined) return false;
  const hasSteps = [...run.calls.values()].some(({ step }) => step?.call.id === id);
  return (
    isWriting ||
    hasSteps ||
    timersOf(link.actor).some(({ actor, name }) => actor === link.actor && name === 'body.overdue')
  );
}

function activityOfCall(call: LiveCall, stage: Stage, tasks: readonly Task[], isWriting: boolean): string | undefined {
  const snapshot = call.link.actor?.getSnapshot();
  if (!snapshot || snapshot.hasTag('rests') || (snapshot.hasTag('writes') && isWriting)) return undefined;
  if (snapshot.context.deferred || snapshot.matches({ reconciling: 'lingering' })) return undefined;
  if (tasks.some((task) => task.call === call && !task.scope.isOver && !task.isBusy) || isBodyAtRest(call, isWriting))
    return undefined;
  if (call.subagent?.link.actor?.getSnapshot().status === 'active')
    return activityOf(call.subagent, stage, tasks, isWriting);
  return `${JSON.stringify(snapshot.value)} of the call to ${recordAt(call).tool}`;
}

/** What a Run is doing by itself, if anything. */
function activityOf(run: LiveRun, stage: Stage, tasks: readonly Task[], isWriting: boolean): string | undefined {
  const snapshot = run.link.actor?.getSnapshot();
  if (snapshot?.status !== 'active') return undefined;
  const isUndoing =
    snapshot.matches({ ending: 'stoppingCalls' }) &&
    snapshot.context.window.active.some(({ call }) => call.isUnwinding);
  const rests =
    ((snapshot.hasTag('rests') || isUndoing) && (isWriting || snapshot.context.commands === 0)) ||
    (snapshot.hasTag('writes') && isWriting) ||
    stage.liveRequests().some((request) => request.run === run);
  if (!rests) return JSON.stringify(snapshot.value);
  for (const call of run.calls.values()) {
    const activity = activityOfCall(call, stage, tasks, isWriting);
    if (activity) return activity;
  }
  return undefined;
}

function activityIn(runs: readonly LiveRun[]): string | undefined {
  for (const run of runs) {
    const stage = run.setup.world as Stage;
    const tasks = stage.liveTasks();
    const isWriting = stage.writes.some(({ change }) => wasWrittenBy(change, run.setup.runId));
    const stray = tasks.find((task) => task.scope.isOver && task.isBusy && task.kind === 'try');
    const activity =
      activityOf(run, stage, tasks, isWriting) ??
      (stray && `a try of ${recordAt(stray.call).tool} that was given up on`);
    if (activity) return activity;
  }
  return undefined;
}

/** Waits until nothing moves without a choice. If that never comes, it returns what is stuck. */
export async function comeToRest(runs: readonly LiveRun[], patienceMs: number): Promise<string | undefined> {
  for (let turn = 0, since = 0; ; turn++) {
    await (turn < 20 ? setImmediate() : setTimeout(1));
    const activity = activityIn(runs);
    if (activity === undefined) return undefined;
    since ||= performance.now();
    if (performance.now() - since > patienceMs) return activity;
  }
}
