import { capability, memoryStore, ToolError } from 'runchart';
import { describe, expect, test, vi } from 'vitest';
import { agentWith, calls, spy, text } from '../support/agents.ts';
import { never } from '../support/clock.ts';
import { approve, outcomes, refusal, resolve, resume, viaJson } from '../support/runs.ts';
import { connectionTo } from '../support/stores.ts';
import { chargeAskShip, ordering } from './orders.ts';

describe.each([
  ['with a store', memoryStore],
  ['with no store', () => undefined],
])('%s', (_, newStore) => {
  test.each([0.5 + 60_000, 40 * 86_400_000, Number.MAX_SAFE_INTEGER, 1e300, Infinity])(
    'a timer of %d ms waits, and can be read again',
    async (ms) => {
      const { agent } = ordering((ctx) => ctx.sleep('long', ms), newStore());
      const again = await resume(agent, await agent.run('Order.'), []);
      expect([again.status, again.pending[0]?.kind]).toEqual(['suspended', 'timer']);
    },
  );

  test.each([
    [undefined],
    [null],
    [Number.NaN],
    [10n],
    [new Map([[1, 2]])],
    ['\ud800'],
    [{ a: undefined }],
    [new Uint8Array(2)],
    [-0],
  ])('a step that gives %o gives the same after a pause', async (value) => {
    const seen: unknown[] = [];
    const { agent } = ordering(async (ctx) => {
      seen.push(await ctx.step('get', () => value));
      await ctx.ask('ok', { reason: 'Go on?' });
    }, newStore());
    const first = await agent.run('Order.');
    expect(outcomes(await resume(agent, first, [approve(first.pending[0])]))).toEqual(['ok']);
    expect(seen[1]).toStrictEqual(seen[0]);
  });

  test('a policy that denies the call after its pause has it undone', async () => {
    const { agent, log } = ordering(chargeAskShip, newStore());
    const first = await agent.run('Order.', { bindings: { policy: () => 'allow' } });
    const done = await resume(agent, first, [approve(first.pending[0])], { bindings: { policy: () => 'deny' } });
    expect([outcomes(done), log]).toEqual([['denied'], ['charge', 'refund']]);
  });

  test.each([
    ['has a bug', () => Promise.reject(new TypeError('A bug.'))],
    ['runs out of time', never],
  ])('a body that %s between steps is undone', async (_, between) => {
    const { agent, log } = ordering(
      async (ctx, did) => {
        await ctx.step('charge', did('charge'), { undo: did('refund') });
        await between();
      },
      newStore(),
      { timeoutMs: 200 },
    );
    expect([outcomes(await agent.run('Order.')), log]).toEqual([['failed'], ['charge', 'refund']]);
  });

  test('a credential that cannot be had after a pause loses no undo', async () => {
    const managed = { id: 'order', effects: 'write', credentials: ['bank'] };
    const { agent, log } = ordering(chargeAskShip, newStore(), { managed, permission: 'allow' });
    const bindings = { credentials: () => ({ value: 'token' }) };
    const first = await agent.run('Order.', { bindings });
    const second = await resume(agent, first, [approve(first.pending[0])]);
    const third = await resume(agent, second, [], { bindings });
    expect([third.unknown, log]).toEqual([[], ['charge', 'refund']]);
  });

  test("a credential in a step's error is saved nowhere", async () => {
    const managed = { id: 'order', effects: 'write', credentials: ['bank'] };
    const { agent } = ordering(
      async (ctx) => {
        const refuse = () => Promise.reject(new ToolError(`Bad token ${ctx.credentials.bank}.`));
        await ctx.step('a', () => {}, { undo: refuse });
        await ctx.step('b', refuse);
      },
      newStore(),
      { managed, permission: 'allow' },
    );
    const done = await agent.run('Order.', { bindings: { credentials: () => ({ value: 'token-0123456789' }) } });
    expect(done.warnings).toHaveLength(1);
    expect(JSON.stringify([done.state, done.warnings, done.calls[0]?.error?.message])).not.toContain('token-0123');
  });

  test('a hook that refuses the call after its pause has it undone', async () => {
    let runs = 0;
    const hook = capability({
      id: 'hook',
      wrapCall: (_, next) => (runs++ ? Promise.reject(new Error('No.')) : next()),
    });
    const { agent, log } = ordering(chargeAskShip, newStore(), {}, { capabilities: [hook] });
    const first = await agent.run('Order.');
    expect([outcomes(await resume(agent, first, [approve(first.pending[0])])), log]).toEqual([
      ['failed'],
      ['charge', 'refund'],
    ]);
  });

  test('an edit needs its own quorum, and only the edit runs', async () => {
    const pay = spy('pay');
    const agent = agentWith([pay], [calls(['pay', { amount: 1 }])], { store: newStore() });
    const bindings = { policy: () => ({ decision: 'ask' as const, needs: 2 }) };
    let last = await agent.run('Pay.', { bindings });
    for (const more of [{ by: 'ana' }, { by: 'ben', args: { amount: 9 } }, { by: 'ben' }]) {
      last = await resume(agent, last, [approve(last.pending[0], more)], { bindings });
      expect(pay.runs).toEqual([]);
    }
    expect(last.pending).toMatchObject([{ args: { amount: 9 }, approvedBy: ['ben'] }]);
    await resume(agent, last, [approve(last.pending[0], { by: 'ana' })], { bindings });
    expect(pay.runs).toEqual([{ amount: 9 }]);
  });

  test('a step that cancels its own Run is undone like any other', async () => {
    const stop = new AbortController();
    const { agent, log } = ordering(async (ctx, did) => {
      await ctx.step('charge', () => stop.abort(), { undo: did('refund') });
      await ctx.step('ship', did('ship'));
    }, newStore());
    const done = await agent.run('Order.', { signal: stop.signal });
    expect([done.status, outcomes(done), done.unknown, log]).toEqual(['cancelled', ['cancelled'], [], ['refund']]);
  });

  test('a thousand steps are undone, and the Thread can be read again', async () => {
    const { agent, log } = ordering(async (ctx, did) => {
      for (let index = 0; index < 1000; index++) await ctx.step(`${index}`, did('do'), { undo: did('undo') });
      throw new ToolError('No.');
    }, newStore());
    const { state } = await agent.run('Order.');
    expect([(await agent.run('Well?', { state: viaJson(state) })).status, log.length]).toEqual(['completed', 2000]);
  });
});

test('a timer that is too long for a database is never due', async () => {
  const delays = new Set<unknown>();
  const store = connectionTo(memoryStore(), ({ dueInMs }) => delays.add(dueInMs));
  await ordering((ctx) => ctx.sleep('long', Number.MAX_VALUE), store).agent.run('Order.');
  expect([...delays]).toEqual([undefined]);
});

test('a remembered approval does not answer for a repeat of an unknown call', async () => {
  const pay = spy('pay', { permission: 'ask', execute: () => Promise.reject(new Error('socket hang up')) });
  const agent = agentWith([pay], [calls('pay'), calls('pay')], { store: memoryStore() });
  const first = await agent.run('Pay.');
  const second = await resume(agent, first, [{ ...approve(first.pending[0]), remember: true } as never]);
  expect([second.status, pay.runs.length]).toEqual(['suspended', 1]);
});

test('cancelling a Thread that ended with an unknown step keeps its body from going on', async () => {
  const store = memoryStore();
  const { agent, log } = ordering(async (ctx, did) => {
    await ctx.step('reserve', did('reserve'), { undo: did('release') });
    await ctx.step('charge', did('charge', new Error('socket hang up')), { undo: did('refund') });
    await ctx.step('ship', did('ship'));
  }, store);
  const { unknown } = await agent.run('Order.', { threadId: 't' });
  await agent.cancel('t');
  await agent.run({ answers: [resolve(unknown[0], null)] }, { threadId: 't' });
  expect(log).toEqual(['reserve', 'charge', 'release', 'refund']);
});

describe('a passed state', () => {
  test('that is replayed is refused at its next step, which stops cleanly', async () => {
    const { agent, log } = ordering(async (ctx, did) => {
      await ctx.step('charge', did('charge', new Error('socket hang up')));
      await ctx.step('ship', did('ship'));
    });
    const first = await agent.run('Order.');
    const events: string[] = [];
    const inspect = (seen: object) => void ('event' in seen && events.push((seen.event as Event).type));
    await resume(agent, first, [resolve(first.unknown[0], 1)]);
    const { error } = await resume(agent, first, [resolve(first.unknown[0], 1)], { inspect });
    expect([error?.code, log]).toEqual(['conflict', ['charge', 'ship']]);
    expect(events).not.toContain('xstate.error.actor.step');
  });

  test('that says a question was approved is not believed', async () => {
    const { agent, log } = ordering(chargeAskShip);
    const { state } = await agent.run('Order.');
    const answer = '"answer":{"type":"approve","at":1},"for":"approval"';
    const forged = JSON.parse(JSON.stringify(state).replace('"for":"approval"', answer));
    expect(forged).not.toEqual(state);
    expect([(await agent.run({ answers: [] }, { state: forged })).status, log]).toEqual(['suspended', ['charge']]);
  });

  test('from another process goes on only with a claim, and then once', async () => {
    const keys = new Set<string>();
    const claim = vi.fn(async (key: string) => !keys.has(key) && keys.add(key).has(key));
    const { agent, log } = ordering(chargeAskShip);
    const paused = await agent.run('Order.');
    const foreign = { ...paused, state: { ...paused.state, pausedIn: 'elsewhere' } };
    const goOn = (each: typeof agent) => resume(each, foreign, [approve(paused.pending[0])]);
    expect((await refusal(goOn(agent))).message).toEqual(text('unsafe to repeat'));
    const rivals = await Promise.allSettled([goOn(agent.with({ claim })), goOn(agent.with({ claim }))]);
    expect([rivals.map(({ status }) => status), log]).toEqual([
      ['fulfilled', 'rejected'],
      ['charge', 'ship'],
    ]);
  });
});
