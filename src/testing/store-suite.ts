import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Awaitable } from '../base/awaitable.ts';
import type { Part, RowQuery, StoreBackend, ThreadStatus, ThreadWrite } from '../store/contract.ts';
import type { Store } from '../store/store.ts';
import { RUN_CHECKS } from './store-suite-runs.ts';

export interface StoreTest {
  readonly name: string;
  /** Rejects if the store fails the test. */
  run(): Promise<void>;
}

const HOUR = 3_600_000;

const MAIL: Part = ['mail/a', '1'];
/** The keys that sort closest to those of mail. */
const NOT_MAIL: Part[] = ['mail', 'mail-a', 'mail0', 'MAIL/a'].map((key) => [key, '1']);

const change = (threadId: string, fields: Partial<ThreadWrite> = {}): ThreadWrite => ({
  threadId,
  expected: undefined,
  version: randomUUID(),
  owner: undefined,
  status: 'suspended',
  leaseMs: HOUR,
  summary: '{}',
  parts: [],
  drop: [],
  ...fields,
});

/** Makes a write that must succeed, and returns its version. */
async function put(backend: StoreBackend, threadId: string, fields?: Partial<ThreadWrite>): Promise<string> {
  const write = change(threadId, fields);
  assert.equal(await backend.write(write), true, `The write to '${threadId}' was refused.`);
  return write.version;
}

const partsOf = async (backend: StoreBackend, threadId: string): Promise<Record<string, string>> =>
  Object.fromEntries((await backend.read(threadId))?.parts ?? []);

const rowsOf = async (backend: StoreBackend, query: Partial<RowQuery>) =>
  backend.list({ owner: undefined, status: undefined, after: undefined, limit: 100, ...query });

const idsOf = async (backend: StoreBackend, query: Partial<RowQuery>): Promise<string[]> =>
  (await rowsOf(backend, query)).map((row) => row.threadId).sort();

const toParts = (parts: Record<string, string>): Part[] => Object.entries(parts);

async function race(backend: StoreBackend, expected: string | undefined): Promise<void> {
  const writes = Array.from({ length: 8 }, (_, racer) => change('t', { expected, parts: [[`${racer}`, '0']] }));
  const won = await Promise.all(writes.map((write) => backend.write(write)));
  assert.equal(won.filter(Boolean).length, 1, 'Exactly one write must win.');
  assert.equal((await backend.read('t'))?.version, writes[won.indexOf(true)]?.version);
  assert.deepEqual(await partsOf(backend, 't'), { [won.indexOf(true)]: '0' });
}

const BACKEND_CHECKS: Record<string, (backend: StoreBackend) => Promise<void>> = {
  async 'reads back what was written'(backend) {
    assert.equal(await backend.read('t'), undefined);
    const written = { owner: 'acme', status: 'completed', summary: '{"b": 1, "a": 2}' } as const;
    const version = await put(backend, 't', { ...written, parts: [['a', '1']] });
    const { createdAt = 0, updatedAt, parts, ...row } = (await backend.read('t')) ?? {};
    assert.deepEqual(row, { threadId: 't', version, ...written });
    assert.deepEqual(parts, [['a', '1']]);
    assert.ok(Number.isInteger(createdAt) && Math.abs(createdAt - Date.now()) < HOUR, 'createdAt must be in ms.');
    assert.equal(updatedAt, createdAt);
    await put(backend, 'unowned');
    assert.equal((await backend.read('unowned'))?.owner, undefined);
  },

  async 'adds parts, replaces them by key and keeps the rest'(backend) {
    const expected = await put(backend, 't', { parts: toParts({ a: '1', b: '2' }) });
    const first = await backend.read('t');
    await sleep(5);
    await put(backend, 't', { expected, owner: 'acme', status: 'failed', parts: toParts({ b: '3', c: '4' }) });
    const second = await backend.read('t');
    assert.ok(first && second && second.updatedAt > first.updatedAt, 'updatedAt must move on.');
    assert.deepEqual([second.createdAt, second.owner, second.status], [first.createdAt, 'acme', 'failed']);
    assert.deepEqual(second.parts.toSorted(), toParts({ a: '1', b: '3', c: '4' }));
  },

  async 'reads a range of keys, compared byte by byte'(backend) {
    await put(backend, 't', { parts: toParts({ 'a/1': '1', 'a/2': '2', 'a/3': '3', B: '4', a_: '5' }) });
    const keysIn = async (from: string, to: string) =>
      (await backend.read('t', { from, to }))?.parts.map(([key]) => key).sort();
    assert.deepEqual(await keysIn('a/2', 'a/3'), ['a/2']);
    assert.deepEqual(await keysIn('a/2', '~'), ['a/2', 'a/3', 'a_']);
    assert.deepEqual(await keysIn('x', 'y'), [], 'A Thread with no part in the range must still give its row.');
  },

  async 'drops parts with a write, and only with one that succeeds'(backend) {
    const expected = await put(backend, 't', { parts: toParts({ a: '1', b: '2' }) });
    await put(backend, 'other', { parts: toParts({ a: '3' }) });
    assert.equal(await backend.write(change('t', { expected: 'stale', drop: ['b'] })), false);
    await put(backend, 't', { expected, drop: ['a', 'never there'] });
    assert.deepEqual([await partsOf(backend, 't'), await partsOf(backend, 'other')], [{ b: '2' }, { a: '3' }]);
  },

  async 'takes a posted part once, past the fence, for a Thread that exists'(backend) {
    const expected = await put(backend, 't', { status: 'running' });
    await backend.post('t', ['mail/a', '1']);
    await backend.post('t', ['mail/a', '2']);
    await backend.post('missing', ['mail/a', '1']);
    await put(backend, 't', { expected });
    assert.deepEqual([await partsOf(backend, 't'), await backend.read('missing')], [{ 'mail/a': '1' }, undefined]);
  },

  async 'changes nothing unless the expected version holds'(backend) {
    const stale = await put(backend, 't', { parts: [['a', '1']] });
    const latest = await put(backend, 't', { expected: stale });
    const before = await backend.read('t');
    for (const expected of [stale, undefined]) {
      assert.equal(await backend.write(change('t', { expected, status: 'failed', parts: [['a', '2']] })), false);
    }
    assert.equal(await backend.write(change('missing', { expected: latest })), false);
    assert.deepEqual([await backend.read('t'), await backend.read('missing')], [before, undefined]);
  },

  'lets one of eight writers create a Thread': (backend) => race(backend, undefined),
  'lets one of eight writers change a Thread': async (backend) => race(backend, await put(backend, 't')),

  async 'never shows half a write'(backend) {
    let expected: string | undefined;
    for (let round = 0; round < 20; round++) {
      const version = randomUUID();
      const parts = Array.from({ length: 20 }, (_, key): Part => [`${key}`, `"${version}"`]);
      const readers = [0, 1, 2].map((delay) => sleep(delay).then(() => backend.read('t')));
      expected = await put(backend, 't', { expected, version, parts });
      for (const row of await Promise.all(readers)) {
        if (row) assert.equal(row.parts.filter(([, json]) => json === `"${row.version}"`).length, parts.length);
      }
    }
  },

  async 'reads a running Thread as crashed once its lease has run out'(backend) {
    await put(backend, 'held', { status: 'running' });
    await put(backend, 'paused', { leaseMs: 30 });
    const expected = await put(backend, 'lapsed', { status: 'running', leaseMs: 30 });
    const statusOf = async (id: string): Promise<ThreadStatus | undefined> => (await backend.read(id))?.status;
    for (let tries = 0; tries < 100 && (await statusOf('lapsed')) === 'running'; tries++) await sleep(20);
    for (const [id, status] of Object.entries({ held: 'running', paused: 'suspended', lapsed: 'crashed' } as const)) {
      assert.equal(await statusOf(id), status);
      const listed = await rowsOf(backend, { status });
      assert.deepEqual(
        listed.map((row) => [row.threadId, row.status]),
        [[id, status]],
      );
    }
    await put(backend, 'lapsed', { expected, status: 'running' });
    assert.equal(await statusOf('lapsed'), 'running');
  },

  async 'keeps ids and owners apart that differ in case, accents or spaces'(backend) {
    const names = ['a', 'A', 'a ', 'á', 'a\u0301', '%', '_', "'; --", '1', '01', '😀'.repeat(512)];
    for (const name of names) await put(backend, name, { owner: name, parts: [['a', JSON.stringify(name)]] });
    for (const name of names) {
      assert.deepEqual(await partsOf(backend, name), { a: JSON.stringify(name) });
      assert.deepEqual(await idsOf(backend, { owner: name }), [name]);
    }
  },

  async 'keeps text exactly, however much of it there is'(backend) {
    const parts: Record<string, string> = {
      odd: `{"z": 1.0, "a": ${JSON.stringify('\0 \ud800 \\ " \r\n \u2028 😀 NULL {,}')}}`,
      large: JSON.stringify('é'.repeat(1_000_000)),
    };
    for (let index = 0; index < 2000; index++) parts[`/messages/${index}`] = `${index}`;
    await put(backend, 't', { parts: toParts(parts) });
    assert.deepEqual(await partsOf(backend, 't'), parts);
  },

  async 'lists by owner and status'(backend) {
    await put(backend, 'a', { owner: 'acme' });
    await put(backend, 'b', { owner: 'acme', status: 'completed' });
    await put(backend, 'c', { owner: 'globex' });
    await put(backend, 'd');
    assert.deepEqual(await idsOf(backend, {}), ['a', 'b', 'c', 'd']);
    assert.deepEqual(await idsOf(backend, { owner: 'acme' }), ['a', 'b']);
    assert.deepEqual(await idsOf(backend, { status: 'suspended' }), ['a', 'c', 'd']);
    assert.deepEqual(await idsOf(backend, { owner: 'acme', status: 'suspended' }), ['a']);
  },

  async 'searches ids for plain text'(backend) {
    for (const id of ['Order-17', 'order_170', '50% off!', 'a\\b', 'Élan']) await put(backend, id);
    assert.deepEqual(await idsOf(backend, { search: 'ORDER' }), ['Order-17', 'order_170']);
    const only = { _17: 'order_170', '%': '50% off!', '!': '50% off!', '\\': 'a\\b', ÉL: 'Élan' };
    for (const [search, id] of Object.entries(only)) assert.deepEqual(await idsOf(backend, { search }), [id]);
  },

  async 'pages newest first, with no gap or repeat'(backend) {
    await Promise.all(Array.from({ length: 24 }, (_, index) => put(backend, `t${index}`)));
    await sleep(5);
    await put(backend, 'newest');
    const all = await rowsOf(backend, {});
    assert.deepEqual([all.length, all[0]?.threadId], [25, 'newest']);
    for (let start = 0; start < 30; start += 5) {
      assert.deepEqual(await rowsOf(backend, { after: all[start - 1], limit: 5 }), all.slice(start, start + 5));
    }
  },

  async 'deletes a Thread with its parts, and fences whoever held it'(backend) {
    const expected = await put(backend, 't', { status: 'running', parts: [['a', '1']] });
    await put(backend, 'other', { parts: [['a', '2']] });
    assert.deepEqual([await backend.delete('t'), await backend.delete('never written')], [true, false]);
    assert.equal(await backend.write(change('t', { expected })), false);
    assert.deepEqual(await idsOf(backend, {}), ['other']);
    await put(backend, 't');
    assert.deepEqual([await partsOf(backend, 't'), await partsOf(backend, 'other')], [{}, { a: '2' }]);
  },

  async 'deletes under a fence only at the expected version, and only with no mail'(backend) {
    const stale = await put(backend, 't', { parts: NOT_MAIL });
    const latest = await put(backend, 't', { expected: stale });
    const mailed = await put(backend, 'mailed');
    await backend.post('mailed', MAIL);
    assert.equal(await backend.delete('t', stale), false);
    assert.equal(await backend.delete('mailed', mailed), false);
    assert.equal(await backend.delete('missing', latest), false);
    assert.deepEqual(await partsOf(backend, 't'), Object.fromEntries(NOT_MAIL));
    assert.equal(await backend.delete('t', latest), true);
    assert.deepEqual(await idsOf(backend, {}), ['mailed']);
    assert.equal(await backend.delete('mailed'), true);
  },

  async 'lets a fenced delete or a write win, and never both'(backend) {
    for (let round = 0; round < 10; round++) {
      const threadId = `t${round}`;
      const expected = await put(backend, threadId);
      const [written, deleted] = await Promise.all([
        sleep(round % 2 ? 2 : 0).then(() => backend.write(change(threadId, { expected }))),
        sleep(round % 2 ? 0 : 2).then(() => backend.delete(threadId, expected)),
      ]);
      assert.deepEqual([deleted, (await backend.read(threadId)) !== undefined], [!written, written]);
    }
  },

  async 'glances at the version and the mail of the Threads that exist'(backend) {
    const glance = async (ids: string[]) =>
      (await backend.glance(ids)).map(({ threadId, version, hasMail }) => [threadId, version, hasMail]).sort();
    const odd = `b "',{}\\`;
    const [a, b] = [await put(backend, 'a', { parts: NOT_MAIL }), await put(backend, odd, { status: 'running' })];
    await put(backend, 'not asked for');
    await backend.post(odd, MAIL);
    const missing = Array.from({ length: 2000 }, (_, index) => `missing ${index}`);
    assert.deepEqual(await glance(['a', ...missing, odd]), [
      ['a', a, false],
      [odd, b, true],
    ]);
    const next = await put(backend, odd, { expected: b, drop: [MAIL[0]] });
    assert.deepEqual([await glance([odd]), await glance([])], [[[odd, next, false]], []]);
  },

  async 'lists as due what has crashed, has mail or has reached its time'(backend) {
    const due: Record<string, Partial<ThreadWrite>> = {
      crashed: { status: 'running', leaseMs: 0 },
      'mailed and completed': { status: 'completed' },
      'mailed and now': { dueInMs: 0 },
      'mailed and later': { dueInMs: HOUR },
      now: { dueInMs: 0, owner: 'acme' },
    };
    const others: typeof due = {
      later: { dueInMs: 400 * 24 * HOUR, owner: 'acme' },
      'mailed and running': { status: 'running' },
      'mailed and stuck': { status: 'stuck' },
      waiting: { leaseMs: 0, parts: NOT_MAIL },
    };
    for (const [id, fields] of Object.entries({ ...due, ...others })) {
      await put(backend, id, fields);
      if (id.startsWith('mailed')) await backend.post(id, MAIL);
    }
    assert.deepEqual(await idsOf(backend, { due: true }), Object.keys(due).sort());
    assert.deepEqual(await idsOf(backend, { due: false }), Object.keys(others).sort());
    assert.deepEqual(await idsOf(backend, { due: true, owner: 'acme' }), ['now']);
    assert.deepEqual(await idsOf(backend, { due: true, status: 'crashed' }), ['crashed']);
    const all = await rowsOf(backend, { due: true });
    assert.deepEqual(await rowsOf(backend, { due: true, after: all[1], limit: 2 }), all.slice(2, 4));
  },

  async 'makes a Thread due when its time comes, and keeps only the time of the latest write'(backend) {
    const dueIds = () => idsOf(backend, { due: true });
    const soon = await put(backend, 't', { dueInMs: 30 });
    for (let tries = 0; tries < 100 && (await dueIds()).length === 0; tries++) await sleep(20);
    assert.equal(await backend.write(change('t', { expected: 'stale', dueInMs: HOUR })), false);
    assert.deepEqual(await dueIds(), ['t']);
    let expected = soon;
    for (const dueInMs of [HOUR, 0, undefined]) {
      expected = await put(backend, 't', { expected, dueInMs });
      assert.deepEqual(await dueIds(), dueInMs === 0 ? ['t'] : []);
    }
  },
};

/**
 * The tests that every store must pass, for any test runner. `makeStore` must give an empty store each time; each test
 * closes its own.
 *
 * @example
 * for (const { name, run } of storeTests(async () => createStore(await emptyBackend()))) test(name, run);
 */
export function storeTests(makeStore: () => Awaitable<Store>): StoreTest[] {
  const test = (name: string, check: (store: Store) => Promise<void>): StoreTest => ({
    name,
    async run() {
      const store = await makeStore();
      try {
        await check(store);
      } finally {
        await store.close();
      }
    },
  });
  return [
    ...Object.entries(BACKEND_CHECKS).map(([name, check]) => test(name, (store) => check(store.backend))),
    ...Object.entries(RUN_CHECKS).map(([name, check]) => test(name, check)),
  ];
}
