// How often `search_tools` lists the right tool. Run with: TOOL_SEARCH_DATA=folder node bench/features/tool-search.js
//
// The data is the `live_multiple` set of the Berkeley Function Calling Leaderboard (github.com/ShishirPatil/gorilla,
// Apache-2.0), whose contributors wrote and labelled it. Make two files of it, with one JSON object a line:
//   tools.jsonl    { name, description, arguments: [name, ...] } for each distinct function, with _ for each dot
//   queries.jsonl  { query, tool } for each request, with the name of the function that answers it
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { capability, createAgent, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { figure, printTable, verdict } from '../table.js';

const folder = process.env.TOOL_SEARCH_DATA;
if (!folder) {
  console.log(
    'Skipped: set TOOL_SEARCH_DATA to a folder of data. The top of bench/features/tool-search.js says how.\n',
  );
  process.exit(0);
}

const read = (file) => readFileSync(join(folder, file), 'utf8').trim().split('\n').map(JSON.parse);

const tools = read('tools.jsonl').map(({ name, description, arguments: names }) =>
  tool({
    name,
    description,
    input: { type: 'object', properties: Object.fromEntries(names.map((each) => [each, {}])) },
    execute: () => 'ok',
  }),
);
const model = functionModel(({ step, messages }) =>
  step === 0 ? { calls: [{ tool: 'search_tools', args: { query: messages.at(-1).content[0].text } }] } : 'Done.',
);
const agent = createAgent({ model, capabilities: [capability({ id: 'all', deferred: true, tools })] });

const searches = [];
for (const { query, tool: right } of read('queries.jsonl')) {
  const start = performance.now();
  const { calls } = await agent.run(query);
  searches.push({ rank: calls[0].value.tools.findIndex(({ name }) => name === right), ms: performance.now() - start });
}

function row(name, some) {
  const share = (isHit) => (100 * some.filter(({ rank }) => isHit(rank)).length) / some.length;
  const [first, listed] = [share((rank) => rank === 0), share((rank) => rank >= 0)];
  const ms = some.map((each) => each.ms).sort((a, b) => a - b)[some.length >> 1];
  return [name, String(some.length), `${figure(first)}%`, `${figure(listed)}%`, verdict(listed >= 80), figure(ms)];
}

const half = (parity) => searches.filter((_, index) => index % 2 === parity);
printTable(
  [`Queries, over ${tools.length} tools`, 'Count', 'First', 'Among five', 'Target of 80%', 'Median ms a Run'],
  [row('For tuning (1st, 3rd, ...)', half(0)), row('Held out (2nd, 4th, ...)', half(1)), row('All', searches)],
);
console.log(`The first Run, which loads the libraries and builds the index, took ${figure(searches[0].ms)} ms.\n`);
