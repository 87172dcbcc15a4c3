import { randomUUID } from 'node:crypto';
import type { Status } from '../../../machines/domain.ts';
import type { ErrorCode } from '../../base/errors.ts';
import type { Json, JsonObject } from '../../base/json.ts';
import type { Part, StoreBackend, ThreadRow, ThreadStatus } from '../../store/contract.ts';
import { inStore, parsePart } from '../../store/layout.ts';
import { isStillAt } from '../../store/lease.ts';
import type { Store } from '../../store/store.ts';

// Client and worker talk through two notes that the store keeps beside a Thread's state, and deletes with it.
const METADATA = 'notes/temporal/metadata';
const ENDING = 'notes/temporal/ending';
const NOTES = { from: 'notes/temporal/', to: 'notes/temporal0' };
const NO_PARTS = { from: NOTES.from, to: NOTES.from };

/** How the last Run on a worker came to rest. */
export interface EndingNote {
  readonly status: Status;
  readonly output?: Json | undefined;
  readonly error?: { readonly code: ErrorCode; readonly message: string } | undefined;
  /** When the first of the pending approvals expires. */
  readonly expiresAt?: number | undefined;
}

export interface NotedThread extends ThreadRow {
  readonly metadata: JsonObject;
  /** Only if nothing but late results has been written since: then the Thread has no work for a worker. */
  readonly ending: EndingNote | undefined;
}

export const hasEnded = (status: ThreadStatus): boolean => ['completed', 'failed', 'cancelled'].includes(status);

export function withNotes(row: ThreadRow, parts: readonly Part[]): NotedThread {
  const note = (name: string) => {
    const part = parts.find(([key]) => key === name);
    return part && parsePart<JsonObject>(part);
  };
  const { version, ...ending } = (note(ENDING) ?? {}) as unknown as EndingNote & { version?: string };
  const cancelled = row.status === 'cancelled' ? { status: row.status } : undefined;
  return { ...row, metadata: note(METADATA) ?? {}, ending: version && isStillAt(row, version) ? ending : cancelled };
}

export const readRow = (store: Store, threadId: string): Promise<ThreadRow | undefined> =>
  inStore(`read Thread '${threadId}'`, () => store.backend.read(threadId, NO_PARTS));

export async function readNoted(store: Store, threadId: string): Promise<NotedThread | undefined> {
  const read = await inStore(`read Thread '${threadId}'`, () => store.backend.read(threadId, NOTES));
  return read && withNotes(read, read.parts);
}

/** A fenced write that leaves the state as it is. */
function rewrite(store: Store, row: ThreadRow, isResting: boolean, partsFor: (version: string) => Part[]) {
  const { threadId, owner, summary } = row;
  const version = randomUUID();
  const status = isResting && hasEnded(row.status) ? (row.status as Status) : 'suspended';
  const change = { threadId, owner, summary, status, version, expected: row.version, leaseMs: store.leaseMs, drop: [] };
  return inStore(`save Thread '${threadId}'`, () => store.backend.write({ ...change, parts: partsFor(version) }));
}

/** False if the Thread has changed since it was read. */
export const noteEnding = (store: Store, row: ThreadRow, ending: EndingNote): Promise<boolean> =>
  rewrite(store, row, true, (version) => [[ENDING, JSON.stringify({ ...ending, version })]]);

/** Makes the Thread work for a worker again. False if it has changed since it was read. */
export const reopen = (store: Store, row: ThreadRow): Promise<boolean> => rewrite(store, row, false, () => []);

/** A view of the store whose writes also save the metadata, so that it and a prompt land together or not at all. */
export function notingMetadata(store: Store, metadata: JsonObject): Store {
  const { backend } = store;
  const noting: StoreBackend = {
    read: (threadId, range) => backend.read(threadId, range),
    write: (change) => backend.write({ ...change, parts: [...change.parts, [METADATA, JSON.stringify(metadata)]] }),
    post: (threadId, part) => backend.post(threadId, part),
    list: (query) => backend.list(query),
    glance: (threadIds) => backend.glance(threadIds),
    delete: (threadId, expected) => backend.delete(threadId, expected),
    close() {},
  };
  return { ...store, backend: noting };
}
