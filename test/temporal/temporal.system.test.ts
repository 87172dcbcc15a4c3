import { readFileSync, writeFileSync } from 'node:fs';
import { cancellationSignal } from '@temporalio/activity';
import { capability, createAgent, createStore, memoryStore, tool } from 'runchart';
import { temporalClient, temporalWorker } from 'runchart/temporal';
import { functionModel } from 'runchart/testing';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { freePort } from '../../scripts/services/server.ts';
import { gate } from '../http/shop.ts';
import { until } from '../stores/fixtures/processes.ts';
import { bindings } from './fixtures/agent.js';
import { LONG_HISTORY, useFleet } from './fixtures/fleet.ts';

const fleet = useFleet();

const OUTPUT = { summary: 'PRIVATE output, checked' };
const pay = (invoice: string, more?: object) => ({ calls: [{ tool: 'pay', args: { invoice, ...more } }] });
const script = (...replies: object[]): string => JSON.stringify(replies);
const paid = (threadId: string): string[] => fleet.payments(threadId).map(({ invoice }) => invoice);

/** Starts a Run and waits until it asks for approval. */
async function paused(options = {}) {
  const { threadId } = await fleet.client.start(script(pay('PRIVATE invoice', { ask: true })), options);
  const { status, pending } = await fleet.client.result(threadId);
  expect(status).toBe('suspended');
  return { threadId, approval: pending.map(({ id }) => ({ type: 'approve', id, by: 'PRIVATE manager' }) as const) };
}

/** Starts a Run and waits until it is in the middle of the first of two payments. */
async function paying() {
  const holdUntil = fleet.newFile();
  const { threadId } = await fleet.client.start(script(pay('first', { holdUntil }), pay('second')));
  const { pid } = await until(() => fleet.payments(threadId)[0]);
  return { threadId, pid, release: () => writeFileSync(holdUntil, '') };
}

/** The closed workflow's history, as the bytes that the server keeps. */
async function historyOf(threadId: string): Promise<string> {
  await fleet.workflow(threadId).result();
  const { events } = await fleet.workflow(threadId).fetchHistory();
  const decoded = (value: unknown): string =>
    value instanceof Uint8Array
      ? Buffer.from(value).toString()
      : typeof value === 'object' && value
        ? Object.values(value).map(decoded).join(' ')
        : String(value);
  return decoded(events);
}

describe('with two workers', () => {
  beforeEach(() => fleet.staff(2));

  test('bindings are rebuilt from the owner and metadata, and nothing private enters the history', async () => {
    const metadata = { plan: 'PRIVATE plan' };
    const { threadId, approval } = await paused({ owner: 'PRIVATE tenant', metadata });
    await fleet.client.answer(threadId, approval);
    expect((await fleet.client.result(threadId)).outputOrThrow()).toEqual(OUTPUT);
    const history = await historyOf(threadId);
    expect(history).toContain('"ended":true');
    expect(history).not.toContain('PRIVATE');

    await fleet.client.start(script(pay('forbidden'), pay('later')), { threadId, owner: 'PRIVATE tenant' });
    const { state } = await fleet.client.result(threadId);
    const bound = {
      identity: { tenant: 'PRIVATE tenant' },
      credentials: { bank: 'PRIVATE key of PRIVATE tenant' },
      metadata,
    };
    expect(fleet.payments(threadId)).toMatchObject([bound, { ...bound, invoice: 'later' }]);
    expect(JSON.stringify(state)).not.toMatch(/PRIVATE (plan|key)/);
  });

  test('a Thread is refused to another owner, and to a caller with none, and not to the operator', async () => {
    const { client } = fleet;
    const { threadId, approval } = await paused({ owner: 'acme' });
    for (const other of [{ owner: 'globex' }, { owner: undefined }]) {
      for (const attempt of [
        () => client.start('Hi.', { threadId }),
        () => client.start('Hi.', { threadId, ...other }),
        () => client.answer(threadId, approval, other),
        () => client.answer(threadId, [], other),
        () => client.cancel(threadId, other),
        () => client.result(threadId, other),
        () => client.watch(threadId, other)[Symbol.asyncIterator]().next(),
      ]) {
        await expect(attempt()).rejects.toMatchObject({ code: 'forbidden' });
      }
    }
    await client.cancel((await paused({ owner: 'acme' })).threadId);
    expect((await client.result(threadId, { owner: 'acme' })).pending).toHaveLength(1);
  });

  test('a doubled approval runs once', async () => {
    const { threadId, approval } = await paused();
    const answers = await Promise.allSettled([0, 1, 2, 3].map(() => fleet.client.answer(threadId, approval)));
    expect(answers.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
    expect((await fleet.client.result(threadId)).status).toBe('completed');
    expect(paid(threadId)).toHaveLength(1);
  });

  test('a Run of 200 steps with 20 KB results completes, in a history of a few events', async () => {
    const { threadId } = await fleet.client.start(script(...Array(200).fill({ calls: [{ tool: 'read' }] })));
    const { output, usage, state } = await fleet.client.result(threadId);
    expect([output, usage.toolCalls]).toEqual([OUTPUT, 200]);
    expect(JSON.stringify(state).length).toBeGreaterThan(4_000_000);
    expect((await historyOf(threadId)).length).toBeLessThan(20_000);
  });

  test('watching follows a Run through its pause to its end', async () => {
    const holdUntil = fleet.newFile();
    const { threadId } = await fleet.client.start(script(pay('a', { ask: true, holdUntil })));
    const ended = fleet.client.result(threadId, { throughPauses: true });
    const seen: string[] = [];
    for await (const { status, pending } of fleet.client.watch(threadId)) {
      if (status === 'running' && seen.includes('suspended')) writeFileSync(holdUntil, '');
      if (status === 'suspended') await fleet.client.answer(threadId, [{ type: 'approve', id: pending[0].id }]);
      seen.push(status);
    }
    expect(seen.join()).toMatch(/suspended,(queued,)*(running,)+completed$/);
    expect((await ended).output).toEqual(OUTPUT);
  });

  test('a signal stops the waiting and not the Run', async () => {
    const { threadId, release } = await paying();
    await expect(fleet.client.result(threadId, { signal: AbortSignal.timeout(50) })).rejects.toThrow('aborted');
    release();
    expect((await fleet.client.result(threadId)).status).toBe('completed');
  });

  test('a cancel in the middle of a payment leaves it unknown, and the Thread takes a new prompt at once', async () => {
    const { threadId } = await paying();
    await fleet.client.cancel(threadId);
    expect(await fleet.client.result(threadId)).toMatchObject({ status: 'cancelled', unknown: [{ tool: 'pay' }] });
    await fleet.client.start(script(pay('third')), { threadId });
    expect((await fleet.client.result(threadId)).status).toBe('completed');
    expect(paid(threadId)).toEqual(['first', 'third']);
  });

  test.each(Object.entries({ paused, paying }))("Temporal's own cancel ends a Run that is %s", async (_, begin) => {
    const { threadId } = await begin();
    await fleet.workflow(threadId).cancel();
    expect(await fleet.client.result(threadId, { throughPauses: true })).toMatchObject({ status: 'cancelled' });
    await until(async () => (await fleet.workflow(threadId).describe()).status.name !== 'RUNNING');
  });

  test('a failure reaches the client and not the history, and the Thread can go on', async () => {
    const needs = fleet.newFile();
    const { threadId } = await fleet.client.start(script(pay('a')), { metadata: { needs } });
    const { status, error } = await fleet.client.result(threadId);
    expect([status, error?.code]).toEqual(['failed', 'callback_failed']);
    expect(error?.message).toContain('PRIVATE vault is down');
    expect(await historyOf(threadId)).not.toContain('PRIVATE');

    writeFileSync(needs, '');
    await fleet.client.answer(threadId, []);
    expect((await fleet.client.result(threadId)).status).toBe('completed');
  });

  test('a Thread whose bindings could not be had is tried again with no one asking', async () => {
    const needs = fleet.newFile();
    const { threadId } = await fleet.client.start(script(pay('a')), { metadata: { needs } });
    expect((await fleet.client.result(threadId)).status).toBe('failed');
    writeFileSync(needs, '');
    await until(async () => (await fleet.client.result(threadId)).status === 'completed');
    expect(paid(threadId)).toEqual(['a']);
  });

  test('deleting a Thread stops its Run and closes its workflow', async () => {
    const { threadId, release } = await paying();
    await fleet.store.delete(threadId);
    release();
    await fleet.workflow(threadId).result();
    expect(paid(threadId)).toEqual(['first']);
    await expect(fleet.client.result(threadId)).rejects.toMatchObject({ code: 'not_found' });
  });

  test('a prompt and an answer whose client died before its signal are taken', async () => {
    const { threadId, approval } = await paused();
    await fleet.agent.answer(threadId, approval);
    await fleet.agent.answer('unsignalled', [], { prompt: script(pay('a')) });
    for (const each of [threadId, 'unsignalled']) {
      expect([(await fleet.client.result(each)).status, paid(each).length]).toEqual(['completed', 1]);
    }
  });

  test('a call is answered while its sibling holds the Thread', async () => {
    const holdUntil = fleet.newFile();
    const calls = [...pay('slow', { holdUntil }).calls, ...pay('asked', { ask: true }).calls];
    const { threadId } = await fleet.client.start(script({ calls }));
    const { id } = await until(async () => paid(threadId).length > 0 && (await fleet.store.get(threadId))?.pending[0]);
    await fleet.client.answer(threadId, [{ type: 'approve', id }]);
    await until(() => paid(threadId).length === 2);
    expect((await fleet.store.get(threadId))?.status).toBe('running');
    writeFileSync(holdUntil, '');
    expect((await fleet.client.result(threadId)).status).toBe('completed');
  });

  test('a Run survives a crash of PostgreSQL', async () => {
    const { threadId, release } = await paying();
    await fleet.postgres.stop('SIGQUIT');
    release();
    await fleet.postgres.start();
    expect(await fleet.client.result(threadId)).toMatchObject({ status: 'completed', unknown: [] });
    expect(paid(threadId)).toEqual(['first', 'second']);
  });

  test('when one is killed in the middle of a payment, the other goes on and does not repeat it', async () => {
    const { threadId, pid } = await paying();
    await fleet.end('SIGKILL', pid);
    const result = await fleet.client.result(threadId);
    expect(result).toMatchObject({ output: OUTPUT, unknown: [{ args: { invoice: 'first' } }] });
    expect(paid(threadId)).toEqual(['first', 'second']);
  });

  test('when one is frozen, the other goes on, and the first starts nothing after it wakes', async () => {
    const { threadId, pid, release } = await paying();
    process.kill(pid, 'SIGSTOP');
    const { state } = await fleet.client.result(threadId).finally(() => process.kill(pid, 'SIGCONT'));
    release();
    await fleet.end('SIGTERM', pid);
    expect(paid(threadId)).toEqual(['first', 'second']);
    expect(await fleet.client.result(threadId)).toMatchObject({ status: 'completed', state });
  });
});

describe('when the workers go', () => {
  test('waiting for a Thread that no workflow has ends in an error that says what to do', async () => {
    await fleet.end('SIGKILL');
    await fleet.agent.answer('orphan', [], { prompt: script(pay('a')) });
    await expect(fleet.client.result('orphan')).rejects.toThrow('call answer(threadId, [])');
    await fleet.client.answer('orphan', []);
    await fleet.staff(1);
    expect((await fleet.client.result('orphan')).status).toBe('completed');
  });

  test('a paused Run holds none of them, and survives the loss of all', async () => {
    await fleet.staff(1);
    const { threadId, approval } = await paused();
    await until(async () => (await fleet.workflow(threadId).describe()).raw.pendingActivities?.length === 0);
    await fleet.end('SIGKILL');
    await fleet.client.answer(threadId, approval);
    await fleet.staff(1);
    expect((await fleet.client.result(threadId)).output).toEqual(OUTPUT);
    expect(paid(threadId)).toHaveLength(1);
  });

  test('a workflow with a long history continues as new, and its Run is still approved once', async () => {
    await fleet.staff(1);
    const { threadId, approval } = await paused();
    const { runId } = await fleet.workflow(threadId).describe();
    await fleet.end('SIGTERM');
    // Each signal is one event.
    for (let batch = 0; batch < LONG_HISTORY / 8; batch++) {
      await Promise.all(Array.from({ length: 8 }, () => fleet.workflow(threadId).signal('wake')));
    }
    await fleet.staff(1);
    await until(async () => (await fleet.workflow(threadId).describe()).runId !== runId);
    const { events } = await fleet.workflow(threadId).fetchHistory();
    const started = events?.[0]?.workflowExecutionStartedEventAttributes;
    expect([started?.continuedExecutionRunId, Number(started?.workflowTaskTimeout?.seconds)]).toEqual([runId, 5]);

    await fleet.client.answer(threadId, approval);
    expect((await fleet.client.result(threadId)).output).toEqual(OUTPUT);
    await fleet.workflow(threadId).result();
    expect(paid(threadId)).toHaveLength(1);
  });

  test('a cancel needs none of them, and wins over an approval that has not run', async () => {
    await fleet.staff(1);
    const [waiting, running] = [await paused(), await paying()];
    await fleet.end('SIGKILL');
    await fleet.client.answer(waiting.threadId, waiting.approval);
    for (const { threadId } of [waiting, running]) {
      await fleet.client.cancel(threadId);
      expect((await fleet.client.result(threadId)).status).toBe('cancelled');
    }
    await fleet.client.start(script(pay('third')), { threadId: running.threadId });

    await fleet.staff(1);
    for (const { threadId } of [waiting, running]) await fleet.workflow(threadId).result();
    expect([paid(waiting.threadId), paid(running.threadId)]).toEqual([[], ['first', 'third']]);
  });

  test('a Thread that kills six of them is given up on, and goes on when it is asked to', async () => {
    await fleet.end('SIGKILL');
    const killsUntil = fleet.newFile();
    const { threadId } = await fleet.client.start(script({ calls: [{ tool: 'order', args: { killsUntil } }] }));
    const options = { temporal: { address: fleet.address, leaseMs: 500 } };
    for (let deaths = 0; deaths < 6; deaths++) {
      await fleet.staff(1, options);
      await fleet.end(); // It dies by itself.
    }
    await fleet.staff(1);
    expect(await fleet.client.result(threadId)).toMatchObject({ status: 'failed', error: { code: 'keeps_crashing' } });
    await fleet.workflow(threadId).result();
    expect((await fleet.store.get(threadId))?.status).toBe('stuck');

    writeFileSync(killsUntil, '');
    await fleet.client.answer(threadId, []);
    expect([(await fleet.client.result(threadId)).output, paid(threadId)]).toEqual([OUTPUT, ['order']]);
  });

  test('one that is told to stop finishes its payment, and leaves the rest to the next', async () => {
    await fleet.end('SIGKILL');
    let told: AbortSignal | undefined;
    const worker = await temporalWorker(fleet.agent, {
      address: fleet.address,
      bindings(thread) {
        told = cancellationSignal();
        return bindings(thread);
      },
    });
    const { threadId, release } = await paying();
    const closed = worker.close();
    await until(() => told?.aborted);
    release();
    await closed;
    expect(paid(threadId)).toEqual(['first']);

    await fleet.staff(1);
    expect(await fleet.client.result(threadId)).toMatchObject({ status: 'completed', unknown: [] });
    expect(paid(threadId)).toEqual(['first', 'second']);
    expect(await fleet.end('SIGTERM')).toEqual([[0, null]]);
  });
});

describe('with a worker in this process', () => {
  let queues = 0;

  /** Its model calls `pay` once, and then answers. */
  async function local({
    execute = (): unknown => 'paid',
    timeoutMs = 60_000,
    store = memoryStore(),
    bindings = () => ({}),
    idempotency = 'none',
    concurrency = 100,
  }) {
    const tools = [tool({ name: 'pay', description: 'Pay', input: z.object({}), timeoutMs, idempotency, execute })];
    const model = functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'pay' }] } : 'Done.'));
    const agent = createAgent({
      name: `local-${queues++}`,
      model,
      store,
      capabilities: [capability({ id: 'bank', tools })],
    });
    const worker = await temporalWorker(agent, { address: fleet.address, bindings, concurrency });
    const client = temporalClient(agent, { address: fleet.address });
    onTestFinished(async () => void (await Promise.all([worker.close(), client.close()])));
    const { threadId } = await client.start('Pay.');
    const workflowOf = (id: string) => fleet.temporal.workflow.getHandle(`${worker.taskQueue}/${id}`);
    const workflow = workflowOf(threadId);
    return { agent, client, threadId, store, model, workflow, workflowOf, closed: () => workflow.result() };
  }

  /** Charges, sleeps, and ships what a signal names. */
  async function ordering() {
    const log: string[] = [];
    const execute = async (_, ctx) => {
      await ctx.step('charge', () => log.push('charge'), { undo: () => log.push(`refund as ${ctx.deps.identity}`) });
      await ctx.sleep('cool-off', 300);
      const parcel = await ctx.waitFor('packed');
      await ctx.step('ship', () => log.push(`ship ${parcel}`));
    };
    const made = await local({ execute, idempotency: 'steps', bindings: () => ({ identity: 'worker' }) });
    await until(async () => (await made.client.result(made.threadId)).pending[0]?.kind === 'event');
    return { ...made, log };
  }

  test('a timer and a signal carry an order through its steps, and a later signal changes nothing', async () => {
    const { client, threadId, log, closed } = await ordering();
    await client.signal(threadId, 'other');
    expect((await client.result(threadId)).status).toBe('suspended');
    await client.signal(threadId, 'packed', 'P1');
    expect([(await client.result(threadId)).output, log]).toEqual(['Done.', ['charge', 'ship P1']]);
    await closed();
    await client.signal(threadId, 'packed', 'P2');
    expect([(await client.result(threadId)).output, log.length]).toEqual(['Done.', 2]);
  });

  test.each(['client', 'workflow'])("a cancel through the %s undoes with the worker's bindings", async (through) => {
    const { client, workflow, threadId, log } = await ordering();
    await (through === 'client' ? client.cancel(threadId) : workflow.cancel());
    const { status } = await client.result(threadId, { throughPauses: true });
    expect([status, log]).toEqual(['cancelled', ['charge', 'refund as worker']]);
  });

  test('a Thread that only waits its turn is sent no more signals', async () => {
    const [started, { open, opened }] = [gate(), gate()];
    const execute = () => Promise.all([started.open(), opened]);
    const { agent, client, workflowOf } = await local({ execute, concurrency: 1 });
    await started.opened;
    await client.start('Pay.', { threadId: 'queued' });
    // Once the worker has found these, one after the other, it has also looked at the older Thread twice.
    for (const unsignalled of ['first', 'second']) {
      await agent.answer(unsignalled, [], { prompt: 'Pay.' });
      await until(() =>
        workflowOf(unsignalled)
          .describe()
          .catch(() => false),
      );
    }
    const { events } = await workflowOf('queued').fetchHistory();
    open();
    expect(events?.filter((event) => event.workflowExecutionSignaledEventAttributes)).toHaveLength(1);
    expect((await client.result('queued')).output).toBe('Done.');
  });

  test('the server gets two heartbeats for each timeout', async () => {
    const { open, opened } = gate();
    const { workflow, closed } = await local({ execute: () => opened });
    const beats = new Set<number>();
    const activity = await until(async () => {
      const [running] = (await workflow.describe()).raw.pendingActivities ?? [];
      const { seconds, nanos } = running?.lastHeartbeatTime ?? {};
      if (seconds) beats.add(Number(seconds) * 1000 + Number(nanos) / 1e6);
      return beats.size === 2 && running;
    });
    open();
    await closed();
    const [first, second] = beats;
    const perTimeout = (Number(activity.activityOptions?.heartbeatTimeout?.seconds) * 1000) / (second - first);
    expect([Math.round(perTimeout), activity.attempt]).toEqual([2, 1]);
  });

  test('a late result settles its call, and the Run stays completed', async () => {
    const { open, opened } = gate();
    const { client, threadId, store, closed } = await local({ execute: () => opened, timeoutMs: 50 });
    expect((await client.result(threadId)).unknown).toHaveLength(1);
    await closed();
    open();
    await until(async () => (await store.get(threadId))?.unknownCount === 0);
    expect(await client.result(threadId)).toMatchObject({ status: 'completed', output: 'Done.', unknown: [] });
  });

  test('a cancel that comes while the worker makes its bindings is not undone', async () => {
    const [asked, given] = [gate(), gate()];
    const bindings = () => {
      asked.open();
      return given.opened;
    };
    const { client, threadId, model, closed } = await local({ bindings });
    await asked.opened;
    await client.cancel(threadId);
    given.open();
    await closed();
    expect([(await client.result(threadId)).status, model.requests]).toEqual(['cancelled', []]);
  });

  test('a result that the store could not take is saved when the store is back', async () => {
    const { backend } = memoryStore();
    let downUntil = 0;
    const write = (change) => (Date.now() < downUntil ? Promise.reject(new Error('down')) : backend.write(change));
    const execute = () => {
      downUntil = Date.now() + 1500;
      return 'receipt 7';
    };
    const { client, threadId } = await local({ execute, store: createStore({ ...backend, write }) });
    const { status, unknown, state } = await client.result(threadId);
    expect([status, unknown, JSON.stringify(state)]).toEqual(['completed', [], expect.stringContaining('receipt 7')]);
  });

  test('the Threads and notes that release 0.1.0 stored are read, answered and continued', async () => {
    const bindings = vi.fn(() => ({}));
    const { client, store } = await local({ bindings });
    const rows = JSON.parse(readFileSync(new URL('./fixtures/threads-1.json', import.meta.url), 'utf8'));
    for (const row of rows) await store.backend.write({ ...row, leaseMs: 0, drop: [] });
    expect(await client.result('completed')).toMatchObject({ status: 'completed', output: 'Done.' });

    const { pending } = await client.result('paused');
    await client.answer('paused', [{ type: 'approve', id: pending[0].id }]);
    await client.start('Again.', { threadId: 'completed' });
    for (const threadId of ['paused', 'completed']) {
      expect(await client.result(threadId)).toMatchObject({ output: 'Done.', state: { calls: [{ outcome: 'ok' }] } });
      expect(bindings).toHaveBeenCalledWith({ threadId, owner: undefined, metadata: { plan: 'pro' } });
    }
  });

  test('a result is read from the notes and the snapshot, without the journal', async () => {
    const { client, threadId, store, closed } = await local({});
    await closed();
    const read = vi.spyOn(store.backend, 'read');
    await client.result(threadId);
    const keys = read.mock.results.flatMap(({ value }) => value.parts.map(([key]) => key));
    expect(new Set(keys)).toEqual(new Set(['notes/temporal/ending', 'notes/temporal/queue', 'thread']));
  });
});

test('a cancel ends a Run that waits to be retried after a failed write', async () => {
  await fleet.end('SIGKILL');
  const { threadId } = await fleet.client.start(script(pay('a')));
  const { backend } = fleet.store;
  const write: typeof backend.write = (change) =>
    change.version.endsWith(':2') ? Promise.reject(new Error('The disk is full.')) : backend.write(change);
  const failing = fleet.agent.with({ store: createStore({ ...backend, write }) });
  expect((await failing.run({ answers: [] }, { threadId, bindings: bindings({ metadata: {} }) })).status).toBe(
    'failed',
  );
  expect((await fleet.store.get(threadId))?.status).toBe('failed');

  await fleet.client.cancel(threadId);
  expect((await fleet.client.result(threadId)).status).toBe('cancelled');
});

test('an approval that expires is denied with nobody answering', async () => {
  await fleet.end('SIGKILL');
  await fleet.staff(1, { limits: { approvalTtlMs: 500 } });
  const { threadId } = await fleet.client.start(script(pay('a', { ask: true })));
  const { state } = await fleet.client.result(threadId, { throughPauses: true });
  expect([state.calls[0]?.outcome, paid(threadId)]).toEqual(['denied', []]);
  await fleet.end('SIGKILL');
});

test('a server that cannot be reached is named, and nothing is saved', async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const client = temporalClient(fleet.agent, { address });
  onTestFinished(() => client.close());
  const failure = { code: 'temporal_failed', message: expect.stringContaining(address) };
  await expect(client.start('Hi.', { threadId: 'unreached' })).rejects.toMatchObject(failure);
  await expect(temporalWorker(fleet.agent, { address })).rejects.toMatchObject(failure);
  expect(await fleet.store.get('unreached')).toBeUndefined();
});
