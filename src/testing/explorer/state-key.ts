import { hash } from 'node:crypto';
import { messageOf } from '../../base/errors.ts';
import { toJsonText } from '../../base/json.ts';
import { treeOf } from '../../runtime/live/live.ts';
import { entriesIn } from '../../store/layout.ts';
import type { CallRecord } from '../../thread/format.ts';
import { isInDoubt, type Thread } from '../../thread/thread.ts';
import type { Replay } from './replay.ts';

/** Of a call whose step is over, only its outcome can make a difference, unless it is in doubt. */
const closedCall = (call: CallRecord): unknown => (isInDoubt(call) ? { ...call, answers: undefined } : call.outcome);

const threadKey = (thread: Thread): unknown =>
  thread
    .transcripts()
    .map(({ parent: _, calls, ...transcript }) => [
      transcript,
      calls.map((call, index) => (index < transcript.openFrom ? closedCall(call) : Object.entries(call).sort())),
    ]);

/** Equal for two replays that nothing could tell apart from here on. Control state alone would miss a repeat. */
export function stateKey(replay: Replay): string {
  const { run, stage, witness } = replay;
  const { workspace, tally, reporter } = run;
  const actors = [...treeOf(run)].map(({ link, calls }) => {
    const { value, context } = link.actor?.getSnapshot() ?? {};
    const children = [...calls.values()].map((call) => {
      const child = call.link.actor?.getSnapshot();
      return [child?.value, child?.context.failedTries, call.trouble?.code];
    });
    const failedTries = link.actor?.getSnapshot().matches('dispatching') ? 0 : context?.failedTries;
    return [value, context?.ending?.status, context?.commands, failedTries, context?.stall?.code, children];
  });
  // Between writes the disk holds what the Thread does, so it tells states apart only while a write is on its way.
  const unsaved = stage.writes.map(({ change }) =>
    [[], entriesIn(change.parts, 0)].map((more) => [change.status, threadKey(replay.stored(more))]),
  );
  const real = stage
    .liveExecutions()
    .map(({ real }) => typeof real === 'object' && ('error' in real ? messageOf(real.error) : toJsonText(real.value)));
  // An invariant can also read what the result says of the last Run alone, which a crash or a resume starts afresh.
  const ofLastRun = replay.scenario.invariants && [
    workspace.isOpen && tally.usageSince(workspace.transcript.turn.usage),
    tally.text,
    tally.ended.map(([index, { error }]) => `${index} ${error?.code}`).sort(),
    reporter.warnings.toSorted(),
  ];
  const parts = [
    ofLastRun,
    workspace.isOpen && threadKey(workspace.thread),
    actors,
    unsaved,
    real,
    replay.outside.now,
    witness.key(),
    witness.violations,
    tally.result?.error?.code,
  ];
  return hash('sha1', JSON.stringify(parts), 'base64');
}
