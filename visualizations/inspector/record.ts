import { describeTransition } from '../../machines/transitions.ts';
import type { RunEvent } from '../../src/define/events.ts';
import type { LiveRun } from '../../src/runtime/run/live-run.ts';
import { entryOf } from './live-entries.ts';
import type { Recordings } from './recordings.ts';
import { bookmarkOf, savedEntries } from './saved-entries.ts';

export type Listener = (event: RunEvent) => void;

/** Begins the recording of a Run, and returns the listener for its events. */
export function record(recordings: Recordings, live: LiveRun, changed: () => void): Listener {
  const recording = recordings.open(live);
  if (!live.parent && live.thread.revision > recording.bookmark.revision) {
    const state = live.thread.export();
    for (const entry of savedEntries(state, recording.bookmark)) recordings.add(recording, entry);
    recording.bookmark = bookmarkOf(state);
  }

  const add: Listener = (event) => {
    const entry = entryOf(event);
    if (entry) recordings.add(recording, entry);
    changed();
  };

  function close(): void {
    const { result, refusal, thread } = live;
    // A Run that was refused has left the Thread as it was, and may have been given an old copy of it.
    if (refusal && recording.ended) recordings.close(recording, recording.ended, recording.bookmark);
    else {
      const { status = 'failed', pending = [], unknown = [], state = thread.export() } = result ?? {};
      const standing = { status, pending: refusal?.code === 'conflict' ? [] : pending, unknown, usage: thread.usage };
      recordings.close(recording, standing, bookmarkOf(state));
    }
    changed();
  }
  live.actor.subscribe({ complete: close, error: close });

  let finished = false;
  return (event) => {
    if (finished) return;
    add(event);
    if (event.type !== 'finish') return;
    finished = true;
    // Plugins are closed before the machine reaches its final state, so the last transitions come from the actor.
    live.actor.system.inspect((seen) => {
      if (seen.type !== '@xstate.microstep') return;
      for (const each of seen._transitions) add({ type: 'transition', transition: describeTransition(each) });
    });
  };
}
