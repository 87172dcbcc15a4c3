import type { RunEvent } from '../../define/events.ts';
import type { RunResult } from '../../define/result.ts';
import type { Run } from '../../define/run.ts';
import { Relay } from './relay.ts';
import type { Change, Reply } from './reply.ts';
import type { Turn } from './turns.ts';

/** Whether a person is there to see what a Run does. */
export interface Presence {
  isGone: boolean;
}

/** A Run of this process that has been given its Thread. Any number of connections may watch it. */
export class Running {
  readonly run: Run<unknown>;
  /** The chat as the Run found it, with its own turn last. */
  readonly turns: readonly Turn[];
  readonly presence: Presence;
  /** Its browser has gone, and it has been asked to stop. */
  abandoned = false;
  readonly #relay: Relay;
  readonly #watchers = new Set<(change: Change) => void>();
  readonly #events: AsyncIterator<RunEvent>;
  readonly #first: RunEvent;
  #ended: Promise<RunResult<unknown>> | undefined;

  /** `first` is the event that showed that the Run has its Thread. The rest are still to be read. */
  constructor(
    run: Run<unknown>,
    events: AsyncIterator<RunEvent>,
    first: RunEvent,
    turns: readonly Turn[],
    presence: Presence,
  ) {
    this.run = run;
    this.turns = turns;
    this.presence = presence;
    this.#events = events;
    this.#first = first;
    this.#relay = new Relay(turns, (change) => {
      for (const watcher of this.#watchers) watcher(change);
    });
  }

  /** The turn so far. */
  get reply(): Reply {
    return this.#relay.reply;
  }

  /** Gives `watcher` each change from now on, until the function that this returns is called. */
  watch(watcher: (change: Change) => void): () => void {
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }

  /** Resolves after the last change. Events are read from the first call on, so the first watcher misses none. */
  ended(): Promise<RunResult<unknown>> {
    this.#ended ??= this.#read();
    return this.#ended;
  }

  async #read(): Promise<RunResult<unknown>> {
    this.#relay.take(this.#first);
    for (let next = await this.#events.next(); !next.done; next = await this.#events.next())
      this.#relay.take(next.value);
    return this.run.result;
  }
}
