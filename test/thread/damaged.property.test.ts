// Whatever has happened to a saved Thread, it is refused with a clear error or it goes on. It never runs what was
// waiting for an answer, and never runs again what had run.
import fc from 'fast-check';
import { type Agent, foldJournal, memoryStore, RunchartError, type RunOptions, type Store } from 'runchart';
import { describe, expect, test } from 'vitest';
import { pageKey, SNAPSHOT } from '../../src/store/layout.ts';
import { bindings, entriesIn, OWNER, office } from '../stores/fixtures/office.ts';
import { scratchFiles } from '../stores/fixtures/scratch.ts';
import { makeStepsSample, STEPS_THREAD, stepsAgent } from '../stores/fixtures/steps-sample.ts';
import { answersTo, readSample } from '../stores/fixtures/version-1-tests.ts';
import { refusal } from '../support/runs.ts';
import { journalOf } from '../support/stores.ts';
import { type Damage, damaged, seeded, slotsOf, someDamages } from './damage.ts';

const newFile = scratchFiles();

/** Resumes a Thread, and gives nothing if it is refused. No error may be a stray exception or runchart's own fault. */
async function resumed(agent: Agent<unknown>, answers, options: RunOptions) {
  const result = await agent.run({ answers }, options).catch((error) => ({ error, state: undefined }));
  if (result.error && (!(result.error instanceof RunchartError) || result.error.code === 'internal'))
    throw result.error;
  return result.state && result;
}

/** Tries the loss of each single value, and then damage of every kind. Some must be refused, and some must go on. */
async function fuzz(whole: unknown, runs: number, goesOn: (copy) => Promise<unknown>): Promise<void> {
  const endings = new Set<boolean>();
  const property = fc.asyncProperty(someDamages, async (damages: Damage[]) => {
    endings.add(Boolean(await goesOn(damaged(whole, damages))));
  });
  const examples = slotsOf(whole).map((_, slot) => [[{ slot, how: 'remove' }]]);
  const { seed, numRuns } = seeded(runs);
  await fc.assert(property, { seed, examples, numRuns: examples.length + numRuns, endOnFailure: true });
  expect(endings.size).toBe(2);
}

async function storeWith(row, parts: [string, unknown][]): Promise<Store> {
  const store = memoryStore();
  const texts = parts.map(([key, value]) => [key, JSON.stringify(value)] as const);
  await store.backend.write({ ...row, expected: undefined, version: 'saved', leaseMs: 0, parts: texts });
  return store;
}

/** Nothing runs unanswered, and once all is answered the only thing that may run is the step that was still to come. */
async function orderGoesOn(store: Store | undefined, state?: never) {
  const { agent, ran } = stepsAgent(store);
  const paused = await resumed(agent, [], { ...STEPS_THREAD, state });
  expect(ran).toEqual([]);
  if (!paused) return undefined;
  const answers = paused.pending.map(({ id, kind }) =>
    kind === 'approval' ? { type: 'approve', id } : { type: 'resolve', id, value: 'Oslo' },
  );
  const done = await resumed(agent, answers, { ...STEPS_THREAD, state: paused.state });
  expect([[], ['ship lamp to Oslo']]).toContainEqual(ran);
  return done;
}

test('a damaged state with steps', async () =>
  fuzz(await makeStepsSample(), 300, (state) => orderGoesOn(undefined, state)));

describe('a journal with no snapshot to start from', async () => {
  const store = memoryStore();
  const { format, version } = await makeStepsSample(store);
  const [row, entries] = [await store.backend.read('steps'), await journalOf(store, 'steps')];
  const storeOf = (journal) =>
    storeWith(row, [
      [SNAPSHOT, { format, version, seq: 0 }],
      [pageKey(entries.length), journal],
    ]);

  async function expectRefused(journal) {
    const { agent, ran } = stepsAgent(await storeOf(journal));
    expect([(await refusal(agent.run({ answers: [] }, STEPS_THREAD))).code, ran]).toEqual(['invalid_state', []]);
  }

  test('goes on when it is whole', async () =>
    expect((await orderGoesOn(await storeOf(entries)))?.output).toBe('Ordered.'));

  test('is refused if any entry is missing or doubled, or if its end is cut off', async () => {
    for (const [index, entry] of entries.entries()) {
      await expectRefused(entries.toSpliced(index, 1));
      await expectRefused(entries.toSpliced(index, 0, entry));
      await expectRefused(entries.slice(0, index));
    }
  });

  test('is refused if any two entries change places', async () => {
    const places = fc.uniqueArray(fc.nat(entries.length - 1), { minLength: 2, maxLength: 2 });
    const property = fc.asyncProperty(places, async ([a, b]) => {
      const journal = entries.with(a, entries[b]).with(b, entries[a]);
      expect(() => foldJournal(journal)).toThrow(RunchartError);
      await expectRefused(journal);
    });
    await fc.assert(property, seeded(100));
  });

  test('and with damaged entries', () => fuzz(entries, 300, async (journal) => orderGoesOn(await storeOf(journal))));
});

describe.each(['paused', 'delegated'])('the %s Thread of version 1', (name) => {
  const { state } = JSON.parse(readSample('results.json'))[name];

  async function officeGoesOn(config: object, options: RunOptions) {
    const ledger = newFile();
    const agent = office(ledger, { claim: () => true, ...config });
    const paused = await resumed(agent, [], { owner: OWNER, bindings, ...options });
    expect(entriesIn(ledger)).toEqual([]);
    if (!paused) return undefined;
    const done = await resumed(agent, answersTo(paused.pending), { owner: OWNER, bindings, state: paused.state });
    // A person may have been asked about a call whose record was lost, and has then approved it.
    const approved = paused.pending.map(({ tool }) => tool);
    expect(approved).toEqual(expect.arrayContaining(entriesIn(ledger).map(({ tool }) => tool)));
    return done;
  }

  test('as a damaged state', async () => {
    await fuzz(state, 200, (copy) => officeGoesOn({}, { state: copy }));
  });

  test('as damaged rows', async () => {
    const rows = readSample('sqlite.sql').matchAll(
      /^INSERT INTO runchart_parts VALUES \('(.*?)', '(.*?)', '(.*)'\);$/gm,
    );
    const parts = [...rows].flatMap(([, id, key, json]) =>
      id === name ? [[key, JSON.parse(json.replaceAll("''", "'"))]] : [],
    );
    const row = { threadId: name, owner: OWNER, status: 'suspended', summary: '{}' };
    await fuzz(Object.fromEntries(parts), 200, async (copy) =>
      officeGoesOn({ store: await storeWith(row, Object.entries(copy)) }, { threadId: name }),
    );
  });
});
