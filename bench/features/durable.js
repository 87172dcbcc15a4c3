// Runs a second on PostgreSQL, ten at once, beside LangGraph with its PostgreSQL saver. It starts its own server.
//
// Both follow the same script, on the same server, with each Run on a new Thread. runchart has `postgresStore(url)` and
// its default settings, but for `limits.requests`. The peer is LangChain's `createAgent`, which is LangGraph's agent,
// with `PostgresSaver.fromConnString(url)` and `durability: 'sync'`, so that it too saves a step before it goes on.
//
// Each cell is a fresh process with an empty database. It warms up for 3 s, and then times by the clock as many Runs as
// should take 4 s, in ten lanes that each start a Run when their last has ended. A figure is the median of three rounds,
// in which the two take turns. Every output is checked, and so are the counts of requests, calls and stored Threads, and
// the messages of one Thread as it is read back.
import '../telemetry-off.js';
import assert from 'node:assert/strict';
import pg from 'pg';
import { startPostgres } from '../../scripts/services/index.ts';
import { createScript } from '../script.js';
import { sideBySide } from '../side-by-side.js';
import { perSecond, scratchFolder } from '../store-costs.js';
import { figure, printTable, times, verdict } from '../table.js';

const STEPS = [1, 20];
const AT_ONCE = 10;
const WARM_UP_S = 3;
const MEASURE_S = 4;
const TARGET = 4;

/** `start` makes a Run and gives its output. `stored` gives the number of Threads, and the messages of one of them. */
const LIBRARIES = {
  async runchart(script, url) {
    const { postgresStore } = await import('runchart/postgres');
    const { setUp } = await import('../libraries/runchart.js');
    const store = postgresStore(url);
    return {
      start: setUp(script, { store }),
      async stored() {
        const { threads } = await store.list({ status: 'completed', limit: 1_000_000 });
        return [threads.length, (await store.get(threads[0].threadId)).state.messages];
      },
      close: () => store.close(),
    };
  },

  async langgraph(script, url) {
    const { PostgresSaver } = await import('@langchain/langgraph-checkpoint-postgres');
    const { setUp } = await import('../libraries/langchain.js');
    const saver = PostgresSaver.fromConnString(url);
    await saver.setup();
    return {
      start: setUp(script, saver),
      async stored() {
        const { rows } = await query(url, 'SELECT DISTINCT thread_id FROM checkpoints');
        return [rows.length, (await saver.get({ configurable: rows[0] })).channel_values.messages];
      },
      close: () => saver.end(),
    };
  },
};

async function query(url, sql) {
  const client = new pg.Client(url);
  await client.connect();
  return client.query(sql).finally(() => client.end());
}

async function measureCell(library, steps, serverUrl) {
  await query(serverUrl, 'CREATE DATABASE cell');
  const script = createScript({ steps });
  const { start, stored, close } = await LIBRARIES[library](script, new URL('/cell', serverUrl).href);
  let finished = 0;
  const run = async () => {
    script.checkOutput(await start());
    finished++;
  };

  const warmUntil = performance.now() + WARM_UP_S * 1000;
  while (performance.now() < warmUntil) await perSecond(AT_ONCE, AT_ONCE, run);
  const eachLane = Math.ceil((finished / AT_ONCE) * (MEASURE_S / WARM_UP_S));
  const rate = await perSecond(eachLane * AT_ONCE, AT_ONCE, run);

  script.checkCounts(finished);
  const [threads, messages] = await stored();
  assert.equal(threads, finished);
  assert.equal(messages.length, 2 * steps + 2);
  await close();
  // Dropping it also keeps the server from vacuuming it while the next cell is timed.
  await query(serverUrl, 'DROP DATABASE cell');
  return rate;
}

function compare(steps) {
  const [ours, theirs] = sideBySide(import.meta.filename, steps, 'langgraph');
  const ratio = ours / theirs;
  return [figure(steps), figure(ours), figure(theirs), times(ratio), `${TARGET}×`, verdict(ratio >= TARGET)];
}

const [library, steps] = process.argv.slice(2);
if (library) {
  assert.ok(
    process.env.BENCH_POSTGRES_URL,
    'A cell needs a server in BENCH_POSTGRES_URL. Give no arguments to start one.',
  );
  console.log(await measureCell(library, Number(steps), process.env.BENCH_POSTGRES_URL));
} else {
  const server = await startPostgres({ directory: scratchFolder() });
  process.env.BENCH_POSTGRES_URL = server.url;
  try {
    const head = ['Steps a Run', `runchart, Runs a second, ${AT_ONCE} at once`, 'LangGraph', 'Ratio', 'Target', ''];
    printTable(head, STEPS.map(compare));
  } finally {
    await server.stop();
  }
}
