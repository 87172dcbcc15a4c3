import { nanoid } from 'nanoid';
import { DEFAULT_LIMITS } from '../agent/limits.ts';
import type { ThreadState } from './format.ts';
import { readState } from './read-state.ts';
import { Thread } from './thread.ts';
import { stopTurn } from './withdraw.ts';

/** A copy of a Thread under a new id. Its pending calls are closed as not run, so that no approval works twice. */
export function forkState(state: ThreadState): ThreadState {
  const fork = new Thread(`thread_${nanoid()}`, false, readState(state).state);
  stopTurn(fork, fork.root, 'the conversation was forked before it was answered', DEFAULT_LIMITS.stepResultBytes);
  fork.revision = 0;
  return fork.export();
}
