import type { Store, ThreadSummary } from '../../src/store/store.ts';

const PAGE = 2000;
const FRESH_MS = 1000;

/**
 * The Threads of a store that are worth listing, at a cost that does not grow with the store: the newest, those that
 * wait, and older ones with an unknown outcome. A store cannot be asked for the last kind, so each scan reads one
 * more page of the older Threads, and starts again when it has seen them all.
 */
export class StoreScan {
  readonly store: Store;
  #latest: Promise<ThreadSummary[]> | undefined;
  #staleAt = 0;
  #cursor: string | undefined;
  #page = 0;
  readonly #unknownByPage: ThreadSummary[][] = [];

  constructor(store: Store) {
    this.store = store;
  }

  expire(): void {
    this.#staleAt = 0;
  }

  /** Where a Thread is there twice, the later is the fresher. */
  threads(): Promise<ThreadSummary[]> {
    if (!this.#latest || Date.now() > this.#staleAt) {
      this.#staleAt = Infinity;
      this.#latest = this.#scan().finally(() => {
        this.#staleAt = Date.now() + FRESH_MS;
      });
    }
    return this.#latest;
  }

  async #scan(): Promise<ThreadSummary[]> {
    const statuses = [undefined, 'suspended', 'crashed'] as const;
    const pages = await Promise.all(statuses.map((status) => this.store.list({ status, limit: PAGE })));
    const cursor = this.#cursor ?? pages[0]?.cursor;
    const older = cursor === undefined ? undefined : await this.store.list({ cursor, limit: PAGE });
    this.#unknownByPage[this.#page++] = older?.threads.filter(({ unknownCount }) => unknownCount > 0) ?? [];
    this.#cursor = older?.cursor;
    if (this.#cursor === undefined) [this.#unknownByPage.length, this.#page] = [this.#page, 0];
    return [...this.#unknownByPage, ...pages.map((page) => page.threads)].flat();
  }
}
