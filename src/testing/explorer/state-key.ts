// Keys that are equal for two replays which nothing could tell apart from here on. Each leaves out only what the user's
// code has never been seen to read.
import { hash } from 'node:crypto';
import { treeOf } from '../../runtime/live/live.ts';
import type { CallRecord, EndedCall } from '../../thread/format.ts';
import { isInDoubt, type Thread, type Transcript } from '../../thread/thread.ts';
import type { Lane } from './lane.ts';
import { whole } from './names.ts';
import type { Observed, Replay } from './replay.ts';
import type { Given, Task } from './task.ts';

const digest = (parts: unknown): string => hash('sha1', JSON.stringify(parts), 'base64');

/** Of a call that has ended, only its doubts and what counts against the model can make a difference to the Run. */
function callKey(call: CallRecord, { history, result, tries }: Observed): unknown {
  const {
    id,
    outcome,
    result: given,
    started,
    step,
    unfinished,
    partial,
    settled,
    unheard,
    cleared,
    acknowledged,
  } = call as EndedCall;
  if (history || step || call.phase !== 'ended') {
    const shown = tries || !started ? call : { ...call, started: { ...started, tries: 1 } };
    return Object.entries(shown).sort(([a], [b]) => (a < b ? -1 : 1));
  }
  const matters = isInDoubt(call) && (result || started?.idempotency !== 'read-only');
  const doubt = matters && [
    outcome,
    started?.key,
    started?.resources,
    call.edit,
    call.unwinding?.outcome,
    call.approval,
    unfinished,
    partial,
    settled,
    unheard,
    cleared,
    acknowledged,
  ];
  return [id, given?.correctable, given?.finish, doubt];
}

function transcriptKey({ parent: _, adopted: __, calls, messages, ...rest }: Transcript, observed: Observed): unknown {
  const history = observed.history ? messages : messages.map((message) => (message.role === 'tool' ? 0 : message));
  // A call's id stands for its tool and its arguments, so what an earlier reply said is in the key either way.
  return [rest, history, calls.map((call) => callKey(call, observed))];
}

function threadKey(thread: Thread, observed: Observed): unknown {
  const transcripts = [...thread.transcripts(), ...(thread.bodies?.values() ?? [])];
  return [
    transcripts.map((each) => transcriptKey(each, observed)),
    thread.signals,
    thread.remembered,
    thread.isCancelling,
  ];
}

const stateText = (state: string | Given): string =>
  typeof state === 'string' ? state : 'value' in state ? whole(state.value) : `throws ${whole(state.error)}`;

const taskKey = ({ call, kind, scope, state, trace, held }: Task): string =>
  // Once its code has finished, its variables are gone.
  [
    call.id,
    !call.early,
    kind,
    scope.isOver,
    stateText(state),
    state === 'running' && trace,
    ...[...held].map((each) => each.what + stateText(each.state)),
  ].join();

function processKey({ run, stage, hasFailedWrite }: Lane, observed: Observed): unknown {
  const { workspace, tally, reporter } = run;
  const actors = [...treeOf(run)].map(({ link, calls, requests: { overflow, modelIndex } }) => {
    const snapshot = link.actor?.getSnapshot();
    const { value, context } = snapshot ?? {};
    const children = [...calls.values()].map(({ id, link, trouble, cameBack }) => {
      const child = link.actor?.getSnapshot();
      const { failedTries = 0, clearedTries = 0, deferred, call } = child?.context ?? {};
      const tries = observed.tries ? [failedTries, clearedTries] : call?.traits.acts && failedTries > clearedTries;
      return JSON.stringify([id, child?.value, tries, deferred?.type, observed.history && trouble?.code, !!cameBack]);
    });
    const requests = snapshot?.matches('dispatching') || context?.ending ? 0 : [context?.failedTries, context?.gaveUp];
    const next = [requests, requests && overflow?.isNew, modelIndex];
    return [value, context?.ending?.status, context?.commands, next, context?.stall?.code, children.sort()];
  });
  // What the result says of the last Run alone, which a crash or a resume starts afresh.
  const ofLastRun = observed.history && [
    workspace.isOpen && tally.usageSince(workspace.transcript.turn.usage),
    tally.text,
    tally.ended.map(([index, { error }]) => `${index} ${error?.code}`).sort(),
    reporter.warnings.toSorted(),
  ];
  return [
    ofLastRun,
    workspace.isOpen && threadKey(workspace.thread, observed),
    actors,
    stage.liveTasks().map(taskKey).sort(),
    stage.liveRequests().map(({ streamed, purpose, isStream }) => [streamed, purpose, isStream]),
    hasFailedWrite,
    tally.result?.error?.code,
  ];
}

/** What outlives every process: the fakes, the clock, and the explorer's own record. */
const outsideKey = (replay: Replay): unknown => [
  replay.world,
  replay.time,
  replay.observed.order && replay.log,
  replay.lanes.map(({ witness }) => witness.key()),
  replay.violations,
];

function diskKey(lane: Lane, observed: Observed, when?: 'next'): unknown {
  const { thread, inbox } = lane.stored(when);
  return [thread && threadKey(thread, observed), inbox];
}

function laneKey(lane: Lane, observed: Observed): unknown {
  const [write] = lane.stage.writes;
  const next = write && [write.change.status, diskKey(lane, observed, 'next')];
  return [processKey(lane, observed), lane.disk && diskKey(lane, observed), next];
}

export const stateKey = (replay: Replay): string =>
  digest([outsideKey(replay), replay.lanes.map((lane) => laneKey(lane, replay.observed))]);

/** The state that a crash of one process leads to, which nothing in its memory has a part in. */
export const crashKey = (replay: Replay, dying: Lane, afterWrite: boolean): string =>
  digest([
    outsideKey(replay),
    replay.lanes.map((lane) =>
      lane === dying ? diskKey(lane, replay.observed, afterWrite ? 'next' : undefined) : laneKey(lane, replay.observed),
    ),
  ]);

/**
 * What can tell the endings of two cancels apart, if all that a cancel does here is to stop: the Thread has no body to
 * undo, no code is in the middle of its work, and no other Thread goes on.
 */
export function cancelKey(replay: Replay, { run, stage }: Lane): string | undefined {
  const { observed, lanes } = replay;
  const isPlain = lanes.length === 1 && !observed.result && run.resources.isEmpty && !run.workspace.thread?.bodies;
  if (!isPlain || stage.liveTasks().some(({ state }) => state === 'running')) return undefined;
  return digest(['cancel', replay.world]);
}
