import type { RunEvent } from '../../define/events.ts';

const callOf = (event: RunEvent): string | undefined => (event.type === 'call-delta' ? event.toolCallId : undefined);

type Next = IteratorResult<RunEvent, undefined>;

/** Past this backlog, deltas are joined, so a reader that is slow or absent costs only the text itself. */
const BACKLOG = 1024;

const JOINED_LENGTH = 4096;

const DONE: Next = { done: true, value: undefined };

/**
 * A Run's events for one reader. The Run never waits for it. Leaving a loop early neither cancels the Run nor loses
 * events: the next loop goes on where that one stopped.
 */
export class EventQueue implements AsyncIterator<RunEvent, undefined> {
  #events: (RunEvent | undefined)[] = [];
  #head = 0;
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
    }
    return Promise.resolve({ done: false, value });
  }
}
