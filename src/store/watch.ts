// A Run hears of what other processes have sent to its Thread by looking. All the Runs of a process look together.
import type { Glance, StoreBackend } from './contract.ts';

export const LOOK_MS = 250;

export type Watcher = (glance: Glance) => void;

class Watch {
  readonly #backend: StoreBackend;
  readonly #watchers = new Map<string, Set<Watcher>>();
  #isDue = false;

  constructor(backend: StoreBackend) {
    this.#backend = backend;
  }

  add(threadId: string, watcher: Watcher): () => void {
    const watchers = (this.#watchers.get(threadId) ?? new Set()).add(watcher);
    this.#watchers.set(threadId, watchers);
    this.#schedule();
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.#watchers.delete(threadId);
    };
  }

  tell(glance: Glance): void {
    for (const watcher of this.#watchers.get(glance.threadId) ?? []) watcher(glance);
  }

  #schedule(): void {
    if (this.#isDue || this.#watchers.size === 0) return;
    this.#isDue = true;
    setTimeout(() => this.#look(), LOOK_MS).unref?.();
  }

  /** A store that is away shows in the Runs' own writes, so a look that fails is only made again. */
  async #look(): Promise<void> {
    const look = async () => (this.#watchers.size > 0 ? this.#backend.glance([...this.#watchers.keys()]) : []);
    for (const glance of await look().catch(() => [])) this.tell(glance);
    this.#isDue = false;
    this.#schedule();
  }
}

const byBackend = new WeakMap<StoreBackend, Watch>();

export function watchOf(backend: StoreBackend): Watch {
  if (!byBackend.has(backend)) byBackend.set(backend, new Watch(backend));
  return byBackend.get(backend) as Watch;
}
