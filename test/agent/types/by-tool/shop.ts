// The files of this folder are never run: types.test.ts has the compiler check them, with no `Register`.
import { askUser, capability, clientTool, createAgent, plugin, subagent, tool, toolset } from 'runchart';
import { testModel } from 'runchart/testing';
import { z } from 'zod';

export const model = testModel();
export const description = 'A tool.';

/** Its `amountCents` was once `amount`, so every `amount` in these files is a program that missed the change. */
export const refund = tool({
  name: 'refund',
  description,
  input: z.object({ order: z.string(), amountCents: z.int(), currency: z.enum(['EUR', 'USD']).default('EUR') }),
  execute: async ({ amountCents }) => ({ refunded: amountCents }),
});

const book = tool({
  name: 'book',
  description,
  input: z.object({ day: z.iso.date().transform((day) => new Date(day)), guests: z.array(z.string()) }),
  async *execute() {
    yield 'booked' as const;
  },
});

const pick = clientTool({ name: 'pick', description, input: z.object({ from: z.string() }), output: z.int() });

export const clerk = createAgent({
  model,
  output: z.object({ room: z.int() }),
  capabilities: [capability({ id: 'rooms', tools: [book] })],
});

const notes = plugin({
  id: 'notes',
  forRun: () => [] as string[],
  capabilities: (self) => [
    capability({
      id: 'notes',
      tools: [
        tool({
          name: 'note',
          description,
          input: z.object({ text: z.string() }),
          execute: ({ text }, ctx) => ctx.deps.plugins.require(self).push(text),
        }),
      ],
    }),
  ],
});

export const agent = createAgent({
  model,
  plugins: [notes, plugin({ id: 'plain', forRun: () => 1 })],
  capabilities: [
    capability({
      id: 'shop',
      tools: [refund, subagent({ name: 'ask_clerk', description, agent: clerk })],
      toolsets: [toolset({ id: 'client', tools: async (ctx) => (ctx.deps.owner ? [pick] : []) })],
      forRun: (ctx) => (ctx.deps.owner ? { tools: [askUser] } : undefined),
    }),
  ],
});
