import type { RunEvent } from '../../define/events.ts';

const callOf = (event: RunEvent): string | undefined => (event.type === 'call-delta' ? event.toolCallId : undefined);

/** Whose progress an event is, if it is progress. */
const progressOf = (event: RunEvent): string | undefined =>
  event.type === 'subagent' ? progressOf(event.event) : event.type === 'call-progress' ? event.id : undefined;

type Next = IteratorResult<RunEvent, undefined>;

/** Past this backlog, deltas are joined and a call's progress replaces its last, so a reader that is slow or absent costs only the text itself. */
const BACKLOG = 1024;

const JOINED_LENGTH = 4096;

const DONE: Next = { done: true, value: undefined };

/** A Run's events for one reader. The Run never waits for it. */
class EventQueue {
  #events: (RunEvent | undefined)[] = [];
  #head = 0;
  /** Where each call's latest progress is, once there is a backlog. */
  #progress: Map<string, number> | undefined;
  readonly #readers: ((next: Next | Promise<Next>) => void)[] = [];
  #ended = false;
  #error: unknown;

  push(event: RunEvent): void {
    if (this.#ended) return;
    if (this.#readers.length > 0) {
      this.#readers.shift()?.({ done: false, value: event });
      return;
    }
    const events = this.#events;
    const last = events.length - this.#head > BACKLOG ? events.at(-1) : undefined;
    const whose = last && progressOf(event);
    if (whose !== undefined) {
      this.#progress ??= new Map();
      const earlier = this.#progress.get(whose) ?? -1;
      const at = earlier >= this.#head ? earlier : events.length;
      events[at] = event;
      this.#progress.set(whose, at);
      return;
    }
    const isMore =
      last && 'text' in last && 'text' in event && last.type === event.type && callOf(last) === callOf(event);
    if (isMore && last.text.length <= JOINED_LENGTH) {
      const text = last.text + event.text;
      // V8 keeps a node for every `+`, and a clone is one flat text.
      events[events.length - 1] = { ...last, text: text.length > JOINED_LENGTH ? structuredClone(text) : text };
    } else if (last?.type === 'output-delta' && event.type === last.type) events[events.length - 1] = event;
    else events.push(event);
  }

  /** With an error, the reader gets it thrown after the last event. */
  end(error?: unknown): void {
    this.#ended = true;
    this.#error = error;
    for (const reader of this.#readers.splice(0)) reader(this.next());
  }

  next(): Promise<Next> {
    const value = this.#events[this.#head];
    if (value === undefined) {
      if (!this.#ended) return new Promise((resolve) => this.#readers.push(resolve));
      return this.#error === undefined ? Promise.resolve(DONE) : Promise.reject(this.#error);
    }
    this.#events[this.#head++] = undefined;
    if (this.#head === this.#events.length) {
      this.#events = [];
      this.#head = 0;
      this.#progress = undefined;
    }
    return Promise.resolve({ done: false, value });
  }
}

/**
 * Everyone who iterates a Run. The first reader gets the events from the start, and any other from when it began.
 * If the first leaves its loop early, the Run goes on and the next loop starts where that one stopped.
 */
export class Readers {
  readonly #first = new EventQueue();
  #isFirstTaken = false;
  #others: Set<EventQueue> | undefined;
  #ending: { readonly error: unknown } | undefined;

  push(event: RunEvent): void {
    this.#first.push(event);
    if (this.#others) for (const queue of this.#others) queue.push(event);
  }

  end(error?: unknown): void {
    this.#ending = { error };
    for (const queue of [this.#first, ...(this.#others ?? [])]) queue.end(error);
  }

  open(): AsyncIterator<RunEvent, undefined> {
    const queue = this.#isFirstTaken ? new EventQueue() : this.#first;
    if (queue === this.#first) this.#isFirstTaken = true;
    else if (this.#ending) queue.end(this.#ending.error);
    else this.#others = (this.#others ?? new Set()).add(queue);
    let hasLeft = false;
    return {
      next: () => (hasLeft ? Promise.resolve(DONE) : queue.next()),
      return: async () => {
        if (queue !== this.#first) this.#others?.delete(queue);
        else if (!hasLeft) this.#isFirstTaken = false;
        hasLeft = true;
        return DONE;
      },
    };
  }
}
