import type { RunEvent } from '../../src/define/events.ts';
import type { LiveRun } from '../../src/runtime/live/live.ts';
import { transitionsIn } from '../../src/runtime/xstate/watch.ts';
import { Thread } from '../../src/thread/thread.ts';
import { Follower } from './follower.ts';
import { entriesOf } from './live-entries.ts';
import type { Recordings } from './recordings.ts';
import { bookmarkOf, savedEntries } from './saved-entries.ts';

export type Listener = (event: RunEvent) => void;

/** Begins the recording of a Run, and returns the listener for its events. */
export function record(recordings: Recordings, live: LiveRun, changed: () => void): Listener {
  const { workspace, tally, parent } = live;
  const recording = recordings.open(live);
  const missed = parent ? [] : savedEntries(workspace.thread, recording.bookmark);
  for (const entry of missed) recordings.add(recording, entry);
  if (missed.length > 0) recording.bookmark = bookmarkOf(workspace.thread);

  const follower = new Follower(workspace);
  const add: Listener = (event) => {
    for (const entry of entriesOf(event, follower)) recordings.add(recording, entry);
    changed();
  };

  function close(): void {
    const { result, ending } = tally;
    const refusal = ending?.refused ? ending.error : undefined;
    // A Run that was refused has left the Thread as it was, and may have been given an old copy of it.
    if (refusal && recording.ended) recordings.close(recording, recording.ended, recording.bookmark);
    else {
      const { session } = workspace;
      const thread = session.isLost ? new Thread(session.thread.id, session.state()) : session.thread;
      const { status = 'failed', pending = [], unknown = [] } = result ?? {};
      const standing = { status, pending: refusal?.code === 'conflict' ? [] : pending, unknown, usage: thread.usage };
      recordings.close(recording, standing, parent ? recording.bookmark : bookmarkOf(thread));
    }
    changed();
  }
  const { actor } = tally.handle;
  actor.subscribe({ complete: close, error: close });

  let finished = false;
  return (event) => {
    if (finished) return;
    add(event);
    if (event.type !== 'finish') return;
    finished = true;
    // Plugins are closed before the machine reaches its final state, so the last transitions come from the actor.
    actor.system.inspect((seen) => {
      for (const taken of transitionsIn(seen)) add({ type: 'transition', ...taken });
    });
  };
}
