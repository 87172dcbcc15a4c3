// A live Run driven as an actor: it pauses with many calls, and each is approved through `send`.
import assert from 'node:assert/strict';
import { memoryStore } from 'runchart';
import { agentFor } from '../libraries/runchart.js';
import { cpuOf, median } from '../measure.js';
import { createScript } from '../script.js';
import { figure, printTable, times, verdict } from '../table.js';

async function approveAll(calls, store) {
  const script = createScript({ calls, approval: true, stream: true });
  const run = agentFor(script, { store }).start(script.prompt);
  for await (const event of run) {
    if (event.type === 'paused') for (const { id } of event.pending) run.send({ type: 'approve', id });
  }
  assert.equal((await run.result).calls.filter(({ outcome }) => outcome === 'ok').length, calls);
}

async function cost(calls, makeStore) {
  const samples = [];
  for (let round = 0; round < 7; round++) samples.push(await cpuOf(() => approveAll(calls, makeStore())));
  return median(samples);
}

await cost(1000, memoryStore);
const rows = [];
for (const [name, makeStore] of Object.entries({ none: () => undefined, memory: memoryStore })) {
  const [small, large] = [await cost(100, makeStore), await cost(1000, makeStore)];
  rows.push([name, figure(small), figure(large), times(large / small), verdict(large <= 12 * small)]);
}
printTable(['Store', 'CPU ms for 100 approvals', 'For 1,000', 'Growth', 'At most 12×'], rows);
