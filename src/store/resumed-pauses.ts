import { hash, randomUUID } from 'node:crypto';

const digestOf = (key: string): number => 1 + Number.parseInt(hash('sha256', key).slice(0, 12), 16);

/**
 * Remembers which pauses this process has resumed, for Threads that have no store. It keeps 48-bit digests in two
 * fixed tables, and forgets the older table when the newer one is half full. A digest that collides can only refuse.
 */
export class Ledger {
  #id: string | undefined;
  readonly #slots: number;
  #tables: Float64Array[] = [];
  #count = 0;
  #secret: string | undefined;
  #rotatedAt = -Infinity;
  #forgottenBefore = -Infinity;

  constructor(slots = 2 ** 19) {
    this.#slots = slots;
  }

  /** Saved with a pause, to tell whether the process that resumes it is the one that would remember. */
  get id(): string {
    // Made at its first use, because workerd gives no random values while a module loads.
    this.#id ??= randomUUID();
    return this.#id;
  }

  get hasForgotten(): boolean {
    return this.#forgottenBefore > -Infinity;
  }

  /** Whether a pause from that time could have been resumed without the ledger still knowing. */
  mayHaveForgotten(since: number): boolean {
    return since <= this.#forgottenBefore;
  }

  /** Remembers a text that a state may later repeat. The secret keeps anyone from working out a text that collides. */
  vouch(text: string, now: number): void {
    this.#secret ??= randomUUID();
    this.claim([this.#secret + text], now);
  }

  readonly vouches = (text: string): boolean => this.#secret !== undefined && this.#has(digestOf(this.#secret + text));

  #has(digest: number): boolean {
    return this.#tables.some((table) => table[this.#slotOf(table, digest)] !== 0);
  }

  /** Records all the keys and returns true, or none of them because one was recorded before. */
  claim(keys: readonly string[], now: number): boolean {
    const digests = keys.map(digestOf);
    if (digests.some((digest) => this.#has(digest))) return false;
    for (const digest of digests) {
      if (this.#tables.length === 0 || this.#count === this.#slots / 2) this.#rotate(now);
      const table = this.#tables[0] as Float64Array;
      table[this.#slotOf(table, digest)] = digest;
      this.#count++;
    }
    return true;
  }

  #slotOf(table: Float64Array, digest: number): number {
    let slot = digest % this.#slots;
    while (table[slot] !== 0 && table[slot] !== digest) slot = (slot + 1) % this.#slots;
    return slot;
  }

  #rotate(now: number): void {
    if (this.#tables.length === 2) this.#forgottenBefore = this.#rotatedAt;
    this.#tables = [new Float64Array(this.#slots), ...this.#tables.slice(0, 1)];
    this.#rotatedAt = now;
    this.#count = 0;
  }
}
