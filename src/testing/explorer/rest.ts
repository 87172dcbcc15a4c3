import { setImmediate, setTimeout } from 'node:timers/promises';
import type { LiveRun } from '../../runtime/run/live-run.ts';
import type { Stage } from './stage.ts';

/** What a Run is doing by itself, if it is not waiting at a gate, on a timer or for an answer. */
function activityOf(run: LiveRun, stage: Stage): string | undefined {
  const snapshot = run.actor.getSnapshot();
  if (snapshot.status !== 'active') return undefined;
  const isWriting = stage.writes.some(({ change }) => change.version.startsWith(`${run.root.runId}:`));
  const doing = (): string => JSON.stringify(snapshot.value);
  if (snapshot.matches('requesting'))
    return stage.liveRequests().some((gate) => gate.run === run) ? undefined : doing();
  if (snapshot.matches({ recovering: 'backingOff' })) return undefined;
  if (!snapshot.matches('dispatching')) {
    const saves =
      snapshot.matches('saving') ||
      snapshot.matches({ ending: 'saving' }) ||
      (snapshot.matches('preparing') && !run.parent);
    return saves && isWriting ? undefined : doing();
  }
  if (!isWriting && (snapshot.context.answersInFlight > 0 || snapshot.matches({ dispatching: 'releasing' })))
    return doing();

  for (const { ticket } of snapshot.context.window.active) {
    const call = run.calls.get(ticket.id);
    const state = call?.actor?.getSnapshot();
    if (!call || !state || state.matches('backingOff') || (state.matches('starting') && isWriting)) continue;
    if (stage.liveExecutions().some((gate) => gate.call === call && gate.real !== 'running')) continue;
    const below = call.subagent?.actor.getSnapshot().status === 'active' ? call.subagent : undefined;
    const activity = below
      ? activityOf(below, stage)
      : `${JSON.stringify(state.value)} of the call to ${call.record.tool}`;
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
  for (let turn = 0, since = 0; ; turn++) {
    await (turn < 20 ? setImmediate() : setTimeout(1));
    const activity = runs.map((run) => activityOf(run, stage)).find(Boolean);
    if (activity === undefined) return undefined;
    since ||= performance.now();
    if (performance.now() - since > patienceMs) return activity;
  }
}
