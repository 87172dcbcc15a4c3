import { createStore, memoryStore, type StoreBackend } from 'runchart';
import { sqliteStore } from 'runchart/sqlite';
import { storeTests } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { scratchFiles } from './fixtures/scratch.ts';

const newFile = scratchFiles();

describe.each([
  ['memoryStore', () => memoryStore()],
  ['sqliteStore', () => sqliteStore(newFile())],
])('%s', (_, makeStore) => {
  for (const { name, run } of storeTests(makeStore)) test(name, run);
});

const FLAWS: [flaw: string, caughtBy: string, spoil: (sound: StoreBackend) => Partial<StoreBackend>][] = [
  [
    'ignores the expected version',
    'changes nothing unless',
    (sound) => ({
      write: async (change) => sound.write({ ...change, expected: (await sound.read(change.threadId))?.version }),
    }),
  ],
  [
    'compares and writes in two steps',
    'lets one of eight writers change',
    (sound) => ({
      async write(change) {
        if ((await sound.read(change.threadId))?.version !== change.expected) return false;
        await sound.write(change);
        return true;
      },
    }),
  ],
  [
    'reads the row and its parts at different moments',
    'never shows half a write',
    (sound) => {
      let earlier: Awaited<ReturnType<StoreBackend['read']>>;
      return {
        async read(threadId) {
          const [row, parts] = [await sound.read(threadId), earlier?.parts];
          earlier = row;
          return row && { ...row, parts: parts ?? row.parts };
        },
      };
    },
  ],
  [
    'ends a lease at once',
    'reads a running Thread as crashed',
    (sound) => ({ write: (change) => sound.write({ ...change, leaseMs: 0 }) }),
  ],
  [
    'matches owners in any letter case',
    'keeps ids and owners apart',
    (sound) => ({ list: (query) => sound.list({ ...query, owner: query.owner?.toLowerCase() }) }),
  ],
  [
    'parses the JSON that it keeps',
    'keeps text exactly',
    (sound) => ({
      write: (change) =>
        sound.write({ ...change, parts: change.parts.map(([key, json]) => [key, JSON.stringify(JSON.parse(json))]) }),
    }),
  ],
  ['ignores the cursor', 'pages newest', (sound) => ({ list: (query) => sound.list({ ...query, after: undefined }) })],
  ['deletes nothing', 'stops a Run whose Thread is deleted', () => ({ delete: () => false })],
  ['deletes past the fence', 'deletes under a fence', (sound) => ({ delete: (threadId) => sound.delete(threadId) })],
  [
    'says that it deleted whatever it was asked to',
    'lets a fenced delete or a write win',
    (sound) => ({ delete: async (...args) => (await sound.delete(...args)) || true }),
  ],
  [
    'sees no mail',
    'glances at',
    (sound) => ({ glance: async (ids) => (await sound.glance(ids)).map((each) => ({ ...each, hasMail: false })) }),
  ],
  ['ignores `due`', 'lists as due', (sound) => ({ list: (query) => sound.list({ ...query, due: undefined }) })],
  [
    'makes every timer due at once',
    'makes a Thread due when',
    (sound) => ({ write: (change) => sound.write({ ...change, dueInMs: change.dueInMs && 0 }) }),
  ],
];

test.each(FLAWS)('the suite fails a store that %s', async (_, caughtBy, spoil) => {
  const tests = storeTests(() => {
    const { backend } = memoryStore();
    return createStore({ ...backend, ...spoil(backend) });
  });
  await expect(tests.find(({ name }) => name.startsWith(caughtBy))?.run()).rejects.toMatchObject({
    code: 'ERR_ASSERTION',
  });
});
