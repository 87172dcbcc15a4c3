import { nanoid } from 'nanoid';
import type { Blueprint } from '../../define/blueprint.ts';
import type { Model } from '../../model/spec.ts';
import { Ledger } from '../../store/ledger.ts';
import type { Store } from '../../store/store.ts';
import type { LiveCall } from '../call/live-call.ts';
import type { LiveRun } from '../run/live-run.ts';

export interface Clock {
  now(): number;
  setTimeout(callback: () => void, ms: number): unknown;
  clearTimeout(timer: unknown): void;
}

/** Everything outside a Run: model, tool execution, store, clock and ids. The explorer replaces this and no more. */
export interface World {
  model(run: LiveRun): Model;
  /** `body` runs the tool's own function, or its sub-agent. */
  execute(call: LiveCall, body: () => unknown): unknown;
  store(blueprint: Blueprint): Store | undefined;
  /** Stands in for the store when there is none. */
  readonly ledger: Ledger;
  readonly clock: Clock;
  newId(kind: 'thread' | 'run' | 'writer' | 'call'): string;
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

interface Timer {
  current?: NodeJS.Timeout;
}

function arm(timer: Timer, callback: () => void, ms: number): Timer {
  timer.current =
    ms > LONGEST_TIMER_MS
      ? setTimeout(arm, LONGEST_TIMER_MS, timer, callback, ms - LONGEST_TIMER_MS)
      : setTimeout(callback, ms);
  return timer;
}

export const REAL_WORLD: World = {
  model: (run) => run.blueprint.config.model,
  execute: (_, body) => body(),
  store: (blueprint) => blueprint.config.store,
  ledger: new Ledger(),
  clock: {
    now: () => Date.now(),
    setTimeout: (callback, ms) => arm({}, callback, ms),
    clearTimeout: (timer) => clearTimeout((timer as Timer).current),
  },
  // A call's id also holds a digest, and providers limit its length.
  newId: (kind) => nanoid(kind === 'call' ? 12 : 21),
};
