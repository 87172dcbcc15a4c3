// What the benchmarks of the SQL stores measure alike. Times are by the clock, since a commit mostly waits.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createStore } from 'runchart';
import { agentFor, setUp } from './libraries/runchart.js';
import { median, medianMs, msOf } from './measure.js';
import { createScript } from './script.js';
import { figure, printTable, times } from './table.js';

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'runchart-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Does `count` jobs, `atOnce` at a time. */
export async function perSecond(count, atOnce, job) {
  let begun = 0;
  const lane = async () => {
    while (begun++ < count) await job();
  };
  return (count * 1000) / (await msOf(() => Promise.all(Array.from({ length: atOnce }, lane))));
}

const AROUND = 5;

/** The texts that a step commits, one for each commit. */
async function commitsOfStep({ backend }) {
  const texts = [];
  const write = (change) => {
    texts.push(change.parts.join());
    return backend.write(change);
  };
  const script = createScript({ steps: 10 });
  const marks = [];
  script.wait = () => marks.push(texts.length);
  await setUp(script, { store: createStore({ ...backend, write }) })();
  return texts.slice(marks[8], marks[9]);
}

/** `bareCommit(text)` durably adds one row to a table with no index. It takes turns with the steps. */
export async function printSteps(store, bareCommit) {
  const commits = await commitsOfStep(store);
  const samples = new Map([10, 1000].map((step) => [step, { whole: [], bare: [] }]));
  for (let round = 0; round < 3; round++) {
    const script = createScript({ steps: 1000 + AROUND });
    let last;
    script.wait = async () => {
      const now = performance.now();
      for (const [step, { whole, bare }] of samples) {
        // The first round warms up.
        if (round === 0 || Math.abs(script.counts.requests - step) > AROUND) continue;
        whole.push(now - last);
        bare.push(
          await msOf(() => commits.reduce((done, text) => done.then(() => bareCommit(text)), Promise.resolve())),
        );
      }
      last = performance.now();
    };
    script.checkOutput(await setUp(script, { store })());
  }
  const rows = [...samples].map(([step, sample]) => {
    const [whole, bare] = [median(sample.whole), median(sample.bare)];
    return [figure(step), figure(whole), figure(bare), times(whole / bare)];
  });
  printTable(['Step', 'ms', `ms of ${commits.length} bare commits of its bytes`, 'Ratio'], rows);
}

export async function printThroughput(store) {
  const script = createScript();
  const run = setUp(script, { store });
  const rows = [];
  for (const atOnce of [1, 10, 100]) {
    rows.push([figure(atOnce), figure(await perSecond(300, atOnce, async () => script.checkOutput(await run())))]);
  }
  printTable(['Runs at once (one call, then text)', 'Runs per second'], rows);
}

/** Most Threads are finished and belong to one owner, as in a store that has been in use for long. */
const finishedThreads = (from, to) => `
  WITH RECURSIVE numbers (n) AS (SELECT ${from} UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ${to})
  INSERT INTO runchart_threads (thread_id, owner, status, version, stamp, created_at, updated_at, lease_until, summary)
  SELECT 'old' || n, CASE n % 10 WHEN 0 THEN 'owner' || n ELSE 'large' END, 'completed', 'v', 'v', n, n, n, '{}' FROM numbers`;

export async function printReads(store, execute) {
  await agentFor(createScript({ approval: true }), { store }).run('Go.', { owner: 'large' });
  const listing = (query, count) => async () => assert.equal((await store.list(query)).threads.length, count);
  const lists = {
    'A page of all Threads': listing({}, 100),
    'What waits for the largest owner': listing({ owner: 'large', status: 'suspended' }, 1),
    'What a small owner has completed': listing({ owner: 'owner10', status: 'completed' }, 1),
    'Runs that died': listing({ status: 'crashed' }, 0),
  };
  const rows = Object.keys(lists).map((title) => [`${title}, of 10,000 Threads`]);
  const reading = ['get() of a Thread of 100 steps'];
  for (const scale of [1, 10]) {
    await execute(finishedThreads(scale === 1 ? 0 : 10_000, scale * 10_000));
    for (const [index, list] of Object.values(lists).entries()) rows[index].push(figure(await medianMs(list, 9)));
    const { threadId } = await agentFor(createScript({ steps: 100 * scale }), { store }).run('Go.');
    reading.push(figure(await medianMs(() => store.get(threadId), 9)));
  }
  printTable(['Read', 'ms', 'ms at ten times the size'], [...rows, reading]);
}
