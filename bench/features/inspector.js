// The inspector through its real page in Chromium: a wide Run, a long Thread, many Threads, and what recording costs the agent.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { chromium } from 'playwright-core';
import { capability, createAgent, tool } from 'runchart';
import { inspector } from 'runchart/inspect';
import { sqliteStore } from 'runchart/sqlite';
import { functionModel } from 'runchart/testing';
import { z } from 'zod';
import { median, msOf } from '../measure.js';
import { figure, printTable } from '../table.js';

const SIZES = [1000, 10_000];
const CALLS_IN_STEP = 500;

const lookUp = tool({
  name: 'look_up',
  description: 'Look up an order.',
  input: z.object({ order: z.int() }),
  execute: ({ order }) => ({ order, status: 'delivered', lines: ['kettle', 'filter'] }),
});

function agentOf(calls, config) {
  const model = functionModel(({ results }) => {
    const length = Math.min(CALLS_IN_STEP, calls - results.length);
    const call = (_, index) => ({ tool: 'look_up', args: { order: results.length + index } });
    return length > 0 ? { calls: Array.from({ length }, call) } : 'Done.';
  });
  return {
    model,
    agent: createAgent({ model, capabilities: [capability({ id: 'orders', tools: [lookUp] })], ...config }),
  };
}

const MOVES = 30;

/** Runs in the page. Each move is a long jump, so that nothing on the screen can be kept, and is waited for. */
async function scrub(slider, moves) {
  for (let move = 1; move <= moves; move++) {
    slider.value = Math.floor((slider.max * ((move * 11) % (moves + 1))) / (moves + 1));
    const wanted = `entry ${slider.value} of`;
    slider.dispatchEvent(new Event('input'));
    do await new Promise(requestAnimationFrame);
    while (!document.querySelector('.banner')?.textContent.includes(wanted));
  }
}

async function openAndScrub(page, url) {
  const open = await msOf(() => page.goto(url).then(() => page.waitForSelector('.active[data-state="run.completed"]')));
  return [open, (await msOf(() => page.locator('[type=range]').evaluate(scrub, MOVES))) / MOVES];
}

const folder = mkdtempSync(join(tmpdir(), 'runchart-bench-inspector-'));

async function longRun(page, calls) {
  const watcher = inspector({ onListen() {} });
  const run = async (plugins) => {
    const times = [];
    for (let round = 0; round < 3; round++) {
      const { agent } = agentOf(calls, { plugins });
      const before = process.cpuUsage();
      assert.equal((await agent.run('Go.')).calls.length, calls);
      const { user, system } = process.cpuUsage(before);
      times.push((user + system) / 1000);
    }
    return median(times);
  };
  await run([watcher]); // Warms up.
  const [bare, recorded] = [await run([]), await run([watcher])];
  const [open, scrubbing] = await openAndScrub(page, await watcher.listen());
  const elements = await page.locator('*').count();
  await watcher.stop();
  return {
    'A Run of that many calls, without the plugin, CPU ms': bare,
    'The same Run recorded, CPU ms': recorded,
    'Opening the page on it, ms': open,
    'Scrubbing to any entry, ms': scrubbing,
    'Elements in the document': elements,
  };
}

async function longThread(page, steps) {
  const store = sqliteStore(join(folder, `steps-${steps}.db`));
  let count = 0;
  const model = functionModel(() => {
    model.requests.length = 0;
    return count < steps ? { calls: [{ tool: 'look_up', args: { order: count++ } }] } : 'Done.';
  });
  const limits = { requests: steps + 1, toolCalls: steps };
  assert.equal((await agentOf(0, { model, store, limits }).agent.run('Go.')).calls.length, steps);
  const watcher = inspector({ store, onListen() {} });
  const [open, scrubbing] = await openAndScrub(page, await watcher.listen());
  await watcher.stop();
  await store.close();
  return {
    'Opening a Thread of half as many steps, from SQLite, ms': open,
    'Scrubbing to any entry of that, ms': scrubbing,
  };
}

async function manyThreads(page, count) {
  const store = sqliteStore(join(folder, `threads-${count}.db`));
  const { agent, model } = agentOf(0, { store });
  for (let index = 0; index < count; index++) await agent.run('Go.', { threadId: `t${index}.` });
  model.requests.length = 0;
  const watcher = inspector({ store, onListen() {} });
  const url = await watcher.listen();
  const open = await msOf(() => page.goto(url).then(() => page.waitForSelector('.transcript li')));
  const search = await msOf(async () => {
    await page.getByRole('searchbox').fill('T7.');
    await page.waitForFunction(() => document.querySelectorAll('.links a').length === 1);
  });
  await watcher.stop();
  await store.close();
  return {
    'Opening the page on a store of three times as many Threads, ms': open,
    'Searching all their ids, ms': search,
  };
}

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

async function heap(count) {
  const watcher = inspector({ maxBytes: 4 * 2 ** 20, onListen() {} });
  const { agent, model } = agentOf(1, { plugins: [watcher] });
  await watcher.listen();
  collect();
  const before = process.memoryUsage().heapUsed;
  for (let index = 0; index < count; index++) await agent.run('Go.');
  model.requests.length = 0;
  await setImmediate(); // Each Run has left a tick, and this loop never lets one run.
  collect();
  const grown = process.memoryUsage().heapUsed - before;
  await watcher.stop();
  return { 'Heap held after that many Runs, with `maxBytes` at 4 MiB, MiB': grown / 2 ** 20 };
}

const browser = await chromium.launch({
  executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
  args: ['quic', 'background-networking', 'component-update', 'sync', 'gpu'].map((name) => `--disable-${name}`),
});
const columns = [];
for (const size of SIZES) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const inPage = {
    ...(await longRun(page, size)),
    ...(await longThread(page, size / 2)),
    ...(await manyThreads(page, size * 3)),
  };
  await page.close();
  columns.push({ ...inPage, ...(await heap(size)) });
}
await browser.close();
rmSync(folder, { recursive: true });

printTable(
  ['Inspector', ...SIZES.map((size) => size.toLocaleString('en'))],
  Object.keys(columns[0]).map((name) => [name, ...columns.map((column) => figure(column[name]))]),
);
