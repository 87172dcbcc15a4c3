import { RunchartError } from '../base/errors.ts';
import { takeChanges } from '../thread/parts.ts';
import type { Thread } from '../thread/thread.ts';
import type { ThreadWrite } from './contract.ts';
import { inStore, type Store, type Summary } from './store.ts';

type Status = ThreadWrite['status'];

export interface Holder {
  /** Unique, and the start of every version that this holder writes. */
  readonly id: string;
  readonly agent: string;
  now(): number;
  /** Called when a write has taken the lease, as opposed to keeping it. */
  onTaken?(): void;
}

/**
 * One Run's writes to its Thread. Each is a compare-and-swap on the version that the last one wrote, so after anyone
 * else has written or deleted the Thread, every write fails. Writes go one at a time, and all the saves that were
 * asked for in the meantime share the next commit.
 */
export class Lease {
  readonly #store: Store;
  readonly #thread: Thread;
  readonly #holder: Holder;
  #version: string | undefined;
  #writes = 0;
  #wanted: Status = 'running';
  #written: Status | undefined;
  #writtenHead = '';
  #heldUntil = 0;
  #lost: RunchartError | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #next: Promise<void> | undefined;

  constructor(store: Store, thread: Thread, version: string | undefined, holder: Holder) {
    this.#store = store;
    this.#thread = thread;
    this.#version = version;
    this.#holder = holder;
  }

  /**
   * Whether nobody else can have taken the Thread yet. A process that was frozen after its last write finds this
   * false, and must write again before it starts anything.
   */
  get isHeld(): boolean {
    return this.#written === 'running' && this.#lost === undefined && this.#holder.now() < this.#heldUntil;
  }

  /** Writes what has changed. Any status but `running` gives up the lease; with none, it stays as it is. */
  save(status = this.#wanted): Promise<void> {
    this.#wanted = status;
    if (this.#next === undefined) {
      this.#next = this.#last.then(() => this.#write());
      this.#last = this.#next.catch(() => {});
    }
    return this.#next;
  }

  renew(): Promise<void> | undefined {
    return this.#wanted === 'running' ? this.save('running') : undefined;
  }

  async #write(): Promise<void> {
    this.#next = undefined;
    if (this.#lost) throw this.#lost;
    const thread = this.#thread;
    const status = this.#wanted;
    const { parts, undo } = takeChanges(thread);
    const head = JSON.stringify(thread.head());
    if (head !== this.#writtenHead) parts.push(['thread', head]);
    if (parts.length === 0 && status !== 'running' && status === this.#written) return;

    const summary: Summary = {
      agent: this.#holder.agent,
      usage: thread.usage,
      pending: status === 'running' ? [] : thread.pending(),
      unknownCount: thread.unknownPlaces().length,
    };
    const { leaseMs, backend } = this.#store;
    const version = `${this.#holder.id}:${++this.#writes}`;
    const change = {
      threadId: thread.id,
      expected: this.#version,
      version,
      owner: thread.owner,
      status,
      leaseMs,
      parts,
    };
    const startedAt = this.#holder.now();
    const wasRunning = this.#written === 'running';
    const written = await inStore(`save Thread '${thread.id}'`, () =>
      backend.write({ ...change, summary: JSON.stringify(summary) }),
    ).catch((error) => {
      undo();
      throw error;
    });
    if (!written) {
      this.#lost = wasRunning
        ? new RunchartError(
            'lease_lost',
            `This Run lost Thread '${thread.id}': another Run took it over, or it was deleted. Nothing more was started.`,
          )
        : conflict(thread.id);
      throw this.#lost;
    }
    this.#version = version;
    this.#written = status;
    this.#writtenHead = head;
    this.#heldUntil = startedAt + leaseMs;
    if (status === 'running' && !wasRunning) this.#holder.onTaken?.();
  }
}

export const conflict = (threadId: string): RunchartError =>
  new RunchartError(
    'conflict',
    `Thread '${threadId}' has been resumed or changed by someone else, so nothing was run and no answer was used. Read its latest state, and answer again if the call still waits.`,
  );
