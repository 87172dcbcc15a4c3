import { expect, test } from 'vitest';
import { agentWith, calls, spy, type ToolOptions, throws, told } from '../support/agents.ts';
import { advance, gate, useTestClock } from '../support/clock.ts';
import { approve, outcomes, pendingIn, resume, watch } from '../support/runs.ts';

useTestClock();

/** Tools that take `ms` and log when they start and end. */
function timed() {
  const log: string[] = [];
  let running = 0;
  let most = 0;
  const make = (name: string, options?: ToolOptions) =>
    spy(name, {
      ...options,
      async execute({ ms = 10 }) {
        log.push(`+${name}`);
        most = Math.max(most, ++running);
        await new Promise((done) => setTimeout(done, ms as number));
        running--;
        log.push(`-${name}`);
        return ms;
      },
    });
  return { log, make, most: () => most };
}

test.each([
  [undefined, 32],
  [3, 3],
])('with concurrency %s, %i calls execute at once, and results keep call order', async (concurrency, expected) => {
  const { make, most } = timed();
  const durations = Array.from({ length: 40 }, (_, index) => 40 - index);
  const agent = agentWith([make('work')], [calls(...durations.map((ms): [string, unknown] => ['work', { ms }]))]);
  const run = agent.run('Go.', { limits: { concurrency } });
  await advance(1000);
  expect([most(), told(agent), (await run).calls.map(({ value }) => value)]).toEqual([expected, durations, durations]);
});

test('a waiting call holds no slot, and needs one again when it is approved', async () => {
  const { log, make, most } = timed();
  const tools = [make('ask', { permission: 'ask' }), make('free')];
  const run = await watch(
    agentWith(tools, [calls('ask', 'ask', 'ask', 'free')], { limits: { concurrency: 1 } }).start('Go.'),
  );
  await advance(10);
  expect([log, pendingIn(run).length]).toEqual([['+free', '-free'], 3]);
  for (const pending of pendingIn(run)) run.send(approve(pending));
  await advance(30);
  expect([outcomes(await run.result), most()]).toEqual([['ok', 'ok', 'ok', 'ok'], 1]);
});

test("an exclusive call runs alone, in the model's order", async () => {
  const { log, make } = timed();
  const agent = agentWith(
    [make('read'), make('write', { exclusive: true })],
    [calls('read', 'read', ['write', { ms: 99 }], 'read')],
  );
  agent.run('Go.');
  await advance(200);
  expect(log.join(' ')).toBe('+read +read -read -read +write -write +read -read');
});

test('a read stays behind an exclusive write that waits for approval', async () => {
  const { log, make } = timed();
  const agent = agentWith(
    [make('read'), make('write', { exclusive: true, permission: 'ask' })],
    [calls('write', 'read')],
  );
  const paused = await agent.run('Go.');
  resume(agent, paused, [approve(paused.pending[0])]);
  await advance(20);
  expect(log.join(' ')).toBe('+write -write +read -read');
});

test('when one call pauses, one throws, one finishes and one still runs, each ends in a recorded state', async () => {
  const slow = gate();
  const tools = [
    spy('ask', { permission: 'ask' }),
    spy('broken', { execute: throws(new Error('no')) }),
    spy('quick'),
    spy('slow', { execute: () => slow.opened }),
  ];
  const agent = agentWith(tools, [calls('ask', 'broken', 'quick', 'slow')]);
  const run = await watch(agent.stream('Go.'));
  expect(run.actor.getSnapshot().matches({ dispatching: 'running' })).toBe(true);
  slow.open();
  const paused = await run.result;
  expect([paused.status, outcomes(paused)]).toEqual(['suspended', ['unknown', 'ok', 'ok']]);
  await resume(agent, paused, [approve(paused.pending[0])]);
  expect(tools.map(({ runs }) => runs.length)).toEqual([1, 1, 1, 1]);
});

test("answered calls that wait for a slot get it in the model's order", async () => {
  const { log, make } = timed();
  const tools = [...['a', 'b', 'c'].map((name) => make(name, { permission: 'ask' })), make('slow')];
  const agent = agentWith(tools, [calls('a', 'b', 'c', 'slow')], { limits: { concurrency: 1 } });
  const run = await watch(agent.start('Go.'));
  for (const { pending } of run.of('call-waiting').toReversed()) await run.send(approve(pending));
  await advance(40);
  expect(log.filter((entry) => entry.startsWith('+'))).toEqual(['+slow', '+a', '+b', '+c']);
});
