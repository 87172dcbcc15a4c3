// Runs with realistic data, beside the AI SDK's generateText. Each cell is a fresh process.
import '../telemetry-off.js';
import assert from 'node:assert/strict';
import { generateText } from 'ai';
import { z } from 'zod';
import { settingsFor } from '../libraries/ai.js';
import { agentFor } from '../libraries/runchart.js';
import { cpuOfEach, MEASURE_MS, WARM_UP_MS } from '../measure.js';
import { createScript } from '../script.js';
import { sideBySide } from '../side-by-side.js';
import { figure, printTable, times } from '../table.js';

const ROW = z.object({ id: z.int(), name: z.string(), price: z.number(), tags: z.array(z.string()) });
const rowsOf = (length) =>
  Array.from({ length }, (_, id) => ({ id, name: `Item ${id}`, price: id / 4, tags: ['new'] }));
const codeOf = (lines) => 'const name = "value";\n'.repeat(lines);

/** A turn is a prompt, one call and a text. `turns` of them come before the one that is measured. */
const WORKLOADS = [
  { title: 'Arguments of 500 rows', args: { rows: rowsOf(500) } },
  { title: 'Arguments of 50 KB of code', args: { code: codeOf(2300) } },
  { title: 'A result of 500 rows', result: rowsOf(500) },
  { title: 'A result of 50 KB of code', result: codeOf(2300) },
  { title: 'After 10 turns', turns: 10 },
  { title: 'After 100 turns', turns: 100 },
  { title: 'After 1,000 turns', turns: 1000 },
  { title: 'After 30 turns with 50 KB of code each', turns: 30, result: codeOf(2300) },
];

/** Each takes a turn after the given history, and returns the history that follows. */
const LIBRARIES = {
  runchart(script) {
    const agent = agentFor(script);
    return async (state) => {
      const result = await agent.run(script.prompt, { state });
      script.checkOutput(result.output);
      return result.state;
    };
  },
  ai(script) {
    const settings = settingsFor(script);
    return async (history = []) => {
      const messages = [...history, { role: 'user', content: script.prompt }];
      const result = await generateText({ ...settings, messages });
      script.checkOutput(result.text);
      return [...messages, ...result.responseMessages];
    };
  },
};

async function measureCell(library, { args = {}, result = rowsOf(3), turns = 0 }) {
  const script = createScript();
  const json = JSON.stringify(args);
  let [calls, executions] = [0, 0];
  script.tools[0].input = z.object({ rows: z.array(ROW).optional(), code: z.string().optional() });
  script.tools[0].execute = async () => ++executions && result;
  script.reply = async (last) =>
    last === undefined
      ? { calls: [{ id: `call_${calls++}`, name: 'increment', json }] }
      : { deltas: [script.expected] };

  const takeTurn = LIBRARIES[library](script);
  let history;
  for (let turn = 0; turn < turns; turn++) history = await takeTurn(history);
  history &&= JSON.parse(JSON.stringify(history));

  await cpuOfEach(() => takeTurn(history), WARM_UP_MS);
  const cost = await cpuOfEach(() => takeTurn(history), MEASURE_MS);
  assert.equal(executions, calls);
  return cost;
}

function compare({ title }, index) {
  const [ours, theirs] = sideBySide(import.meta.filename, index);
  return [title, figure(ours), figure(theirs), times(theirs / ours)];
}

const [library, workload] = process.argv.slice(2);
if (library) console.log(await measureCell(library, WORKLOADS[workload]));
else printTable(['One turn, CPU ms', 'runchart', 'ai', 'Ratio'], WORKLOADS.map(compare));
