import { jsonBound, jsonBytes } from '../base/json.ts';
import { MAX_STATE_BYTES, MAX_STATE_DEPTH } from '../base/limits.ts';
import type { TranscriptState } from './format.ts';

/** Kept free, so that a step which is open when the Thread fills up can always be closed. */
const RESERVE_BYTES = 4 * 1024 * 1024;
const USABLE_BYTES = MAX_STATE_BYTES - RESERVE_BYTES;
/** More than a Thread's own fields take, with an id and an owner of the greatest length. */
const HEAD_BYTES = 8192;
/** More than a transcript takes around its lists, however far its counts go. */
const TRANSCRIPT_BYTES = 520;

interface Measured {
  transcripts(): TranscriptState[];
  readonly bodies: ReadonlyMap<string, TranscriptState> | undefined;
  readonly signals: readonly object[];
  readonly remembered: readonly object[];
}

function estimate(value: unknown): number {
  const bound = jsonBound(value, MAX_STATE_DEPTH);
  return bound < Infinity ? bound : jsonBytes(value);
}

/**
 * How large a Thread's JSON is. Most Threads are nowhere near the limit, so it starts as an estimate that is never too
 * low and writes no JSON. Before that would refuse anything, the Thread is measured, and so is each later change.
 */
export class Size {
  readonly #thread: Measured;
  #bytes: number;
  #isExact = false;
  /** What `fits` was last asked about, which is usually what is added next. */
  #last: readonly [value: unknown, estimate: number] | undefined;

  constructor(thread: Measured, atMost: number) {
    this.#thread = thread;
    this.#bytes = atMost + HEAD_BYTES;
  }

  /** How many more bytes the Thread can take. The first answer costs a pass over all of it. */
  get room(): number {
    if (!this.#isExact) {
      this.#isExact = true;
      this.#bytes = HEAD_BYTES;
      const { bodies, signals, remembered } = this.#thread;
      for (const item of [...signals, ...remembered]) this.add(item);
      for (const { turn, output, compaction, inbox, withheld, messages, calls, marks, namespaces } of [
        ...this.#thread.transcripts(),
        ...(bodies?.values() ?? []),
      ]) {
        this.addTranscript();
        for (const item of [
          turn.failingTools,
          output,
          compaction,
          inbox,
          withheld,
          ...messages,
          ...calls,
          ...marks,
          ...namespaces,
        ])
          if (item) this.add(item);
      }
    }
    return USABLE_BYTES - this.#bytes;
  }

  /** At least the size of the Thread's JSON. */
  get atMost(): number {
    return this.#bytes - HEAD_BYTES;
  }

  hasRoom(bytes: number): boolean {
    return this.#bytes + bytes <= USABLE_BYTES || bytes <= this.room;
  }

  /** Whether the Thread can take a value, and then still has `spare` bytes. */
  fits(value: unknown, spare = 0): boolean {
    this.#last = [value, estimate(value)];
    return this.#bytes + this.#last[1] + spare <= USABLE_BYTES || this.hasRoom(jsonBytes(value) + spare);
  }

  /** At least the size of a value's JSON. */
  boundOf(value: unknown): number {
    return this.#last && this.#last[0] === value ? this.#last[1] : estimate(value);
  }

  /**
   * Counts a value that has entered the Thread, perhaps in the place of another. A caller that knows how much it can
   * have added at most says so, which saves the estimate a walk.
   */
  add(value: unknown, replaced?: unknown, atMost?: number): void {
    if (!this.#isExact) this.#bytes += atMost ?? this.boundOf(value) + 1;
    else this.#bytes += jsonBytes(value) + (replaced === undefined ? 1 : -jsonBytes(replaced));
  }

  addTranscript(): void {
    this.#bytes += TRANSCRIPT_BYTES;
  }
}
