// How long `explore` takes to finish, with its default faults.
import { capability, createAgent, tool } from 'runchart';
import { anyCalls, explore, gate, testModel } from 'runchart/testing';
import { z } from 'zod';
import refunds, { bindings, scenario } from '../../examples/refunds/index.ts';
import { figure, printTable } from '../table.js';

function agentOf(tools) {
  const made = Object.entries(tools).map(([name, more]) =>
    tool({ name, description: name, input: z.object({}), execute: () => 1, ...more }),
  );
  return createAgent({ model: testModel(), capabilities: [capability({ id: 'tools', tools: made })] });
}

const calling = (...names) => [{ calls: names.map((name) => ({ tool: name })) }];

function parallel(count) {
  const names = Array.from({ length: count }, (_, index) => `tool${index}`);
  const each = (value) => Object.fromEntries(names.map((name) => [name, value]));
  return [agentOf(each({})), { replies: [calling(...names), ['Done.']], results: each([1]) }];
}

/** A read, and then five parallel calls: one asks, one is denied, one reads, and two are keyed and run their bodies. */
function mixed() {
  const keys = new Set();
  const keyed = { idempotency: 'key', execute: (_, ctx) => keys.add(ctx.idempotencyKey).size > 0 };
  const reads = { idempotency: 'read-only' };
  const five = { asks: { permission: 'ask' }, denied: { permission: 'deny' }, reads, pay: keyed, mail: keyed };
  const explored = {
    setup: () => keys.clear(),
    world: () => [...keys].sort(),
    replies: [calling('look'), calling(...Object.keys(five)), ['Done.']],
    results: { look: [1], asks: [1], reads: [1], pay: 'real', mail: 'real' },
    invariants: { 'each has one key': () => keys.size <= 2 },
  };
  return [agentOf({ look: reads, ...five }), explored];
}

function budget() {
  const books = { left: 100 };
  const bank = gate({
    spend: async (amount) => books.left >= amount && Object.assign(books, { left: books.left - amount }).left >= 0,
  });
  const explored = {
    setup: () => Object.assign(books, { left: 100 }),
    world: () => books,
    threads: [{}, {}],
    replies: [calling('spend'), ['Done.']],
    results: { spend: 'real' },
    invariants: { 'the budget holds': () => books.left >= 0 },
  };
  return [agentOf({ spend: { execute: () => bank.spend(60) } }), explored];
}

function anything() {
  const replies = anyCalls([{ tool: 'small' }, { tool: 'large' }], { steps: 2 });
  const invariants = {
    approved: ({ executions }) => executions.every((each) => each.tool === 'small' || each.approved),
  };
  return [
    agentOf({ small: {}, large: { permission: 'ask' } }),
    { replies, results: { small: [1], large: [1] }, invariants },
  ];
}

const rows = [];
for (const [title, [agent, explored]] of [
  ['The refund example', [refunds, { ...scenario, bindings: bindings({}) }]],
  ['Three parallel calls', parallel(3)],
  ['Five parallel calls', parallel(5)],
  ['A read, then five parallel calls of four kinds, two of them real', mixed()],
  ['Two Threads that spend one budget through a gate', budget()],
  ['`anyCalls` of two calls, for two steps', anything()],
]) {
  for (const maxFaults of [1, 2]) {
    const began = performance.now();
    const { complete, failures, states, transitions } = await explore(agent, { ...explored, maxFaults });
    const seconds = (performance.now() - began) / 1000;
    if (!complete || failures.length > 0) throw new Error(`${title}: ${JSON.stringify(failures)}`);
    rows.push([
      title,
      ...[maxFaults, states, transitions].map((count) => count.toLocaleString('en-US')),
      figure(seconds),
    ]);
    console.error(rows.at(-1).join(' | '));
  }
}
printTable(['Scenario', 'Faults a path', 'States', 'Transitions', 'Seconds'], rows);
