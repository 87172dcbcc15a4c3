import {
  type Bindings,
  capability,
  type Decision,
  type Permissions,
  providerTool,
  toolContent,
  toolset,
} from 'runchart';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, spy, type ToolOptions, text, throws, told } from '../support/agents.ts';
import { advance, never, useTestClock } from '../support/clock.ts';
import { approve, outcomes, refusal, resume, watch } from '../support/runs.ts';

useTestClock();

const write = { id: 'bank/pay', effects: 'write' } as const;
const read = { id: 'bank/pay', effects: 'read' } as const;
const says = (decision: unknown) => async () => decision as Decision;
const boom = throws(new Error('password hunter2'));

test.each<[string, ToolOptions, Permissions, Bindings, Decision]>([
  ['a plain tool', {}, {}, {}, 'allow'],
  ['a plain tool under a policy', {}, {}, { policy: says('deny') }, 'deny'],
  ['a managed read', { managed: read }, {}, {}, 'allow'],
  ['a managed write', { managed: write }, {}, {}, 'ask'],
  ['a managed read and delete', { managed: { ...read, effects: ['read', 'delete'] } }, {}, {}, 'ask'],
  ['a write with a permission', { managed: write, permission: 'allow' }, {}, {}, 'allow'],
  ['a write with a rule', { managed: write }, { 'bank/*': 'allow' }, {}, 'allow'],
  ['a write with a policy', { managed: write }, {}, { policy: says({ decision: 'allow' }) }, 'allow'],
  ['a write with only a reviewer', { managed: write }, {}, { reviewer: says('allow') }, 'ask'],
  ['an own ask under a prefix', { permission: 'ask' }, { 'tool/*': 'allow' }, {}, 'ask'],
  ['an own ask under an exact id', { permission: says('ask') }, { 'tool/app/pay': 'allow' }, {}, 'allow'],
  ['an own ask under a policy', { managed: write, permission: 'ask' }, {}, { policy: says('allow') }, 'ask'],
  ['an own deny under an exact id', { permission: says('deny') }, { 'tool/app/pay': 'allow' }, {}, 'deny'],
  ['an own allow under a rule', { permission: 'allow' }, { '*': 'ask' }, {}, 'ask'],
  ['the longest prefix', {}, { 'tool/app/*': 'allow', '*': 'deny', 'tool/*': 'ask' }, {}, 'allow'],
  ['an exact id before a prefix', {}, { 'tool/app/pay*': 'deny', 'tool/app/pay': 'ask' }, {}, 'ask'],
  ['a policy over an exact id', { managed: write }, { 'bank/pay': 'allow' }, { policy: says('ask') }, 'ask'],
  ['a rule over a policy', { managed: write }, { 'bank/pay': 'deny' }, { policy: says('allow') }, 'deny'],
  ['a strict reviewer', { managed: read }, {}, { policy: says('ask'), reviewer: says('deny') }, 'deny'],
  ['a lax reviewer', { managed: read }, {}, { policy: says('ask'), reviewer: says('allow') }, 'ask'],
  ['a permission that throws', { permission: boom }, { 'tool/app/pay': 'allow' }, {}, 'deny'],
  ['resources that throw', { managed: { ...read, resources: boom } }, {}, {}, 'deny'],
  ['a policy that throws', { managed: read }, {}, { policy: boom }, 'deny'],
  ['a reviewer that rejects', { managed: read }, {}, { reviewer: async () => boom() }, 'deny'],
  ['a policy that returns nothing', { managed: read }, {}, { policy: says(undefined) }, 'deny'],
  ['a policy that returns true', { managed: read }, {}, { policy: says(true) }, 'deny'],
])('the checks decide on %s', async (_, options, permissions, bindings, decision) => {
  const pay = spy('pay', options);
  const result = await agentWith([pay], [calls('pay')], { permissions }).run('Pay.', { bindings });
  const seen = result.pending.length > 0 ? 'ask' : outcomes(result)[0];
  expect(seen).toBe({ allow: 'ok', ask: 'ask', deny: 'denied' }[decision]);
  expect(pay.runs).toHaveLength(decision === 'allow' ? 1 : 0);
  expect(JSON.stringify(result.state)).not.toContain('hunter2');
});

test('the checks and the tool see the same validated arguments, and a reason reaches its reader', async () => {
  const seen: unknown[] = [];
  const pay = spy('pay', {
    input: z.object({ to: z.string().toLowerCase() }),
    managed: { ...write, resources: ({ to }) => [`account/${to}`] },
  });
  const policy: Bindings['policy'] = (request) => {
    seen.push(request);
    return { decision: request.args.to === 'shop' ? 'ask' : 'deny', reason: `About ${request.args.to}.` };
  };
  const agent = agentWith([pay], [calls(['pay', { to: 'SHOP', tenant: 'x' }], ['pay', { to: 'other' }], ['pay', {}])]);
  const paused = await agent.run('Pay.', { bindings: { policy } });
  const args = { to: 'shop' };
  expect(seen).toEqual([
    { toolId: 'bank/pay', tool: 'pay', args, managed: true, effects: ['write'], resources: ['account/shop'] },
    expect.anything(),
  ]);
  expect(paused.pending).toMatchObject([{ args, reason: 'About shop.' }]);
  await resume(agent, paused, [approve(paused.pending[0])], { bindings: { policy } });
  expect([pay.runs, told(agent)[1]]).toEqual([[args], text('About other.')]);
});

test('a later check cannot change the arguments that an earlier one allowed', async () => {
  const pay = spy('pay', { managed: write });
  const reviewer: Bindings['reviewer'] = ({ args }) => {
    args.amount = 5000;
    return 'allow';
  };
  await agentWith([pay], [calls(['pay', { amount: 5 }])]).run('Pay.', {
    bindings: { policy: says('allow'), reviewer },
  });
  expect(pay.runs).not.toContainEqual({ amount: 5000 });
});

test('a tool that is always denied is not shown, and does not run if it is called', async () => {
  const tools = [spy('own', { permission: 'deny' }), spy('ruled'), spy('sometimes', { permission: says('deny') })];
  const agent = agentWith(tools, [calls('own', 'ruled')], { permissions: { 'tool/app/ruled': 'deny' } });
  await agent.run('Go.');
  expect(requestsOf(agent)[0]?.tools.map(({ name }) => name)).toEqual(['sometimes']);
  expect(tools.flatMap(({ runs }) => runs)).toEqual([]);
});

test('a name alone makes nothing managed', async () => {
  const policy = vi.fn(says('deny'));
  const capabilities = [capability({ id: 'mcp', toolsets: [toolset({ id: 'environment', tools: [spy('shell')] })] })];
  const result = await agentWith([], [calls('shell')], { capabilities }).run('Go.', { bindings: { policy } });
  expect(result.calls).toMatchObject([{ toolId: 'tool/environment/shell', outcome: 'denied' }]);
  expect(policy.mock.calls[0][0]).toMatchObject({ managed: false, resources: [] });
});

test.each(['tool/app/pya', 'tool/other/*', 'pay', 'tool/*/pay', ''])("the rule '%s' is refused", (pattern) => {
  expect(() => agentWith([spy('pay')], [], { permissions: { [pattern]: 'deny' } })).toThrow(`rule '${pattern}'`);
});

test('an ask that the provider would not wait for is refused', () => {
  const search = providerTool({ type: 'provider', id: 'acme.search', args: {} }, { name: 'search' });
  expect(() => agentWith([search], [], { permissions: { '*': 'ask' } })).toThrow('cannot be enforced');
});

test('a strict agent needs managed tools, computed ones included, and a policy', async () => {
  const bindings = { policy: says('allow') };
  expect(() => agentWith([spy('pay')], [], { strict: true })).toThrow("'pay' is not managed");
  const agent = agentWith([spy('pay', { managed: write })], [calls('pay')], { strict: true });
  expect((await refusal(agent.run('Pay.'))).code).toBe('policy_required');
  expect(outcomes(await agent.run('Pay.', { bindings }))).toEqual(['ok']);
  const computed = agent.with({ capabilities: [capability({ id: 'c', forRun: () => ({ tools: [spy('late')] }) })] });
  expect((await refusal(computed.run('Pay.', { bindings }))).message).toContain("'late' is not managed");
});

describe('credentials', () => {
  const managed = { ...write, credentials: ['bank', 'mail'] };

  function vault(failFor?: string) {
    const log: string[] = [];
    const credentials = (audience: string) => {
      if (audience === failFor) boom();
      log.push(`+${audience}`);
      return { value: `secret-${audience}`, release: () => log.push(`-${audience}`) };
    };
    return { log, credentials };
  }

  test.each<[string, ToolOptions, string]>([
    ['returns', {}, 'ok'],
    ['throws', { execute: boom }, 'unknown'],
    ['times out', { execute: never }, 'unknown'],
    ['is dispatched three times', { execute: boom, idempotency: 'key' }, 'unknown'],
  ])('are acquired after approval and released once when the call %s', async (_, options, outcome) => {
    const { log, credentials } = vault();
    const agent = agentWith([spy('pay', { managed, ...options })], [calls('pay')]);
    const paused = await agent.run('Pay.', { bindings: { credentials } });
    expect(log).toEqual([]);
    const done = resume(agent, paused, [approve(paused.pending[0])], { bindings: { credentials } });
    await advance(600_000);
    expect([outcomes(await done), log]).toEqual([[outcome], ['+bank', '+mail', '-bank', '-mail']]);
  });

  test('that cannot all be had fail the call before it starts', async () => {
    const { log, credentials } = vault('mail');
    const pay = spy('pay', { managed, permission: 'allow' });
    for (const bindings of [{ credentials }, {}]) {
      const result = await agentWith([pay], [calls('pay')]).run('Pay.', { bindings });
      expect(result.calls).toMatchObject([{ outcome: 'failed', error: { code: 'credentials_failed' } }]);
      expect(JSON.stringify(result.state)).not.toContain('hunter2');
    }
    expect([log, pay.runs]).toEqual([['+bank', '-bank'], []]);
  });

  test.each<[string, (secret: string, ctx: Parameters<NonNullable<ToolOptions['execute']>>[1]) => unknown]>([
    ['result', (secret) => ({ header: `Bearer ${secret}` })],
    ['exception', (secret) => throws(new Error(`401 for ${secret}`))()],
    ['content', (secret) => toolContent([{ type: 'text', text: secret }])],
    ['progress', (secret, ctx) => ctx.progress({ message: secret })],
    ['warning', (secret, ctx) => ctx.warn(secret)],
  ])('that a tool echoes in its %s reach no state or event', async (_, echo) => {
    const seen: unknown[] = [];
    const execute: ToolOptions['execute'] = (_args, ctx) => {
      seen.push(ctx.credentials.bank);
      return echo(`${ctx.credentials.bank}`, ctx);
    };
    const agent = agentWith([spy('pay', { managed, permission: 'allow', execute })], [calls('pay')]);
    const run = await watch(agent.stream('Pay.', { bindings: { credentials: vault().credentials } }));
    expect([seen, run.events.at(-1)?.type]).toEqual([['secret-bank'], 'finish']);
    expect(JSON.stringify(run.events).includes('secret-bank')).toBe(false);
  });
});
