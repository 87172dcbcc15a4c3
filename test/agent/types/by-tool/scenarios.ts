import fc from 'fast-check';
import type { Agent } from 'runchart';
import {
  anyCalls,
  explore,
  type Invariant,
  pathTests,
  type Reply,
  replay,
  type Scenario,
  type ScenarioFor,
  walk,
} from 'runchart/testing';
import { expectTypeOf } from 'vitest';
import { agent, clerk } from './shop.ts';

const refundOf = (amountCents: number) => ({
  calls: [{ tool: 'refund', args: { order: 'A', amountCents, currency: 'EUR' } }],
});
const staleOf = (amount: number) => ({ calls: [{ tool: 'refund', args: { order: 'A', amount } }] });

await explore(agent);
await explore(
  agent,
  {
    replies: [
      [refundOf(5), { calls: [{ tool: 'note', args: { text: 'a' } }] }],
      ['Done.', { text: 'Done.' }],
    ],
    results: { refund: ['paid', new Error('down')], ask_clerk: 'real' },
    edits: { refund: [{ order: 'A', amountCents: 1 }] },
    subagents: {
      ask_clerk: { replies: [[{ calls: [{ tool: 'book', args: { day: '2030-01-01', guests: ['a'] } }] }]] },
    },
    bindings: { policy: (call) => (call.tool === 'refund' && call.args.amountCents <= 100 ? 'allow' : 'ask') },
    invariants: {
      small: ({ executions }) => executions.every((each) => each.tool !== 'refund' || each.args.amountCents <= 100),
      unnamed: ({ executions }) =>
        executions.every(({ args, approved }) => Number(args.amountCents) <= 100 || approved),
      // @ts-expect-error renamed
      stale: ({ executions }) => executions.every(({ args }) => Number(args.amount) <= 100),
    },
  },
  { maxStates: 10 },
);
await explore(clerk, {
  invariants: { typed: ({ result }) => expectTypeOf(result.output).toEqualTypeOf<{ room: number } | undefined>() },
});

// @ts-expect-error renamed
await explore(agent, { replies: [[{ calls: [{ tool: 'refund', args: { order: 'A', amount: 5 } }] }]] });
// @ts-expect-error renamed, in a reply from a function
await pathTests(agent, { replies: [[refundOf(5), staleOf(5)], ['Done.']] });
// @ts-expect-error renamed, in an arbitrary
await walk(agent, { replies: [fc.integer().map(staleOf)] });
// @ts-expect-error renamed, in an edit
await replay(agent, { edits: { refund: [{ order: 'A', amount: 1 }] } }, []);
// @ts-expect-error not a number
await explore(agent, { replies: [[{ calls: [{ tool: 'refund', args: { order: 'A', amountCents: '5' } }] }]] });
// @ts-expect-error no such tool
await explore(agent, { replies: [[{ calls: [{ tool: 'pay_back', args: {} }] }]] });
// @ts-expect-error no such tool
await explore(agent, { results: { pay_back: ['paid'] } });
// @ts-expect-error not an argument of the sub-agent's tool
await explore(agent, { subagents: { ask_clerk: { replies: [[{ calls: [{ tool: 'book', args: { date: '' } }] }]] } } });
// @ts-expect-error only walk takes an arbitrary
await explore(agent, { replies: [fc.integer().map(refundOf)] });
// @ts-expect-error a misspelt key
await explore(agent, { invariant: {} });
await walk(agent, { replies: [fc.integer().map(refundOf), ['Done.']], results: { note: fc.integer() } }, { runs: 5 });
await explore(agent, {
  replies: [
    [
      {
        calls: [
          { tool: 'refund', args: '{' },
          { tool: 'x', invalid: true },
        ],
      },
    ],
  ],
});

const scenario: ScenarioFor<typeof agent> = {
  replies: [[{ calls: [{ tool: 'refund', args: { order: 'A', amountCents: 5 } }] }], ['Done.']],
  results: { refund: [{ refunded: 5 }, new Error('down')] },
  edits: { refund: [{ order: 'A', amountCents: 1 }] },
  invariants: {
    small: ({ executions }) => executions.every(({ tool, args }) => tool !== 'refund' || args.amountCents < 9),
  },
};
await replay(agent, scenario, ['a step']);
await walk(agent, scenario);
export const stale: ScenarioFor<typeof agent>[] = [
  // @ts-expect-error renamed
  { replies: [[{ calls: [{ tool: 'refund', args: { order: 'A', amount: 5 } }] }]] },
  // @ts-expect-error not what the tool returns
  { results: { refund: [{ paid: 5 }] } },
];

declare const plain: { scenario: Scenario<string>; reply: Reply; invariant: Invariant; agent: Agent };
await explore(agent, plain.scenario);
await explore(agent, { replies: [[plain.reply]], invariants: { plain: plain.invariant } });
await explore(plain.agent, {
  replies: [[staleOf(5), { calls: [{ tool: 'x', args: { y: 1 } }] }]],
  results: { x: [1] },
});

const good = { tool: 'refund', args: { order: 'A', amountCents: 5 } } as const;
const bad = { tool: 'refund', args: { order: 'A', amount: 5 } } as const;
await explore(agent, {
  replies: anyCalls([good, { tool: 'note', args: { text: 'a' } }]),
  results: { refund: ({ amountCents }) => [amountCents.toFixed()] },
  threads: [
    {
      replies: anyCalls([good]),
      bindings: { policy: (call) => (call.tool === 'refund' && call.args.amountCents < 9 ? 'allow' : 'ask') },
    },
  ],
});
// @ts-expect-error renamed
await explore(agent, { replies: anyCalls([good, bad]) });
await explore(agent, {
  // @ts-expect-error renamed
  threads: [{ replies: [[{ calls: [bad] }]], bindings: { policy: ({ tool }) => (tool ? 'ask' : 'deny') } }],
});
// @ts-expect-error renamed
await explore(agent, { results: { refund: ({ amount }) => [amount] } });
const sideBySide: ScenarioFor<typeof agent> = {
  threads: [{ replies: anyCalls([good]) }],
  results: { refund: ({ amountCents }) => [{ refunded: amountCents }] },
};
await explore(agent, sideBySide);
