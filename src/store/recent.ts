import { deepFreeze } from '../base/json.ts';
import type { ThreadState } from '../thread/format.ts';
import type { StoreBackend } from './contract.ts';
import type { Position } from './layout.ts';

/** How much of a Thread is stored as its snapshot, and how much of the journal follows that, in characters of JSON. */
export interface Extent {
  readonly snapshot: number;
  readonly tail: number;
}

export interface Recent extends Position, Extent {
  readonly state: ThreadState;
  /** At least the size of the state's JSON. */
  readonly bytes: number;
}

/** A smaller Thread is read again in less time than a round trip takes. */
const LEAST_KEPT = 32 * 1024;
const BUDGET = 32 * 1024 * 1024;

const lengthOf = ({ snapshot, tail }: Extent): number => snapshot + tail;

/**
 * Results share a state's messages and records, so those are frozen. Its two long lists are only ever copied, which is
 * slow for a frozen one.
 */
function freezeShared({ messages, calls, ...rest }: ThreadState, before: ThreadState | undefined): void {
  const freezeNew = (items: readonly object[], old: readonly object[] = []): void => {
    for (let index = 0; index < items.length; index++) if (items[index] !== old[index]) deepFreeze(items[index]);
  };
  freezeNew(messages, before?.messages);
  freezeNew(calls, before?.calls);
  deepFreeze(rest);
}

/**
 * The long Threads that this process has lately read or written, so that the next turn reads only what is new. It is
 * never trusted alone: every use asks the store for the entries that follow.
 */
export class RecentThreads {
  readonly #byId = new Map<string, Recent>();
  #length = 0;

  get(threadId: string): Recent | undefined {
    return this.#byId.get(threadId);
  }

  keep(threadId: string, extent: Extent, make: () => Recent): void {
    const before = this.get(threadId)?.state;
    this.forget(threadId);
    if (lengthOf(extent) < LEAST_KEPT || lengthOf(extent) > BUDGET) return;
    const recent = make();
    freezeShared(recent.state, before);
    this.#byId.set(threadId, recent);
    this.#length += lengthOf(extent);
    for (const oldest of this.#byId.keys()) {
      if (this.#length <= BUDGET) break;
      this.forget(oldest);
    }
  }

  forget(threadId: string): void {
    const recent = this.#byId.get(threadId);
    if (recent) this.#length -= lengthOf(recent);
    this.#byId.delete(threadId);
  }
}

const byBackend = new WeakMap<StoreBackend, RecentThreads>();

export function recentOf(backend: StoreBackend): RecentThreads {
  if (!byBackend.has(backend)) byBackend.set(backend, new RecentThreads());
  return byBackend.get(backend) as RecentThreads;
}
