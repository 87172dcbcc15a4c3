// One turn on a stored Thread of 5,000 turns, over one on a Thread of 100, on SQLite and on PostgreSQL. It starts its
// own server. A turn is a prompt, one call and a text, and its time is that of `agent.run`, by the clock. The model is
// scripted, so the time that a provider takes to encode the history is not in it. There are two cases:
//
//   - The store that wrote the last turn goes on, as in a server that keeps running.
//   - A fresh store object, with a fresh agent, has to read the Thread. It first takes a turn on a new Thread, which is
//     not timed, so that connecting and preparing statements are not counted.
//
// A Thread is built in its store by one Run, which is steered with the next prompt as each turn ends. That gives the
// messages of as many Runs, in a time that is linear in the turns even if a Run reads its whole Thread. After 300 turns
// to warm up, each case has three rounds. A round times 21 turns in a row on a new Thread, from 90 turns to 110, and
// then 21 on the long one, which starts at 5,000 and ends under 3% longer. A turn that is not timed comes before each 21.
// The ratio is of the medians of the 63. The ratio of the means is shown too, since it has work that only some turns do.
// Every output is checked, and so are the counts of requests and calls, and that each turn's last request has the whole
// history.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { postgresStore } from 'runchart/postgres';
import { sqliteStore } from 'runchart/sqlite';
import { startPostgres } from '../../scripts/services/index.ts';
import { agentFor } from '../libraries/runchart.js';
import { median, msOf } from '../measure.js';
import { createScript } from '../script.js';
import { specModel } from '../spec-model.js';
import { scratchFolder } from '../store-costs.js';
import { figure, printTable, times, verdict } from '../table.js';

const [SHORT, LONG] = [100, 5000];
const WARM_UP_TURNS = 300;
const ROUNDS = 3;
const AROUND = 10;
const MAX_RATIO = 3;

const script = createScript();
const seen = { turns: 0, promptLength: 0 };

// A provider gives each call an id of its own.
const { reply } = script;
script.reply = async (last) => {
  const { calls, deltas } = await reply(last);
  return { deltas, calls: calls?.map((call) => ({ ...call, id: `call_${script.counts.requests}` })) };
};

const scripted = specModel(script);
const model = {
  ...scripted,
  doGenerate(options) {
    seen.promptLength = options.prompt.length;
    return scripted.doGenerate(options);
  },
};

const newThread = () => ({ threadId: randomUUID(), turns: 0 });

async function buildThread(agent, turns) {
  const { threadId } = newThread();
  const run = agent.stream(script.prompt, { threadId, limits: { requests: 2 * turns } });
  let prompts = 1;
  script.wait = (last) => last && prompts++ < turns && run.send({ type: 'steer', prompt: script.prompt });
  const result = await run.result;
  script.wait = undefined;
  script.checkOutput(result.outputOrThrow());
  assert.equal(result.state.messages.length, 4 * turns);
  seen.turns += turns;
  return { threadId, turns };
}

/** Returns its milliseconds. */
async function takeTurn(agent, thread) {
  const { threadId } = thread;
  const ms = await msOf(async () => script.checkOutput((await agent.run(script.prompt, { threadId })).outputOrThrow()));
  thread.turns++;
  seen.turns++;
  // The request has the instructions, and every message but the text that answered it.
  assert.equal(seen.promptLength, 4 * thread.turns);
  return ms;
}

async function takeTurnAfresh(openStore, thread) {
  const store = openStore();
  const agent = agentFor(script, { store, model });
  await takeTurn(agent, newThread());
  return takeTurn(agent, thread).finally(() => store.close());
}

async function timeTurns(turnOn, thread) {
  await turnOn(thread);
  const samples = [];
  while (samples.length <= 2 * AROUND) samples.push(await turnOn(thread));
  return samples;
}

const sum = (values) => values.reduce((total, value) => total + value);

async function measureStore(name, openStore) {
  const store = openStore();
  const agent = agentFor(script, { store, model });
  const longThread = await buildThread(agent, LONG);
  const warmUp = newThread();
  while (warmUp.turns < WARM_UP_TURNS) await takeTurn(agent, warmUp);

  const cases = {
    'The store that wrote the last turn': (thread) => takeTurn(agent, thread),
    'A fresh store object': (thread) => takeTurnAfresh(openStore, thread),
  };
  const rows = [];
  for (const [title, turnOn] of Object.entries(cases)) {
    const [short, long] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      short.push(...(await timeTurns(turnOn, await buildThread(agent, SHORT - AROUND - 1))));
      long.push(...(await timeTurns(turnOn, longThread)));
    }
    const ratio = median(long) / median(short);
    const judged = [times(ratio), verdict(ratio <= MAX_RATIO), times(sum(long) / sum(short))];
    rows.push([name, title, figure(median(short)), figure(median(long)), ...judged]);
  }
  script.checkCounts(seen.turns);
  await store.close();
  return rows;
}

const path = join(scratchFolder(), 'threads.db');
const rows = await measureStore('SQLite', () => sqliteStore(path));
const server = await startPostgres({ directory: scratchFolder() });
try {
  rows.push(...(await measureStore('PostgreSQL', () => postgresStore(server.url))));
} finally {
  await server.stop();
}
const sizes = [`ms after ${figure(SHORT)} turns`, `After ${figure(LONG)}`];
printTable(['Store', 'A turn by', ...sizes, 'Ratio', `At most ${MAX_RATIO}×`, 'Ratio of the means'], rows);
