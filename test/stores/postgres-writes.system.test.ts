import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { createAgent } from 'runchart';
import { postgresStore } from 'runchart/postgres';
import { functionModel } from 'runchart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { sql, usePostgres } from './fixtures/postgres.ts';

const server = usePostgres();

/** A store with the Threads `a`, `b` and `odd`, each at the version `<id>:old`, with one part. */
async function open() {
  const url = await server.newDatabase();
  const store = postgresStore(url);
  onTestFinished(() => store.close());
  const write = async (threadId, change = {}) =>
    store.backend.write({
      threadId,
      expected: `${threadId}:old`,
      version: randomUUID(),
      owner: undefined,
      status: 'suspended',
      leaseMs: 0,
      summary: '{}',
      parts: [['part', '"new"']],
      ...change,
    });
  for (const id of ['a', 'b', 'odd'])
    await write(id, { expected: undefined, version: `${id}:old`, parts: [['part', '"old"']] });
  return {
    url,
    store,
    write,
    /** Three sound writes: one replaces a part, one drops it, and one makes a Thread. */
    writeOthers: () =>
      Promise.all([write('a'), write('b', { parts: [], drop: ['part'] }), write('c', { expected: undefined })]),
    async parts() {
      const rows = await sql(url, 'SELECT thread_id, json FROM runchart_parts');
      return Object.fromEntries(rows.map(({ thread_id, json }) => [thread_id, JSON.parse(json)]));
    },
  };
}

test('concurrent Runs share statements, and each keeps its own Thread', async () => {
  const { url, store } = await open();
  await sql(
    url,
    `CREATE TABLE writes (transaction bigint);
     CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO writes VALUES (txid_current()); RETURN NULL; END';
     CREATE TRIGGER note AFTER INSERT OR UPDATE ON runchart_threads FOR EACH ROW EXECUTE FUNCTION note()`,
  );
  const agent = createAgent({ store, model: functionModel(() => 'Done.') });
  const ids = Array.from({ length: 100 }, (_, index) => `t${index}`);

  const results = await Promise.all(ids.map((threadId) => agent.run(`I am ${threadId}.`, { threadId })));

  for (const [index, id] of ids.entries())
    expect(await store.get(id)).toMatchObject({ status: 'completed', state: results[index].state });
  const [{ writes, statements }] = await sql(
    url,
    'SELECT count(*)::int AS writes, count(DISTINCT transaction)::int AS statements FROM writes',
  );
  expect(writes).toBeGreaterThanOrEqual(2 * ids.length);
  expect(statements).toBeLessThan(writes / 2);
});

test('a write that the server refuses fails alone', async () => {
  const { url, write, writeOthers, parts } = await open();
  await sql(url, `ALTER TABLE runchart_parts ADD CONSTRAINT no_poison CHECK (json <> '"poison"')`);

  const odd = write('odd', { parts: [['part', '"poison"']] }).catch((error) => error);

  expect(await writeOthers()).toEqual([true, true, true]);
  expect((await odd).message).toContain('no_poison');
  expect(await parts()).toEqual({ a: 'new', c: 'new', odd: 'old' });
});

test.each([
  ['expects another version', { expected: 'stale' }],
  ['expects no Thread', { expected: undefined }],
  ['would drop a part', { expected: 'stale', parts: [], drop: ['part'] }],
])('a write that loses its fence, and %s, changes nothing and loses alone', async (_, change) => {
  const { store, write, writeOthers, parts } = await open();

  expect(await Promise.all([write('odd', change), writeOthers()])).toEqual([false, [true, true, true]]);

  expect(await parts()).toEqual({ a: 'new', c: 'new', odd: 'old' });
  expect((await store.backend.read('odd')).version).toBe('odd:old');
});

const LOCK_THREAD = "SELECT FROM runchart_threads WHERE thread_id = 'odd' FOR UPDATE";
const LOCK_PART = "SELECT FROM runchart_parts WHERE thread_id = 'odd' FOR UPDATE";
const MAKE_THREAD = `
  CREATE TEMPORARY TABLE copy AS SELECT * FROM runchart_threads WHERE thread_id = 'odd';
  UPDATE copy SET thread_id = 'fresh';
  INSERT INTO runchart_threads SELECT * FROM copy`;

test.each([
  ['changes a Thread that another session has locked', LOCK_THREAD, 'odd', {}, true],
  ['makes a Thread that another session has locked', LOCK_THREAD, 'odd', { expected: undefined }, false],
  ['makes a Thread that another session is making', MAKE_THREAD, 'fresh', { expected: undefined }, true],
  ['replaces a part that another session has locked', LOCK_PART, 'odd', {}, true],
])('a write that %s waits alone', async (_, lock, threadId, change, wins) => {
  const { url, write, writeOthers, parts } = await open();
  const session = new pg.Client(url);
  await session.connect();
  onTestFinished(() => session.end());
  await session.query(`BEGIN; ${lock}`);

  const waiting = write(threadId, change);

  expect(await Promise.race([writeOthers(), sleep(5000, 'held up')])).toEqual([true, true, true]);
  expect(await Promise.race([waiting, sleep(300, 'waits')])).toBe('waits');
  await session.query('ROLLBACK');
  expect(await waiting).toBe(wins);
  expect(await parts()).toEqual({ a: 'new', c: 'new', odd: 'old', ...(wins && { [threadId]: 'new' }) });
});

test.each([
  ['exists', 'odd', 'odd:old'],
  ['is new', 'fresh', undefined],
])('writes in one turn to one Thread that %s have one winner', async (_, threadId, expected) => {
  const { store, write, writeOthers } = await open();
  const rivals = ['x', 'y', 'z'];

  const [others, ...won] = await Promise.all([
    writeOthers(),
    ...rivals.map((version) => write(threadId, { expected, version, parts: [[version, '1']], drop: ['part'] })),
  ]);

  expect(others).toEqual([true, true, true]);
  const winners = rivals.filter((_, index) => won[index]);
  expect(winners).toHaveLength(1);
  expect(await store.backend.read(threadId)).toMatchObject({ version: winners[0], parts: [[winners[0], '1']] });
});
