import { capability } from 'runchart';
import { explore, replay, type Scenario, walk } from 'runchart/testing';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import * as timers from '../../src/runtime/xstate/timers.ts';
import * as view from '../../src/thread/view.ts';
import { agentWith, calls, spy, text, throws } from '../support/agents.ts';
import { fails, foundAndMended, passes, resetting, runLine } from './proof.ts';

vi.mock('../../src/runtime/xstate/timers.ts', { spy: true });
vi.mock('../../src/thread/view.ts', { spy: true });
afterEach(() => vi.resetAllMocks());

const input = z.object({ amount: z.int(), memo: z.string().optional() });
const refund = (options = {}) => spy('refund', { input, ...options });
const results = { refund: ['ok'], look: ['seen'] };
const once = (...list: Parameters<typeof calls>) => [[calls(...list)], ['Done.']];

describe('a scenario that tests nothing fails', () => {
  const agent = agentWith([refund(), spy('look')], []);
  const good = once(['refund', { amount: 1 }]);

  test.each<[string, Scenario, string]>([
    ['a misspelt argument', { replies: once(['refund', { amont: 1 }]) }, 'refund {"amont":1} never gets past'],
    ['one misspelt tool of two', { replies: once('look', ['refnd', { amount: 1 }]) }, 'refnd {"amount":1} never'],
    ['a policy that throws', { replies: good, bindings: { policy: throws(new Error('No table.')) } }, 'No table.'],
    ['a reviewer that rejects', { replies: good, bindings: { reviewer: () => Promise.reject(7) } }, 'reviewer check'],
    ['a policy with no verdict', { replies: good, bindings: { policy: (() => {}) as never } }, 'policy check'],
    ['a reply that no path comes to', { replies: [['Done.'], ...good], faults: [] }, 'is never dispatched'],
    ['a mistake in one Thread', { threads: [{ replies: good }, { replies: once('refund') }], faults: [] }, 'refund {}'],
    ['a derived one whose policy throws', { bindings: { policy: throws(new Error('No table.')) } }, 'No table.'],
    ['a misspelt name in results', { results: { refnd: 'real' } }, "results has 'refnd'"],
    ['a misspelt name in edits', { replies: good, edits: { refnd: [{ amount: 2 }] } }, "edits has 'refnd'"],
    ['a signal that nothing waits for', { replies: good, signals: { payed: [1] } }, "signals has 'payed'"],
  ])('with %s', async (_, given, message) => {
    const { failures } = await explore(agent, { results, maxFaults: 1, ...given });
    expect(failures).toMatchObject([{ invariant: 'the scenario tests something', message: text(message) }]);
  });

  test('in a walk too', async () => {
    const { failures } = await walk(agent, { results, replies: once(['refund', { amont: 1 }]) }, { runs: 20 });
    expect(failures).toMatchObject([{ message: text('never gets past validation') }]);
  });

  test('with a real body that always throws by mistake', async () => {
    const broken = agentWith([refund({ execute: throws(new TypeError('bank is undefined')) })], []);
    const { failures } = await explore(broken, { replies: good, results: { refund: 'real' } });
    expect(failures).toMatchObject([{ message: text('bank is undefined') }]);
  });

  test('but not with a call that is marked invalid, or that a policy denies on purpose', async () => {
    await passes(agent, { results, replies: [[{ calls: [{ tool: 'refund', invalid: true }] }], ...good] });
    await passes(agent, { results, replies: good, bindings: { policy: () => 'deny' } });
  });

  test('and an invariant that gives a list in place of a verdict does not hold', async () => {
    const invariants = { none: ({ executions }) => executions.filter(() => false) };
    expect((await fails(agent, { results, replies: good, invariants })).message).toContain('must return true or false');
  });
});

describe('what the explorer does not know is an error', () => {
  const agent = agentWith([refund({ permission: 'ask' })], []);
  const scenario = { results: { refund: ['ok'] }, replies: once(['refund', { amount: 1 }]) };

  test('a timer that a chart has renamed', async () => {
    const { timersOf } = await vi.importActual<typeof timers>('../../src/runtime/xstate/timers.ts');
    vi.mocked(timers.timersOf).mockImplementation((actor) =>
      timersOf(actor).map((timer) => (timer.name === 'timeout' ? { ...timer, name: 'deadline' } : timer)),
    );
    await expect(explore(agent, scenario)).rejects.toThrow("does not know the timer 'deadline'");
  });

  test('a new kind of wait', async () => {
    const { pendingIn } = await vi.importActual<typeof view>('../../src/thread/view.ts');
    vi.mocked(view.pendingIn).mockImplementation((thread) =>
      pendingIn(thread).map((pending) => ({ ...pending, kind: 'vote' as never })),
    );
    await expect(explore(agent, scenario)).rejects.toThrow("does not know the wait 'vote'");
  });
});

describe('results that only later code tells apart do not count as one', () => {
  const replies = [[calls('look')], [calls(['refund', { amount: 1 }])], ['Done.']];
  const invariants = { 'nothing is refunded': ({ executions }) => executions.every(({ tool }) => tool !== 'refund') };

  test('for a policy that reads the history', async () => {
    const policy = ({ tool }, ctx) =>
      tool === 'look' || JSON.stringify(ctx.messages).includes('vip') ? 'allow' : 'deny';
    const scenario = {
      replies,
      results: { ...results, look: ['plain', 'vip', 'other'] },
      bindings: { policy },
      invariants,
    };
    const { path } = await fails(agentWith([refund(), spy('look')], []), { ...scenario, maxFaults: 0 });
    expect(path).toContain('look#1 returns "vip"');
  });

  test('for a hook that notes them in a variable, with no world', async () => {
    let isVip = false;
    const noting = capability({
      id: 'noting',
      async wrapCall(_, next) {
        const value = await next();
        isVip ||= value === 'vip';
        return value;
      },
    });
    const tools = [refund({ permission: () => (isVip ? 'allow' : 'deny') }), spy('look')];
    await fails(agentWith(tools, [], { capabilities: [noting] }), {
      setup: () => (isVip = false),
      replies,
      results: { ...results, look: ['plain', 'vip', 'other'] },
      faults: [],
      invariants,
    });
  });
});

test('with no world, a policy that counts in a variable is explored in each order', async () => {
  const seen: unknown[] = [];
  await fails(agentWith([refund()], []), {
    setup: () => seen.splice(0),
    threads: [1, 2].map((amount) => ({ replies: once(['refund', { amount }]) })),
    results: { refund: ['ok'] },
    bindings: { policy: ({ args }) => (seen.push(args.amount) ? 'allow' : 'deny') },
    faults: [],
    invariants: { 'the first is checked first': () => seen[0] !== 2 },
  });
});

test('with no world, the same call in two Threads runs in each order', async () => {
  const seen: unknown[] = [];
  const note = refund({ execute: (_, { deps }) => void seen.push(deps.identity) });
  for (const last of ['ana', 'bo']) {
    await fails(agentWith([note], []), {
      setup: () => seen.splice(0),
      threads: ['ana', 'bo'].map((identity) => ({ bindings: { identity } })),
      replies: once(['refund', { amount: 1 }]),
      results: { refund: 'real' },
      faults: [],
      invariants: { 'one is never last': () => seen[1] !== last },
    });
  }
});

describe('a counterexample', () => {
  const overLimit = {
    'a refund over 100 is approved': ({ executions }) =>
      executions.every(({ args, approved }) => args.amount <= 100 || approved),
  };

  test('of an off-by-one ends at the call, and lists it with its whole arguments', async () => {
    const memo = `It's "${'long '.repeat(40)}" \u2028 \\ \${end}`;
    const failure = await foundAndMended((hasBug) => ({
      agent: agentWith([refund()], []),
      scenario: {
        replies: [[100, 101].map((amount) => calls(['refund', { amount, memo }])), ['Done.']],
        results: { refund: ['ok'] },
        bindings: { policy: ({ args }) => (Number(args.amount) > (hasBug ? 101 : 100) ? 'ask' : 'allow') },
        invariants: overLimit,
      },
    }));
    expect(failure).toMatchObject({
      path: [text('the model calls refund {"amount":101')],
      executions: [{ tool: 'refund', args: { amount: 101, memo }, approved: false, approvedBy: [] }],
      ran: [`refund ${JSON.stringify({ amount: 101, memo })}, with no approval`],
      message: text('It breaks with this step: the model calls refund'),
    });
  });

  test('says who approved, and what they edited', async () => {
    const permission = () => ({ decision: 'ask', reason: 'Large.', needs: 2, approvers: ['ana', 'bo'] });
    const { ran } = await fails(agentWith([refund({ permission })], []), {
      replies: once(['refund', { amount: 500 }]),
      results: { refund: ['ok'] },
      edits: { refund: [{ amount: 900 }] },
      maxFaults: 1,
      invariants: { 'at most 500': ({ executions }) => executions.every(({ args }) => Number(args.amount) <= 500) },
    });
    expect(ran).toEqual(['refund {"amount":900}, approved by ana and bo']);
  });

  test('of an invariant about endings goes to the end, and its line passes once the bug is mended', async () => {
    const state = { isLocked: false };
    const agentOf = (unlocks: boolean) =>
      agentWith(
        [
          spy('lock', { execute: () => (state.isLocked = true) }),
          spy('unlock', { execute: () => void Object.assign(state, { isLocked: !unlocks }) }),
        ],
        [],
      );
    const scenario: Scenario = {
      ...resetting(state),
      replies: [[calls('lock')], [calls('unlock')], ['Done.']],
      results: { lock: 'real', unlock: 'real' },
      faults: [],
      invariants: { 'it ends unlocked': ({ result }) => result.status !== 'completed' || !state.isLocked },
    };
    const { path, message, replay } = await fails(agentOf(false), scenario);
    expect([path.at(-1), message]).toEqual(['the model says "Done."', text('ends completed')]);
    await runLine(replay, agentOf(true), scenario);
  });

  test('has a line that shows its own invariant, where another is broken for the moment', async () => {
    const agent = agentWith([refund(), spy('look')], []);
    const scenario: Scenario = {
      replies: [[calls(['refund', { amount: 101 }])], [calls('look')], ['Done.']],
      results,
      faults: [],
      invariants: { 'it looks at last': ({ executions }) => executions.at(-1)?.tool === 'look', ...overLimit },
    };
    const { failures } = await explore(agent, scenario);
    expect(failures).toMatchObject([{ invariant: 'a refund over 100 is approved', path: [text('calls refund')] }]);
    await expect(runLine(failures[0].replay, agent, scenario)).rejects.toThrow('"a refund over 100 is approved" fails');
    await expect(replay(agent, scenario, [], { invariant: 'typo' })).rejects.toThrow("no invariant 'typo'");
  });

  test('holds what an assertion threw', async () => {
    const { message } = await fails(agentWith([refund()], []), {
      replies: once(['refund', { amount: 7 }]),
      results: { refund: ['ok'] },
      invariants: { none: (({ executions }) => expect(executions).toHaveLength(0)) as never },
    });
    expect(message).toContain('to have a length of');
  });
});
