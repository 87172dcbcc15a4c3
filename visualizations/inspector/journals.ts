// Where a Thread's journal comes from: its store, the recording of this process, or both while a Run is live.

import type { ThreadRow } from '../../src/store/contract.ts';
import { inStore, summaryIn } from '../../src/store/layout.ts';
import type { Store } from '../../src/store/store.ts';
import type { JournalEntry } from '../../src/thread/facts.ts';
import { History } from './history.ts';
import type { Recording, Take } from './recordings.ts';

/** How many Threads stay indexed. Each open tab of the page needs one. */
const MAX_OPEN = 4;

/** One Thread's journal, kept up to date by reading only what is new. */
class Journal {
  history = new History();
  #saved: JournalEntry[] = [];
  #row: ThreadRow | undefined;
  #reading: Promise<unknown> = Promise.resolve();
  readonly #parsed = new WeakMap<readonly string[], object[]>();

  /** Reads go one at a time, so that no entry is added twice. It gives `undefined` if the store has no such Thread. */
  readStore(store: Store, threadId: string, recording: Recording | undefined): Promise<ThreadRow | undefined> {
    const reading = this.#reading.then(async () => {
      const row = await inStore(`read Thread '${threadId}'`, () => store.backend.read(threadId, { from: '', to: '' }));
      if (row === undefined) return undefined;
      if (row.version !== this.#row?.version) {
        if (!this.#row || summaryIn(row).journalId !== summaryIn(this.#row).journalId) this.#saved = [];
        for await (const entry of store.journal(threadId, { after: this.#saved.length })) this.#saved.push(entry);
      }
      this.#row = row;
      this.#follow(this.#saved, this.#unsaved(recording));
      return row;
    });
    this.#reading = reading.catch(() => {});
    return reading;
  }

  readRecording({ takes }: Recording): void {
    const own = takes.slice(takes.findLastIndex(({ origin }) => origin));
    this.#follow([], [own[0]?.origin as object].concat(...own.map((take) => this.#factsOf(take))));
  }

  #factsOf({ facts }: Take): object[] {
    const known = this.#parsed.get(facts) ?? [];
    this.#parsed.set(facts, known);
    for (const text of facts.slice(known.length)) known.push(JSON.parse(text));
    return known;
  }

  /** A store keeps only the last of several `state` facts in a row, so those are not counted. */
  #unsaved(recording: Recording | undefined): object[] {
    const take = recording?.live && !recording.live.workspace.session.isLost ? recording.takes.at(-1) : undefined;
    if (!take || this.#saved.at(-1)?.runId !== take.runId) return [];
    const counts = ({ type }: JournalEntry): boolean => !['state', 'created', 'imported'].includes(type);
    let saved = this.#saved.filter((entry) => entry.runId === take.runId && counts(entry)).length - take.skipped;
    if (saved < 0) return [];
    return (this.#factsOf(take) as JournalEntry[]).filter((entry) => counts(entry) && saved-- <= 0);
  }

  #follow(numbered: readonly JournalEntry[], rest: readonly object[]): void {
    const more = rest.map((entry, index) => Object.assign(entry, { seq: numbered.length + index + 1 }) as JournalEntry);
    try {
      this.history = this.history.following(numbered.concat(more));
    } catch (error) {
      this.history = new History();
      throw error;
    }
  }
}

export class Journals {
  readonly #byKey = new Map<string, Journal>();

  of(key: string): Journal {
    const journal = this.#byKey.get(key) ?? new Journal();
    this.#byKey.delete(key);
    this.#byKey.set(key, journal);
    for (const oldest of this.#byKey.keys()) if (this.#byKey.size > MAX_OPEN) this.#byKey.delete(oldest);
    return journal;
  }
}
