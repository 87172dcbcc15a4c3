import type { OpenCall } from './domain.ts';
import type { CallMachineEvent } from './events.ts';

interface CallActor {
  send(event: CallMachineEvent): void;
  getSnapshot(): { readonly status: string };
}

/** A child actor that is live. Seats are numbered, and a child that ends leaves its seat to the next one. */
export interface Seat {
  /** Its actor id. */
  readonly number: number;
  /** Its place in the queue, and so in the model's order. */
  readonly position: number;
  readonly call: OpenCall;
  readonly actor: CallActor;
}

/**
 * The calls of one step. Children are spawned as slots free up and take over the seat numbers of those that have
 * ended, because XState copies the map of children on every spawn and remembers every distinct id.
 */
export interface Window {
  readonly queue: readonly OpenCall[];
  /** Calls before this index have been spawned. */
  readonly next: number;
  /** Only these hold a slot. */
  readonly active: readonly Seat[];
  readonly waiting: readonly Seat[];
  /** These have their answer, and get a slot again in the model's order. */
  readonly ready: readonly Seat[];
  /** The numbers of the seats whose child has ended. */
  readonly vacant: readonly number[];
  /** The seats that the latest change gave a slot back to. */
  readonly woken: readonly Seat[];
}

export type Spawn = (call: OpenCall, seat: number) => CallActor;

const NONE: readonly never[] = [];

const windowOf = (queue: readonly OpenCall[]): Window => ({
  queue,
  next: 0,
  active: NONE,
  waiting: NONE,
  ready: NONE,
  vacant: NONE,
  woken: NONE,
});

export const NO_CALLS = windowOf(NONE);

export const liveCount = ({ active, waiting, ready }: Window): number => active.length + waiting.length + ready.length;

/** Queues the calls that have no child yet. Those that started early keep their seats. */
export function withCalls(window: Window, calls: readonly OpenCall[]): Window {
  if (liveCount(window) === 0) return windowOf(calls);
  return { ...window, queue: window.queue.concat(calls.filter(({ id }) => seatOf(window, id) === undefined)) };
}

/** The actor that such a call had may still be seated, since the news of its end comes next. */
export const withReopened = (window: Window, calls: readonly OpenCall[]): Window =>
  liveCount(window) === 0 && window.next === window.queue.length
    ? windowOf(calls)
    : { ...window, queue: window.queue.toSpliced(window.next, 0, ...calls) };

export const seatsOf = ({ active, waiting, ready }: Window): readonly Seat[] => [...active, ...waiting, ...ready];

const seatIn = (seats: readonly Seat[], id: string): Seat | undefined => seats.find(({ call }) => call.id === id);

export const seatOf = ({ active, waiting, ready }: Window, id: string): Seat | undefined =>
  seatIn(active, id) ?? seatIn(waiting, id) ?? seatIn(ready, id);

export const queued = (window: Window): readonly OpenCall[] => window.queue.slice(window.next);

export const hasOneCall = (window: Window): boolean => window.next === window.queue.length && liveCount(window) === 1;

/** Some calls are live, and every one of them waits for an answer. */
export const isBlocked = ({ active, waiting, ready }: Window): boolean =>
  active.length + ready.length === 0 && waiting.length > 0;

function without(seats: readonly Seat[], number: number): readonly Seat[] {
  const index = seats.findIndex((seat) => seat.number === number);
  return index < 0 ? seats : seats.toSpliced(index, 1);
}

export function vacate(window: Window, number: number): Window {
  const { queue, next, waiting, ready } = window;
  const active = without(window.active, number);
  const vacant = [...window.vacant, number];
  return active !== window.active
    ? { queue, next, active, waiting, ready, vacant, woken: NONE }
    : { ...window, waiting: without(waiting, number), ready: without(ready, number), vacant, woken: NONE };
}

export function beginWaiting(window: Window, id: string): Window {
  const { active, waiting } = window;
  const seat = seatIn(active, id);
  return seat ? { ...window, active: without(active, seat.number), waiting: waiting.concat(seat) } : window;
}

export function endWaiting(window: Window, id: string): Window {
  const { waiting, ready } = window;
  const seat = seatIn(waiting, id);
  if (seat === undefined) return window;
  const index = ready.findLastIndex(({ position }) => position < seat.position) + 1;
  return { ...window, waiting: without(waiting, seat.number), ready: ready.toSpliced(index, 0, seat) };
}

export const keepQueued = (window: Window, keep: (call: OpenCall) => boolean): Window => ({
  ...window,
  queue: window.queue.filter((call, position) => position < window.next || keep(call)),
});

/**
 * Hands out free slots: first to answered calls, then to the queue in order. An exclusive call is a barrier: it is
 * spawned once every earlier call has ended, and no later call is spawned until it has ended, even while it waits.
 */
export function fill(window: Window, concurrency: number, spawn: Spawn): Window {
  const { queue, waiting } = window;
  const active = window.active.slice();
  let { next, ready, vacant } = window;
  let woken: readonly Seat[] = NONE;
  if (ready.length > 0) {
    woken = ready.slice(0, concurrency - active.length);
    ready = ready.slice(woken.length);
    active.push(...woken);
  }

  for (let live = liveCount(window); active.length < concurrency && next < queue.length; live++) {
    const call = queue[next] as OpenCall;
    const other = active[0] ?? waiting[0];
    if (other && (other.call.traits.exclusive || call.traits.exclusive)) break;
    const number = vacant.at(-1) ?? live;
    if (vacant.length > 0) vacant = vacant.slice(0, -1);
    active.push({ number, position: next, call, actor: spawn(call, number) });
    next++;
  }
  return { queue, next, active, waiting, ready, vacant, woken };
}
