// Never run: v7.system.test.ts has the compiler check it with both versions of `ai`.
import { anthropic } from '@ai-sdk/anthropic';
import { dynamicTool, jsonSchema, type ModelMessage, type ToolSet, tool } from 'ai';
import { type CallFor, capability, createAgent, type PolicyFor } from 'runchart';
import { fromAiTools, stateFromMessages } from 'runchart/ai-sdk';
import { testModel } from 'runchart/testing';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

const tools = {
  refund: tool({ inputSchema: z.object({ amountCents: z.int() }), execute: async () => ({ receipt: 'r' }) }),
  pick: tool({ inputSchema: jsonSchema<{ from: string }>({ type: 'object' }), outputSchema: z.int() }),
  other: dynamicTool({ inputSchema: z.object({}), execute: async () => 1 }),
  search: anthropic.tools.webSearch_20250305({}),
};
const converted = fromAiTools(tools, { refund: { effectKey: ({ amountCents }) => amountCents.toFixed() } });
const agent = createAgent({ model: testModel(), capabilities: [capability({ id: 'shop', tools: converted })] });
// @ts-expect-error no such tool
fromAiTools(tools, { refnud: {} });
// @ts-expect-error not converted
capability({ id: 'shop', tools: [tools.refund] });

declare const call: CallFor<typeof agent>;
expectTypeOf(call.tool).toEqualTypeOf<keyof typeof tools>();
if (call.tool === 'refund') expectTypeOf(call.args).toEqualTypeOf<{ amountCents: number }>();
if (call.tool === 'refund') expectTypeOf(call.value).toEqualTypeOf<{ receipt: string } | undefined>();
if (call.tool === 'pick') expectTypeOf(call.args.from).toBeString();
if (call.tool === 'other') expectTypeOf(call.args).toEqualTypeOf<Record<string, unknown>>();
// @ts-expect-error no such argument
export const policy: PolicyFor<typeof agent> = (call) => (call.tool === 'refund' && call.args.amount ? 'ask' : 'deny');

declare const plain: { tools: ToolSet; messages: ModelMessage[] };
const loose = createAgent({
  model: testModel(),
  capabilities: [capability({ id: 'a', tools: fromAiTools(plain.tools) })],
});
const { calls } = await loose.run('Hi.', { state: stateFromMessages(plain.messages) });
expectTypeOf(calls[0]?.args.anything).toBeUnknown();

const book = tool({ inputSchema: z.object({ on: z.string().transform((day) => new Date(day)) }), execute: () => 1 });
const diary = createAgent({
  model: testModel(),
  capabilities: [capability({ id: 'a', tools: fromAiTools({ book }) })],
});
const { pending, state } = await diary.run('Book it.');
for (const { id } of pending)
  await diary.run({ answers: [{ type: 'approve', id, args: { on: '2026-01-01' } }] }, { state });
