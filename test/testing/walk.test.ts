import fc from 'fast-check';
import { askUser, subagent } from 'runchart';
import { walk } from 'runchart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, spy } from '../support/agents.ts';

const input = z.object({ amount: z.int().min(1).max(5000) });
const payOver = (limit: number) =>
  spy('pay', { input, permission: ({ amount }) => (amount > limit ? 'ask' : 'allow') });
const invariants = {
  approved: ({ executions }) =>
    executions.every(({ tool, args, approved }) => tool !== 'pay' || args.amount <= 100 || approved),
};

test('the runtime keeps its invariants on long paths through every kind of call, with any number of faults', async () => {
  const clerk = subagent({ name: 'clerk', description: 'Pays.', agent: agentWith([payOver(100)], []) });
  const tools = [
    payOver(100),
    spy('look', { idempotency: 'read-only' }),
    spy('send', { idempotency: 'key', exclusive: true, permission: 'ask' }),
    askUser,
    clerk,
  ];
  const call = fc.constantFrom(
    ['pay', { amount: 50 }],
    ['pay', { amount: 500 }],
    ['pay', '{'],
    'look',
    'send',
    'missing',
    ['ask_user', { question: '?' }],
    ['clerk', { prompt: 'Pay.' }],
  );
  const step = fc.array(call, { minLength: 1, maxLength: 4 }).map((list) => calls(...list));
  const scenario = {
    replies: [step, step, step, ['Done.']],
    results: {
      pay: fc.jsonValue(),
      look: fc.string(),
      send: ['sent', 'x'.repeat(100_000)],
      ask_user: ['yes'],
      clerk: 'real',
    },
    subagents: { clerk: { replies: [[calls(['pay', { amount: 50 }], ['pay', { amount: 500 }])], ['Paid.']] } },
    invariants,
  };
  const report = await walk(agentWith(tools, [], { limits: { concurrency: 2, approvalTtlMs: 1000 } }), scenario, {
    runs: Number(process.env.WALKS ?? 300),
  });
  expect(report.failures).toEqual([]);
  expect(report.coverage.call.taken).toContain('call.restoring: always [waitedForSubagent]');
});

test('a failure is shrunk in its choices and its data, and its seed gives it again', async () => {
  const agent = agentWith([payOver(2000)], []);
  const reply = fc.integer({ min: 1, max: 5000 }).map((amount) => calls(['pay', { amount }]));
  const scenario = { replies: [reply, ['Done.']], results: { pay: ['paid'] }, invariants };
  const report = await walk(agent, scenario, { seed: 7 });
  expect(report.failures[0].path).toEqual([
    'the model calls pay {"amount":101}',
    'pay#1 returns "paid"',
    'the model says "Done."',
  ]);
  expect(await walk(agent, scenario, { seed: 7 })).toEqual(report);
});

test('with no replies, arguments come from the schemas and find a threshold that is off by one', async () => {
  const { failures } = await walk(agentWith([payOver(101)], []), { invariants });
  expect(failures[0].path).toContain('the model calls pay {"amount":101}');
  expect((await walk(agentWith([payOver(100)], []), { invariants }, { runs: 100 })).failures).toEqual([]);
});

test('a tool that is missing from the results is an error', async () => {
  await expect(walk(agentWith([payOver(100)], []), { replies: [[calls(['pay', { amount: 1 }])]] })).rejects.toThrow(
    'missing from scenario.results',
  );
});
