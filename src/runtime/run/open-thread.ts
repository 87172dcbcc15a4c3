import { RunchartError } from '../../base/errors.ts';
import { conflict, Lease } from '../../store/lease.ts';
import type { Store } from '../../store/store.ts';
import { markAllChanged } from '../../thread/parts.ts';
import { readState, type SizedState } from '../../thread/read-state.ts';
import { Thread } from '../../thread/thread.ts';
import { checkOwner, readFree } from './claim.ts';
import type { LiveRun } from './live-run.ts';

function use(run: LiveRun, thread: Thread): void {
  run.thread = thread;
  run.transcript = thread.root;
}

function givenState({ options, threadId }: LiveRun): SizedState | undefined {
  if (options.state === undefined) return undefined;
  const given = readState(options.state);
  if (given.state.threadId !== threadId) {
    throw new RunchartError(
      'invalid_input',
      `options.threadId is '${threadId}', but the state is of Thread '${given.state.threadId}'. Pass only one, or use forkState().`,
    );
  }
  checkOwner(given.state, threadId, options.owner);
  return given;
}

/** A Thread that no store has. A pause that a store has had must not be resumed behind that store's back. */
function unstored(run: LiveRun, given: SizedState | undefined): Thread {
  const thread = new Thread(run.threadId, run.store !== undefined, given?.state, given?.bytes);
  if (given?.state.stored && thread.root.hasOpenStep) {
    throw new RunchartError(
      run.store ? 'not_found' : 'store_required',
      `Thread '${thread.id}' paused in a store, and ${run.store ? 'this store does not have it' : 'this agent has none'}. Use that store, or go on from forkState().`,
    );
  }
  return thread;
}

/** The store's copy is the one that is used: a given state only has to be of the same revision. */
async function openStored(run: LiveRun, store: Store, given: SizedState | undefined): Promise<boolean> {
  const { threadId, world } = run;
  const found = await readFree(store, threadId, (thread) => checkOwner(thread, threadId, run.options.owner));
  if (found && given && given.state.revision !== found.thread.revision) throw conflict(threadId);
  use(run, found?.thread ?? unstored(run, given));
  if (!found) markAllChanged(run.thread);
  run.lease = new Lease(store, run.thread, found?.row.version, {
    id: run.runId,
    agent: run.blueprint.identity.name,
    now: world.clock.now,
    onTaken: () => run.report({ type: 'lease.taken' }),
  });
  return found !== undefined;
}

/**
 * Gives a Run its Thread: at once from a state or a new one, and by a promise from a store. The promise says whether
 * the store had it.
 */
export function openThread(run: LiveRun): Promise<boolean> | undefined {
  const given = givenState(run);
  if (run.store) return openStored(run, run.store, given);
  use(run, unstored(run, given));
  return undefined;
}
