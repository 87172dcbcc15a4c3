// Where a Thread's parts are. The keys sort in this order, so that each kind of read is one range:
//   journal/<seq>   the entries of one write, under the number of its last. Never rewritten.
//   mail/<id>       the inbox: what others have sent to a Thread that they could not take. A writer drops what it took.
//   notes/<name>    whatever drives the Thread keeps these. They are deleted with it, and are no part of its state.
//   thread          the snapshot: the state as of some entry, which saves folding the journal from its start.

import type { Awaitable } from '../base/awaitable.ts';
import { asError, type RunchartError } from '../base/errors.ts';
import type { JournalEntry } from '../thread/facts.ts';
import type { BoundedResult, FORMAT, SavedAnswer, Signal, ThreadState, Usage } from '../thread/format.ts';
import { damaged } from '../thread/read-state.ts';
import type { Pending } from '../thread/view.ts';
import type { KeyRange, Part, ThreadRow } from './contract.ts';

export const SNAPSHOT = 'thread';
export const MAIL = 'mail/';
/** Notes that matter only while one Run holds the Thread. The next writer drops them. */
export const DRAFTS = 'notes/draft/';
const JOURNAL = 'journal/';

export const pageKey = (seq: number): string => JOURNAL + String(seq).padStart(12, '0');

/** The pages that hold the entries after number `after`, up to `last`. */
export const pagesBetween = (after: number, last: number): KeyRange => ({
  from: pageKey(after + 1),
  to: pageKey(last + 1),
});
/** The pages after an entry, and everything else but the snapshot. */
export const newsAfter = (seq: number): KeyRange => ({ from: pageKey(seq + 1), to: SNAPSHOT });
export const WITHOUT_JOURNAL: KeyRange = { from: MAIL, to: '~' };

/** The format and version come first in every release, so that an older one refuses the Thread as too new. */
export interface Snapshot {
  readonly format: typeof FORMAT;
  readonly version: number;
  readonly seq: number;
  /** Left out until the Thread first comes to rest. */
  readonly state?: ThreadState;
}

/** What a tool gave after its call had ended unknown, or what a Run could not save. */
export interface LateResult {
  readonly type: 'late-result';
  readonly id: string;
  readonly outcome: 'ok' | 'failed';
  readonly result: BoundedResult;
}

/** What the inbox holds. */
export type Mail =
  | LateResult
  /** It has passed the checks of `agent.answer`. `id` is what the answer named. */
  | { readonly type: 'answer'; readonly id: string; readonly answer: SavedAnswer }
  | { readonly type: 'signal'; readonly signal: Signal }
  | { readonly type: 'cancel' };

export type Inbox = readonly (readonly [key: string, mail: Mail])[];

export interface Summary {
  /** The name of the agent that last wrote the Thread. */
  readonly agent: string;
  readonly usage: Usage;
  /** What waits for an answer, an event or a timer. */
  readonly pending: readonly Pending[];
  /** How many calls have an outcome that is still unknown. */
  readonly unknownCount: number;
}

/** What a sweep needs to know without opening a Thread. */
export interface Standing {
  readonly hasOpenCalls?: boolean | undefined;
  /** An undo was refused, so what its step did is left for a person to take back. */
  readonly hasFailedUndo?: boolean | undefined;
  /** A live Run has paused it, and goes on by itself if its process is still there. */
  readonly isWatched?: boolean | undefined;
  readonly crashes?: number | undefined;
}

/** Where a journal has got to. */
export interface Position {
  /** The number of its last entry. */
  readonly seq: number;
  /** Tells this journal from that of a deleted Thread with the same id. */
  readonly journalId: string;
}

export function parsePart<Value>([key, json]: Part): Value {
  try {
    return JSON.parse(json) ?? damaged('');
  } catch {
    return damaged(`its stored part '${key}' is not JSON`);
  }
}

/** A Thread of format version 1 has no position. */
export const summaryIn = ({ threadId, summary }: ThreadRow): Summary & Standing & Partial<Position> =>
  parsePart([`summary of ${threadId}`, summary]);

/** The entries after number `after` in these parts, in order. */
export const entriesIn = (parts: readonly Part[], after: number): JournalEntry[] =>
  parts
    .filter(([key]) => key.startsWith(JOURNAL) && key > pageKey(after))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap((part) => parsePart<JournalEntry[]>(part))
    .filter((entry) => !(entry?.seq <= after));

export const inboxIn = (parts: readonly Part[]): Inbox =>
  parts
    .filter(([key]) => key.startsWith(MAIL))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map((part) => [part[0], parsePart<Mail>(part)]);

export const storeFailed = (doing: string, error: unknown): RunchartError =>
  asError(error, 'store_failed', `The store could not ${doing}`);

/** Gives whatever a backend throws a stable code. */
export async function inStore<Value>(doing: string, work: () => Awaitable<Value>): Promise<Value> {
  try {
    return await work();
  } catch (error) {
    throw storeFailed(doing, error);
  }
}
