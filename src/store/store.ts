import { RunchartError } from '../base/errors.ts';
import { checkOptions, is } from '../base/options.ts';
import type { JournalEntry } from '../thread/facts.ts';
import { NO_USAGE, type ThreadState } from '../thread/format.ts';
import type { Thread } from '../thread/thread.ts';
import { pendingIn, type UnknownCall, unknownIn } from '../thread/view.ts';
import type { RowQuery, StoreBackend, ThreadRow, ThreadStatus } from './contract.ts';
import { inStore, type Summary, summaryIn } from './layout.ts';
import { checkCaller } from './owner.ts';
import { type PruneOptions, prune } from './prune.ts';
import { readJournal, readThread } from './read.ts';
import { recentOf } from './recent.ts';

export interface ThreadSummary extends Summary, Omit<ThreadRow, 'summary' | 'version'> {}

export interface StoredThread extends ThreadSummary {
  readonly unknown: readonly UnknownCall[];
  readonly state: ThreadState;
}

export interface ThreadQuery {
  /** Leave the key out to list every owner's Threads. `undefined` is refused, since it is usually a missing tenant. */
  readonly owner?: string;
  /** `'suspended'` finds what waits for an answer or a resume, and `'crashed'` the Runs that died. */
  readonly status?: ThreadStatus | undefined;
  /** Only the Threads that a Run could go on with: crashed, answered or signalled, or past a timer or a deadline. */
  readonly due?: boolean | undefined;
  /** Only the Threads that have this text in their ids. ASCII letters match in either case. */
  readonly search?: string | undefined;
  readonly cursor?: string | undefined;
  /** Default 100. */
  readonly limit?: number | undefined;
}

/** With the key `owner`, another's Thread is refused with `forbidden`. Leave it out to act as the operator. */
export interface Caller {
  readonly owner?: string | undefined;
}

export interface StoreOptions {
  /** How long a Run holds its Thread between renewals: the wait before a crashed Run can be resumed. Default 30 s. */
  readonly leaseMs?: number | undefined;
}

export interface Store {
  readonly leaseMs: number;
  readonly backend: StoreBackend;
  get(threadId: string, caller?: Caller): Promise<StoredThread | undefined>;
  /** Newest first. Pass `cursor` back for the next page; it is `undefined` on the last. */
  list(query?: ThreadQuery): Promise<{ threads: ThreadSummary[]; cursor: string | undefined }>;
  /**
   * Everything that has happened to a Thread, in order, from the entry after number `after`.
   *
   * @example
   * for await (const entry of store.journal('order-17')) {
   *   if (entry.type === 'answer') console.log(entry.answer.by, entry.answer.type, new Date(entry.at));
   * }
   */
  journal(threadId: string, options?: Caller & { readonly after?: number | undefined }): AsyncIterable<JournalEntry>;
  /** Removes the Thread and its journal. A Run that is working on it starts nothing more. */
  delete(threadId: string, caller?: Caller): Promise<void>;
  /**
   * Deletes the Threads that have ended and were last written before a time, and says how many there were. One that
   * waits, is due or has an unknown call always stays.
   *
   * @example
   * await store.prune({ before: Date.now() - 90 * 24 * 60 * 60 * 1000 });
   */
  prune(options: PruneOptions): Promise<number>;
  close(): Promise<void>;
}

export const storedState = (thread: Thread): ThreadState => Object.assign(thread.export(), { stored: true });

export function summaryOf(row: ThreadRow): ThreadSummary {
  const { threadId, owner, status, createdAt, updatedAt } = row;
  const { agent, usage, pending, unknownCount } = summaryIn(row);
  // The row of a version 1 Thread has fewer counts.
  return {
    agent,
    usage: { ...NO_USAGE, ...usage },
    pending,
    unknownCount,
    threadId,
    owner,
    status,
    createdAt,
    updatedAt,
  };
}

function afterCursor(cursor: string | undefined): RowQuery['after'] {
  if (cursor === undefined) return undefined;
  const [, createdAt, threadId] = /^(\d{1,15}):(.+)$/s.exec(cursor) ?? [];
  if (threadId === undefined)
    throw new RunchartError('invalid_input', 'list().cursor must be one that list() returned.');
  return { createdAt: Number(createdAt), threadId };
}

const QUERY_SHAPE = {
  owner: is.name,
  status: is.oneOf('running', 'crashed', 'stuck', 'suspended', 'completed', 'failed', 'cancelled'),
  due: is.boolean,
  search: is.name,
  cursor: is.string,
  limit: is.wholeNumber(1),
};

const checkId = (threadId: string): void =>
  checkOptions('invalid_input', 'store', { threadId }, { threadId: is.name }, ['threadId']);

const CALLER_SHAPE = { owner: is.name };

async function admitCaller(backend: StoreBackend, threadId: string, caller: Caller): Promise<void> {
  if (!('owner' in caller)) return;
  const row = await inStore(`read Thread '${threadId}'`, () => backend.read(threadId, { from: '', to: '' }));
  if (row) checkCaller(row, threadId, caller);
}

const BACKEND_METHODS = ['read', 'write', 'post', 'list', 'glance', 'delete', 'close'] as const;

/**
 * Makes a store out of a backend of your own.
 *
 * @example
 * const agent = createAgent({ model, store: createStore(backend, { leaseMs: 10_000 }) });
 */
export function createStore(backend: StoreBackend, options: StoreOptions = {}): Store {
  checkOptions('invalid_definition', 'store options', options, {
    leaseMs: (value) => is.wholeNumber(30)(value === Infinity ? 0 : value),
  });
  const lacking = BACKEND_METHODS.filter((name) => typeof backend?.[name] !== 'function');
  if (lacking.length > 0)
    throw new RunchartError('invalid_definition', `The store's backend lacks ${lacking.join(', ')}. See StoreBackend.`);
  return {
    leaseMs: options.leaseMs ?? 30_000,
    backend,
    async get(threadId, caller = {}) {
      checkId(threadId);
      checkOptions('invalid_input', 'get()', caller, CALLER_SHAPE);
      const found = await readThread(backend, threadId);
      if (found === undefined) return undefined;
      const { row, thread } = found;
      checkCaller(thread, threadId, caller);
      return { ...summaryOf(row), pending: pendingIn(thread), unknown: unknownIn(thread), state: storedState(thread) };
    },
    async list(query = {}) {
      checkOptions('invalid_input', 'list()', query, QUERY_SHAPE);
      if ('owner' in query && query.owner === undefined) {
        throw new RunchartError(
          'forbidden',
          "list() was given `owner: undefined`, a caller with no owner. Pass the caller's owner, or leave the key out to list every owner's Threads.",
        );
      }
      const limit = Math.min(query.limit ?? 100, Number.MAX_SAFE_INTEGER - 1);
      const { owner, status, due, search } = query;
      const rowQuery = { owner, status, due, search, after: afterCursor(query.cursor), limit: limit + 1 };
      const rows = await inStore('list Threads', () => backend.list(rowQuery));
      const last = rows.length > limit ? rows[limit - 1] : undefined;
      return { threads: rows.slice(0, limit).map(summaryOf), cursor: last && `${last.createdAt}:${last.threadId}` };
    },
    async *journal(threadId, options = {}) {
      checkId(threadId);
      checkOptions('invalid_input', 'journal()', options, { ...CALLER_SHAPE, after: is.wholeNumber(0) });
      await admitCaller(backend, threadId, options);
      yield* readJournal(backend, threadId, options.after ?? 0);
    },
    async delete(threadId, caller = {}) {
      checkId(threadId);
      checkOptions('invalid_input', 'delete()', caller, CALLER_SHAPE);
      await admitCaller(backend, threadId, caller);
      await inStore(`delete Thread '${threadId}'`, () => backend.delete(threadId));
      recentOf(backend).forget(threadId);
    },
    prune: (options) => prune(backend, options),
    close: () => inStore('close', () => backend.close()),
  };
}
