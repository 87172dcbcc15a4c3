// How long the runchart command takes from start to exit, beside a Node process that does nothing.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { capability, createAgent, tool } from 'runchart';
import { sqliteStore } from 'runchart/sqlite';
import { functionModel } from 'runchart/testing';
import { median } from '../measure.js';
import { figure, printTable, times, verdict } from '../table.js';

const root = dirname(fileURLToPath(import.meta.resolve('runchart/package.json')));
const bin = join(root, 'dist/cli/main.js');
const cwd = mkdtempSync(join(tmpdir(), 'runchart-bench-'));
process.on('exit', () => rmSync(cwd, { recursive: true }));

const AGENT = `import { createAgent } from 'runchart';
import { functionModel } from 'runchart/testing';
export default createAgent({ model: functionModel(() => 'Hello.') });`;

mkdirSync(join(cwd, 'node_modules'));
symlinkSync(root, join(cwd, 'node_modules/runchart'));
const files = { 'empty.js': '', 'agent.mjs': AGENT, 'agent.ts': AGENT, 'agent.yaml': 'model: test' };
for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);

/** A store in which each Thread waits for one approval. Gives the ids, oldest first: the last to be found. */
async function fill(name, count) {
  const store = sqliteStore(join(cwd, name));
  const pay = tool({ name: 'pay', description: 'Pay.', input: { type: 'object' }, permission: 'ask', execute() {} });
  const model = functionModel(() => ({ calls: [{ tool: 'pay', args: { amount: 500 } }] }));
  const agent = createAgent({ model, store, capabilities: [capability({ id: 'bank', tools: [pay] })] });
  const ids = [];
  while (ids.length < count) ids.push((await agent.run('Pay.')).pending[0].id);
  await store.close();
  return ids;
}

const command = (title, args, expected) => ({ title, expected, argv: () => [bin, ...args()], samples: [] });
const fixed = (line, expected) => command(`\`${line}\``, () => line.split(' '), expected);

const bare = { title: 'Bare Node', argv: () => ['empty.js'], expected: /^$/, samples: [] };
const help = fixed('--help', /Usage/);
const others = [
  fixed('demo', /refunded 250/),
  fixed('run agent.mjs Hi', /Hello/),
  fixed('run agent.ts Hi', /Hello/),
  fixed('run agent.yaml Hi', /\w/),
  fixed('chart run', /<svg/),
];
for (const count of [500, 5000]) {
  const store = ['--store', `${count}.db`];
  const ids = await fill(store[1], count);
  const among = `, ${figure(count)} waiting Threads`;
  others.push(
    command(`\`threads\`${among}`, () => ['threads', ...store], /suspended/),
    command(`\`pending\`${among}`, () => ['pending', ...store], new RegExp(ids.at(-1))),
    command(`\`approve\`${among}`, () => ['approve', ids.shift(), ...store], /Approved/),
  );
}

/** In turns, so that every row meets the same noise. */
function measure(rows, rounds) {
  for (let round = 0; round < rounds; round++) {
    for (const { argv, expected, samples } of rows) {
      const start = performance.now();
      const { status, stdout, stderr } = spawnSync(process.execPath, argv(), { cwd, maxBuffer: 2 ** 26 });
      samples.push(performance.now() - start);
      assert.equal(status, 0, String(stderr));
      assert.match(String(stdout), expected);
    }
  }
}

measure([bare, help], 40);
measure(others, 5);
printTable(
  [`Command, Node ${process.versions.node}`, 'Median ms', 'Against bare Node', 'Under 2×'],
  [bare, help, ...others].map((row) => {
    const ratio = median(row.samples) / median(bare.samples);
    return [row.title, figure(median(row.samples)), times(ratio), row === help ? verdict(ratio < 2) : ''];
  }),
);
