import { type CallRef, pathTo, recordAt } from '../../thread/thread.ts';
import type { LiveRun } from '../live/live.ts';
import { offerReopened } from './reopen.ts';

/** Tells whatever is live on the way to a call or a step, from the innermost out, that it no longer waits. */
function wake(run: LiveRun, path: readonly string[]): void {
  const id = path.find((each) => run.calls.has(each));
  const call = id === undefined ? undefined : run.calls.get(id);
  if (call === undefined) return;
  if (call.subagent) wake(call.subagent, path);
  call.body?.notice(path.at(-1) as string);
  run.link.send({ type: 'call.ready', id: call.id });
}

/** For a call or a step that has been answered or settled in a live Run. */
export function goOnAfter(run: LiveRun, ref: CallRef): void {
  offerReopened(run);
  wake(
    run,
    pathTo(ref).map((each) => recordAt(each).id),
  );
}
