import { APICallError } from '@ai-sdk/provider';
import { type Agent, memoryStore, subagent } from 'runchart';
import type { Reply, Script } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { agentWith, calls, requestsOf, spy, throws, told } from '../support/agents.ts';
import { never, useTestClock } from '../support/clock.ts';
import { approve, outcomes, resume, viaJson } from '../support/runs.ts';
import { failingConnection } from '../support/stores.ts';
import { A_REMEDY, inAnHour, waiting } from './fixtures/parts.ts';

useTestClock();

const thread = { threadId: 't' };
const refuses = (statusCode: number) =>
  throws(new APICallError({ message: 'Refused.', url: 'model', requestBodyValues: {}, statusCode }));
const delegate = (prompt: string) => calls(['clerk', { prompt }]);

/** An agent that delegates, and does so again in other words if that did not succeed. */
const manager = (agent: Agent<unknown>, options?: object) =>
  agentWith([subagent({ name: 'clerk', description: 'Pays.', agent, ...options })], ({ step, results }) => {
    if (step === 0) return delegate('Pay.');
    return step === 1 && results[0]?.isError ? delegate('Try the payment again.') : 'Done.';
  });

describe.each([
  { depth: 'a sub-agent', nest: manager },
  { depth: "a sub-agent's sub-agent", nest: (clerk: Agent<unknown>) => manager(manager(clerk)) },
])('when $depth has paid', ({ nest }) => {
  test.each([
    ['an overload', 529, () => undefined],
    ['an overload, with a store', 529, memoryStore],
    ['a bad key', 401, () => undefined],
  ])('and then meets %s, the root fails, and resuming goes on inside it', async (_, status, newStore) => {
    let isDown = true;
    const pay = spy('pay');
    const clerk = agentWith([pay], [calls('pay'), () => (isDown ? refuses(status)() : 'Paid.')]);
    const agent = nest(clerk).with({ store: newStore() });

    const failed = await inAnHour(agent.run('Pay.'));
    expect([failed.status, failed.error?.code, pay.runs.length]).toEqual(['failed', 'provider_error', 1]);
    expect([failed.calls, failed.unknown, requestsOf(agent).length]).toEqual([[], [], 1]);

    const again = await inAnHour(resume(agent, failed, []));
    expect(again.error?.code).toBe('provider_error');

    isDown = false;
    const result = await resume(agent, again, []);
    expect([result.status, outcomes(result), pay.runs.length]).toEqual(['completed', ['ok'], 1]);
    expect([told(clerk), result.usage.toolCalls]).toEqual([['pay done'], 0]);
  });

  test('and then the store fails, the root fails, and resuming goes on inside it', async () => {
    let isDown = false;
    const [pay, ship] = [spy('pay'), spy('ship')];
    const breakStore = () => {
      isDown = requestsOf(clerk).length === 2;
      return calls('ship');
    };
    const clerk: Agent<unknown> = agentWith([pay, ship], [calls('pay'), breakStore]);
    const agent = nest(clerk).with({ store: failingConnection(memoryStore(), () => isDown) });

    expect((await inAnHour(agent.run('Pay.', thread))).error?.code).toBe('store_failed');
    isDown = false;
    const result = await agent.run({ answers: [] }, thread);
    expect([result.status, outcomes(result), pay.runs.length, ship.runs.length]).toEqual(['completed', ['ok'], 1, 1]);
  });
});

describe('delegating again', () => {
  const endings: [string, () => Reply | Promise<Reply>, object?][] = [
    ['was stopped by a content filter', () => ({ finishReason: 'content-filter' })],
    ['was cut off', () => ({ text: 'I have', finishReason: 'length' })],
    ['timed out', never, { timeoutMs: 1000 }],
  ];

  test.each(endings)('asks if the sub-agent acted and then %s', async (_, ending, options) => {
    const pay = spy('pay');
    const agent = manager(agentWith([pay], [calls('pay'), () => (pay.runs.length > 1 ? 'Paid.' : ending())]), options);
    const paused = await inAnHour(agent.run('Pay.'));
    expect(pay.runs).toHaveLength(1);
    expect(paused.pending).toMatchObject([{ tool: 'clerk', kind: 'approval', reason: A_REMEDY }]);
    expect([outcomes(await resume(agent, paused, [approve(paused.pending[0])])), pay.runs.length]).toEqual([['ok'], 2]);
  });

  test('does not ask if the sub-agent only read and then failed', async () => {
    const look = spy('look', { idempotency: 'read-only' });
    const result = await manager(agentWith([look], [calls('look'), { finishReason: 'content-filter' }])).run('Look.');
    expect([result.status, outcomes(result), look.runs.length]).toEqual(['completed', ['failed', 'failed'], 2]);
  });

  test('does not ask after a sub-agent that completed', async () => {
    const pay = spy('pay');
    const clerk = subagent({ name: 'clerk', description: 'Pays.', agent: agentWith([pay], [calls('pay')]) });
    const result = await agentWith([clerk], [delegate('Pay A1.'), delegate('Pay B2.')]).run('Pay both.');
    expect([outcomes(result), pay.runs.length]).toEqual([['ok', 'ok'], 2]);
  });

  test.each<[string, Reply | Script]>([
    ['waited for an approval', calls('ship')],
    ['met an overload', refuses(529)],
  ])('asks if a new prompt closed a sub-agent that acted and then %s', async (_, next) => {
    const pay = spy('pay');
    const agent = manager(agentWith([pay, spy('ship', { permission: 'ask' })], [calls('pay'), next]));
    const state = viaJson((await inAnHour(agent.run('Pay.'))).state);
    const result = await inAnHour(agent.run('Try again.', { state }));
    expect([pay.runs.length, waiting(result)]).toEqual([1, ['clerk']]);
  });
});
