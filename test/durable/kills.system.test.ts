import { mkdirSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { usePostgres } from '../stores/fixtures/postgres.ts';
import { scratchFiles } from '../stores/fixtures/scratch.ts';
import { type Flaw, MOMENTS } from './kills/shop.ts';
import { bundleWorker, runTrial } from './kills/trial.ts';

const newPath = scratchFiles();
const postgres = usePostgres();
let worker: string;

beforeAll(async () => {
  const folder = newPath();
  mkdirSync(folder);
  worker = await bundleWorker(folder);
});

test.concurrent.each([
  ['SQLite', 1, newPath],
  ['PostgreSQL', 3, postgres.newDatabase],
])('100 kills on %s repeat no step and strand no order', async (_, seed, newDatabase) => {
  const report = await runTrial({ worker, database: await newDatabase(), ledger: newPath(), kills: 100, seed });
  expect([report.kills, report.problems]).toEqual([100, []]);
  const kills = MOMENTS.map((moment) => `killed ${moment}`);
  expect(Object.keys(report.counts)).toEqual(
    expect.arrayContaining([...kills, 'orders done', 'orders undone', 'orders unknown', 'settlements']),
  );
});

test.concurrent.each<[Flaw, string]>([
  ['the key changes', 'a step happened twice'],
  ['an undo is forgotten', 'a step was not undone'],
  ['the store answers before it has saved', 'a step happened twice'],
])('the check fails if %s', async (flaw, problem) => {
  const planted = { flaw, problem };
  const report = await runTrial({ worker, database: newPath(), ledger: newPath(), kills: 200, seed: 5, planted });
  expect(report.problems.join()).toContain(problem);
});
