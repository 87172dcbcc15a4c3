import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAgent } from 'runchart';
import { postgresStore } from 'runchart/postgres';
import { temporalClient } from 'runchart/temporal';
import { testModel } from 'runchart/testing';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type Postgres, startPostgres, startTemporal, type Temporal } from '../../scripts/services/index.ts';
import { project } from './project.ts';

const directory = mkdtempSync(join(tmpdir(), 'runchart-cli-services-'));
let postgres: Postgres;
let temporal: Temporal;

beforeAll(async () => {
  chmodSync(directory, 0o755);
  postgres = await startPostgres({ directory: join(directory, 'postgres') });
  temporal = await startTemporal({ directory: join(directory, 'temporal') });
});

afterAll(async () => {
  await Promise.all([postgres?.stop(), temporal?.stop()]);
  rmSync(directory, { recursive: true, force: true });
});

test("runchart worker runs a client's Thread with the module's bindings, and stops on SIGTERM", async () => {
  const { start, ledger } = project();
  const worker = start(['worker', 'payments.js', '--store', postgres.url], { TEMPORAL_ADDRESS: temporal.address });
  const store = postgresStore(postgres.url);
  const agent = createAgent({ name: 'payments', model: testModel(), store });
  const client = temporalClient(agent, { address: temporal.address });
  onTestFinished(() => client.close().then(store.close));

  const owner = 'shop';
  const { threadId } = await client.start('pay 500', { owner });
  const { pending } = await client.result(threadId, { owner });
  await client.answer(threadId, [{ type: 'approve', id: pending[0].id }], { owner });
  expect((await client.result(threadId, { owner, throughPauses: true })).output).toBe('Results: paid 500');
  expect(ledger()).toEqual([{ amount: 500, for: 'shop' }]);

  worker.child.kill('SIGTERM');
  expect(await worker.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('runchart-payments') });
});

test('runchart worker needs a store', async () => {
  const refused = await project().run(['worker', 'payments.js', '--address', temporal.address]);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/^error: .*Add --store\.\n$/) });
});
