import { forkState, memoryStore, ToolError } from 'runchart';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, shown, spy, text, told } from '../support/agents.ts';
import { gate, never } from '../support/clock.ts';
import { approve, deny, outcomes, refusal, reject, resolve, resume, watch } from '../support/runs.ts';
import { connectionTo } from '../support/stores.ts';
import { chargeAskShip, ordering } from './orders.ts';

const lost = () => new Error('socket hang up');

describe.each([
  ['with a store', memoryStore],
  ['with no store', () => undefined],
])('%s', (_, newStore) => {
  test('a question in the middle of a tool repeats nothing that came before it', async () => {
    const { agent, log } = ordering(chargeAskShip, newStore());
    const paused = await agent.run('Order.');
    expect(paused.pending).toMatchObject([
      { kind: 'approval', name: 'ok', tool: 'order', details: { charge: { id: 'ch_1' } } },
    ]);
    const done = await resume(agent, paused, [approve(paused.pending[0])]);
    expect([done.status, done.calls[0]?.value, log]).toEqual(['completed', { id: 'ch_1' }, ['charge', 'ship']]);
    expect((await refusal(resume(agent, paused, [approve(paused.pending[0])]))).code).toBe('conflict');
  });

  test('a denial undoes what was done, and the call ends once', async () => {
    const { agent, log } = ordering(chargeAskShip, newStore());
    const paused = await agent.run('Order.');
    const done = await resume(agent, paused, [deny(paused.pending[0], 'No stock.')]);
    expect([outcomes(done), log]).toEqual([['failed'], ['charge', 'refund']]);
    expect(told(agent)).toEqual([text(/No stock.*Done, and then undone: charge\./)]);
  });

  test('a new prompt over the question undoes too', async () => {
    const { agent, log } = ordering(chargeAskShip, newStore());
    const { state } = await agent.run('Order.');
    const done = await agent.run('Never mind.', { state });
    expect([done.status, outcomes(done), log]).toEqual(['completed', ['cancelled'], ['charge', 'refund']]);
  });

  test('a cancelled Run undoes before it ends', async () => {
    const { agent, log } = ordering(chargeAskShip, newStore());
    const run = await watch(agent.start('Order.'));
    await vi.waitFor(() => expect(run.of('paused')).toHaveLength(1));
    run.send({ type: 'cancel' });
    const done = await run.result;
    expect([done.status, outcomes(done), log]).toEqual(['cancelled', ['cancelled'], ['charge', 'refund']]);
    expect(done.state.isCancelling).toBeUndefined();
    expect(run.of('call-end')).toHaveLength(1);
  });

  test('an unknown step makes its call unknown, and settling it lets the body go on', async () => {
    const { agent, log } = ordering(async (ctx, did) => {
      const charge = await ctx.step('charge', did('charge', lost()));
      await ctx.step('ship', did(`ship ${charge}`));
      return 'shipped';
    }, newStore());
    const first = await agent.run('Order.');
    expect([first.status, outcomes(first)]).toEqual(['completed', ['unknown']]);
    expect(first.unknown).toMatchObject([{ step: 'charge', callId: first.calls[0]?.id }]);
    const done = await resume(agent, first, [resolve(first.unknown[0], 'ch_9')]);
    expect([done.status, outcomes(done), done.unknown, log]).toEqual([
      'completed',
      ['ok'],
      [],
      ['charge', 'ship ch_9'],
    ]);
    expect(shown(agent)).toContain('It took effect. Its result: shipped');
    await resume(agent, first, [resolve(first.unknown[0], 'ch_9')]).catch(() => {});
    expect(log).toHaveLength(2);
  });

  test('a rejected step fails in the body, which undoes the earlier ones', async () => {
    const { agent, log } = ordering(async (ctx, did) => {
      await ctx.step('a', did('a'), { undo: did('undo a') });
      await ctx.step('b', did('b'), { undo: did('undo b') });
      await ctx.step('c', did('c', lost()), { undo: did('undo c') });
    }, newStore());
    const first = await agent.run('Order.');
    const done = await resume(agent, first, [reject(first.unknown[0], 'Not at the bank.')]);
    expect([outcomes(done), log]).toEqual([['failed'], ['a', 'b', 'c', 'undo b', 'undo a']]);
  });

  test('timers and signals, one of which comes early', async () => {
    const { agent } = ordering(async (ctx) => {
      await ctx.sleep('cool-off', 30);
      return [await ctx.waitFor('packed'), await ctx.waitFor('delivered', { schema: z.coerce.date() })];
    }, newStore());
    const run = await watch(agent.start('Order.'));
    await run.send({ type: 'signal', name: 'packed', value: 1 });
    await vi.waitFor(() =>
      expect(run.of('paused').at(-1)?.pending).toMatchObject([{ kind: 'event', name: 'delivered' }]),
    );
    await run.send({ type: 'signal', name: 'delivered', value: 'no date' });
    await vi.waitFor(() => expect(run.of('warning')).toHaveLength(1));
    await run.send({ type: 'signal', name: 'delivered', value: '2027-01-02' });
    expect((await run.result).calls[0]?.value).toEqual([1, new Date('2027-01-02')]);
  });

  test('a race is decided the same way every time that the body runs', async () => {
    const { agent, log } = ordering(async (ctx, did) => {
      const winner = await Promise.race([
        ctx.waitFor('paid').then(() => 'paid'),
        ctx.sleep('late', 0).then(() => 'late'),
      ]);
      await ctx.step(`after ${winner}`, did(winner));
      await ctx.ask('close', { reason: 'Close it?' });
      await ctx.ask('really', { reason: 'Really?' });
      return winner;
    }, newStore());
    const first = await agent.run('Order.');
    const second = await resume(agent, first, [resolve(first.pending[0], null), approve(first.pending[1])]);
    const done = await resume(agent, second, [approve(second.pending[0])]);
    expect([done.calls[0]?.value, log]).toEqual(['late', ['late']]);
  });

  test("a call's own approval outlasts a pause inside it", async () => {
    const { agent, log } = ordering(chargeAskShip, newStore(), { permission: 'ask' });
    const first = await agent.run('Order.');
    const second = await resume(agent, first, [approve(first.pending[0])]);
    expect((await resume(agent, second, [approve(second.pending[0])])).status).toBe('completed');
    expect(log).toEqual(['charge', 'ship']);
  });
});

test('a crash after the charge neither charges again nor leaves the order unshipped', async () => {
  const store = memoryStore();
  let isDead = false;
  const mortal = connectionTo(store, () => isDead && never(), { leaseMs: 30 });
  const reached = gate();
  const body =
    (between: () => unknown): Parameters<typeof ordering>[0] =>
    async (ctx, did) => {
      await ctx.step('charge', did('charge'));
      await between();
      await ctx.step('ship', did('ship'));
    };
  const doomed = ordering(
    body(() => new Promise(() => reached.open())),
    mortal,
  );
  doomed.agent.run('Order.', { threadId: 't' });
  await reached.opened;
  isDead = true;
  await vi.waitFor(async () => expect((await store.get('t'))?.status).toBe('crashed'));
  const next = ordering(
    body(() => {}),
    store,
  );
  expect((await next.agent.run({ answers: [] }, { threadId: 't' })).status).toBe('completed');
  expect([doomed.log, next.log]).toEqual([['charge'], ['ship']]);
});

test('a body that no longer fits repeats nothing, and goes on once it fits again', async () => {
  const store = memoryStore();
  const old = ordering(chargeAskShip, store);
  const paused = await old.agent.run('Order.', { threadId: 't' });
  const renamed = ordering((ctx, did) => ctx.step('pay', did('pay')), store);
  const astray = await resume(renamed.agent, paused, [approve(paused.pending[0])]);
  expect(astray.calls[0]?.error).toMatchObject({ code: 'steps_changed', message: text(/'charge'.*'pay'/) });
  expect([renamed.log, astray.unknown.length]).toEqual([[], 1]);
  expect(outcomes(await old.agent.run({ answers: [] }, { threadId: 't' }))).toEqual(['ok']);
  expect(old.log).toEqual(['charge', 'ship']);
});

test.each([
  ['a name used twice', 2, () => 'same', /uses the name 'same' twice/],
  ['more than 1,000 steps', 1001, (index: number) => `step ${index}`, /limit of 1000/],
])('%s is a clear error', async (_, count, nameOf, message) => {
  const { agent, log } = ordering(async (ctx, did) => {
    for (let index = 0; index < count; index++) await ctx.step(nameOf(index), did('work'));
  });
  const { calls } = await agent.run('Order.');
  expect([calls[0]?.outcome, calls[0]?.error?.message, log.length]).toEqual(['failed', text(message), count - 1]);
});

test('steps run side by side, and a failure waits for the others before it undoes them', async () => {
  const slow = gate();
  const { agent, log } = ordering((ctx, did) =>
    Promise.all([
      ctx.step('slow', () => slow.opened.then(did('slow')), { undo: did('undo slow') }),
      ctx.step('fails', () => {
        setTimeout(slow.open, 5);
        return did('fails', new ToolError('No.'))();
      }),
    ]),
  );
  expect(outcomes(await agent.run('Order.'))).toEqual(['failed']);
  expect(log).toEqual(['fails', 'slow', 'undo slow']);
});

test('a value that is too large to save leaves its step for the host to settle', async () => {
  const { agent } = ordering((ctx) => ctx.step('big', () => 'x'.repeat(70_000)));
  const { unknown, calls } = await agent.run('Order.');
  expect([unknown[0]?.step, calls[0]?.error?.message]).toEqual(['big', text('over the limit of 65536')]);
});

test('a fork neither goes on with a body nor undoes it', async () => {
  const { agent, log } = ordering(chargeAskShip);
  const { state } = await agent.run('Order.');
  expect((await agent.run('Go on.', { state: forkState(state) })).status).toBe('completed');
  expect(log).toEqual(['charge']);
});

describe('reconcile', () => {
  test('a call that happened ends ok, and one that did not is tried again under its key', async () => {
    const keys: string[] = [];
    const verdicts = [{ happened: false }, { happened: true, value: 'found' }] as const;
    const pay = spy('pay', {
      execute: (_, ctx) => {
        keys.push(ctx.idempotencyKey);
        return Promise.reject(lost());
      },
      reconcile: () => verdicts[keys.length - 1],
    });
    const done = await agentWith([pay], [calls('pay')], { recovery: { baseDelayMs: 1 } }).run('Pay.');
    expect([done.calls[0]?.value, done.unknown, keys]).toEqual(['found', [], [keys[0], keys[0]]]);
  });

  test('it is asked again on each resume, for a call and for a step', async () => {
    let verdict: { happened: true; value: string } | undefined;
    const pay = spy('pay', { execute: () => Promise.reject(lost()), reconcile: () => verdict });
    const { order, log } = ordering(async (ctx, did) => {
      await ctx.step('charge', did('charge', lost()), { reconcile: () => verdict });
      await ctx.step('ship', did('ship'));
    });
    const agent = agentWith([pay, order], [calls('pay', 'order')], { store: memoryStore() });
    expect((await agent.run('Go.', { threadId: 't' })).unknown).toHaveLength(2);
    expect((await agent.run('Well?', { threadId: 't' })).unknown).toHaveLength(2);
    expect(shown(agent)).not.toContain('[The outcome');
    verdict = { happened: true, value: 'found' };
    expect((await agent.run('And now?', { threadId: 't' })).unknown).toEqual([]);
    expect(log).toEqual(['charge', 'ship']);
  });
});
