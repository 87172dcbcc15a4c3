import { RunchartError } from '../../base/errors.ts';
import type { StoreBackend } from '../../store/contract.ts';

/**
 * A backend that opens at its first use, so that defining an agent touches no database. A failure to open is not
 * remembered: the next use tries again. `close` lets the work that has begun finish.
 */
export function openOnDemand(open: () => Promise<StoreBackend>): StoreBackend {
  const working = new Set<Promise<unknown>>();
  let opened: Promise<StoreBackend> | undefined;
  let closed: Promise<void> | undefined;

  async function use<Value>(work: (backend: StoreBackend) => Value | PromiseLike<Value>): Promise<Value> {
    if (closed) throw new RunchartError('store_failed', 'The store has been closed. Close it after its last Run ends.');
    opened ??= open().catch((error) => {
      opened = undefined;
      throw error;
    });
    const result = opened.then(work);
    working.add(result);
    try {
      return await result;
    } finally {
      working.delete(result);
    }
  }

  return {
    read: (threadId, range) => use((backend) => backend.read(threadId, range)),
    write: (change) => use((backend) => backend.write(change)),
    post: (threadId, part) => use((backend) => backend.post(threadId, part)),
    list: (query) => use((backend) => backend.list(query)),
    glance: (threadIds) => use((backend) => backend.glance(threadIds)),
    delete: (threadId, expected) => use((backend) => backend.delete(threadId, expected)),
    close() {
      closed ??= Promise.allSettled(working).then(async () => (await opened)?.close());
      return closed;
    },
  };
}
