import { messageOf, RunchartError } from '../../src/base/errors.ts';
import { is } from '../../src/base/options.ts';
import { summaryIn } from '../../src/store/layout.ts';
import type { Store, ThreadSummary } from '../../src/store/store.ts';
import { Journals } from './journals.ts';
import { type Standing, standingIn, type ThreadWord, wordOf } from './needs.ts';
import type { Listing, ThreadLine } from './protocol.ts';
import type { Recording, Recordings } from './recordings.ts';
import type { Subject } from './scene.ts';
import { StoreScan } from './store-scan.ts';

export const notFound = (key: string): RunchartError =>
  new RunchartError('not_found', `The inspector has no Thread '${key}', in its recordings or in a store.`);

/** A Thread that the page has open. */
export interface Opened extends Subject {
  readonly line: ThreadLine;
  readonly answersTo: 'run' | 'store' | undefined;
}

function lineOf(key: string, agent: string, updatedAt: number, standing: Standing): ThreadLine {
  const { pending } = standing;
  const word = wordOf(standing, Date.now());
  return { key, agent, word, updatedAt, pendingCount: pending.length, waitingTool: pending[0]?.tool };
}

const storedLine = (thread: ThreadSummary, due: ReadonlySet<string> | undefined): ThreadLine =>
  lineOf(thread.threadId, thread.agent, thread.updatedAt, { ...thread, isDue: due?.has(thread.threadId) === true });

function recordedLine({ key, live, ended, blueprint, updatedAt }: Recording): ThreadLine | undefined {
  const standing = live ? standingIn(live.workspace.thread, 'running', Date.now()) : ended;
  return standing && lineOf(key, blueprint.identity.name, updatedAt, standing);
}

/** Those above 1 need a person. */
const URGENCY: Partial<Record<ThreadWord, number>> = {
  waiting: 4,
  crashed: 3,
  stuck: 3,
  unknown: 3,
  expired: 2,
  'needs resume': 2,
  running: 1,
  sleeping: 1,
};
const urgency = ({ word }: ThreadLine): number => URGENCY[word] ?? 0;

/** The Threads of the recordings and of the store, as one list. */
export class Threads {
  readonly recordings: Recordings;
  scan: StoreScan | undefined;
  readonly #journals = new Journals();

  constructor(recordings: Recordings) {
    this.recordings = recordings;
  }

  /** The first store that is given is the one listed. */
  adopt(store: Store | undefined): void {
    if (store) this.scan ??= new StoreScan(store);
  }

  storeOf(recording: Recording | undefined): Store | undefined {
    return recording ? recording.blueprint.config.store : this.scan?.store;
  }

  async list(typed: string, limit: number): Promise<Omit<Listing, 'reports'>> {
    const search = typed.trim();
    const lines = new Map<string, ThreadLine>();
    let [isPartial, problem] = [false, undefined as string | undefined];
    try {
      const scanned = await this.scan?.threads();
      for (const thread of scanned?.threads ?? []) lines.set(thread.threadId, storedLine(thread, scanned?.due));
      const matched = is.name(search) ? undefined : await this.scan?.search(search, limit);
      for (const thread of matched?.threads ?? []) lines.set(thread.threadId, storedLine(thread, scanned?.due));
      isPartial = (matched ?? scanned)?.isPartial === true;
    } catch (error) {
      problem = messageOf(error);
    }
    for (const recording of this.recordings.byKey.values()) {
      // The listed store's word stands, unless a Run here has news that the scan is too old for.
      const isScanned = this.storeOf(recording) === this.scan?.store && recording.updatedAt < (this.scan?.readAt ?? 0);
      const line = isScanned ? undefined : recordedLine(recording);
      if (line) lines.set(line.key, line);
    }
    const [exact, wanted] = [lines.get(typed) ?? lines.get(search), search.toLowerCase()];
    const found = [...lines.values()]
      .filter((line) => line !== exact)
      .filter(({ key, agent, word, waitingTool = '' }) =>
        `${key} ${agent} ${word} ${waitingTool}`.toLowerCase().includes(wanted),
      )
      .sort((a, b) => urgency(b) - urgency(a) || b.updatedAt - a.updatedAt);
    const waiting = found.filter((line) => urgency(line) > 1).length;
    return { exact, threads: found.slice(0, limit), total: found.length, isPartial, waiting, problem };
  }

  async open(key: string): Promise<Opened> {
    const recording = this.recordings.byKey.get(key);
    const store = this.storeOf(recording);
    const journal = this.#journals.of(key);
    const sightings = new Map(recording?.takes.map(({ runId, sighting }) => [runId, sighting]));
    if (recording && !store) {
      journal.readRecording(recording);
      const { live, ended } = recording;
      const status = live ? 'running' : (ended as Standing).status;
      const line = recordedLine(recording) as ThreadLine;
      return { history: journal.history, sightings, status, isStored: false, line, answersTo: live && 'run' };
    }
    const row = store && !is.name(key) ? await journal.readStore(store, key, recording) : undefined;
    if (!row) throw notFound(key);
    const { history } = journal;
    // A paused Run holds no lease, so another process may have gone on with its Thread.
    const isLive = recording?.live !== undefined && recording.live.setup.runId === history.entries.at(-1)?.runId;
    const status = isLive ? 'running' : row.status;
    const line = lineOf(key, summaryIn(row).agent, row.updatedAt, standingIn(history.latest, status, Date.now()));
    return { history, sightings, status, isStored: true, line, answersTo: isLive ? 'run' : 'store' };
  }
}
