import { jsonBound, jsonBytes } from '../base/json.ts';
import { MAX_STATE_BYTES, MAX_STATE_DEPTH } from '../base/limits.ts';
import type { Transcript } from './transcript.ts';

/** Kept free, so that a step which is open when the Thread fills up can always be closed. */
const RESERVE_BYTES = 4 * 1024 * 1024;
const USABLE_BYTES = MAX_STATE_BYTES - RESERVE_BYTES;
/** More than a Thread's own fields take, with an id and an owner of the greatest length. */
const HEAD_BYTES = 8192;
/** More than a transcript takes around its lists, however far its counts go. */
const TRANSCRIPT_BYTES = 320;

function estimate(value: unknown): number {
  const bound = jsonBound(value, MAX_STATE_DEPTH);
  return bound < Infinity ? bound : jsonBytes(value);
}

/**
 * How large a Thread's JSON is. Most Threads are nowhere near the limit, so it starts as an estimate that is never too
 * low and writes no JSON. Before that would refuse anything, the Thread is measured, and so is each later change.
 */
export class Size {
  readonly #thread: { transcripts(): Transcript[] };
  #bytes: number;
  #isExact = false;

  constructor(thread: { transcripts(): Transcript[] }, atMost: number) {
    this.#thread = thread;
    this.#bytes = atMost + HEAD_BYTES;
  }

  /** How many more bytes the Thread can take. The first answer costs a pass over all of it. */
  get room(): number {
    if (!this.#isExact) {
      this.#isExact = true;
      this.#bytes = HEAD_BYTES;
      for (const { turn, inbox, messages, calls, namespaces } of this.#thread.transcripts()) {
        this.addTranscript();
        for (const item of [turn.failingTools, inbox, ...messages, ...calls, ...namespaces]) this.add(item);
      }
    }
    return USABLE_BYTES - this.#bytes;
  }

  hasRoom(bytes: number): boolean {
    return this.#bytes + bytes <= USABLE_BYTES || bytes <= this.room;
  }

  /** Whether the Thread can take a value, and then still has `spare` bytes. */
  fits(value: unknown, spare = 0): boolean {
    return this.#bytes + estimate(value) + spare <= USABLE_BYTES || this.hasRoom(jsonBytes(value) + spare);
  }

  add(value: unknown, replaced?: unknown): void {
    if (!this.#isExact) this.#bytes += estimate(value) + 1;
    else this.#bytes += jsonBytes(value) + (replaced === undefined ? 1 : -jsonBytes(replaced));
  }

  addTranscript(): void {
    this.#bytes += TRANSCRIPT_BYTES;
  }
}
