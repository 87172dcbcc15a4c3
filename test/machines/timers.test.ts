import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { cancel, createActor, createMachine, raise, SimulatedClock } from 'xstate';
import { armTimersLazily, timersOf } from '../../src/runtime/xstate/timers.ts';

/** An actor that sets and clears timers when it is told to, and calls `rang` with the id of each that fires. */
function alarmOn(clock: SimulatedClock | undefined, rang: (id: string) => void) {
  const set = (id: string) => raise({ type: 'ring', id }, { id, delay: ({ event }) => event.delay });
  const machine = createMachine({
    on: {
      'set a': { actions: set('a') },
      'set b': { actions: set('b') },
      'reset a': { actions: [cancel('a'), set('a')] },
      'clear a': { actions: cancel('a') },
      ring: { actions: ({ event }) => rang(event.id) },
    },
  });
  const actor = createActor(machine, clock && { clock });
  armTimersLazily(actor);
  actor.start();
  return Object.assign(actor, { tell: (type: string, delay?: number) => actor.send({ type, delay }) });
}

function simulated() {
  const [clock, armed, rung] = [new SimulatedClock(), [] as number[], [] as string[]];
  const setTimeout = clock.setTimeout.bind(clock);
  clock.setTimeout = (callback, delay) => {
    armed.push(delay);
    return setTimeout(callback, delay);
  };
  return { clock, armed, rung, alarm: alarmOn(clock, (id) => rung.push(id)) };
}

test('a timer is armed only after the work in hand, and then fires once at its time', async () => {
  const { clock, armed, rung, alarm } = simulated();
  alarm.tell('set a', 100);
  expect(armed).toEqual([]);
  await nextTurn();
  expect(armed).toEqual([100]);
  clock.increment(99);
  expect(rung).toEqual([]);
  clock.increment(1);
  expect(rung).toEqual(['a']);

  alarm.tell('set b', 50);
  await nextTurn();
  clock.increment(1000);
  expect({ armed, rung }).toEqual({ armed: [100, 50], rung: ['a', 'b'] });
});

test('a timer that is cancelled before it is armed never reaches the clock, and its neighbour does', async () => {
  const { clock, armed, rung, alarm } = simulated();
  await Promise.resolve(); // From a microtask, as in a Run, so that the microtasks run out before the timers are armed.
  alarm.tell('set a', 100);
  alarm.tell('set b', 200);
  await Promise.resolve();
  alarm.tell('clear a');
  await nextTurn();
  clock.increment(1000);
  expect({ armed, rung }).toEqual({ armed: [200], rung: ['b'] });
});

test.each([
  { when: 'before it is armed', wait: () => {}, expected: [300] },
  { when: 'after it is armed', wait: nextTurn, expected: [100, 300] },
])('a timer that is set again under its id $when fires once, at the later time', async ({ wait, expected }) => {
  const { clock, armed, rung, alarm } = simulated();
  alarm.tell('set a', 100);
  await wait();
  alarm.tell('reset a', 300);
  await nextTurn();
  clock.increment(299);
  expect(rung).toEqual([]);
  clock.increment(1000);
  expect({ armed, rung }).toEqual({ armed: expected, rung: ['a'] });
});

test('an actor that stops leaves no timer, armed or not', async () => {
  const { armed, alarm } = simulated();
  alarm.tell('set a', 100);
  await nextTurn();
  expect(timersOf(alarm).map(({ name }) => name)).toEqual(['ring']);
  alarm.tell('set b', 200);
  alarm.stop();
  await nextTurn();
  expect({ armed, timers: timersOf(alarm) }).toEqual({ armed: [100], timers: [] });
});

test('actors of one system may use the same id without cancelling each other’s timer', async () => {
  const { clock, rung, alarm } = simulated();
  const child = createActor(alarm.logic, { parent: alarm }).start();
  alarm.tell('set a', 100);
  child.send({ type: 'set a', delay: 100 });
  child.send({ type: 'clear a' });
  await nextTurn();
  clock.increment(100);
  expect(rung).toEqual(['a']);
});

test('a delay of Infinity never reaches the clock, which would fire it at once', async () => {
  const { armed, alarm } = simulated();
  alarm.tell('set a', Infinity);
  await nextTurn();
  expect({ armed, timers: timersOf(alarm) }).toEqual({ armed: [], timers: [] });
});

test('timers that several Runs set in one tick each fire in the async context of their own Run', async () => {
  const storage = new AsyncLocalStorage<string>();
  const contexts = ['first', 'second', 'third'].map((name) =>
    storage.run(
      name,
      () => new Promise((resolve) => alarmOn(undefined, () => resolve(storage.getStore())).tell('set a', 1)),
    ),
  );
  expect(await Promise.all(contexts)).toEqual(['first', 'second', 'third']);
});
