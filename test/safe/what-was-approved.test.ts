import { type Bindings, memoryStore, type PolicyAnswer, subagent } from 'runchart';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, type SpyTool, spy, type ToolOptions, text, told } from '../support/agents.ts';
import { advance, gate, idle, useTestClock } from '../support/clock.ts';
import { approve, idOf, outcomes, pendingIn, refusal, resume, watch } from '../support/runs.ts';
import { lost, WRITE } from './fixtures/parts.ts';

useTestClock();

const PAY = calls(['pay', { amount: 500 }]);
const thread = { threadId: 't' };
const input = z.object({ amount: z.number() });
const asks = (reason: string, code?: string) => () => ({ decision: 'ask', reason, code }) as PolicyAnswer;
const from = (...accounts: string[]): ToolOptions => ({ managed: { ...WRITE, resources: () => accounts } });

/** What a deploy may change: the tool, and the bound checks. */
type Version = ToolOptions & Pick<Bindings, 'policy' | 'reviewer'>;

function deploy({ policy = asks('Over 100.'), reviewer, ...options }: Version) {
  return { pay: spy('pay', { input, ...from('staging'), ...options }), bindings: { policy, reviewer } };
}

const direct = (pay: SpyTool) => agentWith([pay], [PAY]);
const delegating = (pay: SpyTool) =>
  agentWith(
    [subagent({ name: 'clerk', description: 'Pays.', agent: direct(pay) })],
    [calls(['clerk', { prompt: 'Pay.' }])],
  );

describe.each([
  { how: 'with its state', build: direct, stored: false },
  { how: 'in the store, before the change', build: direct, stored: true },
  { how: 'inside a sub-agent', build: delegating, stored: false },
])('a call that is approved $how', ({ build, stored }) => {
  async function approveAcross(before: Version, after: Version) {
    const store = stored ? memoryStore() : undefined;
    const [old, { pay, bindings }] = [deploy(before), deploy(after)];
    const [oldAgent, agent] = [build(old.pay).with({ store }), build(pay).with({ store })];
    const paused = await oldAgent.run('Pay.', { ...thread, bindings: old.bindings });
    const answers = [approve(paused.pending[0])];
    if (stored) await oldAgent.answer('t', answers);
    const result = await (stored
      ? agent.run({ answers: [] }, { ...thread, bindings })
      : resume(agent, paused, answers, { bindings }));
    return { pay, agent, bindings, paused, result };
  }

  test.each<[string, Version, Version, object]>([
    [
      'the schema now scales the amount',
      {},
      { input: z.object({ amount: z.number().transform((n) => n * 100) }) },
      { args: { amount: 50_000 }, reason: text(/arguments/i) },
    ],
    [
      'the schema has a new default',
      {},
      { input: input.extend({ currency: z.string().default('BTC') }) },
      { args: { amount: 500, currency: 'BTC' }, reason: text(/arguments/i) },
    ],
    [
      'a default has another value',
      { input: input.extend({ currency: z.string().default('EUR') }) },
      { input: input.extend({ currency: z.string().default('BTC') }) },
      { args: { amount: 500, currency: 'BTC' }, reason: text(/arguments/i) },
    ],
    ['its resource is another', {}, from('prod'), { resources: ['prod'], reason: text(/resource/i) }],
    ['it has one more resource', {}, from('staging', 'prod'), { resources: ['staging', 'prod'] }],
    [
      'the policy has another objection',
      {},
      { policy: asks('Payee is flagged.') },
      { reason: text(/^(?=.*Payee is flagged)(?=.*\bcode\b)/s) },
    ],
    ['the reviewer now objects too', {}, { reviewer: asks('Payee is flagged.') }, { reason: text('Payee is flagged') }],
    [
      'the policy now objects, where only the tool asked',
      { permission: 'ask', policy: () => 'allow' },
      { permission: 'ask', policy: asks('Payee is flagged.') },
      { reason: text('Payee is flagged') },
    ],
    [
      'the same words come with another code',
      { policy: asks('Needs a look.', 'limit') },
      { policy: asks('Needs a look.', 'flagged') },
      { reason: text('Needs a look.') },
    ],
  ])('waits again under a new id if %s', async (_, before, after, shown) => {
    const { pay, agent, bindings, paused, result } = await approveAcross(before, after);
    expect([result.status, pay.runs]).toEqual(['suspended', []]);
    expect(result.pending).toMatchObject([{ kind: 'approval', tool: 'pay', ...shown }]);
    expect(idOf(result.pending[0])).not.toBe(idOf(paused.pending[0]));

    const stale = await refusal(resume(agent, result, [approve(paused.pending[0])], { bindings }));
    expect(stale.code).toBe('unknown_call');

    const last = await resume(agent, result, [approve(result.pending[0])], { bindings });
    expect([last.status, pay.runs]).toEqual(['completed', [result.pending[0]?.args]]);
    expect(pay.contexts).toMatchObject([{ callId: idOf(paused.pending[0]), resources: result.pending[0]?.resources }]);
  });

  test.each<[string, Version, Version]>([
    ['nothing has changed', {}, {}],
    ['the schema has changed, but not the values', {}, { input: input.extend({ memo: z.string().optional() }) }],
    ['the policy no longer objects', {}, { policy: () => 'allow' }],
    ['only the words beside a code differ', { policy: asks('3 today.', 'many') }, { policy: asks('4 today.', 'many') }],
    [
      "only the words beside the reviewer's code differ",
      { reviewer: asks('Looks odd.', 'odd') },
      { reviewer: asks('Seems odd.', 'odd') },
    ],
  ])('runs if %s', async (_, before, after) => {
    const { pay, result } = await approveAcross(before, after);
    expect([result.status, pay.runs]).toEqual(['completed', [{ amount: 500 }]]);
  });
});

test('what waits shows the validated arguments, and the resources of a managed tool', async () => {
  const { pay, bindings } = deploy({ input: z.object({ amount: z.number().transform((n) => n * 100) }) });
  const agent = direct(pay).with({ store: memoryStore() });
  const { pending } = await agent.run('Pay.', { ...thread, bindings });
  expect(pending).toMatchObject([{ args: { amount: 50_000 }, resources: ['staging'], reason: 'Over 100.' }]);
  expect((await agent.config.store?.list())?.threads[0]?.pending).toEqual(pending);
});

test('a live Run asks again, and the call ends under the id that it began with', async () => {
  let reason = 'Over 100.';
  const { pay, bindings } = deploy({ policy: () => ({ decision: 'ask', reason }) });
  const run = await watch(direct(pay).start('Pay.', { bindings }));
  const [first] = pendingIn(run);
  reason = 'Payee is flagged.';
  await run.send(approve(first));
  await idle();
  expect(pay.runs).toEqual([]);

  expect((await refusal(run.send(approve(first)))).code).toBe('unknown_call');
  await run.send(approve(pendingIn(run)[0]));
  expect((await run.result).calls).toMatchObject([{ id: idOf(first), outcome: 'ok' }]);
});

test('an edit is what the person saw', async () => {
  const { pay, bindings } = deploy({});
  const agent = direct(pay);
  const paused = await agent.run('Pay.', { bindings });
  await resume(agent, paused, [approve(paused.pending[0], { args: { amount: 300 } })], { bindings });
  expect(pay.runs).toEqual([{ amount: 300 }]);
});

test('an approval does not cover a call of the same kind that was lost while it waited', async () => {
  const pay = spy('pay', { permission: 'ask', execute: lost });
  const agent = agentWith([pay], [calls(['pay', { memo: 'a' }], ['pay', { memo: 'b' }])]);
  const paused = await agent.run('Pay.');
  const first = await resume(agent, paused, [approve(paused.pending[0])]);
  const second = await resume(agent, first, [approve(paused.pending[1])]);
  expect(pay.runs).toEqual([{ memo: 'a' }]);
  expect(second.pending).toMatchObject([{ reason: text(idOf(first.unknown[0])) }]);
});

describe('the time limit of an approval', () => {
  const limits = { approvalTtlMs: 60_000 };

  test.each([
    ['59 seconds', 59_000, 'ok'],
    ['61 seconds', 61_000, 'denied'],
    ['90 days', 90 * 86_400_000, 'denied'],
  ])('counts until the call starts, for a stored answer that is resumed after %s', async (_, ms, outcome) => {
    const pay = spy('pay', { permission: 'ask' });
    const agent = agentWith([pay], [PAY], { store: memoryStore(), limits });
    await agent.answer('t', [approve((await agent.run('Pay.', thread)).pending[0])]);
    await advance(ms);
    expect(outcomes(await agent.run({ answers: [] }, thread))).toEqual([outcome]);
    expect(pay.runs).toHaveLength(outcome === 'ok' ? 1 : 0);
    expect(told(agent)).toEqual([text(outcome === 'ok' ? 'pay done' : 'expired')]);
  });

  test('counts while an approved call waits for a slot, and not once a call has started', async () => {
    const slow = gate();
    const pay = spy('pay', { permission: 'ask' });
    const tools = [spy('ship', { permission: 'ask', execute: () => slow.opened }), pay];
    const agent = agentWith(tools, [calls('ship', 'pay')], { limits: { ...limits, concurrency: 1 } });
    const paused = await agent.run('Go.');
    const result = resume(agent, paused, [approve(paused.pending[0]), approve(paused.pending[1])]);
    await advance(61_000);
    slow.open('shipped');
    expect([outcomes(await result), pay.runs]).toEqual([['ok', 'denied'], []]);
  });
});
