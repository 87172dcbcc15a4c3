import type { RunchartError } from '../../src/base/errors.ts';
import { jsonBytes } from '../../src/base/json.ts';
import type { RunEvent } from '../../src/define/events.ts';
import { type LiveRun, rootOf, treeOf } from '../../src/runtime/live/live.ts';
import type { Fact, Origin } from '../../src/thread/facts.ts';
import { recordAt, type Thread } from '../../src/thread/thread.ts';
import { standingIn } from './needs.ts';
import type { Recording, Recordings, Take } from './recordings.ts';
import { errorText } from './sighting.ts';

export type Listener = (event: RunEvent) => void;

export interface Audience {
  changed(): void;
  /** A Run has taken a Thread, or with a `reason` has been refused it. */
  admitted(threadId: string, reason?: string): void;
}

const FACT_BYTES = 48;

const originOf = (thread: Thread): Origin =>
  thread.revision === 0 && thread.root.messages.length === 0
    ? { type: 'created', threadId: thread.id }
    : { type: 'imported', state: thread.export() };

const bytesOf = (text: string): number => FACT_BYTES + Buffer.byteLength(text);

/** The call whose sub-agent a Run is. */
const callAbove = ({ parent }: LiveRun): string | undefined => parent && recordAt(parent).id;

/** Records a Run's Thread from its first fact on, and returns the listener for the Run's events. */
export function record(recordings: Recordings, live: LiveRun, audience: Audience): Listener {
  const root = rootOf(live);
  const { workspace, tally, setup } = root;
  const { session, thread } = workspace;
  const { runId, threadId, store } = setup;
  let opened: { recording: Recording; take: Take } | undefined;

  function open(): NonNullable<typeof opened> {
    const { recording, take } = recordings.open(live);
    const goesOn = store !== undefined || recording.ended?.revision === thread.revision;
    if (!goesOn) take.origin = { at: Date.now(), runId, ...originOf(thread) };
    // A sub-agent's plugin has missed the start of the Run, so it cannot tell which of its facts the store lacks.
    if (store && live.parent) take.skipped = Infinity;
    audience.admitted(threadId);
    return { recording, take };
  }

  function witness(fact: Fact): void {
    recordings.makeRoom();
    opened ??= open();
    const { recording, take } = opened;
    const text = JSON.stringify({ at: setup.world.clock.now(), runId, ...fact });
    take.facts.push(text);
    recording.updatedAt = Date.now();
    recordings.count(recording, bytesOf(text));
    if (fact.type === 'request-start' && fact.attempt === 1 && !(store && live.parent)) {
      const asker = [...treeOf(root)].find((run) => callAbove(run) === fact.in) ?? root;
      recordings.count(recording, take.sighting.beginRequest(fact.in, asker.workspace.bound));
    }
    audience.changed();
  }

  function close(): void {
    const { result, ending } = tally;
    if (ending?.leaves === 'asFound' && ending.error)
      audience.admitted(threadId, errorText(ending.error as RunchartError));
    if (opened) closeTake(opened.recording, opened.take, result?.status ?? 'failed');
    audience.changed();
  }

  function closeTake(recording: Recording, take: Take, status: NonNullable<Recording['ended']>['status']): void {
    if (recording.live === root) recording.live = undefined;
    recording.updatedAt = Date.now();
    // What a store has is read from it, and what a Run recorded before it lost its claim never happened.
    if (store || session.isLost) {
      recordings.count(recording, -take.facts.reduce((sum, text) => sum + bytesOf(text), 0));
      [take.facts, take.origin] = [[], undefined];
    }
    if (!session.isLost) {
      recording.ended = { ...standingIn(thread, status, Date.now()), revision: thread.revision };
      recordings.count(recording, jsonBytes([recording.ended, take.origin]));
    }
    if (!recording.ended && !recording.live) recordings.forget(recording);
    recordings.makeRoom();
  }

  session.witness(witness);
  tally.handle.actor.subscribe({ complete: close, error: close });
  return (event) => {
    if (!opened) return;
    recordings.count(opened.recording, opened.take.sighting.see(event, callAbove(live)));
    audience.changed();
  };
}
