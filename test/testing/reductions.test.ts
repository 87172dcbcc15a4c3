// A reduction must never hide a failure. So on generated scenarios, both searches must see the very same endings, through
// each window that an invariant has, and must find the same planted bugs.
import { ToolError } from 'runchart';
import { explore, gate } from 'runchart/testing';
import { expect, test } from 'vitest';
import { picker } from '../durable/picker.ts';
import { agentWith, calls, spy } from '../support/agents.ts';

function generated(seed: number) {
  const pick = picker(seed);
  const books = { total: 0, keys: [] as string[], order: [] as string[] };
  const bank = gate({
    read: async () => books.total,
    write: async (total: number) => void Object.assign(books, { total }),
  });
  const once = (name: string) => (_, ctx) => {
    if (!books.keys.includes(name)) books.order.push(`${name} ${ctx.idempotencyKey === ctx.callId}`);
    books.keys = [...new Set([...books.keys, name])].sort();
  };
  const kinds = {
    stub: () => [{}, ['done']],
    fails: () => [{}, ['done', pick([new Error('Lost.'), new ToolError('No.')])]],
    reads: () => [{ idempotency: 'read-only' }, [1]],
    asks: () => [{ permission: 'ask' }, ['done']],
    keyed: (name: string) => [{ idempotency: 'key', execute: once(name) }, 'real'],
    plain: (name: string) => [{ execute: once(name) }, 'real'],
    // The planted race: it reads, and writes what it read plus one.
    racy: () => [{ execute: async () => bank.write((await bank.read()) + 1) }, 'real'],
    undone: (name: string) => {
      const undo = () => void books.order.push(`undo ${name}`);
      const execute = async (_, ctx) => void (await ctx.step('do', () => void books.order.push(name), { undo }));
      return [{ idempotency: 'steps', execute }, 'real'];
    },
  };
  const names = ['a', 'b'];
  const chosen = names.map(() => pick(Object.keys(kinds)));
  const made = names.map((name, index) => kinds[chosen[index]](name));
  const limits = { concurrency: pick([1, 8, 8]) };
  const agent = agentWith(
    names.map((name, index) => spy(name, made[index][0])),
    [],
    { limits },
  );
  const fault = pick(['crash', 'crash', 'timeout', 'tool-error', 'steer', 'cancel-call', 'write-error']);
  const reply = pick([calls('a', 'b'), calls('a', 'b'), calls(['a', { n: 1 }], ['a', { n: 2 }])]);
  // With no reduction, two long calls and a fault would take minutes.
  const isLong = reply.calls.every(({ tool }) => ['racy', 'undone'].includes(chosen[names.indexOf(tool)]));
  const scenario = {
    setup: () => Object.assign(books, { total: 0, keys: [], order: [] }),
    ...(pick([true, false]) && { world: () => books }),
    replies: [[reply], ['Done.']],
    results: Object.fromEntries(names.map((name, index) => [name, made[index][1]])),
    faults: pick([[fault], [fault, 'cancel']]),
    maxFaults: isLong ? 0 : pick([0, 1, 1]),
  };
  const windows = {
    fakes: () => books,
    executions: ({ executions, steps }) =>
      [...executions, ...steps].map(({ tool, step, approved }) => [tool, step, approved]),
    status: ({ result }) => [result.status, result.unknown.map(({ tool }) => tool).sort()],
    calls: ({ result }) => result.calls.map(({ tool, outcome }) => [tool, outcome]),
  };
  const window = pick(Object.keys(windows));
  const see = (ending) => JSON.stringify(windows[window](ending));
  const story = JSON.stringify({ seed, chosen, limits, window, ...scenario, world: 'world' in scenario });
  return { agent, scenario, see, pick, story };
}

// A longer search: SEED=100 SEEDS=500 npx vitest run test/testing/reductions
const [FROM, COUNT] = [Number(process.env.SEED ?? 1), Number(process.env.SEEDS ?? 16)];

test.each(Array.from({ length: COUNT }, (_, index) => FROM + index))('seed %i', async (seed) => {
  const { agent, scenario, see, pick, story } = generated(seed);
  const endingsOf = async (reduce: boolean) => {
    const seen = new Set<string>();
    const invariants = { looks: (ending) => seen.add(see(ending)).size > 0 };
    const { complete, failures } = await explore(agent, { ...scenario, invariants }, { reduce });
    expect([complete, failures], story).toEqual([true, []]);
    return [...seen].sort();
  };
  const all = await endingsOf(false);
  expect(await endingsOf(true), story).toEqual(all);

  const planted = pick(all);
  const invariants = { planted: (ending) => see(ending) !== planted, sound: (ending) => see(ending) !== 'no ending' };
  const { failures } = await explore(agent, { ...scenario, invariants });
  expect(
    failures.map(({ invariant }) => invariant),
    story,
  ).toEqual(['planted']);
});

test('two faults never use up three tries, though the state after a retry counts as the one before it', async () => {
  const agent = agentWith([spy('a', { idempotency: 'read-only' }), spy('b', { idempotency: 'read-only' })], []);
  const { failures } = await explore(agent, {
    replies: [[calls('a', 'b')], ['Done.']],
    results: { a: [1], b: [1] },
    faults: ['crash', 'timeout'],
    invariants: { 'every read ends well': ({ result }) => result.calls.every(({ outcome }) => outcome === 'ok') },
  });
  expect(failures).toEqual([]);
});
