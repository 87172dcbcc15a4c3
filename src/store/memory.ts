import type { StoreBackend, ThreadRow } from './contract.ts';
import { createStore, type Store, type StoreOptions } from './store.ts';

interface Kept {
  row: ThreadRow;
  leaseUntil: number;
  readonly parts: Map<string, string>;
}

type Position = Pick<ThreadRow, 'createdAt' | 'threadId'>;

const newestFirst = (a: Position, b: Position): number =>
  b.createdAt - a.createdAt || Number(b.threadId > a.threadId) - Number(b.threadId < a.threadId);

export function memoryBackend(now: () => number = Date.now): StoreBackend {
  const threads = new Map<string, Kept>();
  const rowOf = ({ row, leaseUntil }: Kept): ThreadRow =>
    row.status === 'running' && leaseUntil <= now() ? { ...row, status: 'crashed' } : row;

  return {
    read(threadId) {
      const kept = threads.get(threadId);
      return kept && { ...rowOf(kept), parts: [...kept.parts] };
    },
    write({ threadId, expected, version, owner, status, leaseMs, summary, parts }) {
      const old = threads.get(threadId);
      if (old?.row.version !== expected) return false;
      const updatedAt = now();
      const row = { threadId, owner, status, version, summary, updatedAt, createdAt: old?.row.createdAt ?? updatedAt };
      const kept = { row, leaseUntil: updatedAt + leaseMs, parts: old?.parts ?? new Map<string, string>() };
      for (const [key, json] of parts) kept.parts.set(key, json);
      threads.set(threadId, kept);
      return true;
    },
    list: ({ owner, status, after, limit }) =>
      [...threads.values()]
        .map(rowOf)
        .filter(
          (row) => (owner === undefined || row.owner === owner) && (status === undefined || row.status === status),
        )
        .filter((row) => after === undefined || newestFirst(after, row) < 0)
        .sort(newestFirst)
        .slice(0, limit),
    delete(threadId) {
      threads.delete(threadId);
    },
    close() {},
  };
}

/** A store that lasts as long as the process, for tests and demos. */
export const memoryStore = (options?: StoreOptions): Store => createStore(memoryBackend(), options);
