import type { Status } from '../../machines/domain.ts';
import { jsonBytes } from '../../src/base/json.ts';
import type { Blueprint } from '../../src/define/blueprint.ts';
import { type LiveRun, rootOf } from '../../src/runtime/live/live.ts';
import type { Usage } from '../../src/thread/format.ts';
import type { Pending, UnknownCall } from '../../src/thread/view.ts';
import type { Entry } from './protocol.ts';
import { BEGINNING, type Bookmark } from './saved-entries.ts';

/** Where a Thread stands. */
export interface Standing<Name = Status> {
  readonly status: Name;
  readonly usage: Usage;
  readonly pending: readonly Pending[];
  readonly unknown: readonly UnknownCall[];
}

/** The log of one Thread, over all its Runs in this process. */
export interface Recording {
  readonly key: string;
  readonly threadId: string;
  blueprint: Blueprint;
  live: LiveRun | undefined;
  /** As the last Run left it. */
  ended: Standing | undefined;
  bookmark: Bookmark;
  /** JSON texts: they are compact, their size is known, and they are sent as they are. */
  log: string[];
  /** The entry that began the latest Run. */
  start: string;
  edition: number;
  updatedAt: number;
  bytes: number;
}

const ENTRY_BYTES = 48;
const RECORDING_BYTES = 2048;
const DROPPED = JSON.stringify({
  type: 'notice',
  text: 'Earlier events were dropped to stay within maxBytes.',
} satisfies Entry);

const bytesOf = (text: string): number => ENTRY_BYTES + Buffer.byteLength(text);

/** The Threads that this process has run. Past `maxBytes`, the oldest are forgotten. */
export class Recordings {
  readonly byKey = new Map<string, Recording>();
  readonly #maxBytes: number;
  #bytes = 0;
  #editions = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** Two Runs at once on one Thread, which only a store rules out, get a recording each. */
  open(live: LiveRun): Recording {
    const { threadId, runId } = live.setup;
    const { blueprint } = rootOf(live).setup;
    const key = this.byKey.get(threadId)?.live ? `${threadId} ${runId}` : threadId;
    const recording: Recording = this.byKey.get(key) ?? {
      ...{ key, threadId, blueprint, live, ended: undefined, bookmark: BEGINNING },
      ...{ log: [], start: '', edition: ++this.#editions, updatedAt: 0, bytes: 0 },
    };
    Object.assign(recording, { live, blueprint, updatedAt: Date.now() });
    this.byKey.delete(key);
    this.byKey.set(key, recording);
    this.#charge(recording, RECORDING_BYTES);
    return recording;
  }

  add(recording: Recording, entry: Entry): void {
    const text = JSON.stringify(entry);
    if (entry.type === 'start' && entry.under === undefined) recording.start = text;
    recording.log.push(text);
    this.#charge(recording, bytesOf(text));
  }

  close(recording: Recording, ended: Standing, bookmark: Bookmark): void {
    Object.assign(recording, { live: undefined, ended, bookmark, updatedAt: Date.now() });
    this.#charge(recording, jsonBytes([ended, ...bookmark.unfinished]));
  }

  #charge(recording: Recording, bytes: number): void {
    recording.bytes += bytes;
    this.#bytes += bytes;
    if (this.#bytes > this.#maxBytes) this.#makeRoom();
  }

  /** Frees a quarter at once, so that a full inspector does not search for room on every event. */
  #makeRoom(): void {
    const goal = this.#maxBytes * 0.75;
    const worth = ({ live, ended }: Recording): number => (live ? 2 : ended?.pending.length ? 1 : 0);
    for (const recording of [...this.byKey.values()].sort((a, b) => worth(a) - worth(b))) {
      if (this.#bytes <= goal) return;
      const keep = recording.bytes - (this.#bytes - goal);
      this.#bytes -= recording.bytes;
      if (recording.live) this.#shorten(recording, keep);
      else this.byKey.delete(recording.key);
    }
  }

  /** A live Run stays listed, so that it can be answered, with as much of the end of its latest Run as fits. */
  #shorten(recording: Recording, keep: number): void {
    const { log, start } = recording;
    let from = log.length;
    let bytes = 0;
    for (let text = log[from - 1]; text && text !== start && text !== DROPPED; text = log[--from - 1]) {
      if (bytes + bytesOf(text) > keep) break;
      bytes += bytesOf(text);
    }
    Object.assign(recording, {
      log: [start, DROPPED, ...log.slice(from)].filter(Boolean),
      bytes,
      edition: ++this.#editions,
    });
    this.#bytes += bytes;
  }
}
