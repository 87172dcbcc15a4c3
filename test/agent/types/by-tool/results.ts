import {
  type Agent,
  type Answer,
  type CallFor,
  type CallResult,
  type Command,
  capability,
  createAgent,
  type Pending,
  type PendingFor,
  type Run,
  type RunEvent,
  type RunInput,
  type RunOptions,
  type RunResult,
  type Tool,
  tool,
} from 'runchart';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';
import { agent, clerk, description, model, refund } from './shop.ts';

type Own = 'refund' | 'ask_clerk' | 'pick' | 'ask_user' | 'note';
expectTypeOf<CallFor<typeof agent>['tool']>().toEqualTypeOf<Own>();
expectTypeOf<PendingFor<typeof agent>['tool']>().toEqualTypeOf<Own | 'book'>();

let result = await agent.run('Hi.');
for (const call of result.calls) {
  if (call.tool === 'refund') {
    expectTypeOf(call.args).toEqualTypeOf<{ order: string; amountCents: number; currency: 'EUR' | 'USD' }>();
    expectTypeOf(call.value).toEqualTypeOf<{ refunded: number } | undefined>();
  }
  if (call.tool === 'pick') expectTypeOf(call.value).toEqualTypeOf<number | undefined>();
  if (call.tool === 'ask_clerk') expectTypeOf(call.value).toEqualTypeOf<{ room: number } | undefined>();
  // @ts-expect-error no such tool
  if (call.tool === 'refnud') break;
}
for (const call of (await clerk.run('Hi.')).calls) {
  expectTypeOf(call.args.day).toEqualTypeOf<Date>();
  expectTypeOf(call.value).toEqualTypeOf<'booked' | undefined>();
}

for (const waiting of result.pending) {
  expectTypeOf(waiting.args.order).toEqualTypeOf<string | undefined>();
  // What waits is JSON.
  if (waiting.tool === 'book') expectTypeOf(waiting.args.day).toEqualTypeOf<string>();
  // @ts-expect-error renamed
  waiting.args.amount;
  await agent.run({ answers: [{ type: 'approve', id: waiting.id }] });
  await agent.run({ answers: [{ type: 'approve', id: waiting.id, args: { ...waiting.args, amountCents: 5 } }] });
  if (waiting.tool !== 'refund') continue;
  const { id, args } = waiting;
  await agent.run({ answers: [{ type: 'approve', id, args: { ...args, amountCents: 5 } }] });
  await agent.answer('t', [{ type: 'approve', id, args: { order: 'A', amountCents: 5 } }]);
  // @ts-expect-error renamed
  await agent.run({ answers: [{ type: 'approve', id, args: { ...args, amount: 5 } }] });
  // @ts-expect-error an edit replaces all the arguments
  await agent.answer('t', [{ type: 'approve', id, args: { amountCents: 5 } }]);
  // @ts-expect-error the arguments of another tool
  await agent.start('Hi.').send({ type: 'approve', id, args: { text: 'a' } });
  // @ts-expect-error not a number
  await agent.start('Hi.').send({ type: 'approve', id, args: { order: 'A', amountCents: '5' } });
}
// An id from a request could be any call's.
declare const id: string;
await agent.answer('t', [{ type: 'approve', id, args: { day: '2030-01-01', guests: ['a'] } }]);
// @ts-expect-error no tool has it
await agent.answer('t', [{ type: 'approve', id, args: { order: 'A', amount: 5 } }]);
result = await agent.run(
  { answers: result.pending.map(({ id }) => ({ type: 'approve', id })) },
  { state: result.state },
);

for await (const event of agent.stream('Hi.')) {
  if (event.type === 'text-delta') expectTypeOf(event.text).toBeString();
  if (event.type === 'call-start' && event.tool === 'refund')
    expectTypeOf(event.args.currency).toEqualTypeOf<'EUR' | 'USD' | undefined>();
  if (event.type === 'call-end' && event.call.tool === 'note') expectTypeOf(event.call.args.text).toBeString();
  if (event.type === 'call-waiting' && event.pending.tool === 'pick')
    expectTypeOf(event.pending.args.from).toBeString();
  if (event.type === 'finish') expectTypeOf(event.result).toEqualTypeOf(result);
  if (event.type === 'subagent' && event.event.type === 'call-end')
    expectTypeOf(event.event.call.tool).toEqualTypeOf<'book'>();
  event satisfies RunEvent<string>;
}

// A typed value does wherever a plain one is asked for, and a plain input is taken.
agent satisfies Agent;
clerk satisfies Agent<unknown>;
result satisfies RunResult;
result.calls satisfies readonly CallResult[];
result.pending satisfies readonly Pending[];
agent.start('Hi.') satisfies Run;
declare const plain: { input: RunInput; options: RunOptions; answers: Answer[]; command: Command; tools: Tool[] };
await agent.start(plain.input, plain.options).send(plain.command);
await agent.answer('t', plain.answers);
declare function outputOf<Output>(given: Agent<Output>): Output;
declare function outputIn<Output>(given: RunResult<Output>): Output;
expectTypeOf(outputOf(clerk)).toEqualTypeOf<{ room: number }>();
expectTypeOf(outputIn(await clerk.run('Hi.'))).toEqualTypeOf<{ room: number }>();

// Tools that are known only at run time have the plain types, and the others keep theirs.
const mixed = createAgent({ model, capabilities: [capability({ id: 'a', tools: [refund, ...plain.tools] })] });
for (const call of (await mixed.run('Hi.')).calls) {
  if (call.tool === 'refund') expectTypeOf(call.args.amountCents).toBeNumber();
  if (call.tool === 'search') expectTypeOf(call.args.query).toBeUnknown();
  // @ts-expect-error renamed
  if (call.tool === 'refund') call.args.amount;
}
expectTypeOf((await createAgent({ model }).run('Hi.')).calls[0]?.tool).toEqualTypeOf<string | undefined>();

const bound = await clerk.run('Hi.', { bindings: { clientTools: [refund] } });
expectTypeOf(bound.calls[0]?.tool).toEqualTypeOf<'book' | 'refund' | undefined>();
const searching = clerk.with({ capabilities: [capability({ id: 'a', tools: [refund], deferred: true })] });
expectTypeOf<CallFor<typeof searching>['tool']>().toEqualTypeOf<'book' | 'refund' | 'search_tools'>();

// @ts-expect-error a misspelt key
capability({ id: 'a', tool: [refund] });
// @ts-expect-error a misspelt key
createAgent({ model, capability: [] });
// @ts-expect-error a misspelt key
agent.run('Hi.', { bindings: { polcy: () => 'allow' } });

// Two tools may have arguments of one name and different types, and a tool's arguments may be a union, or untyped.
const odd = createAgent({
  model,
  capabilities: [
    capability({
      id: 'odd',
      tools: [
        refund,
        tool({ name: 'count', description, input: z.object({ order: z.int(), more: z.unknown() }), execute() {} }),
        tool({ name: 'none', description, input: z.object({}), execute() {} }),
        tool({ name: 'raw', description, input: { type: 'object' }, execute() {} }),
        tool({
          name: 'either',
          description,
          input: z.union([
            z.object({ by: z.literal('id'), id: z.int() }),
            z.object({ by: z.literal('name'), name: z.string() }),
          ]),
          execute() {},
        }),
      ],
    }),
  ],
});
odd satisfies Agent;
for (const { tool, id, args } of (await odd.run('Hi.')).pending) {
  if (tool === 'count') expectTypeOf(args.order).toEqualTypeOf<number>();
  if (tool === 'refund') expectTypeOf(args.order).toEqualTypeOf<string>();
  if (tool === 'either' && args.by === 'id') expectTypeOf(args.id).toEqualTypeOf<number>();
  if (tool === 'either') await odd.answer('t', [{ type: 'approve', id, args: { by: 'name', name: 'a' } }]);
  if (tool === 'raw') await odd.answer('t', [{ type: 'approve', id, args: { anything: args.anything } }]);
}
// @ts-expect-error renamed, and a tool that takes anything does not hide it
await odd.run('Hi.', { bindings: { policy: ({ args }) => (Number(args.amount) > 100 ? 'ask' : 'allow') } });
