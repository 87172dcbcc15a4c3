import { memoryStore } from 'runchart';
import { expect, onTestFinished, test, vi } from 'vitest';
import { agentWith, calls, spy } from '../support/agents.ts';
import { gate } from '../support/clock.ts';
import { approve, deny, refusal, resume, watch } from '../support/runs.ts';
import { connectionTo } from '../support/stores.ts';
import { chargeAskShip, ordering } from './orders.ts';

const soon = <Value>(check: () => Promise<Value> | Value) => vi.waitFor(check, { timeout: 3000, interval: 10 });

test('a call is listed and answerable from elsewhere while its sibling runs', async () => {
  const store = memoryStore();
  const slow = gate();
  const paid = vi.fn();
  const agent = agentWith(
    [spy('pay', { permission: 'ask', execute: paid }), spy('slow', { execute: () => slow.opened })],
    [calls('pay', 'slow')],
    { store },
  );
  const result = agent.run('Go.', { threadId: 't' });
  const pending = await soon(async () => (await store.list()).threads[0]?.pending[0] ?? expect.unreachable());
  const elsewhere = agent.with({ store: connectionTo(store, () => {}) });
  const answers = await Promise.allSettled([
    elsewhere.answer('t', [approve(pending)]),
    elsewhere.answer('t', [deny(pending)]),
  ]);
  expect(answers.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
  await soon(() => expect(paid).toHaveBeenCalledOnce());
  slow.open();
  expect((await result).status).toBe('completed');
});

test('a cancel from elsewhere stops the payment', async () => {
  const store = memoryStore();
  const [started, paid] = [gate(), vi.fn()];
  const look = spy('look', { execute: () => new Promise(() => started.open()) });
  const agent = agentWith([look, spy('pay', { execute: paid })], [calls('look'), calls('pay')], { store });
  const result = agent.run('Go.', { threadId: 't' });
  await started.opened;
  await agent.with({ store: connectionTo(store, () => {}) }).cancel('t');
  expect([(await result).status, (await store.get('t'))?.status, paid.mock.calls]).toEqual([
    'cancelled',
    'cancelled',
    [],
  ]);
});

test('a paused Run goes on from an answer that was written elsewhere', async () => {
  const store = memoryStore();
  const { agent, log } = ordering(chargeAskShip, store);
  const run = await watch(agent.start('Order.', { threadId: 't' }));
  await agent.answer('t', [approve(await soon(() => run.of('paused')[0]?.pending[0] ?? expect.unreachable()))]);
  expect([(await run.result).status, log]).toEqual(['completed', ['charge', 'ship']]);
});

test('cancelling a stored Thread undoes its steps, or leaves that to a Run that has the bindings', async () => {
  const store = memoryStore();
  const { agent, log } = ordering(chargeAskShip, store);
  await agent.run('Order.', { threadId: 'plain' });
  await agent.cancel('plain');
  expect([log.splice(0), (await store.get('plain'))?.status]).toEqual([['charge', 'refund'], 'cancelled']);

  await agent.run('Order.', { threadId: 'bound', bindings: { identity: 'dana' } });
  await agent.cancel('bound');
  expect([log, (await store.list({ due: true })).threads.map(({ threadId }) => threadId)]).toEqual([
    ['charge'],
    ['bound'],
  ]);
  const done = await agent.run({ answers: [] }, { threadId: 'bound', bindings: { identity: 'dana' } });
  expect([done.status, done.usage.requests, log]).toEqual(['cancelled', 0, ['charge', 'refund']]);
  expect((await store.list({ due: true })).threads).toEqual([]);
});

test('two workers carry orders through timers and signals, each step once', async () => {
  const store = memoryStore();
  const { agent, log } = ordering(async (ctx, did) => {
    await ctx.sleep('cool-off', 50);
    await ctx.step('ship', did(`${ctx.deps.threadId} ${await ctx.waitFor('packed')}`));
  }, store);
  const results: string[] = [];
  for (const threadId of ['a', 'b']) await agent.run('Order.', { threadId });
  await agent.signal('a', 'packed', 1);
  for (const worker of [
    agent.work({ onResult: ({ status }) => results.push(status) }),
    agent.work({ onResult: ({ status }) => results.push(status) }),
  ])
    onTestFinished(() => worker.stop());
  await soon(() => expect(results.toSorted()).toEqual(['completed', 'suspended']));
  await agent.signal('b', 'packed', 2);
  await soon(() => expect(results).toHaveLength(3));
  expect(log).toEqual(['a 1', 'b 2']);
  expect(await store.prune({ before: Date.now() + 1 })).toBe(2);
});

test.each([memoryStore, () => undefined])('two named approvers are two different people', async (newStore) => {
  const paid = vi.fn();
  const agent = agentWith([spy('pay', { execute: paid })], [calls('pay')], { store: newStore() });
  const bindings = { policy: () => ({ decision: 'ask' as const, needs: 2, approvers: ['ana', 'ben', 'cy'] }) };
  let last = await agent.run('Pay.', { bindings });
  const [pending] = last.pending;
  expect((await refusal(resume(agent, last, [approve(pending, { by: 'eve' })], { bindings }))).code).toBe('forbidden');
  for (const by of ['ana', 'ana']) last = await resume(agent, last, [approve(pending, { by })], { bindings });
  expect([last.pending[0], paid.mock.calls]).toMatchObject([{ id: pending?.id, needs: 2, approvedBy: ['ana'] }, []]);
  last = await resume(agent, last, [approve(pending, { by: 'ben' })], { bindings });
  expect([last.status, last.calls[0]?.answers?.map(({ by }) => by), paid.mock.calls.length]).toEqual([
    'completed',
    ['ana', 'ben'],
    1,
  ]);
});

test('an approval that is remembered covers equal calls, and no others', async () => {
  const replies = [calls(['pay', { to: 'a' }]), calls(['pay', { to: 'a' }]), calls(['pay', { to: 'b' }])];
  const agent = agentWith([spy('pay', { permission: 'ask' })], replies, { store: memoryStore() });
  const first = await agent.run('Pay.');
  const second = await resume(agent, first, [{ ...approve(first.pending[0]), remember: true } as never]);
  expect([second.calls.length, second.pending[0]?.args]).toEqual([2, { to: 'b' }]);
});

test('a worker takes the Thread that has waited longest first', async () => {
  const agent = agentWith([], [], { store: memoryStore() });
  for (const threadId of ['a', 'b', 'c']) {
    await agent.answer(threadId, [], { prompt: 'Go.' });
    await new Promise((resume) => setTimeout(resume, 3));
  }
  const taken: string[] = [];
  const worker = agent.work({ concurrency: 1, onResult: ({ threadId }) => taken.push(threadId) });
  onTestFinished(() => worker.stop());
  await soon(() => expect(taken).toEqual(['a', 'b', 'c']));
});
