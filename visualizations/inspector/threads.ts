import { messageOf, RunchartError } from '../../src/base/errors.ts';
import { is } from '../../src/base/options.ts';
import type { Store, StoredThread, ThreadSummary } from '../../src/store/store.ts';
import { hasOpenStep, Thread } from '../../src/thread/thread.ts';
import { pendingIn, unknownIn } from '../../src/thread/view.ts';
import type { Listing, ThreadLine, ThreadView } from './protocol.ts';
import type { Recording, Recordings, Standing } from './recordings.ts';
import { BEGINNING, savedEntries } from './saved-entries.ts';
import { StoreScan } from './store-scan.ts';

export const notFound = (key: string): RunchartError =>
  new RunchartError('not_found', `The inspector has no Thread '${key}', in its recordings or in a store.`);

function standingOf({ live, ended }: Recording): Standing<ThreadLine['status']> {
  if (!live) return ended as Standing;
  const { thread, transcript } = live.workspace;
  const status = live.tally.handle.actor.getSnapshot().matches({ dispatching: 'paused' }) ? 'paused' : 'running';
  return { status, usage: thread.usage, pending: pendingIn(thread, transcript), unknown: unknownIn(thread) };
}

function lineOf(thread: Omit<ThreadLine, 'pendingCount'> & Pick<Standing, 'pending'>): ThreadLine {
  const { key, agent, status, updatedAt, usage, pending, unknownCount } = thread;
  return {
    key,
    agent,
    status,
    updatedAt,
    usage,
    pendingCount: pending.length,
    unknownCount,
    waitingTool: pending[0]?.tool,
  };
}

const storedLine = (thread: ThreadSummary): ThreadLine => lineOf({ ...thread, key: thread.threadId });

function recordedLine(recording: Recording, standing = standingOf(recording)): ThreadLine {
  const { key, updatedAt, blueprint } = recording;
  return lineOf({ ...standing, key, updatedAt, agent: blueprint.identity.name, unknownCount: standing.unknown.length });
}

function urgency({ pendingCount, unknownCount, status }: ThreadLine): number {
  if (pendingCount > 0) return 3;
  if (unknownCount > 0 || status === 'crashed') return 2;
  return status === 'running' ? 1 : 0;
}

const isLeftOpen = ({ status, state }: StoredThread): boolean =>
  status === 'suspended' || status === 'crashed' || (status !== 'running' && hasOpenStep(state));

interface ViewQuery {
  readonly key: string;
  /** What the page has of the log already. */
  readonly edition: string | undefined;
  readonly from: number;
  readonly limit: number;
}

/** The Threads of the recordings and of the store, as one list. A live Run knows best, and then the store. */
export class Threads {
  readonly recordings: Recordings;
  scan: StoreScan | undefined;

  constructor(recordings: Recordings) {
    this.recordings = recordings;
  }

  /** The first store that is given is the one listed. */
  adopt(store: Store | undefined): void {
    if (store) this.scan ??= new StoreScan(store);
  }

  async list(search: string, limit: number): Promise<Omit<Listing, 'version' | 'reports'>> {
    const lines = new Map<string, ThreadLine>();
    let problem: string | undefined;
    try {
      for (const thread of (await this.scan?.threads()) ?? []) lines.set(thread.threadId, storedLine(thread));
      const named = is.name(search) || lines.has(search) ? undefined : await this.scan?.store.get(search);
      if (named) lines.set(search, storedLine(named));
    } catch (error) {
      problem = messageOf(error);
    }
    for (const recording of this.recordings.byKey.values()) {
      const { key, live, updatedAt } = recording;
      if (live || updatedAt >= (lines.get(key)?.updatedAt ?? 0)) lines.set(key, recordedLine(recording));
    }
    const wanted = search.trim().toLowerCase();
    const found = [...lines.values()]
      .filter(({ key, agent, status, waitingTool = '' }) =>
        `${key} ${agent} ${status} ${waitingTool}`.toLowerCase().includes(wanted),
      )
      .sort((a, b) => urgency(b) - urgency(a) || b.updatedAt - a.updatedAt);
    const waiting = found.filter((line) => urgency(line) > 1).length;
    return { threads: found.slice(0, limit), total: found.length, waiting, problem };
  }

  /** The store that has a Thread, if no live Run is on it. */
  storeOf(recording: Recording | undefined): Store | undefined {
    if (!recording) return this.scan?.store;
    return recording.live ? undefined : recording.blueprint.config.store;
  }

  /** A `ThreadView` as JSON text. */
  async view({ key, limit, ...has }: ViewQuery, version: string): Promise<string> {
    const recording = this.recordings.byKey.get(key);
    const stored = await this.storeOf(recording)
      ?.get(recording?.threadId ?? key)
      // A program may close its store and leave the inspector up, with all that it has recorded.
      .catch((error) => (recording ? undefined : Promise.reject(error)));
    const standing = stored ?? (recording && standingOf(recording));
    if (!standing) throw notFound(key);

    const edition = [recording?.edition, stored?.state.revision, stored?.updatedAt, stored?.status].join();
    const from = edition === has.edition ? has.from : 0;
    const thread = stored && from === 0 ? new Thread(stored.threadId, stored.state) : undefined;
    const news = thread ? savedEntries(thread, recording?.bookmark ?? BEGINNING) : [];
    const saved = news.map((entry) => JSON.stringify(entry));
    const rest: Omit<ThreadView, 'entries'> = {
      version,
      line: stored ? { ...storedLine(stored), key } : recordedLine(recording as Recording, standing),
      answersTo: recording?.live ? 'run' : stored && 'store',
      isLeftOpen: stored !== undefined && isLeftOpen(stored),
      pending: standing.pending.slice(0, limit),
      unknown: standing.unknown.slice(0, limit),
      edition,
      from,
    };
    return `{"entries":[${(recording?.log.slice(from) ?? []).concat(saved)}],${JSON.stringify(rest).slice(1)}`;
  }
}
