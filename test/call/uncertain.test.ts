import { forkState, ModelRetry, ToolError } from 'runchart';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, shown, spy, type ToolOptions, text, throws, told } from '../support/agents.ts';
import { advance, gate, never, useTestClock } from '../support/clock.ts';
import { approve, deny, outcomes, refusal, reject, resolve, resume, watch } from '../support/runs.ts';

useTestClock();

const write = { id: 'bank/pay', effects: 'write' } as const;
const lost = throws(new Error('socket hang up'));
const MAY_HAVE = text(/may have/);

async function finish<Value>(work: Promise<Value>): Promise<Value> {
  await advance(3_600_000);
  return work;
}

test.each<[string, ToolOptions, string, number]>([
  ['a plain tool that throws', { execute: lost }, 'unknown', 1],
  ['a managed read that throws', { managed: { ...write, effects: 'read' }, execute: lost }, 'failed', 1],
  ['a managed write that throws', { managed: write, execute: lost }, 'unknown', 1],
  ['a managed write that throws no Error', { managed: write, execute: throws(undefined) }, 'unknown', 1],
  ['a managed write that throws ToolError', { managed: write, execute: throws(new ToolError('no')) }, 'failed', 1],
  ['a managed write that throws ModelRetry', { managed: write, execute: throws(new ModelRetry('no')) }, 'failed', 1],
  ['a tool that never returns', { execute: never, retries: 3 }, 'unknown', 1],
  ['a read-only tool that throws', { idempotency: 'read-only', execute: lost }, 'failed', 3],
  ['a read-only tool that never returns', { idempotency: 'read-only', execute: never }, 'unknown', 3],
  ['a keyed write that throws', { idempotency: 'key', managed: write, execute: lost }, 'unknown', 3],
  ['a keyed write with one retry', { idempotency: 'key', managed: write, retries: 1, execute: never }, 'unknown', 2],
  ['a keyed write that throws ToolError', { idempotency: 'key', execute: throws(new ToolError('no')) }, 'failed', 1],
])('%s', async (_, options, outcome, tries) => {
  const pay = spy('pay', { permission: 'allow', ...options });
  const agent = agentWith([pay], [calls('pay')]);
  const result = await finish(agent.run('Pay.'));
  expect([result.status, outcomes(result), pay.runs.length]).toEqual(['completed', [outcome], tries]);
  expect(new Set(pay.contexts.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
  expect(result.unknown).toHaveLength(outcome === 'unknown' ? 1 : 0);
  expect(told(agent)).toEqual([outcome === 'unknown' ? MAY_HAVE : expect.not.stringMatching(/may have/)]);
});

test('a call times out after ten minutes, its signal aborts, and a late result is ignored', async () => {
  const late = gate();
  const pay = spy('pay', { execute: () => late.opened });
  const run = await watch(agentWith([pay], [calls('pay')]).stream('Pay.'));
  const signal = pay.contexts[0]?.signal;
  await advance(599_999);
  expect(signal?.aborted).toBe(false);
  await advance(1);
  const result = await run.result;
  const before = JSON.stringify(result);
  late.open('paid');
  await advance(0);
  expect(signal?.reason).toMatchObject({ name: 'TimeoutError' });
  expect(result.calls).toMatchObject([{ outcome: 'unknown', error: { code: 'timeout' } }]);
  expect(JSON.stringify(result)).toBe(before);
});

test('a refusal after a lost try leaves the outcome unknown', async () => {
  const pay = spy('pay', {
    idempotency: 'key',
    execute: () => (pay.runs.length > 1 ? throws(new ToolError('no')) : lost)(),
  });
  expect(outcomes(await finish(agentWith([pay], [calls('pay')]).run('Pay.')))).toEqual(['unknown']);
});

test('a try that is dispatched again gets the arguments as they were checked', async () => {
  const execute = (args: Record<string, unknown>) => {
    args.amount = Number(args.amount) * 100;
    return pay.runs.length === 1 ? lost() : 'paid';
  };
  const pay = spy('pay', { idempotency: 'key', execute });
  await finish(agentWith([pay], [calls(['pay', { amount: 5 }])]).run('Pay.'));
  expect(pay.runs).toEqual([{ amount: 5 }, { amount: 5 }]);
});

describe('when the model asks again for a call whose outcome is unknown', () => {
  const input = z.object({ amount: z.int(), to: z.string().default('shop') });

  function bank(again: unknown, options?: ToolOptions) {
    const execute = () => (pay.runs.length === 1 ? lost() : 'paid');
    const pay = spy('pay', { input, managed: write, permission: 'allow', retries: 0, execute, ...options });
    return { pay, agent: agentWith([pay], [calls(['pay', { amount: 5, to: 'shop' }]), 'Hm.', calls(['pay', again])]) };
  }

  test.each([
    ['in another order', '{"to":"shop","amount":5}', 'suspended'],
    ['written differently', '{"amount":5.0,"to":"\\u0073hop"}', 'suspended'],
    ['with a default left out', { amount: 5 }, 'suspended'],
    ['with a key that the schema strips', { amount: 5, to: 'shop', retry: true }, 'suspended'],
    ['for another amount', { amount: 6 }, 'suspended'],
  ])('with arguments %s', async (_, again, status) => {
    const { pay, agent } = bank(again);
    const first = await agent.run('Pay.');
    const second = await agent.run('Again.', { state: first.state });
    expect([second.status, pay.runs.length]).toEqual([status, 1]);
    expect(second.unknown).toEqual(first.unknown);
  });

  test('neither a policy, an exact rule nor a fork lets it through, and an approval does', async () => {
    const { pay, agent: base } = bank({ amount: 5 });
    const agent = base.with({ permissions: { 'bank/pay': 'allow' } });
    const bindings = { policy: () => 'allow' as const };
    const second = await agent.run('Again.', { state: forkState((await agent.run('Pay.')).state), bindings });
    expect(second.pending).toMatchObject([{ reason: text('may already') }]);
    expect(outcomes(await resume(agent, second, [approve(second.pending[0])], { bindings }))).toEqual(['ok']);
    expect(pay.contexts[0]?.idempotencyKey).not.toBe(pay.contexts[1]?.idempotencyKey);
  });

  test.each([5, 3])('a keyed call gets the earlier key, for the original and the edited amount: %i', async (amount) => {
    const { pay, agent } = bank(
      { amount },
      { idempotency: 'key', permission: () => (pay.runs.length ? 'allow' : 'ask') },
    );
    const paused = await agent.run('Pay.');
    const first = await resume(agent, paused, [approve(paused.pending[0], { args: { amount: 3 } })]);
    const second = await agent.run('Again.', { state: first.state });
    const key = first.unknown[0]?.idempotencyKey;
    expect(pay.contexts.map(({ idempotencyKey }) => idempotencyKey)).toEqual([key, key]);
    expect(second).toMatchObject({ status: 'completed', unknown: [] });
  });

  test('a keyed call keeps the first key however often it is lost', async () => {
    const pay = spy('pay', { idempotency: 'key', retries: 0, execute: lost });
    const result = await agentWith([pay], [calls('pay'), calls('pay'), calls('pay')]).run('Pay.');
    expect(outcomes(result)).toEqual(['unknown', 'unknown', 'unknown']);
    expect(new Set(pay.contexts.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
  });

  test.each([
    [resolve, 'It took effect'],
    [reject, 'did not take effect'],
  ])('the host can settle it, and the model is told', async (answer, news) => {
    const { agent } = bank({ amount: 5 });
    const first = await agent.run('Pay.');
    expect((await refusal(resume(agent, first, [deny(first.unknown[0])]))).code).toBe('unknown_call');
    const answers = [answer(first.unknown[0], 'see ledger line 7')];
    const second = await resume(agent, first, answers);
    expect(second).toMatchObject({ status: 'completed', unknown: [] });
    expect(shown(agent)).toMatch(new RegExp(`${news}.*see ledger line 7`));
    expect((await refusal(resume(agent, second, answers))).code).toBe('unknown_call');
  });
});
