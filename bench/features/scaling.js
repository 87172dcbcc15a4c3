// Whether cost grows in line with the job, and whether Runs leave anything behind.
import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { memoryStore } from 'runchart';
import { agentFor, setUp } from '../libraries/runchart.js';
import { cpuOf, growth, liveBytes } from '../measure.js';
import { createScript } from '../script.js';
import { specModel } from '../spec-model.js';
import { figure, printTable, times, verdict } from '../table.js';

const MAX_GROWTH = 12;
const MIB = 2 ** 20;

function scripted(shape, config) {
  const script = createScript(shape);
  const start = setUp(script, config);
  return async () => script.checkOutput(await start());
}

/** One call that returns `value`, which the model must see cut and the host whole. */
function returning(value, config) {
  const script = createScript();
  const { reply } = script;
  script.tools[0].execute = () => value;
  script.reply = (result) => reply(result === undefined ? 0 : Number(JSON.stringify(result).length < 2 * 65_536));
  const agent = agentFor(script, config);
  return async () => {
    const { output, calls } = await agent.run(script.prompt);
    script.checkOutput(output);
    assert.equal(calls[0].value, value);
  };
}

const textOf = (bytes) => Buffer.alloc(bytes, 'A line of a long log, with a "quote".\n').toString();
const rowsOf = (bytes) => Array.from({ length: bytes / 50 }, (_, id) => ({ id, name: `customer ${id}`, paid: true }));

/** A prompt on a Thread that has `count` messages, half of them calls and half results. */
async function continuing(count, config) {
  const script = createScript({ steps: count / 2 - 1 });
  const agent = agentFor(script, config);
  const { state, threadId } = await agent.run(script.prompt);
  assert.equal(state.messages.length, count);
  script.reply = async () => ({ deltas: ['Still here.'] });
  const options = config.store ? { threadId } : { state: JSON.parse(JSON.stringify(state)) };
  return async () => assert.equal((await agent.run('Again.', options)).output, 'Still here.');
}

/** Each is made for a size, and has the smaller of its two sizes. */
const JOBS = [
  ['Steps', 200, (steps, config) => scripted({ steps }, config)],
  ['Parallel calls', 100, (calls, config) => scripted({ calls }, config)],
  ['Text deltas', 10_000, (deltas, config) => scripted({ steps: 0, deltas, stream: true }, config)],
  ['Bytes of a text result', 5_000_000, (bytes, config) => returning(textOf(bytes), config)],
  ['Bytes of a JSON result', 5_000_000, (bytes, config) => returning(rowsOf(bytes), config)],
  ['Messages in the Thread', 1000, continuing],
];

async function printGrowth() {
  const rows = [];
  for (const [title, size, make] of JOBS) {
    for (const store of [undefined, memoryStore()]) {
      const [small, large] = await growth(size, (each) => make(each, { store }));
      const sizes = `${figure(size)} and ${figure(10 * size)}`;
      const judged = [times(large / small), verdict(large / small <= MAX_GROWTH)];
      rows.push([title, sizes, store ? 'memory' : 'none', figure(small), figure(large), ...judged]);
    }
  }
  printTable(['Job', 'Sizes', 'Store', 'CPU ms', 'CPU ms at ten times', 'Growth', `At most ${MAX_GROWTH}×`], rows);
}

const READERS = {
  'Keeps up': () => {},
  'Sleeps 1 ms every 100 events': (count) => count % 100 === 0 && sleep(1),
  'Reads after the end': undefined,
};

async function printReaders() {
  const script = createScript({ steps: 0, deltas: 1_000_000, stream: true });
  const agent = agentFor(script);
  const rows = [];
  for (const [title, pace] of Object.entries(READERS)) {
    const before = await liveBytes();
    const run = agent.stream(script.prompt);
    const pieces = { events: 0, length: 0 };
    const read = async () => {
      for await (const event of run) {
        if (event.type !== 'text-delta') continue;
        assert.ok(script.expected.startsWith(event.text, pieces.length));
        pieces.length += event.text.length;
        const wait = pace?.(++pieces.events);
        if (wait) await wait;
      }
    };
    const reading = pace && read();
    const cpu = await cpuOf(() => run.result);
    const held = (await liveBytes()) - before;
    await (reading ?? read());
    assert.equal(pieces.length, script.expected.length);
    rows.push([title, figure(cpu), figure(held / MIB)]);
  }
  const head = `Reader of 1,000,000 deltas (${figure(script.expected.length / MIB)} MiB)`;
  printTable([head, 'CPU ms until the result', 'MiB held then'], rows);
}

/** Runs that end in each way, all under one long-lived signal, as a server's are. */
function mixedRuns(signal) {
  const [plain, asking, hanging] = [createScript(), createScript({ approval: true }), createScript()];
  let started;
  hanging.tools[0].execute = () => new Promise(() => started());
  const broken = { ...specModel(plain), doGenerate: () => Promise.reject(new Error('The key is not valid.')) };
  const [completing, pausing, stalling] = [plain, asking, hanging].map((script) => agentFor(script));
  const failing = agentFor(plain, { model: broken });
  const cancel = async () => {
    const executing = new Promise((resolve) => {
      started = resolve;
    });
    const run = stalling.stream(plain.prompt, { signal });
    await executing;
    run.send({ type: 'cancel' });
    return run.result;
  };
  const kinds = [
    ['completed', () => completing.run(plain.prompt, { signal })],
    ['suspended', () => pausing.run(plain.prompt, { signal })],
    ['cancelled', cancel],
    ['failed', () => failing.run(plain.prompt, { signal })],
  ];
  return async (count) => {
    for (let index = 0; index < count; index++) {
      const [status, start] = kinds[index % kinds.length];
      assert.equal((await start()).status, status);
    }
  };
}

async function printLeftovers() {
  const { signal } = new AbortController();
  const makeRuns = mixedRuns(signal);
  const count = async () => [
    (await liveBytes()) / MIB,
    process.getActiveResourcesInfo().filter((name) => name === 'Timeout').length,
    getEventListeners(signal, 'abort').length,
    process.eventNames().reduce((sum, name) => sum + process.listenerCount(name), 0),
  ];
  await makeRuns(4000);
  const before = await count();
  await makeRuns(100_000);
  const after = await count();
  // A mebibyte is ten bytes a Run: less than any object, and more than compiled code comes and goes by.
  const slack = [1, 0, 0, 0];
  const rows = ['Heap, MiB', 'Timers', 'Listeners on the signal', 'Listeners on the process'].map((title, index) => [
    title,
    figure(before[index]),
    figure(after[index]),
    verdict(after[index] <= before[index] + slack[index]),
  ]);
  printTable(['100,000 Runs: completed, paused, cancelled, failed', 'Before', 'After', 'Back where it began'], rows);
}

await printLeftovers();
await printGrowth();
await printReaders();
