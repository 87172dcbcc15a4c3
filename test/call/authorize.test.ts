// The corners in which a call's checks, its approval and what is remembered meet.
import { memoryStore } from 'runchart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, spy, text, throws } from '../support/agents.ts';
import { approve, outcomes, resume, watch } from '../support/runs.ts';
import { journalOf } from '../support/stores.ts';

const always = (call, by?: string) => ({ ...approve(call, { by }), remember: true });
const under = (policy) => ({ bindings: { policy } });
const twice = (tool) => agentWith([tool], [calls('pay'), calls('pay')], { store: memoryStore() });

test('a remembered approval says whose it was, and lets the next call run', async () => {
  const pay = spy('pay', { permission: 'ask' });
  const agent = twice(pay);
  const paused = await agent.run('Pay.');
  const done = await resume(agent, paused, [always(paused.pending[0], 'ana')]);
  expect([outcomes(done), done.state.remembered]).toMatchObject([['ok', 'ok'], [{ by: 'ana' }]]);
});

test('an approval of something that has since changed is not remembered, and its votes do not count', async () => {
  const agent = twice(spy('pay'));
  const paused = await agent.run(
    'Pay.',
    under(() => ({ decision: 'ask', reason: 'Large.' })),
  );
  const changed = under(() => ({ decision: 'ask', reason: 'A new payee.' }));
  const again = await resume(agent, paused, [always(paused.pending[0], 'ana')], changed);
  expect([again.status, again.state.remembered]).toEqual(['suspended', undefined]);

  const stricter = under(() => ({ decision: 'ask', reason: 'Fraud?', needs: 2 }));
  const last = await resume(agent, again, [approve(again.pending[0], { by: 'ben' })], stricter);
  expect(last.pending).toMatchObject([{ needs: 2, approvedBy: [] }]);
});

test('a call that a person approved is theirs, even if an earlier approval would have covered it', async () => {
  const store = memoryStore();
  const agent = agentWith([spy('pay', { permission: 'ask' })], [calls('pay', 'pay')], { store });
  const paused = await agent.run('Pay.');
  const half = await resume(agent, paused, [always(paused.pending[0], 'ana')]);
  const done = await resume(agent, half, [approve(half.pending[0], { by: 'ben' })]);
  const checks = (await journalOf(store, done.threadId)).filter(({ type }) => type === 'check');
  expect([outcomes(done), checks.at(-1)]).toMatchObject([['ok'], { verdict: { by: 'permission' } }]);
});

test('a turn that began under a reviewer asks when it goes on without one', async () => {
  const [ask, pay] = [spy('ask', { permission: 'ask' }), spy('pay')];
  const agent = agentWith([ask, pay], [calls('ask'), calls('pay')]);
  const paused = await agent.run('Pay.', { bindings: { reviewer: () => 'allow' } });
  const next = await resume(agent, paused, [approve(paused.pending[0])]);
  expect([next.pending, pay.runs]).toMatchObject([[{ tool: 'pay', reason: text('bindings.reviewer') }], []]);
});

test('an exact rule that asks does not hide the reason of the tool’s own check', async () => {
  const pay = spy('pay', { permission: () => ({ decision: 'ask', reason: 'Large.' }) });
  const agent = agentWith([pay], [calls('pay')], { permissions: { 'tool/app/pay': 'ask' } });
  expect((await agent.run('Pay.')).pending).toMatchObject([{ reason: 'Large.' }]);
});

test('of two checks that ask, readers are told of the policy', async () => {
  const agent = agentWith([spy('pay', { permission: 'ask' })], [calls('pay')]);
  const run = await watch(
    agent.stream(
      'Pay.',
      under(() => 'ask'),
    ),
  );
  expect(run.of('call-checked')).toMatchObject([{ verdict: { decision: 'ask', by: 'policy' } }]);
});

test.each([
  [['a'], 'b', 'to was ["a"] and is now "b"'],
  [['a'], null, 'to was ["a"] and is now null'],
  ['a', { name: 'a' }, 'to was "a" and is now {"name":"a"}'],
  [{ name: 'a' }, { name: 'b' }, 'to.name was "a" and is now "b"'],
])('a default that goes from %j to %j is named whole', async (was, now, words) => {
  const agentFor = (to) =>
    agentWith([spy('pay', { permission: 'ask', input: z.object({ to: z.any().default(to) }) })], [calls('pay')]);
  const paused = await agentFor(was).run('Pay.');
  const again = await resume(agentFor(now), paused, [approve(paused.pending[0])]);
  expect(again.pending).toMatchObject([{ reason: text(`in its arguments, ${words}`) }]);
});

test('a lost call whose arguments no longer validate has no effect key, so any call may repeat it', async () => {
  const agentFor = (input, to: string) =>
    agentWith(
      [spy('pay', { input, effectKey: (args) => `${args?.to}`, execute: throws(new Error('reset')) })],
      [calls(['pay', { to }]), 'It may be lost.', calls(['pay', { to }])],
    );
  const { state } = await agentFor(z.object({ to: z.string() }), 'old').run('Pay.');
  const next = await agentFor(z.object({ to: z.literal('new') }), 'new').run('Pay.', { state });
  expect(next.pending).toMatchObject([{ reason: text('may already have taken effect') }]);
});
