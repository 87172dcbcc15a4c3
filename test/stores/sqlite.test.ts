import { copyFileSync, existsSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { capability, createAgent, createStore, type Store, tool } from 'runchart';
import { sqliteStore } from 'runchart/sqlite';
import { functionModel } from 'runchart/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { loadDriver } from '../../src/integrations/sqlite/driver.ts';
import { expectCompletedSampleToGoOn, expectSampleToGoOn, makeSample, samplePath } from './fixtures/sample.ts';
import { scratchFiles } from './fixtures/scratch.ts';
import { expectStepsSampleToGoOn } from './fixtures/steps-sample.ts';

const newFile = scratchFiles();
const connect = await loadDriver();

function open(path: string): Store {
  const store = sqliteStore(path);
  onTestFinished(() => store.close());
  return store;
}

function execute(path: string, sql: string): void {
  const database = connect(path, false);
  database.exec(sql);
  database.close();
}

async function filled(path: string, sql = ''): Promise<void> {
  const store = sqliteStore(path);
  await makeSample(store);
  await store.close();
  execute(path, sql);
}

const greeter = (store: Store) => createAgent({ store, model: functionModel(() => 'Hello.') });

describe('the saved sample with steps', () => {
  test('goes on from its state', () =>
    expectStepsSampleToGoOn({ state: JSON.parse(readFileSync(samplePath('steps-2.json'), 'utf8')) }));

  test('goes on from the tables', async () => {
    const path = newFile();
    execute(path, readFileSync(samplePath('sqlite-2.sql'), 'utf8'));
    await expectStepsSampleToGoOn({ store: open(path) });
  });
});

describe.each([1, 2])('the saved samples of version %i', (version) => {
  test('of the state go on', () =>
    expectSampleToGoOn({ state: JSON.parse(readFileSync(samplePath(`state-${version}.json`), 'utf8')) }));

  test('of a completed state go on', () =>
    expectCompletedSampleToGoOn(JSON.parse(readFileSync(samplePath(`completed-${version}.json`), 'utf8'))));

  test('of the tables go on', async () => {
    const path = newFile();
    execute(path, readFileSync(samplePath(`sqlite-${version}.sql`), 'utf8'));
    await expectSampleToGoOn({ store: open(path) });
  });

  test('have the layout of new tables, so that no change to it goes without a version', async () => {
    const [saved, fresh] = [newFile(), newFile()];
    execute(saved, readFileSync(samplePath(`sqlite-${version}.sql`), 'utf8'));
    const layouts = [];
    for (const path of [saved, fresh]) {
      await open(path).list();
      const database = connect(path, true);
      layouts.push(database.prepare('SELECT name, sql FROM sqlite_schema ORDER BY name').all());
      database.close();
    }
    expect(layouts[1]).toEqual(layouts[0]);
  });
});

describe('a file that cannot be used', () => {
  const inPart = (key: string, json: string): string => `UPDATE runchart_parts SET json = ${json} WHERE key = '${key}'`;
  const NO_SNAPSHOT = `${inPart('thread', "json_remove(json_set(json, '$.seq', 0), '$.state')")};`;
  const PAGE = "(SELECT key FROM runchart_parts WHERE key LIKE 'journal/%' ORDER BY key LIMIT 1 OFFSET 1)";
  const changed = (sql: string) => (path: string) => filled(path, sql);

  /** As its program leaves it when it is killed: the data is still in the log. */
  function foreignWithLog(path: string): void {
    const original = newFile();
    const database = connect(original, false);
    database.exec('PRAGMA journal_mode = WAL; CREATE TABLE orders (id); INSERT INTO orders VALUES (1)');
    for (const suffix of ['', '-wal']) copyFileSync(original + suffix, path + suffix);
    database.close();
  }

  const CASES: [string, (path: string) => unknown, code: string, RegExp][] = [
    ['text', (path) => writeFileSync(path, 'Dear diary,\n'.repeat(99)), 'invalid_store', /is not a SQLite database/],
    ['one byte of text', (path) => writeFileSync(path, '1'), 'invalid_store', /is not a SQLite database/],
    ["another program's", (path) => execute(path, 'CREATE TABLE orders (id)'), 'invalid_store', /another program/],
    ["another program's, with a log", foreignWithLog, 'invalid_store', /another program/],
    ['newer', changed('UPDATE runchart_format SET version = 3'), 'invalid_store', /version 3.*Upgrade runchart/],
    ['without a version', changed('DELETE FROM runchart_format'), 'invalid_store', /damaged: it has no valid version/],
    ['short of a table', changed('DROP TABLE runchart_parts'), 'invalid_store', /damaged: no such table/],
    ['cut short', (path) => filled(path).then(() => truncateSync(path, 10_000)), 'invalid_store', /is damaged/],
    [
      'overwritten in the middle',
      (path) => filled(path).then(() => writeFileSync(path, readFileSync(path).fill(0xff, 8192))),
      'invalid_store',
      /is damaged/,
    ],
    ['a newer state', changed(inPart('thread', "json_set(json, '$.version', 99)")), 'invalid_state', /version 99/],
    ['a broken snapshot', changed(inPart('thread', "'{'")), 'invalid_state', /damaged/],
    [
      'a lost message',
      changed(inPart('thread', "json_remove(json, '$.state.messages[1]')")),
      'invalid_state',
      /damaged/,
    ],
    [
      'a broken journal',
      changed(`${NO_SNAPSHOT} UPDATE runchart_parts SET json = '{' WHERE key = ${PAGE}`),
      'invalid_state',
      /damaged/,
    ],
    [
      'a lost page',
      changed(`${NO_SNAPSHOT} DELETE FROM runchart_parts WHERE key = ${PAGE}`),
      'invalid_state',
      /damaged/,
    ],
  ];

  test.each(CASES)('is refused and left byte for byte as it was: %s', async (_, make, code, message) => {
    const path = newFile();
    await make(path);
    const bytes = () => ['', '-wal'].map((end) => existsSync(path + end) && readFileSync(path + end, 'base64'));
    const before = bytes();
    const store = sqliteStore(path);

    const error = await greeter(store)
      .run('Hi.', { threadId: 'sample', owner: 'acme' })
      .catch((thrown) => thrown);
    await store.close();

    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
    expect(bytes()).toEqual(before);
  });
});

test('the file and its folder are made at the first use, for its user alone', async () => {
  const path = join(newFile(), 'data', 'threads.db');
  const store = open(path);
  expect(existsSync(path)).toBe(false);
  await greeter(store).run('Hi.');
  expect([path, `${path}-wal`].map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600]);
});

test.each([undefined, '', ' '])('the path %j is refused', (path) => {
  expect(() => sqliteStore(path as string)).toThrow('sqliteStore needs the path of a file');
});

test('a path that is a folder is named in the error', async () => {
  const folder = join(newFile(), '..');
  await expect(open(folder).list()).rejects.toThrow(folder);
});

test("':memory:' makes no file", async () => {
  const store = open(':memory:');
  await greeter(store).run('Hi.', { threadId: 't' });
  expect([(await store.get('t'))?.status, existsSync(':memory:')]).toEqual(['completed', false]);
});

test('a write waits for another writer, and the event loop goes on meanwhile', async () => {
  const path = newFile();
  const store = open(path);
  await store.list();
  const other = connect(path, false);
  other.exec('BEGIN IMMEDIATE');
  const result = greeter(store).run('Hi.');
  await sleep(100);
  expect((await store.list()).threads).toEqual([]);
  other.close();
  expect((await result).status).toBe('completed');
});

test('closing lets a write finish, and refuses what comes after', async () => {
  const path = newFile();
  const store = sqliteStore(path);
  const change = { threadId: 't', expected: undefined, version: 'v', owner: undefined, leaseMs: 30, summary: '{}' };
  const written = store.backend.write({ ...change, status: 'completed', parts: [] });
  await Promise.all([store.close(), store.close()]);
  expect(await written).toBe(true);
  await expect(store.list()).rejects.toThrow('The store has been closed');
  expect((await open(path).list()).threads).toHaveLength(1);
});

test('a deleted Thread leaves no text in the file', async () => {
  const path = newFile();
  await filled(path);
  expect(readFileSync(path).includes('Look first.')).toBe(true);
  const store = sqliteStore(path);
  await store.delete('sample');
  await store.close();
  expect(readFileSync(path).includes('Look first.')).toBe(false);
});

test('step 90 writes no more than step 10', async () => {
  const { backend } = open(':memory:');
  const bytesByStep: number[] = [];
  const store = createStore({
    ...backend,
    write(change) {
      bytesByStep.push((bytesByStep.pop() ?? 0) + JSON.stringify(change).length);
      return backend.write(change);
    },
  });
  const note = tool({ name: 'note', description: 'Notes.', input: { type: 'object' }, execute: () => 'x'.repeat(999) });
  const model = functionModel(({ step }) => {
    bytesByStep.push(0);
    return step < 95 ? { calls: [{ tool: 'note' }] } : 'Done.';
  });
  const result = await createAgent({ store, model, capabilities: [capability({ id: 'c', tools: [note] })] }).run('Go.');
  expect(result.status).toBe('completed');
  expect(bytesByStep[90]).toBeLessThan((bytesByStep[10] as number) * 1.05);
});
