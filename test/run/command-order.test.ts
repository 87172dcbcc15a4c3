import { memoryStore, plugin, type Run, type RunEvent, subagent, type ThreadState } from 'runchart';
import { describe, expect, test } from 'vitest';
import { agentWith, calls, spy } from '../support/agents.ts';
import { advance, gate, idle, never, useTestClock } from '../support/clock.ts';
import { approve, idOf, outcomes, pendingIn, watch } from '../support/runs.ts';

useTestClock();

test('an approval and then a prompt take effect in that order', async () => {
  const agent = agentWith([spy('pay', { permission: 'ask' })], [calls('pay')]);
  const run = await watch(agent.start('Go.'));
  run.send(approve(pendingIn(run)[0]));
  run.send({ type: 'steer', prompt: 'And send me the receipt.' });
  expect(outcomes(await run.result)).toEqual(['ok']);
});

test("a sub-agent's call does not run after its sibling has cancelled the Run", async () => {
  const controller = new AbortController();
  // A JSON Schema validates at once, so both calls start within one transition of the sub-agent.
  const input = { type: 'object' } as const;
  const pay = spy('pay', { input });
  const helper = agentWith([spy('stop', { input, execute: () => controller.abort() }), pay], [calls('stop', 'pay')]);
  const tools = [subagent({ name: 'helper', description: 'Helps.', agent: helper })];
  const agent = agentWith(tools, [calls(['helper', { prompt: 'Help.' }])]);
  const { state } = await agent.run('Go.', { signal: controller.signal });
  await idle();

  expect(Object.values(state.subagents)[0]?.calls[1]?.outcome).toBe('cancelled');
  expect(pay.runs).toEqual([]);
});

test.each(['preparing', 'checkingPolicy'])('a sub-agent does nothing if a plugin cancels in its %s', async (state) => {
  const controller = new AbortController();
  const onEvent = (outer: RunEvent) =>
    outer.type === 'subagent' && outer.event.type === 'state' && outer.event.state === state && controller.abort();
  const pay = spy('pay');
  const tools = [subagent({ name: 'helper', description: 'Helps.', agent: agentWith([pay], [calls('pay')]) })];
  const plugins = [plugin({ id: 'guard', forRun: () => ({}), onEvent })];
  const agent = agentWith(tools, [calls(['helper', { prompt: 'Help.' }])], { plugins });

  expect((await agent.run('Go.', { signal: controller.signal })).status).toBe('cancelled');
  await idle();
  expect(pay.runs).toEqual([]);
});

test('cancelling an approved call that waits for a slot is no conflict', async () => {
  const work = gate();
  const tools = [spy('pay', { permission: 'ask' }), spy('work', { execute: () => work.opened })];
  const run = await watch(agentWith(tools, [calls('pay', 'work')], { limits: { concurrency: 1 } }).start('Go.'));
  const pending = run.of('call-waiting')[0]?.pending;
  await run.send(approve(pending));
  run.send({ type: 'cancelCall', id: idOf(pending) });
  work.open();

  const result = await run.result;
  expect([result.error, outcomes(result)]).toEqual([undefined, ['cancelled', 'ok']]);
});

test('a prompt that was accepted is in the store while a call still runs', async () => {
  const store = memoryStore();
  const agent = agentWith([spy('pay', { execute: never })], [calls('pay')], { store });
  const run = await watch(agent.start('Go.', { threadId: 't' }));
  await run.send({ type: 'steer', prompt: 'Stop paying.' });
  await idle();
  const stored = await store.get('t');
  run.send({ type: 'cancel' });
  expect(stored?.state.inbox).toMatchObject([{ text: 'Stop paying.' }]);
});

describe('a call that is queued behind a pause', () => {
  function shop(config?: Parameters<typeof agentWith>[2]) {
    const ship = spy('ship');
    const pay = spy('pay', { permission: 'ask', exclusive: true });
    return { ship, agent: agentWith([pay, ship], [calls('pay', 'ship')], config) };
  }

  test.each(['expires', 'is cancelled'])('runs once if a copy is resumed and the first wait then %s', async (how) => {
    const { agent, ship } = shop({ limits: { approvalTtlMs: 60_000 } });
    const run = await watch(agent.start('Go.'));
    const [pending] = pendingIn(run);
    await agent.run({ answers: [approve(pending)] }, { state: run.exportState() });

    if (how === 'expires') await advance(60_000);
    else run.send({ type: 'cancelCall', id: idOf(pending) });
    await run.result;
    expect(ship.runs).toHaveLength(1);
  });

  test('has not started in a state that a plugin exports on the pause', async () => {
    let state: ThreadState | undefined;
    const saver = plugin({
      id: 'saver',
      forRun: () => ({}),
      onEvent(event) {
        if (event.type === 'paused') state ??= run.exportState();
      },
    });
    const { agent } = shop({ plugins: [saver] });
    const run: Run<unknown> = agent.start('Go.');
    const [pending] = pendingIn(await watch(run));
    await run.send({ type: 'suspend' });

    expect(outcomes(await agent.run({ answers: [approve(pending)] }, { state }))).toEqual(['ok', 'ok']);
  });
});

test('a prompt that is sent before a Run has taken up its waiting calls closes them', async () => {
  const pay = spy('pay', { permission: 'ask' });
  const agent = agentWith([pay], [calls('pay')]);
  const paused = await agent.run('Pay.');
  const run = agent.start({ answers: [] }, { state: paused.state });
  await run.send({ type: 'steer', prompt: 'Never mind.' });
  const {
    status,
    calls: [closed],
  } = await run.result;
  expect([status, closed?.outcome, pay.runs]).toEqual(['completed', 'cancelled', []]);
  expect(closed?.error?.message).toContain('new message');
});

test('the model is told that a prompt closed a call only if it did', async () => {
  const work = gate();
  const tools = [spy('work', { execute: () => work.opened }), spy('pay', { permission: 'ask' })];
  const run = await watch(agentWith(tools, [calls('work', 'pay')], { limits: { concurrency: 1 } }).start('Pay.'));
  await run.send({ type: 'steer', prompt: 'Also, hello.' });
  work.open();
  await idle();
  run.send({ type: 'cancelCall', id: idOf(pendingIn(run)[0]) });
  expect((await run.result).calls[1]?.error?.message).toContain('it was cancelled');
});
