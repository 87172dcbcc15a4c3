import { memoryStore, type ThreadWrite } from 'runchart';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, spy, text, told } from '../support/agents.ts';
import { advance, gate, idle, useTestClock } from '../support/clock.ts';
import { approve, deny, outcomes, pendingIn, refusal, resume, watch } from '../support/runs.ts';
import { connectionTo, failingConnection, mortalStore } from '../support/stores.ts';

useTestClock();

const thread = { threadId: 't' };
const GO_ON = { answers: [] };

test.each([
  ['none', 'unknown', 1],
  ['key', 'ok', 2],
  ['read-only', 'ok', 2],
] as const)("after a crash between effect and result, a '%s' call is %s", async (idempotency, outcome, runs) => {
  const { store, mortal, die } = mortalStore();
  const pay = spy('pay', { idempotency, execute: () => pay.runs.length === 1 && die() });
  const agent = agentWith([pay], [calls('pay')], { store });
  await agent.with({ store: mortal }).run('Pay.', thread);
  expect((await store.get('t'))?.status).toBe('crashed');
  const result = await agent.run(GO_ON, thread);
  expect([result.status, outcomes(result), pay.runs.length]).toEqual(['completed', [outcome], runs]);
  expect(new Set(pay.contexts.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
});

test('a keyed call that crashes its process every time is given up', async () => {
  const store = memoryStore();
  const pay = spy('pay', { idempotency: 'key' });
  for (let life = 0; life < 5; life++) {
    const before = pay.runs.length;
    const mortal = failingConnection(store, () => pay.runs.length > before);
    await agentWith([pay], [calls('pay')], { store: mortal }).run(life ? GO_ON : 'Pay.', thread);
    await advance(30_001);
  }
  expect([pay.runs.length, (await store.get('t'))?.unknown.length]).toEqual([3, 1]);
});

test('whichever write is the last before a crash, nothing runs twice or unrecorded, and the Thread goes on', async () => {
  let survived = false;
  for (let last = 1; !survived; last++) {
    const store = memoryStore();
    let writes = 0;
    const mortal = failingConnection(store, () => ++writes > last);
    const tools = [spy('free', { effectKey: ({ n }) => `${n}` }), spy('ask', { permission: 'ask' })];
    const agent = agentWith(tools, [calls(['free', { n: 1 }], 'ask'), calls(['free', { n: 2 }])], { store });
    const first = await agent.with({ store: mortal }).run('Go.', thread);
    if (first.status === 'suspended') await resume(agent.with({ store: mortal }), first, [approve(first.pending[0])]);
    survived = writes <= last;
    await advance(30_001);

    let result = await agent.run(GO_ON, thread);
    if (result.status === 'suspended') result = await resume(agent, result, [approve(result.pending[0])]);
    const ran = tools.flatMap(({ contexts }) => contexts.map(({ callId }) => callId));
    const recorded = result.state.calls.filter(({ outcome }) => outcome === 'ok' || outcome === 'unknown');
    expect([result.status, ran.sort()]).toEqual(['completed', recorded.map(({ id }) => id).sort()]);
    expect(ran).toHaveLength(3);
  }
});

test('a call does not start if its intent cannot be written', async () => {
  const pay = spy('pay');
  const hasIntent = ({ parts }: ThreadWrite) => parts.some(([, json]) => json.includes('"intent"'));
  const store = failingConnection(memoryStore(), hasIntent);
  const result = await agentWith([pay], [calls('pay')], { store }).run('Pay.');
  expect(result).toMatchObject({ error: { code: 'store_failed' }, calls: [{ outcome: 'cancelled' }], unknown: [] });
  expect(pay.runs).toEqual([]);
});

test.each(['run', 'send'])('an answer by %s that cannot be saved has no effect, and can be sent again', async (how) => {
  const pay = spy('pay', { permission: 'ask' });
  let isFull = false;
  const store = failingConnection(memoryStore(), () => isFull);
  const agent = agentWith([pay], [calls('pay')], { store });
  const run = await watch(agent[how === 'run' ? 'stream' : 'start']('Pay.', thread));
  const answer = approve(pendingIn(run)[0]);
  isFull = true;
  if (how === 'send') expect((await refusal(run.send(answer))).code).toBe('store_failed');
  const failed = await (how === 'run' ? agent.run({ answers: [answer] }, thread) : run.result);
  expect([failed.error?.code, failed.pending.length, pay.runs]).toEqual(['store_failed', 1, []]);
  isFull = false;
  expect(outcomes(await resume(agent, failed, [answer]))).toEqual(['ok']);
});

test('a Run renews its lease while it works, and holds none while it is paused', async () => {
  const slow = gate();
  const store = memoryStore();
  const tools = [spy('slow', { execute: () => slow.opened }), spy('ask', { permission: 'ask' })];
  const agent = agentWith(tools, [calls('slow', 'ask')], { store });
  const run = await watch(agent.start('Go.', thread));
  await advance(300_000);
  expect((await refusal(agent.run('Me too.', thread))).code).toBe('conflict');
  slow.open();
  await idle();
  // Its one timer looks for answers from elsewhere, and writes nothing.
  const paused = await store.backend.read('t');
  await advance(300_000);
  expect([paused?.status, await store.backend.read('t'), vi.getTimerCount()]).toEqual(['suspended', paused, 1]);
  await run.send(approve(pendingIn(run)[0]));
  expect((await run.result).status).toBe('completed');
});

test.each(['deleted', 'taken over'])('a Run whose Thread was %s starts nothing more', async (how) => {
  const slow = gate();
  const [store, pay] = [memoryStore(), spy('pay')];
  const agent = agentWith([spy('slow', { execute: () => slow.opened }), pay], [calls('slow'), calls('pay')], { store });
  const run = await watch(agent.stream('Go.', thread));
  if (how === 'deleted') await store.delete('t');
  else {
    vi.setSystemTime(Date.now() + 30_001);
    await agentWith([], [], { store }).run('Mine now.', thread);
  }
  const stored = await store.get('t');
  slow.open();
  expect((await run.result).error?.code).toBe('lease_lost');
  expect([pay.runs, requestsOf(agent).length, await store.get('t')]).toEqual([[], 1, stored]);
});

test('answer() records answers and runs nothing', async () => {
  const pay = spy('pay', { permission: 'ask', input: z.object({ n: z.int() }) });
  const agent = agentWith([pay], [calls(['pay', { n: 1 }], ['pay', { n: 2 }])], { store: memoryStore() });
  const options = { ...thread, owner: 'a' };
  const [first, second] = (await agent.run('Pay.', options)).pending;
  expect((await refusal(agent.answer('t', [approve(first)], { owner: 'b' }))).code).toBe('forbidden');
  expect((await refusal(agent.answer('t', [approve(first, { args: { n: 'x' } })]))).code).toBe('invalid_answer');
  expect((await refusal(agent.answer('other', [approve(first)]))).code).toBe('not_found');
  expect((await refusal(agent.with({ store: undefined }).answer('t', []))).code).toBe('store_required');
  expect(await agent.answer('t', [deny(first, 'No.')])).toEqual({ pending: [second] });
  expect((await refusal(agent.answer('t', [approve(first)]))).code).toBe('unknown_call');
  await agent.answer('t', [approve(second)]);
  expect(pay.runs).toEqual([]);
  await agent.run(GO_ON, options);
  expect([pay.runs, told(agent)]).toEqual([[{ n: 2 }], [text('No.'), 'pay done']]);
});

test("a stored pause cannot be resumed behind its store's back", async () => {
  const agent = agentWith([spy('pay', { permission: 'ask' })], [calls('pay')], { store: memoryStore() });
  const paused = await agent.run('Pay.');
  const codes = [undefined, memoryStore()].map(
    async (store) => (await refusal(resume(agent.with({ store }), paused, [approve(paused.pending[0])]))).code,
  );
  expect(await Promise.all(codes)).toEqual(['store_required', 'not_found']);
});

test('a pause that was resumed without a store cannot be resumed again through one', async () => {
  const pay = spy('pay', { permission: 'ask' });
  const agent = agentWith([pay], [calls('pay')]);
  const paused = await agent.run('Pay.');
  const answers = [approve(paused.pending[0])];
  await resume(agent, paused, answers);
  expect((await refusal(resume(agent.with({ store: memoryStore() }), paused, answers))).code).toBe('conflict');
});

test('a cancel while an approval is being saved never leaves a call that ran and is not recorded', async () => {
  const [disk, pay] = [gate(), spy('pay', { permission: 'ask' })];
  let isSlow = false;
  const store = connectionTo(memoryStore(), () => isSlow && disk.opened);
  const agent = agentWith([pay], [calls('pay')], { store });
  const { pending } = await agent.run('Pay.', thread);
  isSlow = true;
  const run = await watch(agent.stream({ answers: [approve(pending[0])] }, thread));
  run.send({ type: 'cancel' });
  disk.open();
  const result = await run.result;
  expect([result.status, outcomes(result), pay.runs]).toEqual(['cancelled', ['cancelled'], []]);
  expect((await store.get('t'))?.state).toEqual(result.state);
});

test('cancel() closes a paused or crashed Thread, for its owner alone', async () => {
  const { store, mortal, die } = mortalStore();
  const slow = gate();
  const tools = [spy('ask', { permission: 'ask' }), spy('slow', { execute: () => slow.opened })];
  const agent = agentWith(tools, [calls('ask', 'slow')], { store });
  const run = await watch(agent.with({ store: mortal }).stream('Go.', { ...thread, owner: 'a' }));
  die();
  slow.open();
  await run.result;
  expect((await refusal(agent.cancel('t', { owner: 'b' }))).code).toBe('forbidden');
  await agent.cancel('t', { owner: 'a' });
  expect(await store.get('t')).toMatchObject({ status: 'cancelled', pending: [], unknown: [{ tool: 'slow' }] });
  expect((await refusal(agent.answer('t', [approve(run.of('call-waiting')[0]?.pending)]))).code).toBe('unknown_call');
  await agent.run('Well?', { ...thread, owner: 'a' });
  expect(told(agent)).toEqual([text('not run'), text('may have')]);
});

test('settling an unknown call leaves a cancelled Thread cancelled, and only a prompt takes it up again', async () => {
  const store = memoryStore();
  const stops = (_, { signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject));
  const agent = agentWith([spy('slow', { execute: stops })], [calls('slow')], { store });
  const run = await watch(agent.stream('Go.', thread));
  run.send({ type: 'cancel' });
  const [{ id }] = (await run.result).unknown;
  await agent.answer('t', [{ type: 'reject', id, message: 'It never arrived.' }]);
  expect(await store.get('t')).toMatchObject({ status: 'cancelled', unknown: [] });
  await agent.answer('t', [], { prompt: 'Try again.' });
  expect((await store.get('t'))?.status).toBe('suspended');
});
