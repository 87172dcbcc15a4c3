import { setImmediate, setTimeout } from 'node:timers/promises';
import type { LiveCall, LiveRun } from '../../runtime/live/live.ts';
import { wasWrittenBy } from '../../store/lease.ts';
import { recordAt } from '../../thread/thread.ts';
import type { Stage } from './stage.ts';

// An actor is at rest if its state is tagged so, or if what it waits for is held at one of the stage's gates.

function activityOfCall(call: LiveCall, stage: Stage, isWriting: boolean): string | undefined {
  const snapshot = call.link.actor?.getSnapshot();
  if (!snapshot || snapshot.hasTag('rests') || (snapshot.hasTag('writes') && isWriting)) return undefined;
  if (stage.liveExecutions().some((gate) => gate.call === call && gate.real !== 'running')) return undefined;
  if (call.subagent?.link.actor?.getSnapshot().status === 'active') return activityOf(call.subagent, stage, isWriting);
  return `${JSON.stringify(snapshot.value)} of the call to ${recordAt(call).tool}`;
}

/** What a Run is doing by itself, if anything. */
function activityOf(run: LiveRun, stage: Stage, isWriting: boolean): string | undefined {
  const snapshot = run.link.actor?.getSnapshot();
  if (snapshot?.status !== 'active') return undefined;
  const rests =
    (snapshot.hasTag('rests') && (isWriting || snapshot.context.commands === 0)) ||
    (snapshot.hasTag('writes') && isWriting) ||
    stage.liveRequests().some((gate) => gate.run === run);
  if (!rests) return JSON.stringify(snapshot.value);
  for (const call of run.calls.values()) {
    const activity = activityOfCall(call, stage, isWriting);
    if (activity) return activity;
  }
  return undefined;
}

/** Waits until nothing moves without a choice. If that never comes, it returns the state that is stuck. */
export async function comeToRest(
  runs: readonly LiveRun[],
  stage: Stage,
  patienceMs: number,
): Promise<string | undefined> {
  const isWriting = ({ setup }: LiveRun): boolean =>
    stage.writes.some(({ change }) => wasWrittenBy(change, setup.runId));
  for (let turn = 0, since = 0; ; turn++) {
    await (turn < 20 ? setImmediate() : setTimeout(1));
    const activity = runs.map((run) => activityOf(run, stage, isWriting(run))).find(Boolean);
    if (activity === undefined) return undefined;
    since ||= performance.now();
    if (performance.now() - since > patienceMs) return activity;
  }
}
