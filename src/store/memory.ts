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
    read(threadId, range) {
      const kept = threads.get(threadId);
      const parts = [...(kept?.parts ?? [])].filter(([key]) => !range || (key >= range.from && key < range.to));
      return kept && { ...rowOf(kept), parts };
    },
    write({ threadId, expected, version, owner, status, leaseMs, summary, parts, drop = [] }) {
      const old = threads.get(threadId);
      if (old?.row.version !== expected) return false;
      const updatedAt = now();
      const row = { threadId, owner, status, version, summary, updatedAt, createdAt: old?.row.createdAt ?? updatedAt };
      const kept = { row, leaseUntil: updatedAt + leaseMs, parts: old?.parts ?? new Map<string, string>() };
      for (const [key, json] of parts) kept.parts.set(key, json);
      for (const key of drop) kept.parts.delete(key);
      threads.set(threadId, kept);
      return true;
    },
    post(threadId, [key, json]) {
      const parts = threads.get(threadId)?.parts;
      if (!parts?.has(key)) parts?.set(key, json);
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
