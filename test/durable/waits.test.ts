import { setTimeout as sleep } from 'node:timers/promises';
import { memoryStore, ToolError } from 'runchart';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { approve, deny, outcomes } from '../support/runs.ts';
import { ordering } from './orders.ts';

afterEach(() => void vi.useRealTimers());

const HOUR = 3_600_000;
const threadId = 't';
const goOn = [{ answers: [] }, { threadId }] as const;

describe('a race is won by what came first, even if no Run was there to see it', () => {
  const racing = (...waits: ((ctx) => Promise<unknown>)[]) =>
    ordering((ctx) => Promise.race(waits.map((wait) => wait(ctx))), memoryStore()).agent;
  const timer = (ctx) => ctx.sleep('window', HOUR).then(() => 'timer');
  // Its schema takes its time, which must not let a later wait overtake it.
  const slowly = z.null().refine(() => sleep(5, true));
  const signal = (name: string) => (ctx) => ctx.waitFor(name, { schema: slowly }).then(() => name);

  test('a denial inside the window', async () => {
    const agent = racing(timer, (ctx) => ctx.ask('veto', { reason: 'Go on?' }).catch(() => 'vetoed'));
    const { pending } = await agent.run('Order.', { threadId });
    await agent.answer(threadId, [deny(pending.find(({ kind }) => kind === 'approval'))]);
    vi.setSystemTime(Date.now() + 2 * HOUR);
    expect((await agent.run(...goOn)).calls[0].value).toBe('vetoed');
  });

  test('a signal that is too late', async () => {
    const agent = racing(signal('paid'), timer);
    await agent.run('Order.', { threadId });
    vi.setSystemTime(Date.now() + 2 * HOUR);
    await agent.signal(threadId, 'paid', null);
    expect((await agent.run(...goOn)).calls[0].value).toBe('timer');
  });

  test.each(['while it waits', 'before it waits'])('two signals in one millisecond, %s', async (when) => {
    vi.setSystemTime(Date.now());
    const agent = racing(signal('ship'), signal('abort'));
    await (when === 'while it waits'
      ? agent.run('Order.', { threadId })
      : agent.answer(threadId, [], { prompt: 'Order.' }));
    for (const name of ['abort', 'ship']) await agent.signal(threadId, name, null);
    const { calls } = await agent.run(...goOn);
    expect(calls[0].value).toBe('abort');
  });
});

test('a body can wait for one signal twice', async () => {
  const { agent, log } = ordering(async (ctx, did) => {
    await ctx.waitFor('paid', { timeoutMs: 0 }).catch(() => ctx.step('remind', did('remind')));
    return ctx.waitFor('paid after the reminder', { signal: 'paid' });
  }, memoryStore());
  expect((await agent.run('Order.', { threadId })).pending).toMatchObject([{ kind: 'event', name: 'paid' }]);
  await agent.signal(threadId, 'paid', 40);
  expect([(await agent.run(...goOn)).calls[0].value, log]).toEqual([40, ['remind']]);
});

test.each([
  ['step', (ctx, did) => ctx.step('inner', did('inner'))],
  ['question', (ctx) => ctx.ask('inner', { reason: 'Sure?' })],
])('a %s inside a step is refused, after an await too', async (_, inner) => {
  const { agent, log } = ordering((ctx, did) => ctx.step('outer', () => sleep(1).then(() => inner(ctx, did))));
  const result = await agent.run('Order.');
  expect([outcomes(result), log]).toEqual([['unknown'], []]);
  expect(result.calls[0].error?.cause).toMatchObject({ message: expect.stringContaining('inside another step') });
});

test('a Thread is not due while its call waits for a person, though a timer inside it has run out', async () => {
  const store = memoryStore();
  const { agent, log } = ordering(
    (ctx, did) => ctx.sleep('nap', HOUR).then(() => ctx.step('ship', did('ship'))),
    store,
  );
  await agent.run('Order.', { threadId });
  vi.setSystemTime(Date.now() + 2 * HOUR);
  const options = { threadId, bindings: { policy: () => 'ask' as const } };
  const { pending } = await agent.run({ answers: [] }, options);
  expect((await store.list({ due: true })).threads).toEqual([]);
  await agent.answer(threadId, [approve(pending.find(({ kind }) => kind === 'approval'))]);
  expect((await store.list({ due: true })).threads).toHaveLength(1);
  expect([(await agent.run({ answers: [] }, options)).status, log]).toEqual(['completed', ['ship']]);
});

test('a worker leaves a live Run the time to go on by itself', async () => {
  const onResult = vi.fn();
  const { agent } = ordering((ctx) => ctx.ask('ok', { reason: 'Go on?' }), memoryStore());
  const worker = agent.work({ onResult });
  const run = agent.start('Order.', { threadId });
  for await (const event of run) if (event.type === 'paused') await agent.answer(threadId, [approve(event.pending[0])]);
  await worker.stop();
  expect([(await run.result).status, onResult.mock.calls]).toEqual(['completed', []]);
});

test('an undo that fails is told to whoever cancelled and to the model, and its Thread is not pruned', async () => {
  const store = memoryStore();
  const { agent } = ordering(async (ctx, did) => {
    await ctx.step('charge', did('charge'), { undo: did('refund', new ToolError('The card is closed.')) });
    await ctx.ask('ok', { reason: 'Ship it?' });
  }, store);
  await agent.run('Order.', { threadId });
  expect((await agent.cancel(threadId)).warnings).toEqual([expect.stringContaining('The card is closed.')]);
  expect(JSON.stringify((await store.get(threadId))?.state.messages)).toContain('The card is closed.');
  expect(await store.prune({ before: Date.now() + 1000 })).toBe(0);
});
