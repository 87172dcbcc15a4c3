import { nanoid } from 'nanoid';
import { DEFAULT_LIMITS } from '../base/limits.ts';
import type { ThreadState } from '../thread/format.ts';
import { readState } from '../thread/read-state.ts';
import { Thread } from '../thread/thread.ts';
import { stopTurn } from '../thread/withdraw.ts';

/** A copy of a Thread under a new id. Its pending calls are closed as not run, so that no approval works twice. */
export function forkState(state: ThreadState): ThreadState {
  const fork = new Thread(`thread_${nanoid()}`, false, readState(state).state);
  stopTurn(fork, fork.root, 'the conversation was forked before it was answered', DEFAULT_LIMITS.stepResultBytes);
  fork.revision = 0;
  return fork.export();
}
