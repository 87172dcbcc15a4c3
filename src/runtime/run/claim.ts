import { RunchartError } from '../../base/errors.ts';
import { conflict } from '../../store/lease.ts';
import { readThread, type Store } from '../../store/store.ts';
import { type Place, recordAt, type Thread } from '../../thread/thread.ts';
import type { World } from '../live/world.ts';
import type { LiveRun } from './live-run.ts';

export function checkOwner(
  thread: { readonly owner?: string | undefined },
  threadId: string,
  owner: string | undefined,
): void {
  if (thread.owner !== undefined && thread.owner !== owner) {
    throw new RunchartError('forbidden', `Thread '${threadId}' belongs to another owner. Pass its \`owner\`.`);
  }
}

export const notFound = (threadId: string): RunchartError =>
  new RunchartError(
    'not_found',
    `There is no Thread '${threadId}' to resume. Pass its \`state\`, or use the store that has it.`,
  );

/** Reads a Thread that no Run holds. */
export async function readFree(store: Store, threadId: string, check: (thread: Thread) => void) {
  const found = await readThread(store, threadId);
  if (found) check(found.thread);
  if (found?.row.status === 'running') {
    throw new RunchartError(
      'conflict',
      `Another Run holds Thread '${threadId}', so nothing was run and no answer was used. Try again when it has paused or ended, or its lease has run out.`,
    );
  }
  return found;
}

export function waitKeys(place: Place): string[] {
  const { id, waiting } = recordAt(place);
  return waiting ? [`${id} ${waiting.for}`] : [];
}

/** A waiting call that a live Run closes cannot then be approved from a state that was exported before. */
export function claimClosed({ root, store, world, thread }: LiveRun, place: Place): void {
  const below = thread.subagent(recordAt(place).id);
  try {
    // A wait that has its answer was claimed by that answer.
    const waits = [place, ...(below ? thread.openPlaces(below) : [])].filter((each) => !recordAt(each).waiting?.answer);
    if (!store) claimPause(world, thread, waits);
    thread.revision++;
  } catch (error) {
    // The exported state was resumed first, so the calls queued behind this one are that Run's.
    root.untouched ??= thread.export();
    root.fault(error);
  }
}

/**
 * Takes the right to resume a pause that no store guards. The ids of the answered calls are claimed too, because
 * whoever holds the state can change its revision.
 */
export function claimPause({ ledger, clock }: World, thread: Thread, answered: readonly Place[]): void {
  const { root } = thread;
  if (!root.hasOpenStep) return;
  const isTooOld = (place: Place): boolean => ledger.mayHaveForgotten(recordAt(place).waiting?.since ?? Infinity);
  if (ledger.hasForgotten && thread.openPlaces().some(isTooOld)) {
    throw new RunchartError(
      'conflict',
      `The pause in Thread '${thread.id}' is older than this process's memory of resumes, so it may have been resumed already. Use a store for pauses that last this long.`,
    );
  }
  const keys = answered.flatMap(waitKeys);
  if (!ledger.claim([`${root.call(root.openFrom).id} ${thread.revision}`, ...keys], clock.now()))
    throw conflict(thread.id);
}
