import type { Awaitable } from '../base/awaitable.ts';
import { asError, RunchartError } from '../base/errors.ts';
import { checkOptions, is } from '../base/options.ts';
import type { ThreadState, Usage } from '../thread/format.ts';
import { assembleState } from '../thread/parts.ts';
import { damaged } from '../thread/read-state.ts';
import { type Pending, Thread, type UnknownCall } from '../thread/thread.ts';
import type { RowQuery, StoreBackend, ThreadRow, ThreadStatus } from './contract.ts';

export interface Summary {
  /** The name of the agent that last wrote the Thread. */
  readonly agent: string;
  readonly usage: Usage;
  /** What waits for an answer. `list` has it only for Threads that no Run holds. */
  readonly pending: readonly Pending[];
  /** How many calls have an outcome that is still unknown. */
  readonly unknownCount: number;
}

export interface ThreadSummary extends Summary, Omit<ThreadRow, 'summary' | 'version'> {}

export interface StoredThread extends ThreadSummary {
  readonly unknown: readonly UnknownCall[];
  readonly state: ThreadState;
}

export interface ThreadQuery {
  readonly owner?: string | undefined;
  /** `'suspended'` finds what waits for an answer or a resume, and `'crashed'` the Runs that died. */
  readonly status?: ThreadStatus | undefined;
  readonly cursor?: string | undefined;
  /** Default 100. */
  readonly limit?: number | undefined;
}

export interface StoreOptions {
  /** How long a Run holds its Thread between renewals: the wait before a crashed Run can be resumed. Default 30 s. */
  readonly leaseMs?: number | undefined;
}

export interface Store {
  readonly leaseMs: number;
  readonly backend: StoreBackend;
  get(threadId: string): Promise<StoredThread | undefined>;
  /** Newest first. Pass `cursor` back for the next page; it is `undefined` on the last. */
  list(query?: ThreadQuery): Promise<{ threads: ThreadSummary[]; cursor: string | undefined }>;
  /** A Run that is working on the Thread starts nothing more. */
  delete(threadId: string): Promise<void>;
  close(): Promise<void>;
}

/** Gives whatever a backend throws a stable code. */
export async function inStore<Value>(doing: string, work: () => Awaitable<Value>): Promise<Value> {
  try {
    return await work();
  } catch (error) {
    throw asError(error, 'store_failed', `The store could not ${doing}`);
  }
}

export async function readThread(
  store: Store,
  threadId: string,
): Promise<{ row: ThreadRow; thread: Thread } | undefined> {
  const row = await inStore(`read Thread '${threadId}'`, () => store.backend.read(threadId));
  if (row === undefined) return undefined;
  const { state, bytes } = assembleState(row.parts);
  if (state.threadId !== threadId) damaged(`it is stored as '${threadId}' but belongs to '${state.threadId}'`);
  return { row, thread: new Thread(threadId, true, state, bytes) };
}

function summaryOf({ threadId, owner, status, createdAt, updatedAt, summary }: ThreadRow): ThreadSummary {
  try {
    return { ...(JSON.parse(summary) as Summary), threadId, owner, status, createdAt, updatedAt };
  } catch {
    return damaged(`the stored summary of '${threadId}' is not JSON`);
  }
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
  status: is.oneOf('running', 'crashed', 'suspended', 'completed', 'failed', 'cancelled'),
  cursor: is.string,
  limit: is.wholeNumber(1),
};

const checkId = (threadId: string): void =>
  checkOptions('invalid_input', 'store', { threadId }, { threadId: is.name }, ['threadId']);

/** Makes a store out of a backend of your own. */
export function createStore(backend: StoreBackend, options: StoreOptions = {}): Store {
  checkOptions('invalid_definition', 'store options', options, {
    leaseMs: (value) => is.wholeNumber(30)(value === Infinity ? 0 : value),
  });
  const store: Store = {
    leaseMs: options.leaseMs ?? 30_000,
    backend,
    async get(threadId) {
      checkId(threadId);
      const found = await readThread(store, threadId);
      if (found === undefined) return undefined;
      const { row, thread } = found;
      return { ...summaryOf(row), pending: thread.pending(), unknown: thread.unknown(), state: thread.export() };
    },
    async list(query = {}) {
      checkOptions('invalid_input', 'list()', query, QUERY_SHAPE);
      const limit = Math.min(query.limit ?? 100, Number.MAX_SAFE_INTEGER - 1);
      const rowQuery = { owner: query.owner, status: query.status, after: afterCursor(query.cursor), limit: limit + 1 };
      const rows = await inStore('list Threads', () => backend.list(rowQuery));
      const last = rows.length > limit ? rows[limit - 1] : undefined;
      return { threads: rows.slice(0, limit).map(summaryOf), cursor: last && `${last.createdAt}:${last.threadId}` };
    },
    async delete(threadId) {
      checkId(threadId);
      await inStore(`delete Thread '${threadId}'`, () => backend.delete(threadId));
    },
    close: () => inStore('close', () => backend.close()),
  };
  return store;
}
