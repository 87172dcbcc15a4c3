import { isA, messageOf, RunchartError } from '../../src/base/errors.ts';
import { errorText } from './sighting.ts';

const MAX_REFUSALS = 1000;

export interface Host {
  onAnswer?(threadId: string): unknown;
  onResume?(threadId: string): unknown;
}

/** Asks the host to resume Threads, and remembers why that came to nothing. A refused Run writes no entry to say so. */
export class Resumes {
  readonly #host: Host;
  readonly #changed: () => void;
  readonly #refusals = new Map<string, { readonly reason: string; readonly at: number }>();

  constructor(host: Host, changed: () => void) {
    this.#host = host;
    this.#changed = changed;
  }

  get isOffered(): boolean {
    return this.#host.onResume !== undefined;
  }

  /** A refusal is old news once the Thread has been written to again. */
  refusalOf(threadId: string, writtenAt: number): string | undefined {
    const refusal = this.#refusals.get(threadId);
    return refusal && refusal.at >= writtenAt ? refusal.reason : undefined;
  }

  /** With no `reason`, a Run has taken the Thread. */
  note(threadId: string, reason?: string): void {
    this.#refusals.delete(threadId);
    if (reason !== undefined) this.#refusals.set(threadId, { reason, at: Date.now() });
    for (const oldest of this.#refusals.keys()) {
      if (this.#refusals.size <= MAX_REFUSALS) break;
      this.#refusals.delete(oldest);
    }
    this.#changed();
  }

  /** It does not wait: the host may resolve only when the Run has ended. */
  ask(callback: keyof Host, threadId: string): void {
    this.note(threadId);
    (async () => this.#host[callback]?.(threadId))().catch((error) =>
      this.note(threadId, isA(error, RunchartError) ? errorText(error) : `${callback}() threw: ${messageOf(error)}`),
    );
  }
}
