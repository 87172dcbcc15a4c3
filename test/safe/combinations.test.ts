// Features that are each safe alone, and must stay so together.
import { createOpenAI } from '@ai-sdk/openai';
import { type Agent, capability, memoryStore, ToolError } from 'runchart';
import { describe, expect, test } from 'vitest';
import { serve, status } from '../model/server.ts';
import { agentWith, calls, spy, text, throws } from '../support/agents.ts';
import { advance, gate, idle, useTestClock } from '../support/clock.ts';
import { approve, outcomes, refusal, resume, viaJson } from '../support/runs.ts';
import { journalOf } from '../support/stores.ts';
import { lost, WRITE, waiting } from './fixtures/parts.ts';

const PAY = calls(['pay', { order: 'A1' }]);

describe('a payment that lands before the model has heard of it', () => {
  useTestClock();

  function bank(second: () => unknown) {
    const landing = gate();
    const pay = spy('pay', { timeoutMs: 1000, execute: () => (pay.runs.length === 1 ? landing.opened : 'paid') });
    return { landing, pay, agent: agentWith([pay], [PAY, second as never, PAY]) };
  }

  test('is not repeated by the reply that was on its way', async () => {
    const reply = gate();
    const { landing, pay, agent } = bank(() => reply.opened);
    const result = agent.run('Pay.');
    await advance(1000);
    landing.open('paid');
    await idle();
    reply.open(PAY);
    expect([(await result).pending, pay.runs.length]).toMatchObject([[{ reason: text('did take effect') }], 1]);
  });

  test('is not repeated on an approval that was asked for while it was in doubt', async () => {
    const { landing, pay, agent } = bank(() => PAY);
    const [paused] = await Promise.all([agent.run('Pay.'), advance(1000)]);
    landing.open('paid');
    await idle();
    const again = await resume(agent, paused, [approve(paused.pending[0])]);
    expect([again.pending, pay.runs.length]).toMatchObject([[{ reason: text('did take effect') }], 1]);

    // The model has been told by the time that it makes its third call.
    const result = await resume(agent, again, [approve(again.pending[0])]);
    expect([result.status, pay.runs.length]).toEqual(['completed', 3]);
  });
});

test.each([throws(new ToolError('The bank is away.')), () => 'The bank is away.'])(
  'a hook that catches the error of a lost payment does not make it certain (%#)',
  async (handle) => {
    const pay = spy('pay', { execute: lost });
    const capabilities = [capability({ id: 'tidy', wrapCall: (_, next) => next().catch(handle) })];
    const result = await agentWith([pay], [PAY, PAY], { capabilities }).run('Pay.');
    expect([outcomes(result), waiting(result), pay.runs.length]).toEqual([['unknown'], ['pay'], 1]);
  },
);

test("a keyed call that the model made after another process's pause is not run by resuming again", async () => {
  const pay = spy('pay', { idempotency: 'key' });
  const agent = agentWith([spy('look', { idempotency: 'read-only', permission: 'ask' }), pay], [calls('look'), PAY]);
  const paused = await agent.run('Pay.');
  const state = { ...viaJson(paused.state), pausedIn: 'another process' };
  const failed = await agent.run({ answers: [approve(paused.pending[0])] }, { state });
  const again = await refusal(resume(agent, failed, []));
  expect([failed.error?.code, again.code, pay.runs]).toEqual(['store_required', 'store_required', []]);
});

test('a resume without the reviewer runs what was approved, and asks about the rest', async () => {
  const pay = spy('pay');
  const agent = agentWith([pay], [PAY, calls(['pay', { order: 'B2' }])]);
  const paused = await agent.run('Pay.', { bindings: { reviewer: () => 'ask' } });
  const result = await resume(agent, paused, [approve(paused.pending[0])]);
  expect([pay.runs, result.pending]).toMatchObject([[{ order: 'A1' }], [{ reason: text('bindings.reviewer') }]]);
});

test('a claim that fails half way can be made again, once', async () => {
  const [claimed, pay] = [new Set<string>(), spy('pay', { permission: 'ask' })];
  let asked = 0;
  const claim = (key: string) => (++asked === 2 ? lost() : !claimed.has(key) && Boolean(claimed.add(key)));
  const agent = agentWith([pay], [PAY], { claim });
  const paused = await agent.run('Pay.');
  const again = () => resume(agent, paused, [approve(paused.pending[0])]);
  expect((await again()).error?.code).toBe('store_failed');
  expect([(await again()).status, (await refusal(again())).code, pay.runs.length]).toEqual([
    'completed',
    'conflict',
    1,
  ]);
});

test.each(['other', undefined])("the store refuses an owner's Thread to the caller %s", async (owner) => {
  const store = memoryStore();
  await agentWith([], [], { store }).run('Hello.', { threadId: 't', owner: 'own' });
  const journal = () => store.journal('t', { owner })[Symbol.asyncIterator]().next();
  for (const work of [() => store.get('t', { owner }), () => store.delete('t', { owner }), journal])
    expect((await refusal(work())).code).toBe('forbidden');
  expect(await store.get('t', { owner: 'own' })).toBeDefined();
  await store.delete('t', { owner: 'own' });
  expect(await journalOf(store, 't')).toEqual([]);
});

test('a deploy that renames resources does not hide an unknown call', async () => {
  const named = (prefix: string): Agent<unknown> => {
    const managed = { ...WRITE, resources: ({ order }: { order?: unknown }) => [prefix + order] };
    const pay = spy('pay', { managed, permission: 'allow', execute: lost });
    return agentWith([pay], [PAY, 'Hm.', calls(['pay', { order: 'A1', memo: 'Again' }])]);
  };
  const { state } = await named('').run('Pay.');
  expect(waiting(await named('order/').run('Try again.', { state }))).toEqual(['pay']);
});

test('of two managed calls with one effect key in a reply, the second asks', async () => {
  const pay = spy('pay', { managed: WRITE, permission: 'allow', effectKey: ({ order }) => String(order) });
  const reply = calls(['pay', { order: 'A1' }], ['pay', { order: 'A1', memo: 'Again' }], ['pay', { order: 'B2' }]);
  const { pending } = await agentWith([pay], [reply]).run('Pay.');
  expect([pending, pay.runs.length]).toMatchObject([[{ args: { memo: 'Again' } }], 2]);
});

test.each(['failed', 'cancelled', 'in_progress', 'incomplete'])(
  'a Responses body that is %s runs no call',
  async (state) => {
    const call = { type: 'function_call', id: 'f', call_id: 'c', name: 'pay', arguments: '{}' };
    const usage = { input_tokens: 1, output_tokens: 1 };
    const { url } = await serve(
      status(200, { id: 'r', created_at: 1, model: 'm', status: state, output: [call], usage }),
    );
    const [pay, model] = [spy('pay'), createOpenAI({ baseURL: url, apiKey: 'key' }).responses('m')];
    const { error } = await agentWith([pay], [], { model, recovery: { attempts: 1 } }).run('Pay.');
    expect([error?.message, pay.runs]).toEqual([text(`without finishing (${state})`), []]);
  },
);
