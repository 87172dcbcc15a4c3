import { subagent } from 'runchart';
import { environmentTools } from 'runchart/environment';
import { describe, expect, test } from 'vitest';
import { agentWith, calls, spy, type ToolOptions, text } from '../support/agents.ts';
import { approve, deny, idOf, outcomes, reject, resolve, resume } from '../support/runs.ts';
import { scratch } from '../tools/environment/scratch.ts';
import { lost, WRITE, waiting } from './fixtures/parts.ts';

const FIRST = { order: 'A1', memo: 'Refund' };
const RETRY = { order: 'A1', memo: 'Refund (retry)' };
const OTHER = { order: 'B2', memo: 'Refund' };

const byOrder: ToolOptions = { effectKey: ({ order }) => `${order}` };
const touching = (resources: (args: Record<string, unknown>) => string[]): ToolOptions => ({
  managed: { ...WRITE, resources },
});
const onOrder = touching(({ order }) => [`order/${order}`]);
const onAccount = touching(({ order }) => [`order/${order}`, 'account']);

/** The model pays `FIRST`, whose answer is lost, and then each of `later` in a step of its own. */
function bank(options: ToolOptions, ...later: object[]) {
  const execute = () => (pay.runs.length === 1 ? lost() : 'paid');
  const pay = spy('pay', { permission: 'allow', retries: 0, execute, ...options });
  const replies = [FIRST, ...later].map((args) => calls(['pay', args]));
  return { pay, agent: agentWith([pay], replies), keys: () => new Set(pay.contexts.map((c) => c.idempotencyKey)).size };
}

describe('while a call is unknown', () => {
  test.each<[string, ToolOptions, object]>([
    ['a plain tool with another memo', {}, RETRY],
    ['a plain tool with another order', {}, OTHER],
    ['a managed tool that declares no resources', { managed: WRITE }, OTHER],
    ['a managed tool whose list of resources is empty', touching(() => []), OTHER],
    ['an equal effectKey', byOrder, RETRY],
    ['an equal effectKey on other resources', { ...onOrder, effectKey: () => 'refund' }, OTHER],
    ['the same resource', onOrder, RETRY],
    ['one resource in common', onAccount, OTHER],
    ['a keyed tool with another memo', { idempotency: 'key' }, RETRY],
    ['a keyed tool with an equal effectKey and another memo', { idempotency: 'key', ...byOrder }, RETRY],
  ])('%s asks, and runs under a key of its own when approved', async (_, options, again) => {
    const { pay, agent, keys } = bank(options, again);
    const paused = await agent.run('Pay.');
    expect([pay.runs, waiting(paused)]).toEqual([[FIRST], ['pay']]);
    expect(paused.pending[0]?.reason).toContain(idOf(paused.unknown[0]));
    expect(paused.pending[0]?.reason).toContain("idempotency: 'read-only'");

    const result = await resume(agent, paused, [approve(paused.pending[0])]);
    expect([result.status, pay.runs, keys()]).toEqual(['completed', [FIRST, again], 2]);
    expect(result.unknown).toEqual(paused.unknown);
  });

  test.each<[string, ToolOptions]>([
    ['another effectKey', byOrder],
    ['another effectKey on a resource in common', { ...onAccount, ...byOrder }],
    ['no resource in common', onOrder],
    ['a keyed tool with another effectKey', { idempotency: 'key', ...byOrder }],
  ])('%s runs, under a key of its own', async (_, options) => {
    const { agent, keys } = bank(options, OTHER);
    expect([outcomes(await agent.run('Pay.')), keys()]).toEqual([['unknown', 'ok'], 2]);
  });

  test('a keyed tool with equal arguments runs under the earlier key', async () => {
    const { agent, keys } = bank({ idempotency: 'key' }, { memo: 'Refund', order: 'A1' });
    expect([outcomes(await agent.run('Pay.')), keys()]).toEqual([['unknown', 'ok'], 1]);
  });

  test('another tool runs, whatever its key and resources', async () => {
    const pay = spy('pay', { ...onOrder, permission: 'allow', execute: lost });
    const mail = spy('mail', { managed: { ...WRITE, id: 'mail', resources: () => ['order/A1'] }, permission: 'allow' });
    const result = await agentWith([pay, mail], [calls(['pay', FIRST]), calls(['mail', FIRST])]).run('Pay.');
    expect(outcomes(result)).toEqual(['unknown', 'ok']);
  });

  test('the question to a tool that cannot tell its calls apart names effectKey', async () => {
    expect((await bank({}, OTHER).agent.run('Pay.')).pending).toMatchObject([{ reason: text('effectKey') }]);
  });

  test('an effectKey that throws does not let the call through', async () => {
    const { pay, agent } = bank({ effectKey: ({ memo }) => (memo === FIRST.memo ? 'A1' : lost()) }, RETRY);
    await agent.run('Pay.');
    expect(pay.runs).toEqual([FIRST]);
  });

  test('a policy that allows everything does not answer for a person', async () => {
    const result = await bank({}, RETRY).agent.run('Pay.', { bindings: { policy: () => 'allow' } });
    expect(waiting(result)).toEqual(['pay']);
  });

  test.each([
    ['an effectKey', byOrder],
    ['resources', onOrder],
  ])('a later Run knows the earlier call by %s', async (_, options) => {
    const pay = spy('pay', { permission: 'allow', execute: lost, ...options });
    const agent = agentWith([pay], [calls(['pay', FIRST]), 'Hm.', calls(['pay', OTHER], ['pay', RETRY])]);
    const state = JSON.parse(JSON.stringify((await agent.run('Pay.')).state));
    expect((await agent.run('Again.', { state })).pending).toMatchObject([{ args: RETRY }]);
    expect(pay.runs).toEqual([FIRST, OTHER]);
  });

  test('a sub-agent that has the same tool asks too', async () => {
    const pay = spy('pay', { execute: lost });
    const clerk = subagent({ name: 'clerk', description: 'Pays.', agent: agentWith([pay], [calls(['pay', RETRY])]) });
    const agent = agentWith([pay, clerk], [calls(['pay', FIRST]), calls(['clerk', { prompt: 'Pay.' }])]);
    expect([waiting(await agent.run('Pay.')), pay.runs]).toEqual([['pay'], [FIRST]]);
  });

  test('shell asks for the same command, and runs another', async () => {
    const { environment, read } = scratch();
    const hangs = calls(['shell', { command: 'echo paid >> ledger; sleep 60' }]);
    const agent = agentWith([], [hangs, calls(['shell', { command: 'cat ledger' }]), hangs], {
      capabilities: [environmentTools({ shellTimeoutMs: 2000 })],
    });
    const result = await agent.run('Pay.', { bindings: { environment, policy: () => 'allow' } });
    expect([outcomes(result), waiting(result), read('ledger')]).toEqual([['unknown', 'ok'], ['shell'], 'paid\n']);
  });
});

describe('the asking', () => {
  test('ends once a person has approved one such call', async () => {
    const { pay, agent } = bank({}, FIRST, RETRY, OTHER, FIRST);
    const paused = await agent.run('Pay.');
    const result = await resume(agent, paused, [approve(paused.pending[0])]);
    expect([result.status, pay.runs.length, result.unknown.length]).toEqual(['completed', 5, 1]);
  });

  test('goes on for the very same call, if the one that was approved had other arguments', async () => {
    const { pay, agent } = bank({}, RETRY, OTHER, FIRST);
    const paused = await agent.run('Pay.');
    const result = await resume(agent, paused, [approve(paused.pending[0])]);
    expect([result.pending, pay.runs]).toMatchObject([[{ args: FIRST }], [FIRST, RETRY, OTHER]]);
  });

  test('goes on after a denial', async () => {
    const { pay, agent } = bank({}, RETRY, OTHER);
    const paused = await agent.run('Pay.');
    const result = await resume(agent, paused, [deny(paused.pending[0])]);
    expect([waiting(result), pay.runs]).toEqual([['pay'], [FIRST]]);
  });

  test('starts anew if the approved call is lost too', async () => {
    const { pay, agent } = bank({ execute: lost }, RETRY, OTHER);
    const paused = await agent.run('Pay.');
    const result = await resume(agent, paused, [approve(paused.pending[0])]);
    expect(result.pending).toMatchObject([{ args: OTHER, reason: text(idOf(result.unknown[1])) }]);
    expect(pay.runs).toEqual([FIRST, RETRY]);
  });

  test.each([resolve, reject])('ends once the host has settled the call (%#)', async (answer) => {
    const pay = spy('pay', { execute: () => (pay.runs.length === 1 ? lost() : 'paid') });
    const agent = agentWith([pay], [calls(['pay', FIRST]), 'Hm.', calls(['pay', RETRY])]);
    const first = await agent.run('Pay.');
    expect(outcomes(await resume(agent, first, [answer(first.unknown[0], 'See the ledger.')]))).toEqual(['ok']);
  });
});
