import type { Store, ThreadSummary } from 'runchart';
import { Thread } from '../src/thread/thread.ts';
import { type Need, needOfPending, needsOf, noticeOf } from '../visualizations/inspector/needs.ts';
import { requireThread } from './load/store.ts';

export type OpenCall = Need & Pick<ThreadSummary, 'threadId' | 'owner' | 'agent'>;

/** What a Thread needs from a person, as the inspector shows it. */
interface OpenThread {
  readonly threadId: string;
  readonly calls: readonly OpenCall[];
  readonly notice: string | undefined;
}

interface Filter {
  readonly thread?: string;
  readonly owner?: string;
}

const PAGE = 1000;

/** Without `--owner`, whoever can open the store is its operator, which a query says by having no such key. */
export const ownedBy = (owner: string | undefined): { owner?: string } => (owner === undefined ? {} : { owner });

/** A whole Thread is read only where its summary does not have the calls. */
async function openThread(store: Store, summary: ThreadSummary): Promise<OpenThread> {
  const isWhole = summary.unknownCount === 0 && summary.status !== 'running' && summary.status !== 'crashed';
  const stored = isWhole ? undefined : await store.get(summary.threadId);
  const { threadId, owner, agent, status, pending } = stored ?? summary;
  const now = Date.now();
  const needs = stored
    ? needsOf(new Thread(threadId, stored.state), status, now)
    : pending.map((each) => needOfPending(each, now));
  return {
    threadId,
    calls: needs.map((need) => ({ ...need, threadId, owner, agent })),
    notice: noticeOf(status, needs),
  };
}

/** Newest first. */
export async function* openThreads(store: Store, { thread, owner }: Filter): AsyncGenerator<OpenThread> {
  if (thread !== undefined) {
    const stored = await requireThread(store, thread);
    if (owner === undefined || stored.owner === owner) yield openThread(store, stored);
    return;
  }
  let cursor: string | undefined;
  do {
    const page = await store.list({ ...ownedBy(owner), cursor, limit: PAGE });
    for (const summary of page.threads) yield openThread(store, summary);
    cursor = page.cursor;
  } while (cursor);
}

export async function* openCalls(store: Store, filter: Filter): AsyncGenerator<OpenCall> {
  for await (const { calls } of openThreads(store, filter)) yield* calls;
}
