import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import type { Agent, Store } from 'runchart';
import { postgresStore } from 'runchart/postgres';
import { storeTests } from 'runchart/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { migrate, POSTGRES } from '../../src/integrations/postgres/migrate.ts';
import { createPool } from '../../src/integrations/postgres/pool.ts';
import { migrationsFor } from '../../src/integrations/sql/tables.ts';
import { finish, payer, readLedger } from './fixtures/payer.js';
import { sql, usePostgres } from './fixtures/postgres.ts';
import { processTests } from './fixtures/process-tests.ts';
import { expectSampleToGoOn, samplePath } from './fixtures/sample.ts';
import { scratchFiles } from './fixtures/scratch.ts';
import { expectStepsSampleToGoOn } from './fixtures/steps-sample.ts';

const server = usePostgres();
const newFile = scratchFiles();

function open(url: string): Store {
  const store = postgresStore(url);
  onTestFinished(() => store.close());
  return store;
}

function payerOn(where: string, at?: (moment: string) => unknown) {
  const ledger = newFile();
  const agent: Agent = payer({ where, ledger, at });
  onTestFinished(() => agent.config.store?.close());
  return { agent, paid: () => readLedger(ledger).map(({ invoice }) => invoice) };
}

describe('the store suite', () => {
  for (const { name, run } of storeTests(async () => postgresStore(await server.newDatabase()))) test(name, run);
});

describe('real processes', () => processTests(server.newDatabase));

describe('the tables', () => {
  test.each([1, 2])('of the saved sample of version %i go on', async (version) => {
    const url = await server.newDatabase();
    await sql(url, readFileSync(samplePath(`postgres-${version}.sql`), 'utf8'));
    await expectSampleToGoOn({ store: open(url) });
    if (version > 1) await expectStepsSampleToGoOn({ store: open(url) });
  });

  test('are made once by many stores at once, whatever the default isolation', async () => {
    const url = `${await server.newDatabase()}?options=-c default_transaction_isolation=serializable`;
    await Promise.all(Array.from({ length: 24 }, () => open(encodeURI(url)).list()));
    expect(await sql(url, 'SELECT * FROM runchart_format')).toEqual([{ version: 2 }]);
  });

  test('are migrated once by many at once, and not at all by a step that fails', async () => {
    const url = await server.newDatabase();
    await open(url).list();
    const pool = await createPool(url);
    onTestFinished(() => pool.end());
    const next = [...migrationsFor(POSTGRES), 'ALTER TABLE runchart_threads ADD later INTEGER;'];

    await expect(migrate(pool, [...next, 'SELECT 1 / 0;'])).rejects.toThrow('division by zero');
    expect(await sql(url, 'SELECT * FROM runchart_format')).toEqual([{ version: 2 }]);
    await Promise.all(Array.from({ length: 8 }, () => migrate(pool, next)));
    expect(await sql(url, 'SELECT * FROM runchart_format')).toEqual([{ version: 3 }]);
  });

  test("live beside an application's, in the schema that the URL names", async () => {
    const url = await server.newDatabase();
    await sql(url, 'CREATE SCHEMA agents; CREATE TABLE agents.orders (id INTEGER)');
    await payerOn(`${url}?options=-c%20search_path%3Dagents`).agent.run('Pay.');
    expect(await sql(url, 'SELECT status FROM agents.runchart_threads')).toEqual([{ status: 'suspended' }]);
    expect((await open(url).list()).threads).toEqual([]);
  });

  test('need no right to create once they exist', async () => {
    const url = await server.newDatabase();
    await open(url).list();
    await sql(url, "CREATE ROLE app LOGIN PASSWORD 'app'");
    await sql(url, 'GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app');
    const { agent } = payerOn(url.replace(/\/\/.*@/, '//app:app@'));
    expect((await finish(agent, 't', 'Pay.')).status).toBe('completed');
  });

  test.each([
    ['newer', 'UPDATE runchart_format SET version = 3', /version 3, and this runchart reads up to 2/],
    ['without a version', 'DELETE FROM runchart_format', /is damaged: it has no valid version/],
    ['short of a table', 'DROP TABLE runchart_parts', /is damaged: .*runchart_parts/],
    ['short of a column', 'ALTER TABLE runchart_threads DROP lease_until', /is damaged: .*lease_until/],
    ["another program's", 'DROP TABLE runchart_format', /but no runchart_format/],
  ])('are refused and left alone when they are %s', async (_, change, message) => {
    const url = await server.newDatabase();
    await payerOn(url).agent.run('Pay.');
    await sql(url, change);
    const contents = () => sql(url, "SELECT schema_to_xml_and_xmlschema('public', true, false, '')");
    const before = await contents();

    await expect(payerOn(url).agent.run('Pay.')).rejects.toMatchObject({
      code: 'invalid_store',
      message: expect.stringMatching(message),
    });
    expect(await contents()).toEqual(before);
  });

  test('are not made in a database that cannot hold all text', async () => {
    const store = open(await server.newDatabase("TEMPLATE template0 ENCODING 'LATIN1'"));
    await expect(store.list()).rejects.toMatchObject({
      code: 'invalid_store',
      message: expect.stringContaining('LATIN1'),
    });
  });
});

describe('a server that goes away', () => {
  // One with few databases, since recovering from a crash syncs every file of each.
  const server = usePostgres();

  test.each([
    ['SIGINT', 'request'],
    ['SIGQUIT', 'request'],
    ['SIGQUIT', 'after payment'],
  ] as const)('on %s, at the moment "%s", does not disturb the Run', async (signal, moment) => {
    // With this default the server would acknowledge commits that a crash then loses.
    const url = `${await server.newDatabase()}?options=-c%20synchronous_commit%3Doff`;
    let seen = 0;
    let restarted: Promise<void> | undefined;
    const { agent, paid } = payerOn(url, async (now) => {
      if (now !== moment || ++seen !== (moment === 'request' ? 3 : 1)) return;
      await server.stop(signal);
      restarted = server.start();
    });

    const result = await finish(agent, 't', 'Pay.');

    expect(restarted).toBeDefined();
    await restarted;
    expect(result).toMatchObject({ error: undefined, status: 'completed', unknown: [] });
    expect(paid().sort()).toEqual(['a', 'b', 'c', 'large']);
    expect((await open(url).get('t'))?.state).toEqual(result.state);
  });

  test('after each commit, before acknowledging it, does not disturb the Run', async () => {
    const url = new URL(await server.newDatabase());
    const port = Number(url.port);
    const cut = new Set<string>();
    const proxy = createServer((client) => {
      const upstream = connect(port, '127.0.0.1');
      let dropsReply = false;
      client.on('data', (data) => {
        const [version] = /run_[\w-]{21}:\d+/.exec(data.toString('latin1')) ?? [];
        if (version && !cut.has(version)) dropsReply = Boolean(cut.add(version));
        upstream.write(data);
      });
      // The server sends its reply to a write in one piece, after the commit.
      upstream.on('data', (data) => (dropsReply ? client.destroy() : client.write(data)));
      client.on('close', () => upstream.destroy()).on('error', () => {});
      upstream.on('close', () => client.destroy()).on('error', () => {});
    }).listen(0, '127.0.0.1');
    onTestFinished(() => void proxy.close());
    await once(proxy, 'listening');
    url.port = `${(proxy.address() as AddressInfo).port}`;
    const { agent, paid } = payerOn(url.href);

    expect(await finish(agent, 't', 'Pay.')).toMatchObject({ status: 'completed', unknown: [] });
    expect(paid().sort()).toEqual(['a', 'b', 'c', 'large']);
    expect(cut.size).toBeGreaterThan(8);
  });

  test('before the first use is reported at once, and tried again at the next', async () => {
    const store = open(await server.newDatabase());
    await server.stop('SIGINT');
    const error = await store.list().catch((thrown) => thrown);
    await server.start();
    expect(error).toMatchObject({ code: 'store_failed', message: expect.stringContaining('ECONNREFUSED') });
    expect((await store.list()).threads).toEqual([]);
  });
});

test('a bad URL is refused without showing its password', async () => {
  expect(() => postgresStore(undefined as never)).toThrow('postgresStore needs a URL');
  expect(() => postgresStore('mysql://me:hunter2@127.0.0.1/db')).toThrow(/^(?!.*hunter2)postgresStore needs a URL/);
  const store = open((await server.newDatabase()).replace(/:[^:]*@/, ':hunter2@'));
  await expect(store.list()).rejects.toThrow(/^(?!.*hunter2).*password authentication failed/);
});
