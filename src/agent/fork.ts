import { nanoid } from 'nanoid';
import { DEFAULT_LIMITS } from '../base/limits.ts';
import { stopTurn } from '../runtime/call/abandon.ts';
import { apply } from '../thread/apply.ts';
import type { EndedCall, ThreadState, TranscriptState } from '../thread/format.ts';
import { readState } from '../thread/read-state.ts';
import { Thread } from '../thread/thread.ts';

const withBodiesFinished = <State extends TranscriptState>(state: State): State => ({
  ...state,
  calls: state.calls.map((call) => {
    const { unfinished: _, ...finished } = call as EndedCall;
    return finished;
  }),
});

/**
 * A copy of a Thread under a new id. Its pending calls are closed, so that no approval works twice.
 *
 * @example
 * const branch = await agent.run('Try it another way.', { state: forkState(result.state) });
 */
export function forkState(state: ThreadState): ThreadState {
  const thread = new Thread(`thread_${nanoid()}`, { ...readState(state).state, revision: 0 });
  const why = 'the conversation was forked before it was answered';
  stopTurn({ thread, record: (fact) => apply(thread, fact) }, thread.root, why, DEFAULT_LIMITS);
  // Only the original may go on with a body, undo its steps or take its signals.
  const { signals: _, isCancelling: __, ...forked } = thread.export();
  const subagents = Object.entries(forked.subagents).map(([id, each]) => [id, withBodiesFinished(each)]);
  return { ...withBodiesFinished(forked), subagents: Object.fromEntries(subagents) };
}
