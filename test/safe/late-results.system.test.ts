import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import type { Store } from 'runchart';
import { postgresStore } from 'runchart/postgres';
import { expect, onTestFinished, test } from 'vitest';
import { usePostgres } from '../stores/fixtures/postgres.ts';
import { until } from '../stores/fixtures/processes.ts';
import { agentWith, calls, spy, told } from '../support/agents.ts';
import { approve, viaJson } from '../support/runs.ts';

const server = usePostgres();
const thread = { threadId: 't' };

function open(url: string): Store {
  const store = postgresStore(url);
  onTestFinished(() => store.close());
  return store;
}

test('an answer succeeds though PostgreSQL never acknowledged it, and a worker acted on it first', async () => {
  const url = new URL(await server.newDatabase());
  const [store, port] = [open(url.href), Number(url.port)];
  const pay = spy('pay', { permission: 'ask' });
  const worker = agentWith([pay], [calls('pay')], { store });
  const { pending } = await worker.run('Pay.', thread);

  // The proxy holds each reply until it knows whether the answer is committed. It drops the first reply after that.
  let worked: Promise<unknown> | undefined;
  const proxy = createServer(async (client) => {
    const upstream = connect(port, '127.0.0.1').on('error', () => {});
    client.on('close', () => upstream.destroy()).on('error', () => {});
    client.on('data', (data) => upstream.write(data));
    let passed = Promise.resolve();
    upstream.on('data', (data) => {
      passed = passed.then(async () => {
        if (worked || (await store.get('t'))?.pending.length) return void client.write(data);
        worked = worker.run({ answers: [] }, thread);
        await worked;
        client.destroy();
      });
    });
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void proxy.close());
  await once(proxy, 'listening');
  url.port = `${(proxy.address() as AddressInfo).port}`;

  const answered = await worker.with({ store: open(url.href) }).answer('t', [approve(pending[0])]);

  expect([answered.pending, await worked]).toMatchObject([[], { status: 'completed' }]);
  expect([(await store.get('t'))?.status, pay.runs.length]).toEqual(['completed', 1]);
});

test('a receipt that came while PostgreSQL was down is saved when the host resumes with its state', async () => {
  const store = open(await server.newDatabase());
  const pay = spy('pay', { execute: () => server.stop('SIGINT').then(() => 'receipt 7') });
  const agent = agentWith([pay], [calls('pay')], { store });
  const failed = await agent.run('Pay.', thread);
  await server.start();
  expect(failed.error?.code).toBe('store_failed');
  await until(async () => (await store.get('t'))?.status !== 'running');

  const result = await agent.run({ answers: [] }, { state: viaJson(failed.state) });

  expect([result.status, told(agent), pay.runs.length]).toEqual(['completed', ['receipt 7'], 1]);
  expect((await store.get('t'))?.unknown).toEqual([]);
});
