import { nanoid } from 'nanoid';
import { Ledger } from '../../store/resumed-pauses.ts';
import { watchOf } from '../../store/watch.ts';
import type { World } from './live.ts';
import { Strays } from './strays.ts';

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
  model: (model) => model,
  execute: (_, body) => body(),
  consult: (_, work) => work(),
  store: (blueprint) => blueprint.config.store,
  ledger: new Ledger(),
  strays: new Strays(),
  watch: ({ backend }, threadId, watcher) => watchOf(backend).add(threadId, watcher),
  clock: {
    now: () => Date.now(),
    setTimeout: (callback, ms) => arm({}, callback, ms),
    clearTimeout: (timer) => clearTimeout((timer as Timer).current),
  },
  // A call's id also holds a digest, and providers limit its length. V8 would keep a longer nanoid as a chain of pieces.
  newId: (kind) => (kind === 'call' || kind === 'wait' ? nanoid(12) : nanoid(12) + nanoid(9)),
  random: () => Math.random(),
};
