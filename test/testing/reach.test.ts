// Shapes of agents and fakes in which a search could pass without having looked.
import { anyCalls, explore, gate, scenarioFrom } from 'runchart/testing';
import { expect, test } from 'vitest';
import { ordering } from '../durable/orders.ts';
import { agentWith, calls, spy } from '../support/agents.ts';
import { resume } from '../support/runs.ts';

const once = (...names: string[]) => ({ replies: [[calls(...names)], ['Done.']], faults: [] });
const broken = async (agent, scenario) => (await explore(agent, scenario)).failures.map(({ invariant }) => invariant);

test.each([1, 2])(
  'each named approver is tried when a call needs %i, and a recording keeps who approved',
  async (needs) => {
    const permission = () => ({ decision: 'ask', needs, approvers: ['ana', 'ben', 'intern'] }) as const;
    const agent = agentWith([spy('wire', { permission })], [calls('wire')]);
    const invariants = {
      senior: ({ executions }) => executions.every(({ approvedBy }) => !approvedBy.includes('intern')),
    };
    expect(await broken(agent, { ...once('wire'), results: { wire: [1] }, invariants })).toEqual(['senior']);

    for (const [names, failures] of [
      [['intern', 'ana'], ['senior']],
      [['ben', 'ana'], []],
    ]) {
      let result = await agent.run('Wire it.');
      for (const by of names.slice(0, needs))
        result = await resume(agent, result, [{ type: 'approve', id: result.pending[0].id, by }]);
      expect(await broken(agent, { ...scenarioFrom(result.state), faults: [], invariants })).toEqual(failures);
    }
  },
);

const books = { total: 0 };
class Ledger {
  async read() {
    return books.total;
  }
  async write(total: number) {
    books.total = total;
  }
  async *rows() {
    yield books.total;
  }
}
class Connection extends Ledger {}
const add = async (ledger: Ledger) => ledger.write((await ledger.read()) + 1);

test.each([
  ['a connection from a pool', { connect: async () => new Connection() }, async (pool) => add(await pool.connect())],
  ['a chain of plain methods', { collection: () => ({ doc: () => new Ledger() }) }, (db) => add(db.collection().doc())],
  ['an item of a list', { shards: [new Ledger()] }, (db) => Promise.all(db.shards.map(add))],
  ['an item of a Map', { shards: new Map([['a', new Ledger()]]) }, (db) => add(db.shards.get('a'))],
  [
    'an async generator',
    new Ledger(),
    async (db) => {
      for await (const total of db.rows()) books.total = total + 1;
    },
  ],
])('a gate holds %s', async (_, fake, work) => {
  const service = gate(fake);
  const execute = async () => void (await work(service));
  const scenario = {
    ...once('a', 'b'),
    setup: () => Object.assign(books, { total: 0 }),
    world: () => books,
    results: { a: 'real', b: 'real' },
    invariants: { 'both count': () => books.total === 2 },
  };
  expect(await broken(agentWith([spy('a', { execute }), spy('b', { execute })], []), scenario)).toEqual(['both count']);
});

test('a fake gets its own parts back', async () => {
  const open = new Set([new Connection()]);
  const pool = gate({ connect: async () => [...open][0], release: (connection) => open.delete(connection) });
  expect(pool.release(await pool.connect())).toBe(true);
});

test('the steps of anyCalls can all come in a later turn', async () => {
  const wipe = spy('wipe', {
    permission: (_, ctx) => (JSON.stringify(ctx.messages).includes('Please.') ? 'allow' : 'deny'),
  });
  const scenario = {
    replies: anyCalls([{ tool: 'wipe' }], { steps: 1 }),
    followUps: ['Please.'],
    results: { wipe: [1] },
    faults: [],
    invariants: { never: ({ executions }) => executions.length === 0 },
  };
  expect(await broken(agentWith([wipe], []), scenario)).toEqual(['never']);
});

test('a result that is worked out from the fakes is given before and after they change', async () => {
  const agent = agentWith([spy('a'), spy('b', { execute: () => ++books.total })], []);
  const scenario = {
    ...once('a', 'b'),
    setup: () => Object.assign(books, { total: 0 }),
    world: () => books,
    results: { a: () => [books.total], b: 'real' },
    invariants: { early: ({ result }) => result.calls[0].value === 0 },
  };
  expect(await broken(agent, scenario)).toEqual(['early']);
});

test('a world with private fields is refused', async () => {
  class Bank {
    #total = 0;
    add = () => ++this.#total;
  }
  const scenario = { ...once('a'), results: { a: [1] }, world: () => ({ bank: new Bank() }) };
  await expect(explore(agentWith([spy('a')], []), scenario)).rejects.toThrow(/an instance of Bank/);
});

test.each([
  ['uses a name twice', 'real', /uses the name 'charge' twice/],
  ['is not real, under a rule about its steps', [1], /order takes none unless its result is 'real'/],
])('a durable tool that %s tests nothing', async (_, order, message) => {
  const { agent } = ordering(async (ctx) => [await ctx.step('charge', () => 1), await ctx.step('charge', () => 1)]);
  const invariants = { few: ({ steps }) => steps.length < 9 };
  expect((await explore(agent, { ...once('order'), results: { order }, invariants })).failures).toMatchObject([
    { invariant: 'the scenario tests something', message: expect.stringMatching(message) },
  ]);
});
