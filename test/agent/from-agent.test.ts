import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { fromAgent, memoryStore, type Store } from 'runchart';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createActor, toPromise, waitFor } from 'xstate';
import { createAgents } from '../../examples/workflow/agents.ts';
import { ticketMachine } from '../../examples/workflow/ticket.ts';
import { chargeAskShip, ordering } from '../durable/orders.ts';
import { agentWith, calls, requestsOf, spy } from '../support/agents.ts';
import { gate, never } from '../support/clock.ts';
import { approve, viaJson } from '../support/runs.ts';
import { connectionTo } from '../support/stores.ts';

function paying(store: Store | undefined, execute = vi.fn(), permission: 'ask' | 'allow' = 'ask') {
  const agent = agentWith([spy('pay', { permission, execute })], [calls('pay')], { store });
  const logic = fromAgent(agent, { bindings: () => ({ identity: 'a secret' }) });
  const start = (snapshot?: unknown) =>
    createActor(logic, { input: { prompt: 'Pay.', threadId: 't' }, snapshot: snapshot as never }).start();
  return { agent, execute, start };
}

const paused = async (actor: ReturnType<ReturnType<typeof paying>['start']>) =>
  (await waitFor(actor, ({ context }) => context.pending.length > 0)).context.pending[0];

test.each([memoryStore, () => undefined])(
  'a restored actor goes on with its pause, and its snapshot holds no binding',
  async (newStore) => {
    const { agent, execute, start } = paying(newStore());
    const first = start();
    const pending = await paused(first);
    const snapshot = viaJson(first.getPersistedSnapshot());
    expect(JSON.stringify(snapshot)).not.toContain('a secret');
    const second = start(snapshot);
    const events: string[] = [];
    second.on('*', ({ type }) => events.push(type));
    second.send(approve(pending));
    expect((await toPromise(second)).status).toBe('completed');
    expect([execute.mock.calls.length, requestsOf(agent).length, events.at(-1)]).toEqual([1, 2, 'finish']);
    first.stop();
  },
);

test('an actor that is restored after a crash in a payment waits out the lease, and does not pay again', async () => {
  const [store, reached] = [memoryStore(), gate()];
  let isDead = false;
  const hangs = vi.fn(() => Promise.resolve(reached.open()).then(never));
  const doomed = paying(
    connectionTo(store, () => isDead && never(), { leaseMs: 100 }),
    hangs,
    'allow',
  ).start();
  const snapshot = viaJson(doomed.getPersistedSnapshot());
  await reached.opened;
  isDead = true;
  const next = paying(store, vi.fn(), 'allow');
  const { status, unknown } = await toPromise(next.start(snapshot));
  expect([status, unknown.length, next.execute.mock.calls]).toEqual(['completed', 1, []]);
});

test('stopping it cancels the Run, and restoring it then does not bring the Thread back', async () => {
  const store = memoryStore();
  const { agent, start } = paying(store);
  const actor = start();
  await paused(actor);
  const snapshot = viaJson(actor.getPersistedSnapshot());
  actor.stop();
  await vi.waitFor(async () => expect((await store.get('t'))?.status).toBe('cancelled'));
  expect([(await toPromise(start(snapshot))).status, requestsOf(agent).length]).toEqual(['cancelled', 1]);
});

test('it follows a Thread that another Run has answered and finished', async () => {
  const { agent, execute, start } = paying(memoryStore());
  const actor = start();
  await agent.run({ answers: [approve(await paused(actor))] }, { threadId: 't' });
  expect([(await toPromise(actor)).output, execute.mock.calls.length]).toEqual(['Done.', 1]);
});

test.each([memoryStore, () => undefined])(
  'a cancel that is sent as soon as it is restored undoes what was done',
  async (newStore) => {
    const { agent, log } = ordering(chargeAskShip, newStore());
    const start = (snapshot?: unknown) =>
      createActor(fromAgent(agent), { input: { prompt: 'Order.' }, snapshot: snapshot as never }).start();
    const first = start();
    await paused(first);
    const second = start(viaJson(first.getPersistedSnapshot()));
    second.send({ type: 'cancel' });
    const { status, pending } = await toPromise(second);
    expect([status, pending, log]).toEqual(['cancelled', [], ['charge', 'refund']]);
    await waitFor(first, () => !agent.config.store || first.getSnapshot().status === 'done');
    expect(first.getSnapshot().output?.pending ?? []).toEqual([]);
  },
);

test('a cancel reaches a Thread whose dead Run still has the lease', async () => {
  const [store, reached] = [memoryStore(), gate()];
  let isDead = false;
  const body = (hold: () => unknown) => async (ctx, did) => {
    await ctx.step('charge', did('charge'), { undo: did('refund') });
    await ctx.step('look', hold, { idempotency: 'read-only' });
    await ctx.step('ship', did('ship'));
  };
  const mortal = connectionTo(store, () => isDead && never(), { leaseMs: 300 });
  const input = { prompt: 'Order.', threadId: 't' };
  const doomed = createActor(
    fromAgent(
      ordering(
        body(() => new Promise(() => reached.open())),
        mortal,
      ).agent,
    ),
    { input },
  ).start();
  await reached.opened;
  isDead = true;
  const { agent, log } = ordering(
    body(() => {}),
    store,
  );
  const restored = createActor(fromAgent(agent), { input, snapshot: viaJson(doomed.getPersistedSnapshot()) }).start();
  restored.send({ type: 'cancel' });
  const { status } = await toPromise(restored);
  expect([status, (await store.get('t'))?.status, log]).toEqual(['cancelled', 'cancelled', ['refund']]);
});

test('a Thread that has been deleted is not begun again', async () => {
  const store = memoryStore();
  const { agent, start } = paying(store);
  const first = start();
  const pending = await paused(first);
  const snapshot = viaJson(first.getPersistedSnapshot());
  first.send(approve(pending));
  await toPromise(first);
  await store.prune({ before: Date.now() + 1000 });
  await expect(toPromise(start(snapshot))).rejects.toMatchObject({ code: 'not_found' });
  expect(requestsOf(agent)).toHaveLength(2);
});

test('a refused Run is the error of the actor', async () => {
  const actor = createActor(fromAgent(agentWith([], [])), { input: { prompt: ' ' } });
  const result = toPromise(actor);
  actor.start();
  await expect(result).rejects.toMatchObject({ code: 'invalid_input' });
});

test('the example hands other tickets to support', async () => {
  const input = { id: '1', message: 'It does not start.' };
  const ticket = createActor(ticketMachine(createAgents(memoryStore(), vi.fn())), { input }).start();
  expect((await waitFor(ticket, (now) => now.matches('closed'))).context.reply).toMatch(/off and on/);
});

test('the example survives a restart', { timeout: 60_000 }, async () => {
  const cwd = mkdtempSync(join(tmpdir(), 'runchart-workflow-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const main = fileURLToPath(new URL('../../examples/workflow/main.ts', import.meta.url));
  const flags = ['--import', import.meta.resolve('tsx'), '--conditions=runchart-source'];
  const run = async (...args: string[]) =>
    (await promisify(execFile)(process.execPath, [...flags, main, ...args], { cwd })).stdout;
  expect(await run()).toContain('refund {"amount":40} waits');
  expect(await run('approve')).toBe('Paid 40.\nYour refund is on its way.\n');
});
