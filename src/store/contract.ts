import type { Status } from '../../machines/domain.ts';
import type { Awaitable } from '../base/awaitable.ts';

/**
 * A Thread is `running` while a Run holds its lease, and `crashed` once that lease has run out. It is `stuck` if it
 * kept crashing until a worker gave up on it.
 */
export type ThreadStatus = Status | 'running' | 'crashed' | 'stuck';

/** A store keeps a Thread as many JSON texts, each under a key of ASCII letters, digits and `/_-`. */
export type Part = readonly [key: string, json: string];

/** The keys from `from` up to but not including `to`, compared byte by byte. */
export interface KeyRange {
  readonly from: string;
  readonly to: string;
}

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
  /** How long from now until a Run could go on with it. Left out if it is `running`, or waits for nothing but answers. */
  readonly dueInMs?: number | undefined;
  readonly summary: string;
  /** Parts to add, or to replace by key. */
  readonly parts: readonly Part[];
  /** The keys of parts to remove. */
  readonly drop?: readonly string[];
}

export interface RowQuery {
  readonly owner: string | undefined;
  readonly status: ThreadStatus | undefined;
  /**
   * Only the rows that are due, or with `false` only the others. A row is due if it is `crashed`; or if it is neither
   * `running` nor `stuck`, and either its `dueInMs` has passed or it has a part whose key starts with `mail/`.
   */
  readonly due?: boolean | undefined;
  /** Only rows whose `threadId` holds this text, in which ASCII letters match in either case. */
  readonly search?: string | undefined;
  /** Only rows that come after this one, in descending order of `createdAt` and then `threadId`. */
  readonly after: { readonly createdAt: number; readonly threadId: string } | undefined;
  readonly limit: number;
}

/** The little that a Run needs to know whether someone has written to its Thread. */
export interface Glance {
  readonly threadId: string;
  readonly version: string;
  /** It has a part whose key starts with `mail/`. */
  readonly hasMail: boolean;
}

/**
 * All that a database must do to keep Threads. It stores opaque text and knows nothing of Runs: leases, fencing and
 * formats are built on `write` being one atomic, durable compare-and-swap. `storeTests` checks an implementation.
 */
export interface StoreBackend {
  /** The row and its parts in any order, as of one moment: those in `range`, or all if there is none. */
  read(threadId: string, range?: KeyRange): Awaitable<(ThreadRow & { readonly parts: readonly Part[] }) | undefined>;
  /** Applies all of it and returns true, or none of it and returns false because `expected` did not hold. */
  write(change: ThreadWrite): Awaitable<boolean>;
  /** Adds a part to a Thread that exists, unless it has that key. This ignores the fence, and leaves the row as it is. */
  post(threadId: string, part: Part): Awaitable<void>;
  list(query: RowQuery): Awaitable<readonly ThreadRow[]>;
  /** Those of these Threads that exist, in one query. */
  glance(threadIds: readonly string[]): Awaitable<readonly Glance[]>;
  /** With `expected`, only if the Thread has that version and no mail. It says whether it deleted one. */
  delete(threadId: string, expected?: string): Awaitable<boolean>;
  close(): Awaitable<void>;
}
