import type { Blueprint } from '../../src/define/blueprint.ts';
import { type LiveRun, rootOf } from '../../src/runtime/live/live.ts';
import type { JournalEntry } from '../../src/thread/facts.ts';
import type { Standing } from './needs.ts';
import { Sighting } from './sighting.ts';

/** The facts of one Run in this process. */
export interface Take {
  readonly runId: string;
  /** Set if the Thread has no store and this Run does not go on from the take before. */
  origin: Omit<JournalEntry, 'seq'> | undefined;
  /** JSON texts of entries that have no `seq`: they are compact, and their size is known. */
  facts: string[];
  /** For a stored Thread: how many facts came before these, not counting those of type `state`. */
  skipped: number;
  readonly sighting: Sighting;
}

/**
 * What this process has seen of one Thread. With no store, its takes are the Thread's journal. With one, they have only
 * what a live Run may not have saved yet.
 */
export interface Recording {
  readonly key: string;
  readonly threadId: string;
  blueprint: Blueprint;
  live: LiveRun | undefined;
  takes: Take[];
  /** As the last Run left the Thread. */
  ended: (Standing & { readonly revision: number }) | undefined;
  updatedAt: number;
  bytes: number;
}

const TAKE_BYTES = 2048;

/** Leaves out the facts so far. The Run holds their sum anyway, so an origin that shares it costs nothing more. */
function shorten(recording: Recording, { workspace, setup }: LiveRun): void {
  const take = recording.takes.at(-1) as Take;
  if (setup.store) take.skipped += take.facts.filter((text) => JSON.parse(text).type !== 'state').length;
  else take.origin = { at: Date.now(), runId: take.runId, ...{ type: 'imported', state: workspace.thread.export() } };
  take.facts = [];
  take.sighting.forget(!setup.store);
  recording.takes = [take];
}

/** The Threads that this process has run. Past `maxBytes`, the oldest are forgotten. */
export class Recordings {
  readonly byKey = new Map<string, Recording>();
  readonly #maxBytes: number;
  #bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** Two Runs at once on a Thread that has no store get a recording each. */
  open(live: LiveRun): { recording: Recording; take: Take } {
    const { threadId, runId, blueprint, store } = rootOf(live).setup;
    const key = this.byKey.get(threadId)?.live && !store ? `${threadId} ${runId}` : threadId;
    const recording = this.byKey.get(key) ?? {
      key,
      threadId,
      blueprint,
      live,
      takes: [],
      ended: undefined,
      updatedAt: 0,
      bytes: 0,
    };
    const take = { runId, origin: undefined, facts: [], skipped: 0, sighting: new Sighting() };
    Object.assign(recording, { live: rootOf(live), blueprint, updatedAt: Date.now() });
    recording.takes.push(take);
    this.byKey.delete(key);
    this.byKey.set(key, recording);
    this.count(recording, TAKE_BYTES);
    return { recording, take };
  }

  forget(recording: Recording): void {
    this.count(recording, -recording.bytes);
    if (this.byKey.get(recording.key) === recording) this.byKey.delete(recording.key);
  }

  count(recording: Recording, bytes: number): void {
    if (this.byKey.get(recording.key) !== recording) return;
    recording.bytes += bytes;
    this.#bytes += bytes;
  }

  /** Frees a quarter at once, so that a full inspector does not search for room on every event. */
  makeRoom(): void {
    if (this.#bytes <= this.#maxBytes) return;
    const worth = ({ live, ended }: Recording): number => (live ? 2 : ended?.pending.length ? 1 : 0);
    for (const recording of [...this.byKey.values()].sort((a, b) => worth(a) - worth(b))) {
      if (this.#bytes <= this.#maxBytes * 0.75) return;
      // A live Run stays listed, so that it can be answered.
      if (recording.live) {
        shorten(recording, recording.live);
        this.count(recording, -recording.bytes);
      } else this.forget(recording);
    }
  }
}
