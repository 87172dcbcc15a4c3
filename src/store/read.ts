import { messageOf } from '../base/errors.ts';
import type { JournalEntry } from '../thread/facts.ts';
import { fold } from '../thread/fold.ts';
import { assembleVersion1 } from '../thread/migrate.ts';
import { checkExtent, checkState, checkVersion, damaged } from '../thread/read-state.ts';
import { Thread } from '../thread/thread.ts';
import type { KeyRange, Part, StoreBackend, ThreadRow } from './contract.ts';
import {
  entriesIn,
  type Inbox,
  inboxIn,
  inStore,
  MAIL,
  newsAfter,
  type Position,
  pagesBetween,
  parsePart,
  SNAPSHOT,
  type Snapshot,
  summaryIn,
  WITHOUT_JOURNAL,
} from './layout.ts';
import { type Extent, type Recent, recentOf } from './recent.ts';

type Read = ThreadRow & { readonly parts: readonly Part[] };

/** A Thread as a store has it. */
export interface Found extends Extent {
  readonly row: ThreadRow;
  readonly thread: Thread;
  /** Left out for a Thread of format version 1, which gets a journal with its next write. */
  readonly position: Position | undefined;
  /** The keys of a version 1 Thread's parts, which that write drops. */
  readonly obsolete: readonly string[];
  readonly mail: Inbox;
  readonly notes: readonly Part[];
}

export const readRange = (backend: StoreBackend, threadId: string, range?: KeyRange): Promise<Read | undefined> =>
  inStore(`read Thread '${threadId}'`, () => backend.read(threadId, range));

const isNote = ([key]: Part): boolean => key.startsWith('notes/');
const isMail = ([key]: Part): boolean => key.startsWith(MAIL);

function foundIn(
  { parts, ...row }: Read,
  thread: Thread,
  rest: Omit<Found, 'row' | 'thread' | 'mail' | 'notes'>,
): Found {
  if (thread.id !== row.threadId) damaged(`it is stored as '${row.threadId}' but belongs to '${thread.id}'`);
  return { row, thread, mail: inboxIn(parts), notes: parts.filter(isNote), ...rest };
}

function version1(read: Read): Found {
  const own = read.parts.filter((part) => !isNote(part) && !isMail(part));
  let assembled: unknown;
  try {
    assembled = assembleVersion1(own);
  } catch (error) {
    damaged(`one of its stored parts is not JSON (${messageOf(error)})`);
  }
  checkExtent(assembled);
  const { state, bytes } = checkState(assembled, 0);
  const obsolete = own.map(([key]) => key).filter((key) => key !== SNAPSHOT);
  return foundIn(read, new Thread(state.threadId, state, bytes), {
    position: undefined,
    obsolete,
    snapshot: 0,
    tail: 0,
  });
}

/** Folds what the store has after `base`, which is a snapshot, a recent state or nothing. */
function caughtUp(backend: StoreBackend, read: Read, base: Omit<Recent, 'state'> & Partial<Recent>): Found {
  const { state, bytes, journalId, snapshot } = base;
  const entries = entriesIn(read.parts, base.seq);
  const thread = fold(state && new Thread(state.threadId, state, bytes), base.seq, entries);
  const position = { seq: base.seq + entries.length, journalId };
  if (position.seq !== summaryIn(read).seq) damaged('its journal does not end where its row says');
  const pages = read.parts.filter(([key]) => key >= newsAfter(base.seq).from && key < MAIL);
  const extent = { snapshot, tail: pages.reduce((sum, [, json]) => sum + json.length, base.tail) };
  if (entries.length > 0) checkExtent(checkState(thread.export(), 0).state);
  remember(backend, thread, position, extent);
  return foundIn(read, thread, { position, obsolete: [], ...extent });
}

export const remember = (backend: StoreBackend, thread: Thread, position: Position, extent: Extent): void =>
  recentOf(backend).keep(thread.id, extent, () => ({
    state: thread.export(),
    bytes: thread.size.atMost,
    seq: position.seq,
    journalId: position.journalId,
    snapshot: extent.snapshot,
    tail: extent.tail,
  }));

const follows = (read: Read, { journalId, seq }: Position): boolean => {
  const summary = summaryIn(read);
  return summary.journalId === journalId && (summary.seq ?? 0) >= seq;
};

/** Reads the snapshot and the entries after it; or only the new entries, if this process has the Thread already. */
export async function readThread(backend: StoreBackend, threadId: string): Promise<Found | undefined> {
  const recent = recentOf(backend).get(threadId);
  const news = recent && (await readRange(backend, threadId, newsAfter(recent.seq)));
  if (recent && news && follows(news, recent)) return caughtUp(backend, news, recent);
  recentOf(backend).forget(threadId);

  const head = await readRange(backend, threadId, WITHOUT_JOURNAL);
  if (head === undefined) return undefined;
  const part = head.parts.find(([key]) => key === SNAPSHOT) ?? damaged('its stored snapshot is missing');
  const snapshot = parsePart<Snapshot>(part);
  const { seq, journalId } = summaryIn(head);
  if (checkVersion(snapshot) === 1) {
    const whole = await readRange(backend, threadId);
    // Someone else may have converted or deleted it between the two reads.
    return whole?.version === head.version ? version1(whole) : readThread(backend, threadId);
  }
  if (journalId === undefined) damaged('its row has no place in a journal');
  if (snapshot.state) checkExtent(snapshot.state);
  const checked = snapshot.state && checkState(snapshot.state, Buffer.byteLength(part[1]));
  const base = { bytes: 0, ...checked, seq: snapshot.seq, journalId, snapshot: part[1].length, tail: 0 };
  const rest = seq === snapshot.seq ? head : await readRange(backend, threadId, newsAfter(snapshot.seq));
  return rest && summaryIn(rest).journalId === journalId
    ? caughtUp(backend, rest, base)
    : readThread(backend, threadId);
}

/** For the first entry of a version 1 Thread's journal, which must read the same before and after it is written. */
export const conversionStamp = ({ row }: Found) => ({ at: row.createdAt, runId: 'migration' });

const ENTRIES_AT_ONCE = 1000;

/** The entries after number `after`, as far as the journal went when this began. */
export async function* readJournal(
  backend: StoreBackend,
  threadId: string,
  after: number,
): AsyncGenerator<JournalEntry> {
  let end: Partial<Position> | undefined;
  for (let from = after, next = after; from < (end?.seq ?? Infinity); from += ENTRIES_AT_ONCE) {
    const read = await readRange(backend, threadId, pagesBetween(from, from + ENTRIES_AT_ONCE));
    end ??= read && summaryIn(read);
    if (read === undefined || summaryIn(read).journalId !== end?.journalId) return;
    if (end?.seq === undefined) {
      const found = await readThread(backend, threadId);
      if (found?.position) yield* readJournal(backend, threadId, after);
      else if (found && after === 0)
        yield { seq: 1, ...conversionStamp(found), type: 'imported', state: found.thread.export() };
      return;
    }
    for (const entry of entriesIn(read.parts, next)) {
      if (next >= end.seq) return;
      if (entry.seq !== ++next) damaged(`entry ${next} of its journal is missing`);
      yield entry;
    }
  }
}
