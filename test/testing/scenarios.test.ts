import { askUser, memoryStore, subagent, ToolError } from 'runchart';
import { anyCalls, explore, gate, type Scenario, scenarioFrom } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, spy, throws } from '../support/agents.ts';
import { foundAndMended, passes, resetting } from './proof.ts';

const input = z.object({ amount: z.int() });
const refundOf = (amount: number) => ({ tool: 'refund', args: { amount } });
const overHundred = ({ amount }) => (amount > 100 ? 'ask' : 'allow');
const approving = ({ pending }) => ({ answers: pending.map(({ id }) => ({ type: 'approve', id })) });

/** Every different value that `read` gives at an ending. */
async function seenIn(agent, scenario: Scenario, read: (ending) => unknown): Promise<unknown[]> {
  const seen = new Set<unknown>();
  const noted = (ending) => Boolean(ending.result.status && seen.add(read(ending)));
  await passes(agent, { faults: [], ...scenario, invariants: { noted } });
  return [...seen].sort();
}
const amounts = ({ executions }) => executions.map(({ args }) => args.amount).join('+');

describe('anyCalls', () => {
  test('gives every sequence, with repeats, and the one with no calls', async () => {
    const agent = agentWith([spy('refund', { input, idempotency: 'read-only' })], []);
    const of = (options) => ({ replies: anyCalls([refundOf(1), refundOf(2)], options), results: { refund: ['ok'] } });
    const sequences = ['', '1', '1+1', '1+2', '2', '2+1', '2+2'];
    expect(await seenIn(agent, of({ steps: 2 }), amounts)).toEqual(sequences);
    expect(await seenIn(agent, of({ steps: 1, parallel: 2 }), amounts)).toEqual(sequences);
  });

  test('finds that a limit for each call is got round by two calls', async () => {
    const { executions } = await foundAndMended((hasBug) => {
      const state = { allowed: 0 };
      const policy = ({ args }) => {
        if ((hasBug ? 0 : state.allowed) + args.amount > 100) return 'ask';
        state.allowed += args.amount;
        return 'allow';
      };
      return {
        agent: agentWith([spy('refund', { input })], []),
        scenario: {
          ...resetting(state),
          replies: anyCalls([refundOf(60), refundOf(101)], { steps: 2, parallel: 2 }),
          results: { refund: ['ok'] },
          bindings: { policy },
          faults: [],
          invariants: {
            'at most 100 goes out unapproved': ({ executions }) =>
              executions.reduce((sum, { args, approved }) => sum + (approved ? 0 : Number(args.amount)), 0) <= 100,
          },
        },
      };
    });
    expect(executions.map(({ args }) => args.amount)).toEqual([60, 60]);
  });

  test.each([
    [[], {}, 'not empty'],
    [[{ name: 'refund' }], {}, '{ tool, args }'],
    [[refundOf(1)], { steps: 0 }, 'steps'],
    [[refundOf(1)], { parallel: Infinity }, 'parallel'],
  ])('refuses %j with %j', (list, options, message) => {
    expect(() => anyCalls(list as never, options)).toThrow(message);
  });
});

test('a result may be a function of the arguments', async () => {
  const agent = agentWith([spy('refund', { input })], []);
  const replies = [[{ calls: [refundOf(1)] }, { calls: [refundOf(5)] }], ['Done.']];
  const scenario = { replies, results: { refund: ({ amount }) => [amount * 10, amount * 100] } };
  expect(await seenIn(agent, scenario, ({ result }) => result.calls[0].value)).toEqual([10, 100, 50, 500]);
  await expect(explore(agent, { replies, results: { refund: (() => 7) as never } })).rejects.toThrow(
    'must give a list',
  );
});

describe.each([
  ['no store', () => undefined],
  ['a store', memoryStore],
])('a scenario starts from a state with %s', (_, store) => {
  const paused = async () => {
    const agent = agentWith([spy('refund', { input, permission: overHundred })], [{ calls: [refundOf(500)] }], {
      store: store(),
    });
    return { agent, result: await agent.run('Refund.', { owner: 'ana' }) };
  };
  const rest = { replies: [['Done.']], results: { refund: ['ok'] } };

  test('that is paused', async () => {
    const { agent, result } = await paused();
    expect(await seenIn(agent, { ...rest, state: result.state }, amounts)).toEqual(['', '500']);
    await passes(agent, { ...rest, state: result.state });
  });

  test('that has ended, with a new prompt', async () => {
    const { agent, result } = await paused();
    const { state } = await agent.run(approving(result), { state: result.state, owner: 'ana' });
    const scenario = { ...rest, state, prompt: 'Again.', replies: [[{ calls: [refundOf(7)] }], ['Done.']] };
    expect(await seenIn(agent, scenario, amounts)).toEqual(['7']);
    await passes(agent, scenario);
  });
});

test('a state whose approval is saved and not yet acted on asks again', async () => {
  const store = memoryStore();
  const agent = agentWith([spy('refund', { input, permission: overHundred })], [{ calls: [refundOf(500)] }], { store });
  const { pending, threadId } = await agent.run('Refund.');
  await agent.answer(threadId, [{ type: 'approve', id: pending[0].id, by: 'dana' }]);
  const scenario = { state: (await store.get(threadId))?.state, replies: [['Done.']], results: { refund: ['ok'] } };
  expect(await seenIn(agent, scenario, ({ executions }) => `${executions[0]?.approved}`)).toEqual([
    'true',
    'undefined',
  ]);
  await passes(agent, scenario);
});

test('a state with an unknown call has its repeat approved', async () => {
  const agent = agentWith([spy('refund', { input, execute: throws(new Error('Lost.')) })], [{ calls: [refundOf(5)] }]);
  const { state } = await agent.run('Refund.');
  await passes(agent, {
    state,
    prompt: 'Again.',
    replies: [[{ calls: [refundOf(5)] }], ['Done.']],
    results: { refund: ['ok'] },
    invariants: { approved: ({ executions }) => executions.every(({ approved }) => approved) },
  });
});

describe('scenarioFrom', () => {
  test('plays six calls to one tool call by call, with no model and no body', async () => {
    const look = spy('look', { execute: ({ n }) => `row ${n}` });
    const agent = agentWith(
      [look],
      [1, 2, 3, 4, 5, 6].map((n) => calls(['look', { n }])),
    );
    const scenario = JSON.parse(JSON.stringify(scenarioFrom((await agent.run('Look.')).state)));
    const values = ({ result }) => result.calls.map(({ value }) => value).join();
    expect(await seenIn(agent, scenario, values)).toEqual(['row 1,row 2,row 3,row 4,row 5,row 6']);
    expect((await passes(agent, { ...scenario, faults: [] })).states).toBeLessThan(20);
    expect([look.runs.length, requestsOf(agent).length]).toEqual([6, 7]);
  });

  test('keeps edits, denials, failures, mistakes, client answers, sub-agents and later prompts', async () => {
    const clerk = subagent({ name: 'clerk', description: 'Helps.', agent: agentWith([spy('file')], [calls('file')]) });
    const tools = [
      spy('refund', { input, permission: overHundred }),
      spy('sour', { execute: throws(new ToolError('No.')) }),
      askUser,
      clerk,
    ];
    const agent = agentWith(tools, [
      { calls: [refundOf(500), refundOf(600)] },
      calls('sour', 'refund'),
      'First.',
      calls(['ask_user', { question: 'Which?' }]),
      calls(['clerk', { prompt: 'File it.' }]),
      'Second.',
    ]);
    let result = await agent.run('One.');
    const [first, second] = result.pending.map(({ id }) => id);
    const answers = [
      { type: 'approve', id: first, args: { amount: 450 } },
      { type: 'deny', id: second },
    ] as const;
    result = await agent.run({ answers }, { state: result.state });
    result = await agent.run('Two.', { state: result.state });
    result = await agent.run(
      { answers: [{ type: 'resolve', id: result.pending[0].id, value: 'Blue.' }] },
      { state: result.state },
    );
    const scenario = scenarioFrom(result.state);
    const story = ({ state }) =>
      JSON.stringify(state.messages, (key, value) =>
        ['toolCallId', 'providerOptions'].includes(key) ? undefined : value,
      );
    expect(await seenIn(agent, scenario, (ending) => story(ending.result))).toEqual([story(result)]);
    expect(await seenIn(agent, scenario, ({ executions }) => executions.map(({ tool }) => tool).join())).toEqual([
      'refund,sour,clerk,file',
    ]);
    await passes(agent, { ...scenario, maxFaults: 1 });
  });

  test('finds, in a Thread that went well, the fault that would have paid twice', async () => {
    const plant = (hasBug: boolean) => {
      const state = { keys: [] as string[] };
      const bank = gate({ pay: async (key: string) => state.keys.includes(key) || state.keys.push(key) });
      const refund = spy('refund', {
        idempotency: 'key',
        execute: (_, ctx) => bank.pay(hasBug ? `key ${state.keys.length}` : ctx.idempotencyKey),
      });
      const invariants = { 'paid once': () => state.keys.length <= 1 };
      const scenario: Scenario = { ...resetting(state), results: { refund: 'real' }, invariants };
      return { agent: agentWith([refund], [{ calls: [refundOf(5)] }]), scenario };
    };
    const recorded = scenarioFrom((await plant(true).agent.run('Refund.')).state);
    await foundAndMended((hasBug) => {
      const { agent, scenario } = plant(hasBug);
      return { agent, scenario: { ...recorded, ...scenario } };
    });
  });

  test('takes a Thread that is paused, one that was cancelled and one with an unknown call', async () => {
    const tools = [
      spy('refund', { input, permission: overHundred }),
      spy('lose', { execute: throws(new Error('Lost.')) }),
    ];
    const agent = agentWith(tools, [calls('lose'), { calls: [refundOf(500)] }]);
    const paused = await agent.run('Refund.');
    const moved = await agent.run('Never mind.', { state: paused.state });
    for (const { state } of [paused, moved]) await passes(agent, { ...scenarioFrom(state), maxFaults: 1 });
    expect(await seenIn(agent, scenarioFrom(paused.state), ({ result }) => result.unknown.length)).toEqual([1]);
  });

  test('takes a Thread with typed output', async () => {
    const agent = agentWith([spy('look')], [calls('look'), { output: { total: 3 } }], {
      output: z.object({ total: z.int() }),
    } as never);
    const scenario = scenarioFrom((await agent.run('Count.')).state);
    expect(await seenIn(agent, scenario, ({ result }) => result.output?.total)).toEqual([3]);
  });

  test('fails once a recorded call no longer fits its tool', async () => {
    const { state } = await agentWith([spy('refund', { input })], [{ calls: [refundOf(5)] }]).run('Refund.');
    const renamed = agentWith([spy('refund', { input: z.object({ cents: z.int() }) })], []);
    expect((await explore(renamed, scenarioFrom(state))).failures).toMatchObject([
      { invariant: 'the scenario tests something' },
    ]);
  });

  test('refuses what is no state', () => {
    expect(() => scenarioFrom({} as never)).toThrow(/state/i);
  });
});
