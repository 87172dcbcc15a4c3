import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { postgresStore } from 'runchart/postgres';
import { storeTests } from 'runchart/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { freePort, HOST, launch, whenReady } from '../../scripts/services/server.ts';
import { sql, usePostgres } from './fixtures/postgres.ts';

const server = usePostgres();

/** A database with the schema `agents`, behind a PgBouncer with fewer connections than a store opens. */
async function pooled({ mode = 'transaction', byRole = false, entry = '', setting = '' }) {
  const direct = await server.newDatabase();
  const { port, username, password, pathname } = new URL(direct);
  const name = pathname.slice(1);
  await sql(direct, 'CREATE SCHEMA agents');
  if (byRole) await sql(direct, `ALTER ROLE ${username} IN DATABASE ${name} SET search_path = agents`);

  const directory = mkdtempSync(join(tmpdir(), 'runchart-pgbouncer-'));
  chmodSync(directory, 0o755);
  const own = await freePort();
  writeFileSync(join(directory, 'users'), `"${username}" "${password}"\n`);
  const lines = [
    '[databases]',
    `${name} = host=${HOST} port=${port} ${entry}`,
    '[pgbouncer]',
    `listen_addr = ${HOST}`,
    `listen_port = ${own}`,
    'unix_socket_dir =',
    'auth_type = scram-sha-256',
    'auth_file = users',
    `pool_mode = ${mode}`,
    `default_pool_size = ${mode === 'session' ? 20 : 3}`,
    setting,
  ];
  writeFileSync(join(directory, 'ini'), `${lines.join('\n')}\n`);
  // PgBouncer refuses to run as root.
  const bouncer = launch('pgbouncer', [...(process.getuid?.() === 0 ? ['-u', 'nobody'] : []), 'ini'], {
    cwd: directory,
  });
  onTestFinished(async () => {
    await bouncer.stop('SIGQUIT');
    rmSync(directory, { recursive: true });
  });
  const url = direct.replace(`:${port}/`, `:${own}/`);
  await whenReady(bouncer, () => sql(url, 'SELECT 1'));
  const schemas = async () =>
    (await sql(direct, "SELECT schemaname FROM pg_tables WHERE tablename = 'runchart_threads'")).map(
      (row) => row.schemaname,
    );
  return { url, schemas };
}

function open(url: string) {
  const store = postgresStore(url);
  onTestFinished(() => store.close());
  return store;
}

describe('the store suite, in transaction pooling', () => {
  for (const { name, run } of storeTests(async () => postgresStore((await pooled({ byRole: true })).url)))
    test(name, run);
});

test.each([{ byRole: true }, { byRole: true, mode: 'session' }, { entry: "connect_query='SET search_path = agents'" }])(
  'with %j, stores that start at once make their tables in the schema',
  async (how) => {
    const { url, schemas } = await pooled(how);
    await Promise.all(Array.from({ length: 8 }, () => open(url).list()));
    expect(await schemas()).toEqual(['agents']);
  },
);

test.each([
  ['refuses', ''],
  ['drops', 'ignore_startup_parameters = options'],
])('a schema in the URL that PgBouncer %s is an error with the remedy, and makes no tables', async (_, setting) => {
  const { url, schemas } = await pooled({ setting });
  await expect(open(`${url}?options=-c%20search_path%3Dagents`).list()).rejects.toMatchObject({
    code: 'invalid_store',
    message: expect.stringContaining('ALTER ROLE'),
  });
  expect(await schemas()).toEqual([]);
});
