import type { AnyActorRef, AnyActorScope, AnyEventObject } from 'xstate';

type System = AnyActorScope['system'];
type Scheduler = System['scheduler'];

interface Unarmed {
  readonly source: AnyActorRef;
  readonly target: AnyActorRef;
  readonly event: AnyEventObject;
  readonly delay: number;
  readonly id: string | undefined;
  readonly stock: Scheduler;
}

/** It holds nothing but the timers that are still wanted, because a tick that is due keeps it alive. */
interface Batch {
  timers: Unarmed[];
  state: 'due' | 'idle';
  hasArmed: boolean;
}

function arm(batch: Batch): void {
  for (const { stock, source, target, event, delay, id } of batch.timers) {
    batch.hasArmed = true;
    stock.schedule(source, target, event, delay, id);
  }
  batch.timers = [];
  batch.state = 'idle';
}

/**
 * Hands a timer to XState only if it is still wanted when the microtasks run out, so that work which is async in name
 * only costs none. A delay of `Infinity` is never handed over.
 */
class LazyScheduler implements Scheduler {
  readonly #stock: Scheduler;
  readonly #batch: Batch = { timers: [], state: 'idle', hasArmed: false };

  constructor(stock: Scheduler) {
    this.#stock = stock;
  }

  schedule(source: AnyActorRef, target: AnyActorRef, event: AnyEventObject, delay: number, id?: string): void {
    if (delay === Infinity) return;
    const batch = this.#batch;
    batch.timers.push({ source, target, event, delay, id, stock: this.#stock });
    // One tick for each Run, because a timer inherits the async context of whatever arms it.
    if (batch.state === 'idle') process.nextTick(arm, batch);
    batch.state = 'due';
  }

  cancel(source: AnyActorRef, id: string): void {
    this.#drop(source, id);
    if (this.#batch.hasArmed) this.#stock.cancel(source, id);
  }

  cancelAll(source: AnyActorRef): void {
    this.#drop(source, undefined);
    if (this.#batch.hasArmed) this.#stock.cancelAll(source);
  }

  #drop(source: AnyActorRef, id: string | undefined): void {
    const { timers } = this.#batch;
    let kept = 0;
    for (const timer of timers)
      if (timer.source !== source || (id !== undefined && timer.id !== id)) timers[kept++] = timer;
    while (timers.length > kept) timers.pop();
  }
}

export function armTimersLazily({ system }: AnyActorRef): void {
  system.scheduler = new LazyScheduler(system.scheduler);
}

export interface Timer {
  /** The actor that waits for it. */
  readonly actor: AnyActorRef;
  /** The chart's name for the delay, or the type of the event that it raises. */
  readonly name: string;
  fire(): void;
}

/** The timers that are armed in an actor's system. */
export const timersOf = ({ system }: AnyActorRef): Timer[] =>
  Object.values(system.getSnapshot()._scheduledEvents).map(({ source, event, id }) => ({
    actor: source,
    name: /^xstate\.after\.(\w+)\./.exec(event.type)?.[1] ?? event.type,
    fire() {
      system.scheduler.cancel(source, id);
      source.send(event);
    },
  }));
