import {
  createStore,
  type JournalEntry,
  memoryStore,
  type Store,
  type StoreBackend,
  type StoreOptions,
  type ThreadWrite,
} from 'runchart';
import { vi } from 'vitest';

/** One process's view of a shared store. `beforeWrite` may throw or stall, as a disk does. */
export function connectionTo(
  shared: Store,
  beforeWrite: (write: ThreadWrite) => unknown,
  options?: StoreOptions,
): Store {
  const backend: StoreBackend = {
    ...shared.backend,
    async write(change) {
      await beforeWrite(change);
      return shared.backend.write(change);
    },
  };
  return createStore(backend, options);
}

/** A connection whose writes fail while `fails` holds. */
export const failingConnection = (shared: Store, fails: (write: ThreadWrite) => boolean): Store =>
  connectionTo(shared, (write) => {
    if (fails(write)) throw new Error('The write failed.');
  });

/** A store, and a connection to it whose process can be made to die: it then writes nothing, and its lease runs out. */
export function mortalStore(): { store: Store; mortal: Store; die(): void } {
  const store = memoryStore();
  let dead = false;
  const mortal = failingConnection(store, () => dead);
  const die = (): void => {
    dead = true;
    vi.setSystemTime(Date.now() + store.leaseMs + 1);
  };
  return { store, mortal, die };
}

export async function journalOf(store: Store, threadId: string, after?: number): Promise<JournalEntry[]> {
  const entries: JournalEntry[] = [];
  for await (const entry of store.journal(threadId, { after })) entries.push(entry);
  return entries;
}
