import {
  type Agent,
  type Bindings,
  type BindingsFor,
  type Capability,
  capability,
  createAgent,
  type Policy,
  type PolicyFor,
  type RunContext,
  subagent,
  type ToolContext,
  tool,
} from 'runchart';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';
import { agent, clerk, description, model, refund } from './shop.ts';

const policy: PolicyFor<typeof agent> = ({ tool, args, effects }) => {
  if (tool === 'book') return args.day > new Date() ? 'allow' : 'deny';
  if (tool === 'refund') return args.amountCents <= 100 ? 'allow' : 'ask';
  return effects.includes('write') ? 'ask' : 'allow';
};
await agent.run('Hi.', { bindings: { policy, reviewer: policy } });
({ policy }) satisfies Bindings;
({ policy }) satisfies BindingsFor<typeof agent>;

export const stale: PolicyFor<typeof agent>[] = [
  // @ts-expect-error renamed
  (call) => (call.tool === 'refund' && Number(call.args.amount) > 100 ? 'ask' : 'allow'),
  // @ts-expect-error only another tool has it
  (call) => (call.tool === 'refund' && call.args.text ? 'ask' : 'allow'),
  // @ts-expect-error no such tool
  (call) => (call.tool === 'pay_back' ? 'ask' : 'allow'),
  // @ts-expect-error it gives no decision for the other tools
  (call) => (call.tool === 'refund' ? 'ask' : undefined),
];

await agent.run('Hi.', {
  bindings: {
    policy: (call) => (call.tool === 'refund' && call.args.amountCents <= 100 ? 'allow' : 'ask'),
    // Written in place, a check may read an argument without naming its tool.
    reviewer: ({ args }) => (Number(args.amountCents) > 100 ? { decision: 'ask', reason: 'Large.' } : 'allow'),
  },
});
// @ts-expect-error renamed
await agent.run('Hi.', { bindings: { policy: ({ args }) => (Number(args.amount) > 100 ? 'ask' : 'allow') } });
// @ts-expect-error renamed
agent.stream('Hi.', { bindings: { reviewer: ({ args }) => (Number(args.amount) > 100 ? 'ask' : 'allow') } });

declare const plain: { policy: Policy; bindings: Bindings; agent: Agent; server: Capability };
await agent.run('Hi.', { bindings: { policy: plain.policy } });
await agent.run('Hi.', { bindings: plain.bindings });
await agent.run('Hi.', { bindings: { mcp: plain.server, policy } });
await agent.run('Hi.', { bindings: { mcp: [plain.server], policy: ({ tool }) => (tool === 'x' ? 'allow' : 'ask') } });
export const loose: PolicyFor<typeof plain.agent> = ({ args }) => (args.anything === 1 ? 'allow' : 'ask');

const mixed = createAgent({ model, capabilities: [capability({ id: 'a', tools: [refund] }), plain.server] });
export const ofMixed: PolicyFor<typeof mixed>[] = [
  (call) => (call.tool === 'search' || (call.tool === 'refund' && call.args.amountCents <= 100) ? 'allow' : 'ask'),
  // @ts-expect-error renamed
  (call) => (call.tool === 'refund' && Number(call.args.amount) > 100 ? 'ask' : 'allow'),
];

// An identity is asked for by the functions that read it.
const orders = tool({
  name: 'orders',
  description,
  input: z.object({ page: z.int() }),
  permission: ({ page }, ctx) => (page > 0 && ctx.deps.owner ? 'allow' : 'deny'),
  execute: ({ page }, ctx: ToolContext<{ tenant: string }>) => `${ctx.deps.identity.tenant} ${page.toFixed()}`,
});
const support = createAgent({
  model,
  instructions: (ctx: RunContext<{ user: string }>) => `Help ${ctx.deps.identity.user}.`,
  capabilities: [capability({ id: 'a', tools: [orders, refund] })],
});
const identity = { tenant: 'acme', user: 'u1' };
await support.run('Hi.', {
  bindings: { identity, policy: (_, { deps }) => (deps.identity.tenant.startsWith('a') ? 'allow' : 'deny') },
});
export const ofSupport: PolicyFor<typeof support> = (_, { deps }) => (deps.identity.user ? 'allow' : 'deny');
support satisfies Agent;
// @ts-expect-error no identity
await support.run('Hi.');
// @ts-expect-error no identity
support.stream('Hi.', { threadId: 't' });
// @ts-expect-error no identity
support.with({ name: 'other' }).start('Hi.', { bindings: {} });
// @ts-expect-error the tool needs a tenant
await support.run('Hi.', { bindings: { identity: { user: 'u1' } } });

const front = createAgent({
  model,
  capabilities: [capability({ id: 'a', tools: [subagent({ name: 'support', description, agent: support })] })],
});
await front.run('Hi.', { bindings: { identity } });
// @ts-expect-error its sub-agent needs one
await front.run('Hi.');
await clerk.run('Hi.');
expectTypeOf<BindingsFor<typeof clerk>['identity']>().toBeUnknown();
