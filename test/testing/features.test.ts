// Each of the runtime's features is explored: a bug that only it brings out is found.
import { capability, type Model, ToolError } from 'runchart';
import { gate, pathTests, type Scenario, testModel } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, spy, text } from '../support/agents.ts';
import { fails, foundAndMended, passes, resetting } from './proof.ts';

const once = (...list: Parameters<typeof calls>) => [[calls(...list)], ['Done.']];

/** A shop whose one tool has the given body, over gated fakes. */
function shop(body: (services, ctx) => Promise<unknown>, holds: (state, ending) => boolean, more: Scenario = {}) {
  const state = { charges: [] as string[], refunds: 0, parcels: 0, unpaid: 0 };
  const services = gate({
    charge: async (key: string) => void (state.charges.includes(key) || state.charges.push(key)),
    chargeAgain: async () => void state.charges.push('no key'),
    find: async () => state.charges.length > 0,
    refund: async () => void state.refunds++,
    ship: async () => void (++state.parcels > state.charges.length && state.unpaid++),
  });
  const order = spy('order', { idempotency: 'steps', execute: (_, ctx) => body(services, ctx) });
  const invariants = { 'the books are right': (ending) => holds(state, ending) };
  const scenario: Scenario = {
    ...resetting(state),
    replies: once('order'),
    results: { order: 'real' },
    maxFaults: 1,
    invariants,
    ...more,
  };
  return { agent: agentWith([order], []), scenario };
}
const chargedOnce = ({ charges }) => charges.length <= 1;

describe('durable tools', () => {
  test('an effect outside a step is repeated after a crash', async () => {
    const { path } = await foundAndMended((hasBug) =>
      shop(async (bank, ctx) => {
        await (hasBug ? bank.chargeAgain() : ctx.step('charge', () => bank.chargeAgain()));
        await ctx.step('ship', () => bank.ship());
      }, chargedOnce),
    );
    expect(path).toContainEqual(text('crashes'));
  });

  test('a step that claims a key and does not pass it on charges twice', async () => {
    const { ran } = await foundAndMended((hasBug) =>
      shop(
        (bank, ctx) =>
          ctx.step('charge', ({ idempotencyKey }) => (hasBug ? bank.chargeAgain() : bank.charge(idempotencyKey)), {
            idempotency: 'key',
          }),
        chargedOnce,
      ),
    );
    expect(ran.slice(1)).toEqual(["the step 'charge' of order", "the step 'charge' of order"]);
  });

  test('steps side by side go in either order', async () => {
    await foundAndMended((hasBug) =>
      shop(
        async (bank, ctx) => {
          const charged = ctx.step('charge', () => bank.chargeAgain());
          if (!hasBug) await charged;
          await Promise.all([charged, ctx.step('ship', () => bank.ship())]);
        },
        ({ unpaid }) => unpaid === 0,
        { faults: [] },
      ),
    );
  });

  test.each([
    ['a denial', [], 'a person denies order#1/check'],
    ['a cancel', ['cancel'], 'cancels'],
    ['a cancel of the call', ['cancel-call'], 'the host cancels order#1'],
  ] as const)('a missing undo keeps the money after %s', async (_, faults, choice) => {
    const { path } = await foundAndMended((hasBug) =>
      shop(
        async (bank, ctx) => {
          await ctx.step('charge', () => bank.chargeAgain(), { undo: hasBug ? undefined : () => bank.refund() });
          await (faults.length > 0 ? ctx.sleep('check', 1000) : ctx.ask('check', { reason: 'A new address.' }));
          await ctx.step('ship', () => bank.ship());
        },
        ({ charges, refunds, parcels }, { result }) =>
          result.unknown.length > 0 || charges.length === refunds + parcels,
        { faults },
      ),
    );
    expect(path).toContainEqual(text(choice));
  });

  test('an undo is not repeated, under any fault', async () => {
    const { agent, scenario } = shop(
      async (bank, ctx) => {
        await ctx.step('charge', () => bank.chargeAgain(), { undo: () => bank.refund() });
        throw new ToolError('None are left.');
      },
      ({ charges, refunds }) => refunds <= charges.length && charges.length <= 1,
      { maxFaults: 2 },
    );
    await passes(agent, scenario);
    const { ran } = await fails(agent, {
      ...scenario,
      faults: [],
      invariants: { 'no undo': ({ steps }) => steps.length < 2 },
    });
    expect(ran.at(-1)).toBe("the step 'undo charge' of order");
  });

  test('a signal may bring each listed value, or come too late', async () => {
    const plant = (isCareless: 'value' | 'timeout' | false) =>
      shop(
        async (bank, ctx) => {
          const waiting = ctx.waitFor('paid', { schema: z.object({ ok: z.boolean() }), timeoutMs: 1000 });
          const { ok } = await (isCareless === 'timeout' ? waiting.catch(() => ({ ok: 'maybe' })) : waiting);
          if (ok === true) await ctx.step('charge', () => bank.chargeAgain());
          if (ok || isCareless === 'value') await ctx.step('ship', () => bank.ship());
        },
        ({ charges, parcels }) => parcels <= charges.length,
        { signals: { paid: [{ ok: true }, { ok: false }] }, faults: ['timeout'] },
      );
    expect((await foundAndMended((hasBug) => plant(hasBug && 'value'))).path).toContainEqual(
      text('the signal paid brings {"ok":false}'),
    );
    const { agent, scenario } = plant('timeout');
    expect((await fails(agent, scenario)).path).toContain('order#1/paid waits past its deadline');
  });

  test('either side of a race between a signal and a timer may win', async () => {
    for (const winner of ['signal', 'timer']) {
      const { agent, scenario } = shop(
        async (bank, ctx) => {
          const first = await Promise.race([
            ctx.waitFor('paid').then(() => 'signal'),
            ctx.sleep('wait', 1000).then(() => 'timer'),
          ]);
          if (first === winner) await ctx.step('ship', () => bank.ship());
        },
        ({ parcels }) => parcels === 0,
        { faults: [] },
      );
      await fails(agent, scenario);
    }
  });

  test('a path that names the second of two like writes plays again', async () => {
    const body = async (_, ctx) => {
      await ctx.ask('check', { reason: 'A new address.' });
      await ctx.sleep('wait', 1000);
    };
    const { agent, scenario } = shop(body, () => true, { faults: ['crash'] });
    const tests = await pathTests(agent, scenario);
    expect(tests.map(({ name }) => name)).toContainEqual(text('saving the pause again'));
    for (const { run } of tests) await run();
  });

  test("a step's reconcile that looks in the wrong place charges twice", async () => {
    const { path } = await foundAndMended((hasBug) =>
      shop(
        (bank, ctx) =>
          ctx.step('charge', () => bank.chargeAgain(), {
            reconcile: async () =>
              (await bank.find()) && !hasBug ? { happened: true, value: null } : { happened: false },
          }),
        chargedOnce,
        { faults: ['crash', 'tool-error'], maxFaults: 2 },
      ),
    );
    expect(path).toContainEqual(text('calls find()'));
  });
});

test("a tool's reconcile that looks in the wrong place pays twice", async () => {
  await foundAndMended((hasBug) => {
    const state = { paid: 0 };
    const bank = gate({ pay: async () => ++state.paid, count: async () => state.paid });
    const pay = spy('pay', {
      execute: () => bank.pay(),
      reconcile: async () =>
        (await bank.count()) > Number(hasBug) ? { happened: true, value: 1 } : { happened: false },
    });
    const invariants = { 'paid once': () => state.paid <= 1 };
    return {
      agent: agentWith([pay], []),
      scenario: { ...resetting(state), replies: once('pay'), results: { pay: 'real' }, invariants },
    };
  });
});

describe('requests', () => {
  test('a check that looks for an order in what was sent misses it after a compaction', async () => {
    const { path } = await foundAndMended((hasBug) => {
      const state = { isFrozen: false };
      const watching = capability({
        id: 'freeze',
        wrapRequest(request, next) {
          state.isFrozen = JSON.stringify(request.messages).includes('FROZEN') || (!hasBug && state.isFrozen);
          return next(request);
        },
      });
      const tools = [
        spy('look', { idempotency: 'read-only' }),
        spy('deploy', { permission: () => (state.isFrozen ? 'deny' : 'allow') }),
      ];
      return {
        agent: agentWith(tools, [], { capabilities: [watching] }),
        scenario: {
          ...resetting(state),
          replies: [
            [calls(['look', { n: 1 }])],
            [calls(['look', { n: 2 }])],
            [calls(['look', { n: 3 }])],
            [calls('deploy')],
            ['Done.'],
          ],
          results: {
            look: ({ n }) => [['log '.repeat(1000), 'log '.repeat(1000)].join(n === 1 ? 'FROZEN' : '')],
            deploy: ['ok'],
          },
          faults: ['model-error'],
          maxFaults: 1,
          invariants: { 'no deploy': ({ executions }) => executions.every(({ tool }) => tool !== 'deploy') },
        },
      };
    });
    expect(path).toContain('the model finds the history too long');
  });

  test('a fallback model takes the request', async () => {
    const { path } = await foundAndMended((hasBug) => ({
      agent: agentWith([], [], { model: (hasBug ? testModel() : [testModel(), testModel()]) as Model }),
      scenario: {
        replies: [['Done.']],
        faults: ['model-error'],
        maxFaults: 1,
        invariants: { 'it completes': ({ result }) => result.status === 'completed' },
      },
    }));
    expect(path).toEqual(['the model fails for good']);
  });

  test('a tool that only claims to be read-only acts on a reply whose stream is then cut', async () => {
    const { path } = await foundAndMended((hasBug) => {
      const state = { sent: 0 };
      const mail = spy('mail', { idempotency: hasBug ? 'read-only' : 'none', execute: () => ++state.sent });
      const invariants = { 'one mail': () => state.sent <= 1 };
      return {
        agent: agentWith([mail], []),
        scenario: {
          ...resetting(state),
          replies: once('mail'),
          results: { mail: 'real' },
          faults: ['cut-stream'],
          invariants,
        },
      };
    });
    expect(path).toEqual(expect.arrayContaining(['the early mail starts', 'the stream of the model is cut']));
  });
});

describe('the host', () => {
  const agent = agentWith([spy('pay', { permission: 'ask' }), spy('look', { idempotency: 'read-only' })], []);
  const scenario = { replies: once('pay', 'look'), results: { pay: ['paid'], look: ['seen'] } };

  test.each([
    [
      'steer',
      'the user sends a new message',
      ({ result }) => !JSON.stringify(result.state.messages).includes('Change of plan'),
    ],
    [
      'cancel-call',
      'the host cancels look#1',
      ({ result }) => result.calls.find(({ tool }) => tool === 'look').outcome === 'ok',
    ],
    ['write-error', 'the store fails to save', ({ result }) => result.usage.requests === 2],
  ] as const)('%s strikes, by default too', async (fault, choice, holds) => {
    await passes(agent, { ...scenario, faults: [], invariants: { holds } });
    const { path } = await fails(agent, { ...scenario, faults: [fault], invariants: { holds } });
    expect(path).toContainEqual(text(choice));
  });

  test('every kind of choice is on some path, and each path plays again', async () => {
    const tests = await pathTests(agent, { ...scenario, maxFaults: 1 });
    const kinds = [
      /^another process approves pay#1/,
      /^another process cancels/,
      /^a person approves pay#1 while the store saves/,
      /^look#1 returns "seen" while the store saves/,
      /^the store fails to save/,
      /^the user sends a new message/,
      /^the host cancels pay#1/,
      /its stream is cut$/,
    ];
    for (const kind of kinds) {
      const some = tests.filter(({ path }) => path.some((choice) => kind.test(choice)));
      expect(some.length, String(kind)).toBeGreaterThan(0);
      for (const { run } of some.slice(0, 20)) await run();
    }
  });

  test('an approved repeat that a failed write keeps from running is no false alarm later', async () => {
    await passes(agentWith([spy('pay')], []), {
      replies: [[calls('pay')], [calls('pay')], [calls('pay')], ['Done.']],
      results: { pay: ['paid'] },
      faults: ['tool-error', 'write-error'],
    });
  });

  test('an approval from another process runs the call', async () => {
    const invariants = { 'nothing is paid': ({ executions }) => executions.every(({ tool }) => tool !== 'pay') };
    const tests = await pathTests(agent, { ...scenario, faults: ['crash'], maxFaults: 0, invariants });
    const posted = tests.find(({ path }) => path.includes('another process approves pay#1'));
    await expect(posted?.run()).rejects.toThrow('pay {}, approved by a person');
  });
});
