import type { AnyActorRef, AnyActorScope, AnyEventObject } from 'xstate';

type System = AnyActorScope['system'];
type Scheduler = System['scheduler'];

interface Unarmed {
  readonly id: string | undefined;
  readonly target: AnyActorRef;
  readonly event: AnyEventObject;
  readonly delay: number;
}

/**
 * Hands a timer to XState only if it is still wanted when the microtasks run out, so that work which is async in name
 * only costs none. A delay of `Infinity` is never handed over.
 */
class LazyScheduler implements Scheduler {
  readonly #stock: Scheduler;
  #unarmed: Map<AnyActorRef, readonly Unarmed[]> | undefined;
  #hasArmed = false;

  constructor(stock: Scheduler) {
    this.#stock = stock;
  }

  schedule(source: AnyActorRef, target: AnyActorRef, event: AnyEventObject, delay: number, id?: string): void {
    if (delay === Infinity) return;
    if (this.#unarmed === undefined) {
      this.#unarmed = new Map();
      // One tick for each Run, because a timer inherits the async context of whatever arms it.
      process.nextTick(LazyScheduler.#arm, this);
    }
    const timer = { id, target, event, delay };
    this.#unarmed.set(source, this.#unarmed.get(source)?.concat(timer) ?? [timer]);
  }

  cancel(source: AnyActorRef, id: string): void {
    const others = this.#unarmed?.get(source)?.filter((timer) => timer.id !== id);
    if (others?.length) this.#unarmed?.set(source, others);
    else if (others) this.#unarmed?.delete(source);
    if (this.#hasArmed) this.#stock.cancel(source, id);
  }

  cancelAll(source: AnyActorRef): void {
    this.#unarmed?.delete(source);
    if (this.#hasArmed) this.#stock.cancelAll(source);
  }

  static #arm(scheduler: LazyScheduler): void {
    for (const [source, timers] of scheduler.#unarmed ?? []) {
      scheduler.#hasArmed = true;
      for (const { target, event, delay, id } of timers) scheduler.#stock.schedule(source, target, event, delay, id);
    }
    scheduler.#unarmed = undefined;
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
