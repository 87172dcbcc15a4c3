import type { Ticket } from './domain.ts';
import type { CallMachineEvent } from './events.ts';

interface Child {
  send(event: CallMachineEvent): void;
}

/** A live child. Only an `active` one holds a slot; a `ready` one has its answer and needs a slot again. */
export interface Seat {
  readonly ticket: Ticket;
  readonly child: Child;
  readonly status: 'active' | 'waiting' | 'ready';
}

/**
 * The calls of one step. Children are spawned as slots free up and take the lowest free seat number as their actor
 * id, because XState copies the map of children on every spawn and remembers every distinct id.
 */
export interface Window {
  readonly queue: readonly Ticket[];
  /** Tickets before this index have been spawned. */
  readonly next: number;
  readonly seats: readonly (Seat | undefined)[];
  /** The children that the latest change gave a slot back to. */
  readonly woken: readonly Child[];
}

export type Spawn = (ticket: Ticket, seat: number) => Child;

const NONE: readonly never[] = [];

export const windowOf = (queue: readonly Ticket[]): Window => ({ queue, next: 0, seats: NONE, woken: NONE });

export const NO_CALLS = windowOf(NONE);

export const hasOneCall = ({ queue, next, seats }: Window): boolean =>
  next === queue.length && seats.findIndex(Boolean) === seats.findLastIndex(Boolean);

export const queued = (window: Window): readonly Ticket[] => window.queue.slice(window.next);

export const seatOf = (window: Window, id: string): Seat | undefined =>
  window.seats.find((seat) => seat?.ticket.id === id);

export const isEmpty = (window: Window): boolean => window.seats.every((seat) => seat === undefined);

/** Some calls are live, and every one of them waits for an answer. */
export const isBlocked = (window: Window): boolean =>
  window.seats.every((seat) => seat === undefined || seat.status === 'waiting') && !isEmpty(window);

export function vacate({ queue, next, seats }: Window, seat: number): Window {
  const left = seats.slice(); // Faster than `with`, which matters with a thousand waiting calls.
  left[seat] = undefined;
  return { queue, next, seats: left, woken: NONE };
}

export function mark(window: Window, id: string, from: Seat['status'], to: Seat['status']): Window {
  const seats = window.seats.map((seat) =>
    seat?.ticket.id === id && seat.status === from ? { ...seat, status: to } : seat,
  );
  return { ...window, seats };
}

export const keepQueued = (window: Window, keep: (ticket: Ticket) => boolean): Window => ({
  ...window,
  queue: queued(window).filter(keep),
  next: 0,
});

/**
 * Hands out free slots: first to answered calls, then to the queue in order. An exclusive call is a barrier: it is
 * spawned once every earlier call has ended, and no later call is spawned until it has ended, even while it waits.
 */
export function fill(window: Window, concurrency: number, spawn: Spawn): Window {
  const seats = window.seats.slice();
  let free = concurrency;
  let live = 0;
  let barred = false;
  let anyReady = false;
  for (const seat of seats) {
    if (seat === undefined) continue;
    live++;
    barred ||= seat.ticket.traits.exclusive;
    anyReady ||= seat.status === 'ready';
    if (seat.status === 'active') free--;
  }

  const woken: Child[] = [];
  for (let index = 0; anyReady && free > 0 && index < seats.length; index++) {
    const seat = seats[index];
    if (seat?.status !== 'ready') continue;
    seats[index] = { ...seat, status: 'active' };
    woken.push(seat.child);
    free--;
  }

  let { next } = window;
  for (let index = 0; free > 0 && !barred; free--, live++, next++) {
    const ticket = window.queue[next];
    if (ticket === undefined || (ticket.traits.exclusive && live > 0)) break;
    while (seats[index] !== undefined) index++;
    seats[index] = { ticket, child: spawn(ticket, index), status: 'active' };
    barred = ticket.traits.exclusive;
  }
  return { queue: window.queue, next, seats, woken };
}
