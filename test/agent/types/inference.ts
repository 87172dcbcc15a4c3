// Never run: types.test.ts has the compiler check it. An expected error that does not occur is an error too.
import { type } from 'arktype';
import { askUser, capability, clientTool, createAgent, plugin, subagent, tool, toolset } from 'runchart';
import { testModel } from 'runchart/testing';
import { expectTypeOf } from 'vitest';
import { waitFor } from 'xstate';
import { z } from 'zod';

declare module 'runchart' {
  interface Register {
    identity: { tenant: string };
  }
}

const model = testModel();
const described = { name: 'a', description: 'A.' };

const pay = tool({
  ...described,
  input: z.object({ amount: z.string().transform(Number), unit: z.enum(['EUR', 'USD']).default('EUR') }),
  permission: ({ amount }) => (amount > 100 ? 'ask' : 'allow'),
  managed: { id: 'pay', effects: 'write', resources: ({ unit }, ctx) => [`${ctx.deps.identity.tenant}/${unit}`] },
  execute(args, ctx) {
    expectTypeOf(args).toEqualTypeOf<{ amount: number; unit: 'EUR' | 'USD' }>();
    expectTypeOf(ctx.deps.identity).toEqualTypeOf<{ tenant: string }>();
    // @ts-expect-error metadata is frozen
    ctx.deps.metadata.role = 'admin';
  },
});
const ark = tool({
  ...described,
  input: type({ n: 'number' }),
  execute: (args) => expectTypeOf(args).toEqualTypeOf<{ n: number }>(),
});
const raw = tool({
  ...described,
  input: { type: 'object' },
  execute: (args) => expectTypeOf(args).toEqualTypeOf<Record<string, unknown>>(),
});
// @ts-expect-error the schema has no such key
tool({ ...described, input: z.object({ a: z.int() }), execute: ({ b }) => b });
// @ts-expect-error not a decision
tool({ ...described, input: z.object({}), execute() {}, permission: 'maybe' });

const db = plugin({
  id: 'db',
  forRun: async ({ identity }) => ({ name: identity.tenant }),
  close: (instance) => expectTypeOf(instance).toEqualTypeOf<{ name: string }>(),
  capabilities: (self) => [
    capability({ id: 'db', instructions: (ctx) => ctx.deps.plugins.require(self).name.toUpperCase() }),
  ],
});

const writer = createAgent({ model, plugins: [db] });
const counter = createAgent({
  model,
  output: z.object({ n: z.int() }),
  validateOutput(output, ctx) {
    expectTypeOf(ctx.deps.plugins.require(db)).toEqualTypeOf<{ name: string }>();
    return { n: output.n + 1 };
  },
  capabilities: [
    capability({
      id: 'all',
      tools: [pay, ark, raw, askUser, clientTool({ ...described, input: z.object({}) })],
      toolsets: [toolset({ id: 'more', tools: async () => [subagent({ ...described, agent: writer })] })],
    }),
  ],
});
subagent({ ...described, agent: counter });
// @ts-expect-error validateOutput must return the output's type
createAgent({ model, output: z.object({ n: z.int() }), validateOutput: () => 'text' });

expectTypeOf((await writer.run('Hi.')).outputOrThrow()).toEqualTypeOf<string>();
expectTypeOf((await createAgent({ model, output: type('number[]') }).run('Hi.')).outputOrThrow()).toEqualTypeOf<
  number[]
>();
expectTypeOf((await createAgent({ model, output: { type: 'object' } }).run('Hi.')).outputOrThrow()).toBeUnknown();

const result = await counter.with({ name: 'other' }).run('Hi.', { bindings: { identity: { tenant: 'acme' } } });
if (result.status === 'completed') expectTypeOf(result.output).toEqualTypeOf<{ n: number }>();
if (result.status === 'failed') expectTypeOf(result.error.message).toBeString();
// @ts-expect-error there may be no output
result.output.n;
// @ts-expect-error not the registered identity
counter.run('Hi.', { bindings: { identity: { user: 1 } } });
// @ts-expect-error a rejection needs its message
counter.run({ answers: [{ type: 'reject', id: 'a' }] });

const run = counter.start('Hi.');
for await (const event of run) {
  if (event.type === 'finish') expectTypeOf(event.result.outputOrThrow()).toEqualTypeOf<{ n: number }>();
}
await waitFor(run.actor, (snapshot) => snapshot.matches({ dispatching: 'paused' }));
// @ts-expect-error no such state
run.actor.getSnapshot().matches('thinking');
// @ts-expect-error no such command
run.send({ type: 'pause' });
