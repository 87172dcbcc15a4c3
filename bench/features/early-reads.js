// A reply streams four read-only calls, which are whole after 300, 600, 900 and 1,200 ms, and it ends with the last. They
// take 900, 600, 300 and 50 ms. A second reply, which comes at once, ends the Run. If each call starts as soon as it is
// whole, the Run takes 1,250 ms, which is the limit. If they all wait for the end of the reply, it takes 2,100 ms.
//
// The time is by the clock, from the call that starts the Run to the end of its stream. The model is a script in this
// process. The libraries take turns for five rounds, after one to warm up, and the median is shown. Each Run must execute
// every call once, and send all four results to the model. The SQLite store is a file, with its default settings.
import '../telemetry-off.js';
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { tool as aiTool, isStepCount, streamText } from 'ai';
import { capability, createAgent, tool } from 'runchart';
import { sqliteStore } from 'runchart/sqlite';
import { z } from 'zod';
import { median, msOf } from '../measure.js';
import { partsOf } from '../spec-model.js';
import { scratchFolder } from '../store-costs.js';
import { printTable, times, verdict } from '../table.js';

const GAP_MS = 300;
const CALL_MS = [900, 600, 300, 50];
const LIMIT_MS = Math.max(...CALL_MS.map((ms, at) => (at + 1) * GAP_MS + ms));
const MAX_RATIO = 1.05;
const ROUNDS = 5;

async function* callsOverTime() {
  const began = performance.now();
  const calls = CALL_MS.map((ms) => ({ id: `call_${ms}`, name: 'read', json: JSON.stringify({ ms }) }));
  let count = 0;
  for (const part of partsOf({ calls })) {
    if (part.type === 'tool-call') {
      const { toolCallId: id, toolName, input } = part;
      yield { type: 'tool-input-start', id, toolName };
      await sleep(began + ++count * GAP_MS - performance.now());
      yield { type: 'tool-input-delta', id, delta: input };
      yield { type: 'tool-input-end', id };
    }
    yield part;
  }
}

const model = {
  specificationVersion: 'v4',
  provider: 'bench',
  modelId: 'scripted',
  supportedUrls: {},
  doGenerate: () => assert.fail('The reply must stream.'),
  async doStream({ prompt }) {
    const results = prompt.flatMap(({ role, content }) => (role === 'tool' ? content : []));
    const deltas = [results.map(({ output }) => output.value).join()];
    return { stream: ReadableStream.from(results.length > 0 ? partsOf({ deltas }) : callsOverTime()) };
  },
};

let executed = 0;
const description = 'Reads something slow.';
const input = z.object({ ms: z.number() });
function execute({ ms }) {
  executed++;
  return sleep(ms, String(ms));
}

function runchart(store) {
  const tools = [tool({ name: 'read', description, input, idempotency: 'read-only', execute })];
  const agent = createAgent({ model, store, capabilities: [capability({ id: 'reads', tools })] });
  return async () => {
    let text = '';
    for await (const event of agent.stream('Go.')) if (event.type === 'text-delta') text += event.text;
    return text;
  };
}

async function ai() {
  const tools = { read: aiTool({ description, inputSchema: input, execute }) };
  const settings = { model, tools, prompt: 'Go.', stopWhen: isStepCount(2), telemetry: { isEnabled: false } };
  let text = '';
  for await (const delta of streamText(settings).textStream) text += delta;
  return text;
}

const store = sqliteStore(join(scratchFolder(), 'threads.db'));
const cases = Object.entries({ runchart: runchart(), 'runchart, on SQLite': runchart(store), ai });
const samples = cases.map(() => []);
for (let round = 0; round <= ROUNDS; round++) {
  for (const [at, [, run]] of cases.entries()) {
    executed = 0;
    const ms = await msOf(async () => assert.equal(await run(), CALL_MS.join()));
    assert.equal(executed, CALL_MS.length);
    if (round > 0) samples[at].push(ms);
  }
}
await store.close();

const rows = cases.map(([name, run], at) => {
  const ms = median(samples[at]);
  const range = `${Math.min(...samples[at]).toFixed(0)} to ${Math.max(...samples[at]).toFixed(0)}`;
  return [name, ms.toFixed(0), range, times(ms / LIMIT_MS), run === ai ? '' : verdict(ms <= LIMIT_MS * MAX_RATIO)];
});
printTable(['Four reads', 'ms', 'Range', `Over the limit of ${LIMIT_MS} ms`, `At most ${MAX_RATIO}×`], rows);
