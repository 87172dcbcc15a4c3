import { capability, ToolError } from 'runchart';
import { explore, gate, type Scenario, walk } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { agentWith, calls, spy, text } from '../support/agents.ts';
import { fails, foundAndMended, type Plant, passes, resetting } from './proof.ts';

const once = (...list: Parameters<typeof calls>) => [[calls(...list)], ['Done.']];

describe.each([
  ['with a world', true],
  ['with no world', false],
])('%s', (_, hasWorld) => {
  const kept = (state: object) => ({ ...resetting(state), ...(!hasWorld && { world: undefined }) });

  test('real bodies start in every order', async () => {
    const { path, ran } = await foundAndMended((hasBug) => {
      const state = { done: [] as string[] };
      const tools = ['drain', 'restart'].map((name) =>
        spy(name, { exclusive: !hasBug, execute: () => state.done.push(name) }),
      );
      return {
        agent: agentWith(tools, []),
        scenario: {
          ...kept(state),
          replies: once('drain', 'restart'),
          results: { drain: 'real', restart: 'real' },
          faults: [],
          invariants: { 'drain comes first': () => state.done[0] !== 'restart' },
        },
      };
    });
    expect([path.at(-1), ran]).toEqual(['restart#1 starts', ['restart {}, with no approval']]);
  });

  const keyed =
    (faults: ('crash' | 'tool-error' | 'timeout')[]): Plant =>
    (hasBug) => {
      const state = { total: 0, keys: [] as string[] };
      const db = gate({
        has: async (key: string) => state.keys.includes(key),
        add: async () => void state.total++,
        remember: async (key: string) => void state.keys.push(key),
        addOnce: async (key: string) => void (state.keys.includes(key) || (state.keys.push(key) && state.total++)),
      });
      const add = spy('add', {
        idempotency: 'key',
        async execute(_, { idempotencyKey }) {
          if (!hasBug) return db.addOnce(idempotencyKey);
          if (await db.has(idempotencyKey)) return;
          await db.add();
          await db.remember(idempotencyKey);
        },
      });
      return {
        agent: agentWith([add], []),
        scenario: {
          ...kept(state),
          replies: once('add'),
          results: { add: 'real' },
          faults,
          maxFaults: 1,
          invariants: { 'it adds once': () => state.total <= 1 },
        },
      };
    };

  const strikes = [
    ['crash', 'the process crashes'],
    ['tool-error', 'add#1 loses the reply to add()'],
    ['timeout', 'add#1 times out'],
  ] as const;
  // With no world, every order of two tries that run side by side is a state of its own.
  test.each(hasWorld ? strikes : strikes.slice(0, 2))(
    'a %s lands between two effects of one body',
    async (fault, choice) => {
      const { path } = await foundAndMended(keyed([fault]));
      expect([path, path.at(-1)]).toEqual([expect.arrayContaining([choice]), text('calls add()')]);
    },
  );

  test('two Threads each check one budget, and then spend', async () => {
    const { executions, ran, path } = await foundAndMended((hasBug) => {
      const state = { left: 100 };
      const budget = gate({
        left: async () => state.left,
        spend: async (amount: number) => (state.left -= amount),
        trySpend: async (amount: number) => state.left >= amount && budget.spend(amount),
      });
      const spend = spy('spend', {
        async execute() {
          if (hasBug && (await budget.left()) >= 60) return budget.spend(60);
          if (hasBug || !(await budget.trySpend(60))) throw new ToolError('Over budget.');
        },
      });
      return {
        agent: agentWith([spend], []),
        scenario: {
          ...kept(state),
          threads: [{ prompt: 'Mine.' }, { prompt: 'And mine.' }],
          replies: once('spend'),
          results: { spend: 'real' },
          faults: [],
          invariants: { 'the budget holds': () => state.left >= 0 },
        },
      };
    });
    expect(executions.map(({ thread }) => thread).sort()).toEqual([0, 1]);
    // Each is called, starts, reads, hears and spends, and does no more than that.
    expect(path).toHaveLength(10);
    expect(ran).toContain('Thread 2: spend {}, with no approval');
  });

  test.each(['policy', 'permission'])('other work goes first at a gate in a %s', async (check) => {
    const { path } = await foundAndMended((hasBug) => {
      const state = { stock: 1, sold: 0 };
      const shelf = gate({
        count: async () => state.stock - state.sold,
        reserve: async () => state.stock > 0 && state.stock-- > 0,
      });
      const decide = async () => ((hasBug ? (await shelf.count()) > 0 : await shelf.reserve()) ? 'allow' : 'deny');
      const sell = spy('sell', { execute: () => state.sold++, ...(check === 'permission' && { permission: decide }) });
      return {
        agent: agentWith([sell], []),
        scenario: {
          ...kept(state),
          replies: once(['sell', { to: 'a' }], ['sell', { to: 'b' }]),
          results: { sell: 'real' },
          bindings: check === 'policy' ? { policy: decide } : {},
          faults: [],
          invariants: { 'one is sold': () => state.sold <= 1 },
        },
      };
    });
    expect(path).toContain('the check of sell#2 calls count()');
  });
});

test('other work goes first at a gate in a wrapCall hook', async () => {
  const state = { used: 0, sent: 0 };
  const quota = gate({ used: async () => state.used, use: async () => state.used++ });
  const limit = capability({
    id: 'limit',
    async wrapCall(_, next) {
      if ((await quota.used()) > 0) throw new ToolError('Over quota.');
      await quota.use();
      return next();
    },
  });
  const { path } = await fails(
    agentWith([spy('send', { execute: () => state.sent++ })], [], { capabilities: [limit] }),
    {
      ...resetting(state),
      threads: [{}, {}],
      replies: once('send'),
      results: { send: 'real' },
      faults: [],
      invariants: { 'one is sent': () => state.sent <= 1 },
    },
  );
  expect(path).toContain('Thread 2: the hook of send#1 calls used()');
});

/** A tool that makes two calls to a fake, and what each ending left of them. */
async function endingsOf(fake: (log: string[]) => Record<'a' | 'b', () => Promise<unknown>>, faults: 'crash'[]) {
  const log: string[] = [];
  const service = gate(fake(log));
  const both = spy('both', { execute: () => service.a().then(() => service.b()) });
  const seen = new Set<string>();
  await passes(agentWith([both], []), {
    setup: () => log.splice(0),
    world: () => log,
    replies: once('both'),
    results: { both: 'real' },
    faults,
    invariants: { noted: ({ result }) => Boolean(seen.add(`${log.join('')} ${result.unknown.length}`)) },
  });
  return [...seen].filter((each) => !each.includes('undefined')).sort();
}

test('the process crashes before and after each effect', async () => {
  const fake = (log: string[]) => ({ a: async () => log.push('a'), b: async () => log.push('b') });
  expect(await endingsOf(fake, [])).toEqual(['ab 0']);
  expect(await endingsOf(fake, ['crash'])).toEqual([' 1', 'a 1', 'ab 0', 'ab 1']);
});

test('a plain function that returns a promise is held after its effect', async () => {
  const fake = (log: string[]) => ({
    a: () => Promise.resolve(log.push('a')),
    b: () => Promise.resolve(log.push('b')),
  });
  expect(await endingsOf(fake, ['crash'])).toContain('a 1');
});

test('a body that takes a lost reply for a refusal is found out', async () => {
  const { path } = await foundAndMended((hasBug) => {
    const state = { charges: 0 };
    const bank = gate({ charge: async () => ++state.charges });
    const pay = spy('pay', { execute: () => (hasBug ? bank.charge().catch(() => bank.charge()) : bank.charge()) });
    return {
      agent: agentWith([pay], []),
      scenario: {
        ...resetting(state),
        replies: once('pay'),
        results: { pay: 'real' },
        invariants: { 'one charge': () => state.charges <= 1 },
      },
    };
  });
  expect(path.slice(-2)).toEqual(['pay#1 loses the reply to charge()', 'pay#1 calls charge()']);
});

test('a body that takes a lost call for a success is found out', async () => {
  const { path } = await foundAndMended((hasBug) => {
    const state = { charges: 0, parcels: 0 };
    const shop = gate({ charge: async () => ++state.charges, ship: async () => ++state.parcels });
    const charge = () => (hasBug ? shop.charge().catch(() => {}) : shop.charge());
    return {
      agent: agentWith([spy('order', { execute: () => charge().then(() => shop.ship()) })], []),
      scenario: {
        ...resetting(state),
        replies: once('order'),
        results: { order: 'real' },
        maxFaults: 1,
        invariants: { 'what ships is paid for': () => state.parcels <= state.charges },
      },
    };
  });
  expect(path.slice(-2)).toEqual(['order#1 does not get through to charge()', 'order#1 calls ship()']);
});

describe('a gate', () => {
  class Bank {
    #balance = 0;
    readonly cards = { block: async (id: string) => `blocked ${id}` };
    get balance() {
      return this.#balance;
    }
    async pay(amount: number) {
      if (amount < 0) throw new RangeError('Not a payment.');
      this.#balance += amount;
      return this.#balance;
    }
    name() {
      return 'bank';
    }
  }

  test('passes through outside the explorer, in a Run too', async () => {
    const bank = gate(new Bank());
    expect([await bank.pay(5), bank.name(), await bank.cards.block('c'), bank instanceof Bank]).toEqual([
      5,
      'bank',
      'blocked c',
      true,
    ]);
    await expect(bank.pay(-1)).rejects.toThrow(RangeError);
    const { status } = await agentWith([spy('pay', { execute: () => bank.pay(2) })], [calls('pay')]).run('Pay.');
    expect([status, bank.balance]).toEqual(['completed', 7]);
  });

  test('holds a method of a class, of a part, of a frozen object, and a bare function', async () => {
    const [bank, frozen] = [gate(new Bank()), gate(Object.freeze({ ping: async () => 'pong' }))];
    const mail = gate(async function mail() {});
    let isDone = false;
    async function execute() {
      await bank.pay(0);
      await bank.cards.block('c');
      await frozen.ping();
      await mail();
      isDone = true;
    }
    const { path } = await fails(agentWith([spy('all', { execute })], []), {
      setup: () => (isDone = false),
      replies: once('all'),
      results: { all: 'real' },
      faults: [],
      invariants: { 'it never finishes': () => !isDone },
    });
    expect(path.filter((choice) => choice.startsWith('all#1 calls'))).toEqual(
      ['pay(0)', 'cards.block("c")', 'ping()', 'mail()'].map((what) => `all#1 calls ${what}`),
    );
  });

  test('holds calls that one body makes side by side, in either order', async () => {
    const state = { log: [] as string[] };
    const service = gate({ write: async (what: string) => state.log.push(what) });
    const both = spy('both', { execute: () => Promise.all([service.write('row'), service.write('index')]) });
    await fails(agentWith([both], []), {
      ...resetting(state),
      replies: once('both'),
      results: { both: 'real' },
      faults: [],
      invariants: { 'the row comes first': () => state.log[0] !== 'index' },
    });
  });

  test('holds a call that the body does not wait for', async () => {
    const { path } = await foundAndMended((hasBug) => {
      const state = { log: [] as string[] };
      const db = gate({ write: async (what: string) => state.log.push(what) });
      const save = spy('save', { execute: () => (hasBug ? void db.write('saved') : db.write('saved')) });
      const publish = spy('publish', { execute: () => state.log.push('published') });
      return {
        agent: agentWith([save, publish], []),
        scenario: {
          ...resetting(state),
          replies: [[calls('save')], [calls('publish')], ['Done.']],
          results: { save: 'real', publish: 'real' },
          faults: [],
          invariants: { 'it is saved first': () => state.log[0] !== 'published' },
        },
      };
    });
    expect(path.at(-1)).toBe('publish#1 starts');
  });

  test('holds in a walk too', async () => {
    const state = { count: 0, done: 0 };
    const counter = gate({ get: async () => state.count, set: async (to: number) => (state.count = to) });
    const execute = async () => counter.set((await counter.get()) + 1).then(() => state.done++);
    const { failures } = await walk(agentWith([spy('a', { execute }), spy('b', { execute })], []), {
      ...resetting(state),
      replies: once('a', 'b'),
      results: { a: 'real', b: 'real' },
      faults: [],
      invariants: { 'no update is lost': () => state.count >= state.done },
    });
    expect(failures.map(({ invariant }) => invariant)).toEqual(['no update is lost']);
  });

  test('runs the callback of a transaction as one effect, and says what to do about a lock that blocks', async () => {
    const state = { count: 0, done: 0 };
    let lock = Promise.resolve();
    const db = gate({
      get: async () => state.count,
      set: async (to: number) => (state.count = to),
      transaction: async (work: () => Promise<unknown>) => work(),
    });
    const add = async () => db.set((await db.get()) + 1).then(() => void state.done++);
    const agentOf = (execute: () => unknown) => agentWith([spy('a', { execute }), spy('b', { execute })], []);
    const scenario: Scenario = {
      ...resetting(state),
      replies: once('a', 'b'),
      results: { a: 'real', b: 'real' },
      faults: [],
      invariants: { 'no update is lost': () => state.count === state.done },
    };
    await fails(agentOf(add), scenario);
    await passes(
      agentOf(() => db.transaction(add)),
      scenario,
    );
    const locking = agentOf(() => (lock = lock.then(add)));
    await expect(explore(locking, scenario, { patienceMs: 300 })).rejects.toThrow('If it waits for a lock');
  });

  test('refuses what is neither an object nor a function', () => {
    expect(() => gate(undefined as never)).toThrow('gate() takes a fake');
  });
});

test('fakes that `setup` does not reset are refused', async () => {
  const state = { keys: ['old'] };
  const add = spy('add', { execute: () => void state.keys.push('new') });
  const scenario = { world: () => state, replies: once('add'), results: { add: 'real' as const } };
  await expect(explore(agentWith([add], []), scenario)).rejects.toThrow('scenario.setup');
});

test('each Thread has its own prompt, replies and bindings, and its own result', async () => {
  const who: unknown[] = [];
  const note = spy('note', { execute: (args, { deps }) => who.push(`${deps.identity} ${args.n}`) });
  const thread = (identity: string, n: number) => ({
    bindings: { identity },
    replies: [[calls(['note', { n }])], [identity]],
  });
  await passes(agentWith([note], []), {
    setup: () => who.splice(0),
    threads: [thread('ana', 1), thread('bo', 2)],
    results: { note: 'real' },
    faults: [],
    invariants: {
      own: ({ results }) => `${who.toSorted()}/${results.map(({ output }) => output)}` === 'ana 1,bo 2/ana,bo',
    },
  });
});
