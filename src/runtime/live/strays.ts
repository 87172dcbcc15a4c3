import type { LateResult } from '../../store/layout.ts';

/** The tries of one call that were given up on, and whose tool has not come back. */
export interface Stray {
  running: number;
  /** Called when the last of them has come back. */
  onStop?: () => void;
  /** The Runs that have had the call's Thread since. Each says whether it could take a result. */
  readonly takers: Set<(late: LateResult) => boolean>;
}

const MOST_KEPT = 1000;

/** What this process knows about calls that ended unknown while their tools ran on. */
export class Strays {
  // Only a tool's own promise holds its stray, so one that can never settle is forgotten when that is collected.
  readonly #running = new Map<string, WeakRef<Stray>>();
  readonly #collected = new FinalizationRegistry<string>((id) => this.running(id) ?? this.#running.delete(id));
  readonly #landed = new Map<string, LateResult>();

  running(callId: string): Stray | undefined {
    return this.#running.get(callId)?.deref();
  }

  add(callId: string): Stray {
    const known = this.running(callId);
    const stray = known ?? { running: 0, takers: new Set() };
    stray.running++;
    if (known) return stray;
    this.#running.set(callId, new WeakRef(stray));
    this.#collected.register(stray, callId);
    return stray;
  }

  remove(callId: string, stray: Stray): void {
    if (--stray.running === 0) this.#running.delete(callId);
  }

  /** Keeps a result for the next Run that this process gives the Thread to, which may be from a state of the host's. */
  land(late: LateResult): void {
    this.#landed.set(late.id, late);
    if (this.#landed.size > MOST_KEPT) this.#landed.delete(this.#landed.keys().next().value as string);
  }

  landed(callId: string): LateResult | undefined {
    return this.#landed.get(callId);
  }
}
