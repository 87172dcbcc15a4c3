import { randomUUID } from 'node:crypto';
import type { Status } from '../../../machines/domain.ts';
import { keepsCrashing } from '../../agent/crashes.ts';
import type { ErrorCode } from '../../base/errors.ts';
import type { Json, JsonObject } from '../../base/json.ts';
import type { Part, StoreBackend, ThreadRow, ThreadStatus } from '../../store/contract.ts';
import { inStore, parsePart } from '../../store/layout.ts';
import { isStillAt } from '../../store/lease.ts';
import { type Found, readThread } from '../../store/read.ts';
import type { Store } from '../../store/store.ts';
import { dueAtOf } from '../../thread/due.ts';
import type { Thread } from '../../thread/thread.ts';

// Client and worker talk through notes that the store keeps beside a Thread's state, and deletes with it.
const METADATA = 'notes/temporal/metadata';
const ENDING = 'notes/temporal/ending';
const QUEUE = 'notes/temporal/queue';
const NO_PARTS = { from: QUEUE, to: QUEUE };

/** How a Run came to rest. Only an output or an error has to be noted, since the Thread itself says the rest. */
export interface Ending {
  readonly status: Status;
  readonly output?: Json | undefined;
  readonly error?: { readonly code: ErrorCode; readonly message: string } | undefined;
}

interface EndingNote extends Ending {
  readonly version: string;
  readonly revision?: number;
}

export interface NotedThread extends ThreadRow {
  readonly thread: Thread;
  readonly metadata: JsonObject;
  /** When a Run could go on with it. */
  readonly dueAt: number;
  /** Left out while a worker has the Thread, or is about to. */
  readonly ending: Ending | undefined;
}

export const hasEnded = (status: ThreadStatus): boolean => ['completed', 'failed', 'cancelled'].includes(status);

function noteIn<Note>(parts: readonly Part[], name: string): Note | undefined {
  const part = parts.find(([key]) => key === name);
  return part && parsePart<Note>(part);
}

function dueAtIn({ row: { status }, thread, mail }: Found): number {
  if (status === 'running' || status === 'stuck') return Infinity;
  return status === 'crashed' || mail.length > 0 ? 0 : dueAtOf(thread, status);
}

function endingIn({ row, thread, notes }: Found, dueAt: number): Ending | undefined {
  const { status } = row;
  if (status === 'stuck') return { status: 'failed', error: keepsCrashing(row.threadId) };
  const note = noteIn<EndingNote>(notes, ENDING);
  // A signal changes the version of a Thread that has ended, and not its ending.
  const isCurrent =
    note && (isStillAt(row, note.version) || (note.revision === thread.revision && note.status === status));
  if (isCurrent && hasEnded(note.status)) return note;
  return (status === 'suspended' || status === 'cancelled') && dueAt > Date.now() ? { status } : undefined;
}

export const readRow = (store: Store, threadId: string): Promise<ThreadRow | undefined> =>
  inStore(`read Thread '${threadId}'`, () => store.backend.read(threadId, NO_PARTS));

export async function readNoted(store: Store, threadId: string): Promise<NotedThread | undefined> {
  const found = await readThread(store.backend, threadId);
  if (found === undefined) return undefined;
  const dueAt = dueAtIn(found);
  const metadata = noteIn<JsonObject>(found.notes, METADATA) ?? {};
  return { ...found.row, thread: found.thread, metadata, dueAt, ending: endingIn(found, dueAt) };
}

/** The task queue of the client that last started the Thread, if one did. */
export async function readQueue(store: Store, threadId: string): Promise<string | undefined> {
  const range = { from: QUEUE, to: `${QUEUE}0` };
  const read = await inStore(`read Thread '${threadId}'`, () => store.backend.read(threadId, range));
  return noteIn<string>(read?.parts ?? [], QUEUE);
}

/** A fenced write that leaves the state as it is. A Thread that has crashed stays so. */
function rewrite(store: Store, noted: NotedThread, status: Status, partsFor: (version: string) => Part[]) {
  const { threadId, owner, summary, thread } = noted;
  const version = randomUUID();
  const dueAt = dueAtOf(thread, status);
  const standing =
    noted.status === 'crashed'
      ? ({ status: 'running' } as const)
      : { status, dueInMs: dueAt === Infinity ? undefined : Math.max(0, Math.ceil(dueAt - Date.now())) };
  const change = { threadId, owner, summary, version, expected: noted.version, leaseMs: 0, ...standing };
  return inStore(`save Thread '${threadId}'`, () => store.backend.write({ ...change, parts: partsFor(version) }));
}

/** False if the Thread has changed since it was read. */
export const noteEnding = (store: Store, noted: NotedThread, ending: Ending): Promise<boolean> =>
  rewrite(store, noted, hasEnded(noted.status) ? (noted.status as Status) : 'suspended', (version) => [
    [ENDING, JSON.stringify({ ...ending, version, revision: noted.thread.revision } satisfies EndingNote)],
  ]);

/** Makes the Thread work for a worker again. False if it has changed since it was read. */
export const reopen = (store: Store, noted: NotedThread): Promise<boolean> =>
  rewrite(store, noted, 'suspended', () => []);

/** A view of the store whose writes also save what a start notes, so that it and a prompt land together or not at all. */
export function notingStart(store: Store, taskQueue: string, metadata: JsonObject | undefined): Store {
  const { backend } = store;
  const notes: Part[] = [[QUEUE, JSON.stringify(taskQueue)]];
  if (metadata) notes.push([METADATA, JSON.stringify(metadata)]);
  const noting: StoreBackend = {
    read: (threadId, range) => backend.read(threadId, range),
    write: (change) => backend.write({ ...change, parts: [...change.parts, ...notes] }),
    post: (threadId, part) => backend.post(threadId, part),
    list: (query) => backend.list(query),
    glance: (threadIds) => backend.glance(threadIds),
    delete: (threadId, expected) => backend.delete(threadId, expected),
    close() {},
  };
  return { ...store, backend: noting };
}
