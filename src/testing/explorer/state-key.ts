import { hash } from 'node:crypto';
import { messageOf } from '../../base/errors.ts';
import { toJsonText } from '../../base/json.ts';
import type { Replay } from './replay.ts';

/** Equal for two replays that nothing could tell apart from here on. Control state alone would miss a repeat. */
export function stateKey(replay: Replay): string {
  const { run, stage, witness } = replay;
  const transcripts = run.thread?.transcripts().map((transcript) => {
    const { messages, calls, openFrom, namespaces } = transcript;
    const closed = calls
      .slice(0, openFrom)
      .map((call) => (call.outcome === 'unknown' ? [call.settled, call.started?.key] : call.outcome));
    return [
      transcript.head(),
      messages,
      closed,
      calls.slice(openFrom).map((call) => Object.entries(call).sort()),
      namespaces,
    ];
  });
  const actors = [...run.tree()].map(({ actor, calls, tries }) => {
    const { value, context } = actor.getSnapshot();
    const children = [...calls.values()].map((call) => [
      call.actor?.getSnapshot().value,
      call.actor?.getSnapshot().context.failedTries,
      call.trouble?.code,
    ]);
    return [value, context.ending?.status, context.answersInFlight, tries, children];
  });
  // Between writes the disk holds what the Thread does, so it tells states apart only while a write is on its way.
  const disk = stage.writes.length > 0 && [
    replay
      .row()
      ?.parts.filter(([key]) => key !== 'thread')
      .sort(),
    stage.writes.map(({ change }) => [change.status, change.parts.map(([key]) => key).sort()]),
  ];
  const real = stage
    .liveExecutions()
    .map(({ real }) => typeof real === 'object' && ('error' in real ? messageOf(real.error) : toJsonText(real.value)));
  // An invariant can also read what the result says of the last Run alone, which a crash or a resume starts afresh.
  const ofLastRun = replay.scenario.invariants && [
    run.usage,
    run.text,
    run.ended.map(([index, { error }]) => `${index} ${error?.code}`).sort(),
    run.warnings.toSorted(),
  ];
  const parts = [
    ofLastRun,
    transcripts,
    actors,
    disk,
    real,
    replay.outside.now,
    witness.key(),
    witness.violations,
    run.result?.error?.code,
  ];
  return hash('sha1', JSON.stringify(parts), 'base64');
}
