import { createStore, memoryStore, type Store, type ThreadWrite, type WorkOptions } from 'runchart';
import { expect, test, vi } from 'vitest';
import { agentWith, calls, spy, throws } from '../support/agents.ts';
import { advance, gate, idle, useTestClock } from '../support/clock.ts';
import { approve } from '../support/runs.ts';

useTestClock();

const idsIn = async (store: Store, query = {}) =>
  (await store.list(query)).threads.map(({ threadId }) => threadId).sort();

/** What a worker reports while the clock moves on. */
async function workFor(agent: ReturnType<typeof agentWith>, ms: number, options?: WorkOptions<unknown>) {
  const heard: string[] = [];
  const worker = agent.work({
    onResult: ({ threadId, status }) => heard.push(`${threadId} ${status}`),
    onError: ({ code }, threadId) => heard.push(`${threadId} ${code}`),
    ...options,
  });
  await advance(ms);
  await worker.stop();
  return heard;
}

test('an approval whose process died and one that has expired are both due, and one that waits is not', async () => {
  const store = memoryStore();
  const pay = spy('pay', { permission: 'ask' });
  const agent = agentWith([pay], [calls('pay')], { store, limits: { approvalTtlMs: 60_000 } });
  await agent.run('Pay.', { threadId: 'expired' });
  await advance(59_000);
  const { pending } = await agent.run('Pay.', { threadId: 'approved' });
  await agent.run('Pay.', { threadId: 'waiting' });
  expect(await idsIn(store, { due: true })).toEqual([]);

  await agent.answer('approved', [approve(pending[0])]);
  await advance(1000);
  expect(await idsIn(store, { due: true })).toEqual(['approved', 'expired']);
  expect((await workFor(agent, 1000)).sort()).toEqual(['approved completed', 'expired completed']);
  expect([pay.contexts.map(({ deps }) => deps.threadId), await idsIn(store, { due: true })]).toEqual([
    ['approved'],
    [],
  ]);
});

test('watching costs a process the same queries for two hundred Runs as for one', async () => {
  async function queriesInASecond(count: number) {
    const store = memoryStore();
    const { opened, open } = gate();
    const tools = [spy('slow', { execute: () => opened }), spy('pay', { permission: 'ask' })];
    const agents = ['slow', 'pay'].map((tool) => agentWith(tools, [calls(tool)], { store }));
    const runs = Array.from({ length: count }, (_, at) => agents[at % 2].start('Go.'));
    await idle();
    const [glance, ...others] = (['glance', 'read', 'list', 'write'] as const).map((name) =>
      vi.spyOn(store.backend, name),
    );
    await advance(1000);
    const seen = {
      glances: glance.mock.calls.map(([ids]) => ids.length),
      others: others.flatMap(({ mock }) => mock.calls),
    };
    open();
    for (const run of runs) run.send({ type: 'cancel' });
    await Promise.all(runs.map(({ result }) => result));
    return seen;
  }
  expect(await queriesInASecond(1)).toEqual({ glances: [1, 1, 1, 1], others: [] });
  expect(await queriesInASecond(200)).toEqual({ glances: [200, 200, 200, 200], others: [] });
});

test('a Thread that keeps crashing is left alone ever longer, is given up on, and goes on when it is asked to', async () => {
  // Once the tool has begun, nothing more of its Run reaches the store, as if the process had died.
  const { backend } = memoryStore();
  const deaths = new Map<string, number>();
  let [holder, isFixed] = ['', false];
  function write(change: ThreadWrite) {
    [holder = ''] = change.version.split(':');
    return !deaths.has(holder) && backend.write(change);
  }
  const store = createStore({ ...backend, write }, { leaseMs: 1000 });
  const execute = () => void (isFixed || deaths.set(holder, Date.now()));
  const agent = agentWith([spy('pay', { idempotency: 'steps', execute })], [calls('pay')], { store });
  await agent.answer('t', [], { prompt: 'Pay.' });

  expect((await workFor(agent, 120_000)).filter((line) => line !== 't failed')).toEqual(['t keeps_crashing']);
  const times = [...deaths.values()];
  const leases = times.slice(1).map((time, at) => Math.floor((time - times[at]) / 1000));
  expect(leases).toHaveLength(5);
  for (const [at, waited] of leases.entries()) expect(waited).toBeGreaterThanOrEqual(2 ** at);
  expect([await idsIn(store, { status: 'stuck' }), await idsIn(store, { due: true })]).toEqual([['t'], []]);
  isFixed = true;
  expect((await agent.run({ answers: [] }, { threadId: 't' })).output).toBe('Done.');
});

test('a Thread whose bindings cannot be had stays due, and is tried ever less often', async () => {
  const agent = agentWith([], [], { store: memoryStore() });
  await agent.answer('t', [], { prompt: 'Go.' });
  const heard = await workFor(agent, 30_000, { bindings: throws(new Error('The vault is away.')) });
  expect(new Set(heard)).toEqual(new Set(['t callback_failed']));
  expect(heard.length).toBeGreaterThan(3);
  expect(heard.length).toBeLessThan(15);
  expect(await workFor(agent, 1000)).toEqual(['t completed']);
});

test('prune keeps whatever is recent, waits, is due or has an unknown call', async () => {
  const store = memoryStore();
  const tools = [spy('ask', { permission: 'ask' }), spy('lose', { execute: throws(new Error('socket hang up')) })];
  await agentWith(tools, [calls('ask')], { store }).run('Go.', { threadId: 'waits' });
  await agentWith(tools, [calls('lose')], { store }).run('Go.', { threadId: 'unknown' });
  const agent = agentWith(tools, [], { store });
  await agent.answer('due', [], { prompt: 'Go.' });
  await agent.run('Go.', { threadId: 'old' });
  await advance(1000);
  await agent.run('Go.', { threadId: 'recent' });
  expect(await store.prune({ before: Date.now(), status: 'suspended' })).toBe(0);
  expect(await store.prune({ before: Date.now() })).toBe(1);
  expect(await idsIn(store)).toEqual(['due', 'recent', 'unknown', 'waits']);
});
