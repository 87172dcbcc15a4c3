import type { Status } from '../../machines/domain.ts';
import type { Awaitable } from '../base/awaitable.ts';
import type { Part } from '../thread/parts.ts';

/** A Thread is `running` while a Run holds its lease, and `crashed` once that lease has run out. */
export type ThreadStatus = Status | 'running' | 'crashed';

export interface ThreadRow {
  readonly threadId: string;
  readonly owner: string | undefined;
  /** The status last written, except that `running` reads as `crashed` after its lease, by the backend's clock. */
  readonly status: ThreadStatus;
  readonly version: string;
  /** Milliseconds since the epoch, of the first and the latest write. */
  readonly createdAt: number;
  readonly updatedAt: number;
  /** JSON text that `list` hands back, so that it need not read any parts. */
  readonly summary: string;
}

export interface ThreadWrite {
  readonly threadId: string;
  /** The version that the Thread must have now; `undefined` if it must not exist. This is the fence. */
  readonly expected: string | undefined;
  /** Never used before, for any Thread. */
  readonly version: string;
  readonly owner: string | undefined;
  readonly status: Exclude<ThreadStatus, 'crashed'>;
  /** For how long from now a `running` Thread is held. */
  readonly leaseMs: number;
  readonly summary: string;
  /** Parts to add, or to replace by key. */
  readonly parts: readonly Part[];
}

export interface RowQuery {
  readonly owner: string | undefined;
  readonly status: ThreadStatus | undefined;
  /** Only rows that come after this one, in descending order of `createdAt` and then `threadId`. */
  readonly after: { readonly createdAt: number; readonly threadId: string } | undefined;
  readonly limit: number;
}

/**
 * All that a database must do to keep Threads. It stores opaque text and knows nothing of Runs: leases, fencing and
 * formats are built on `write` being one atomic, durable compare-and-swap. `storeTests` checks an implementation.
 */
export interface StoreBackend {
  /** The row and all its parts, in any order, as of one moment. */
  read(threadId: string): Awaitable<(ThreadRow & { readonly parts: readonly Part[] }) | undefined>;
  /** Applies all of it and returns true, or none of it and returns false because `expected` did not hold. */
  write(change: ThreadWrite): Awaitable<boolean>;
  list(query: RowQuery): Awaitable<readonly ThreadRow[]>;
  delete(threadId: string): Awaitable<void>;
  close(): Awaitable<void>;
}
