import { describeTransition } from '../../machines/transitions.ts';
import type { RunEvent } from '../../src/run/events.ts';
import type { LiveRun } from '../../src/run/live-run.ts';
import type { RunResult } from '../../src/run/result.ts';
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

  function finish({ status, pending, unknown, state }: RunResult<unknown>): void {
    // Plugins close before the machine reaches its final state, so the last transitions come from the actor.
    live.actor.system.inspect((event) => {
      if (event.type !== '@xstate.microstep') return;
      for (const each of event._transitions) add({ type: 'transition', transition: describeTransition(each) });
    });
    const close = (): void => {
      // A Run that was refused has left the Thread as it was, and may have been given an old copy of it.
      const kept = live.refusal && recording.ended;
      if (kept) recordings.close(recording, kept, recording.bookmark);
      else recordings.close(recording, { status, pending, unknown, usage: state.usage }, bookmarkOf(state));
      changed();
    };
    live.actor.subscribe({ complete: close, error: close });
  }

  let finished = false;
  return (event) => {
    if (finished) return;
    add(event);
    finished = event.type === 'finish';
    if (event.type === 'finish') finish(event.result);
  };
}
