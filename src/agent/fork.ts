import { nanoid } from 'nanoid';
import { DEFAULT_LIMITS } from '../base/limits.ts';
import { stopTurn } from '../runtime/call/abandon.ts';
import { apply } from '../thread/apply.ts';
import type { ThreadState } from '../thread/format.ts';
import { readState } from '../thread/read-state.ts';
import { Thread } from '../thread/thread.ts';

/** A copy of a Thread under a new id. Its pending calls are closed, so that no approval works twice. */
export function forkState(state: ThreadState): ThreadState {
  const thread = new Thread(`thread_${nanoid()}`, { ...readState(state).state, revision: 0 });
  const why = 'the conversation was forked before it was answered';
  stopTurn({ thread, record: (fact) => apply(thread, fact) }, thread.root, why, DEFAULT_LIMITS);
  return thread.export();
}
