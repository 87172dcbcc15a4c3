import type { Pending, Store, StoredThread, ThreadSummary, UnknownCall } from 'runchart';
import { requireThread } from './load/store.ts';

/** A call that needs a person: one that waits, or one whose outcome is unknown. */
export type OpenCall = (Pending | (UnknownCall & { readonly kind: 'unknown' })) &
  Pick<ThreadSummary, 'threadId' | 'owner' | 'agent'>;

const PAGE = 1000;

/** Without `--owner`, whoever can open the store is its operator, which a query says by having no such key. */
export const ownedBy = (owner: string | undefined): { owner?: string } => (owner === undefined ? {} : { owner });

function callsOf({ threadId, owner, agent, pending, unknown = [] }: ThreadSummary & Partial<StoredThread>): OpenCall[] {
  const calls = [...pending, ...unknown.map((call) => ({ ...call, kind: 'unknown' as const }))];
  return calls.map((call) => ({ ...call, threadId, owner, agent }));
}

/** Newest Thread first. A whole Thread is read only where its summary does not have the calls. */
export async function* openCalls(store: Store, { thread, owner }: { thread?: string; owner?: string }) {
  if (thread !== undefined) {
    yield* callsOf(await requireThread(store, thread)).filter((call) => owner === undefined || call.owner === owner);
    return;
  }
  let cursor: string | undefined;
  do {
    const page = await store.list({ ...ownedBy(owner), cursor, limit: PAGE });
    for (const summary of page.threads) {
      const isWhole = summary.unknownCount === 0 && summary.status !== 'running' && summary.status !== 'crashed';
      yield* callsOf((isWhole ? undefined : await store.get(summary.threadId)) ?? summary);
    }
    cursor = page.cursor;
  } while (cursor);
}
