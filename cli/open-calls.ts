import type { Store, ThreadQuery, ThreadSummary } from 'runchart';
import { Thread } from '../src/thread/thread.ts';
import { type Need, needOfPending, needsOf, noticeOf, standingIn } from '../visualizations/inspector/needs.ts';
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
async function openThread(store: Store, summary: ThreadSummary, due?: ReadonlySet<string>): Promise<OpenThread> {
  const isWhole = due && summary.unknownCount === 0 && !['running', 'crashed', 'stuck'].includes(summary.status);
  const stored = isWhole ? undefined : await store.get(summary.threadId);
  const { threadId, owner, agent, status, pending } = stored ?? summary;
  const now = Date.now();
  const thread = stored && new Thread(threadId, stored.state);
  const needs = thread ? needsOf(thread, status, now) : pending.map((each) => needOfPending(each, now));
  const standing = thread ? standingIn(thread, status, now) : { status, isDue: due?.has(threadId) === true };
  return {
    threadId,
    calls: needs.map((need) => ({ ...need, threadId, owner, agent })),
    notice: noticeOf(standing, needs),
  };
}

async function* summaries(store: Store, query: ThreadQuery): AsyncGenerator<ThreadSummary> {
  let cursor: string | undefined;
  do {
    const page = await store.list({ ...query, cursor, limit: PAGE });
    yield* page.threads;
    cursor = page.cursor;
  } while (cursor);
}

/** Newest first. */
export async function* openThreads(store: Store, { thread, owner }: Filter): AsyncGenerator<OpenThread> {
  if (thread !== undefined) {
    const stored = await requireThread(store, thread);
    if (owner === undefined || stored.owner === owner) yield openThread(store, stored);
    return;
  }
  const due = new Set<string>();
  for await (const { threadId } of summaries(store, { ...ownedBy(owner), due: true })) due.add(threadId);
  for await (const summary of summaries(store, ownedBy(owner))) yield openThread(store, summary, due);
}

export async function* openCalls(store: Store, filter: Filter): AsyncGenerator<OpenCall> {
  for await (const { calls } of openThreads(store, filter)) yield* calls;
}
