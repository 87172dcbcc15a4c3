import { inStore } from '../../src/store/layout.ts';
import { type Store, summaryOf, type ThreadSummary } from '../../src/store/store.ts';

export interface Scanned {
  /** Where a Thread is there twice, the later is the fresher. */
  readonly threads: readonly ThreadSummary[];
  /** The store has others. */
  readonly isPartial: boolean;
}

type Scan = Scanned & { readonly due: ReadonlySet<string> };

const PAGE = 2000;
const FRESH_MS = 1000;

/**
 * The Threads of a store that are worth listing, at a cost that does not grow with the store: the newest, those that
 * wait, and older ones with an unknown outcome. A store cannot be asked for the last kind, so each scan reads one
 * more page of the older Threads, and starts again when it has seen them all.
 */
export class StoreScan {
  readonly store: Store;
  /** When the latest scan began. */
  readAt = 0;
  #latest: Promise<Scan> | undefined;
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

  /** The Threads of the whole store that have this text in their ids, and however old it is the one that has no more. */
  async search(text: string, limit: number): Promise<Scanned> {
    const { backend } = this.store;
    const [{ threads, cursor }, row] = await Promise.all([
      this.store.list({ search: text, limit: Math.max(1, limit) }),
      inStore(`read Thread '${text}'`, () => backend.read(text, { from: '', to: '' })),
    ]);
    return { threads: row ? [...threads, summaryOf(row)] : threads, isPartial: cursor !== undefined };
  }

  threads(): Promise<Scan> {
    if (!this.#latest || Date.now() > this.#staleAt) {
      this.#staleAt = Infinity;
      this.#latest = this.#scan().finally(() => {
        this.#staleAt = Date.now() + FRESH_MS;
      });
    }
    return this.#latest;
  }

  async #scan(): Promise<Scan> {
    this.readAt = Date.now();
    const statuses = (['suspended', 'crashed', 'stuck', 'running'] as const).map((status) => ({ status }));
    const pages = await Promise.all(
      [{}, { due: true }, ...statuses].map((query) => this.store.list({ ...query, limit: PAGE })),
    );
    const cursor = this.#cursor ?? pages[0]?.cursor;
    const older = cursor === undefined ? undefined : await this.store.list({ cursor, limit: PAGE });
    this.#unknownByPage[this.#page++] = older?.threads.filter(({ unknownCount }) => unknownCount > 0) ?? [];
    this.#cursor = older?.cursor;
    if (this.#cursor === undefined) [this.#unknownByPage.length, this.#page] = [this.#page, 0];
    const threads = [...this.#unknownByPage, ...pages.map((page) => page.threads)].flat();
    const due = new Set(pages[1]?.threads.map(({ threadId }) => threadId));
    return { threads, due, isPartial: pages[0]?.cursor !== undefined };
  }
}
