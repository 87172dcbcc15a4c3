// How long `explore` takes to finish, on the refund example and on one step of parallel calls, with all six faults.
import { capability, createAgent, tool } from 'runchart';
import { explore, testModel } from 'runchart/testing';
import { z } from 'zod';
import refunds, { bindings, scenario } from '../../examples/refunds/index.ts';
import { figure, printTable } from '../table.js';

function parallel(count, more = {}) {
  const names = Array.from({ length: count }, (_, index) => `tool${index}`);
  const tools = names.map((name) => tool({ name, description: name, input: z.object({}), execute: () => 1 }));
  const agent = createAgent({ model: testModel(), capabilities: [capability({ id: 'parallel', tools })] });
  const replies = [[{ calls: names.map((name) => ({ tool: name })) }], ['Done.']];
  return [agent, { replies, results: Object.fromEntries(names.map((name) => [name, [1]])), ...more }];
}

const refunding = (more) => [refunds, { ...scenario, bindings: bindings({}), ...more }];
const anyNumber = { maxFaults: Infinity };

const rows = [];
for (const [title, [agent, explored]] of [
  ['The refund example', refunding()],
  ['The refund example', refunding(anyNumber)],
  ['Three parallel calls', parallel(3)],
  ['Three parallel calls', parallel(3, anyNumber)],
  ['Five parallel calls', parallel(5)],
]) {
  const began = performance.now();
  const { complete, failures, states, transitions, maxFaults = 'any' } = await explore(agent, explored);
  const ms = performance.now() - began;
  if (!complete || failures.length > 0) throw new Error(`${title}: ${JSON.stringify(failures)}`);
  rows.push([
    title,
    String(maxFaults),
    ...[states, transitions].map((count) => count.toLocaleString('en-US')),
    figure(ms / 1000),
    figure(ms / transitions),
  ]);
}
printTable(['Scenario, all six faults', 'Faults a path', 'States', 'Transitions', 'Seconds', 'ms a transition'], rows);
