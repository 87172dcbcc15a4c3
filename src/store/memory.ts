import type { StoreBackend, ThreadRow } from './contract.ts';
import { MAIL } from './layout.ts';
import { lowerAscii } from './rows.ts';
import { createStore, type Store, type StoreOptions } from './store.ts';

interface Kept {
  row: ThreadRow;
  leaseUntil: number;
  dueAt: number;
  readonly parts: Map<string, string>;
}

type Position = Pick<ThreadRow, 'createdAt' | 'threadId'>;

const newestFirst = (a: Position, b: Position): number =>
  b.createdAt - a.createdAt || Number(b.threadId > a.threadId) - Number(b.threadId < a.threadId);

export function memoryBackend(now: () => number = Date.now): StoreBackend {
  const threads = new Map<string, Kept>();
  const rowOf = ({ row, leaseUntil }: Kept): ThreadRow =>
    row.status === 'running' && leaseUntil <= now() ? { ...row, status: 'crashed' } : row;
  const hasMail = ({ parts }: Kept): boolean => [...parts.keys()].some((key) => key.startsWith(MAIL));
  function isDue(kept: Kept): boolean {
    const { status } = rowOf(kept);
    return (
      status === 'crashed' || (status !== 'running' && status !== 'stuck' && (kept.dueAt <= now() || hasMail(kept)))
    );
  }

  return {
    read(threadId, range) {
      const kept = threads.get(threadId);
      const parts = [...(kept?.parts ?? [])].filter(([key]) => !range || (key >= range.from && key < range.to));
      return kept && { ...rowOf(kept), parts };
    },
    write({ threadId, expected, version, owner, status, leaseMs, dueInMs = Infinity, summary, parts, drop = [] }) {
      const old = threads.get(threadId);
      if (old?.row.version !== expected) return false;
      const updatedAt = now();
      const row = { threadId, owner, status, version, summary, updatedAt, createdAt: old?.row.createdAt ?? updatedAt };
      const kept = {
        row,
        leaseUntil: updatedAt + leaseMs,
        dueAt: updatedAt + dueInMs,
        parts: old?.parts ?? new Map<string, string>(),
      };
      for (const [key, json] of parts) kept.parts.set(key, json);
      for (const key of drop) kept.parts.delete(key);
      threads.set(threadId, kept);
      return true;
    },
    post(threadId, [key, json]) {
      const parts = threads.get(threadId)?.parts;
      if (!parts?.has(key)) parts?.set(key, json);
    },
    list: ({ owner, status, due, search, after, limit }) =>
      [...threads.values()]
        .filter((kept) => due === undefined || isDue(kept) === due)
        .map(rowOf)
        .filter(
          (row) => (owner === undefined || row.owner === owner) && (status === undefined || row.status === status),
        )
        .filter((row) => search === undefined || lowerAscii(row.threadId).includes(lowerAscii(search)))
        .filter((row) => after === undefined || newestFirst(after, row) < 0)
        .sort(newestFirst)
        .slice(0, limit),
    glance: (threadIds) =>
      threadIds.flatMap((threadId) => {
        const kept = threads.get(threadId);
        return kept ? { threadId, version: kept.row.version, hasMail: hasMail(kept) } : [];
      }),
    delete(threadId, expected) {
      const kept = threads.get(threadId);
      const isAllowed = expected === undefined || (kept?.row.version === expected && !hasMail(kept));
      return isAllowed && threads.delete(threadId);
    },
    close() {},
  };
}

/**
 * A store that lasts as long as the process, for tests and demos.
 *
 * @example
 * const agent = createAgent({ model, store: memoryStore() });
 * await agent.run('Hello.', { threadId: 'ticket-17' });
 */
export const memoryStore = (options?: StoreOptions): Store => createStore(memoryBackend(), options);
