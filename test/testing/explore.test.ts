import { askUser, createAgent, memoryStore, plugin, subagent, ToolError } from 'runchart';
import { explore, functionModel, pathTests, replay } from 'runchart/testing';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, spy } from '../support/agents.ts';

const input = z.object({ amount: z.int().min(1).max(500) });
const pay = (options = {}) =>
  spy('pay', { input, permission: ({ amount }) => (amount > 100 ? 'ask' : 'allow'), ...options });
const paying = (amount: number) => calls(['pay', { amount }]);
const needsApproval = {
  'large payments are approved': ({ executions }) =>
    executions.every(({ args, approved }) => !(args.amount > 100) || approved),
};
const scenario = {
  replies: [[paying(100), paying(101)], ['Done.']],
  results: { pay: ['paid'] },
  invariants: needsApproval,
};
const labels = (tests) => new Set(tests.flatMap(({ path }) => path));

describe('explore', () => {
  test("passes a sound agent, and touches neither its model, its store, its tools' bodies nor its credentials", async () => {
    const tool = pay({ managed: { id: 'bank/pay', effects: 'write', credentials: ['bank'] } });
    const store = memoryStore();
    const credentials = vi.fn();
    const agent = agentWith([tool], [], { store });
    const report = await explore(agent, { ...scenario, bindings: { credentials } });
    expect(report).toMatchObject({ complete: true, failures: [], maxFaults: 2 });
    expect(report.coverage.call.taken).toContain('call.checkingPolicy: checked [needsApproval]');
    expect(report.coverage.call.missed).toContain('call.checkingPolicy: checked [runsOnClient]');
    expect([tool.runs, requestsOf(agent), credentials.mock.calls, (await store.list()).threads]).toEqual([
      [],
      [],
      [],
      [],
    ]);
  });

  test('without faults, finds every order of three parallel results', async () => {
    const agent = agentWith([spy('a'), spy('b'), spy('c')], []);
    const three = { replies: [[calls('a', 'b', 'c')], ['Done.']], results: { a: [1], b: [1], c: [1] }, faults: [] };
    // The first request, the seven sets of calls that are still running, the second request, and the ending.
    expect(await explore(agent, three, { reduce: false })).toMatchObject({
      complete: true,
      states: 10,
      transitions: 1 + 12 + 1,
    });
    // Nothing can tell those orders apart, so one is enough.
    expect(await explore(agent, three)).toMatchObject({ complete: true, states: 6, transitions: 5 });
  });

  test.each([
    ['usage', ({ result }) => result.usage.requests === 2],
    ['calls', ({ result }) => result.calls.length === 2],
  ])("tells apart paths that differ only in the last Run's own %s", async (_, invariant) => {
    const { failures } = await explore(agentWith([pay()], []), {
      replies: [[calls(['pay', { amount: 1 }], ['pay', { amount: 101 }])], ['Done.']],
      results: { pay: ['paid'] },
      faults: ['double-resume'],
      invariants: { 'one Run does it all': invariant },
    });
    expect(failures.map(({ path }) => path.join())).toEqual([expect.stringContaining('approved twice at once')]);
  });

  test('gives the shortest path to a failure, and a line that replays it', async () => {
    const agent = agentWith([pay({ permission: ({ amount }) => (amount > 101 ? 'ask' : 'allow') })], []);
    const { failures } = await explore(agent, scenario);
    expect(failures).toHaveLength(1);
    const [{ invariant, path, steps, replay: line }] = failures;
    expect([invariant, path]).toEqual(['large payments are approved', ['the model calls pay {"amount":101}']]);
    expect(steps[0].transitions).toContainEqual({ id: 'call.starting: started', call: 'pay#1' });
    const run = new Function('replay', 'agent', 'scenario', `return (async () => { ${line} })()`);
    await expect(run(replay, agent, scenario)).rejects.toThrow(
      /"large payments are approved" fails.*\n {2}1\. the model calls pay/,
    );
    await expect(run(replay, agentWith([pay()], []), scenario)).resolves.toBeUndefined();
  });

  test.each([
    ['cancel', 'the host cancels while saving the start of pay#1'],
    ['crash', 'the process crashes just after saving the start of pay#1'],
    ['crash', 'the process crashes before saving the result of pay#1'],
    ['timeout', 'pay#1 times out'],
    ['timeout', 'pay#1 waits past its deadline'],
    ['tool-error', 'pay#1 loses its connection'],
    ['model-error', 'the model is overloaded'],
    ['double-resume', 'pay#1 is approved twice at once'],
  ])('the fault %s, and only it, brings "%s"', async (fault, label) => {
    const agent = agentWith([pay()], [], { store: memoryStore(), limits: { approvalTtlMs: 60_000 } });
    const others = ['cancel', 'crash', 'timeout', 'tool-error', 'model-error', 'double-resume'].filter(
      (each) => each !== fault,
    );
    expect(labels(await pathTests(agent, { ...scenario, faults: [fault], maxFaults: 1 }))).toContain(label);
    expect(labels(await pathTests(agent, { ...scenario, faults: others, maxFaults: 1 }))).not.toContain(label);
  });

  test('with no limit on faults it still ends, and sees every try of a keyed call', async () => {
    const counts = new Set();
    const invariants = { count: ({ executions }) => counts.add(executions.length).size > 0 };
    const agent = agentWith([pay({ idempotency: 'key' })], []);
    const report = await explore(agent, {
      ...scenario,
      invariants,
      faults: ['crash', 'timeout', 'tool-error', 'write-error'],
      maxFaults: Infinity,
    });
    expect([report.complete, report.failures, report.maxFaults, [...counts].sort()]).toEqual([
      true,
      [],
      undefined,
      [0, 1, 2, 3],
    ]);
  });

  test('a model that repeats an uncertain payment gets it only by approval or under the same key', async () => {
    const again = {
      replies: [[paying(50)], [paying(50), 'Done.'], ['Done.']],
      results: { pay: ['paid', new ToolError('No.')] },
    };
    for (const idempotency of ['none', 'key']) {
      expect(await explore(agentWith([pay({ idempotency })], []), again)).toMatchObject({
        complete: true,
        failures: [],
      });
    }
  });

  test('of two equal keyed calls, one keeps its own key across a crash when the other has become unknown', async () => {
    const twins = {
      replies: [[calls(['pay', { amount: 5 }], ['pay', { amount: 5 }])], ['Done.']],
      results: { pay: ['paid'] },
    };
    const agent = agentWith([pay({ idempotency: 'key', retries: 1 })], []);
    const path = [
      'the model calls pay {"amount":5} and pay {"amount":5}',
      'pay#1 times out',
      'pay#1 is tried again',
      'pay#1 times out',
      'the process crashes',
      'the host cancels',
    ];
    const invariants = {
      keys: ({ executions }) =>
        executions.length === 4 && executions.every(({ callId, idempotencyKey }) => callId === idempotencyKey),
    };
    await expect(replay(agent, { ...twins, invariants }, path)).resolves.toBeUndefined();
  });

  test('covers edits, client tools, exclusive calls and output corrections, with and without a store', async () => {
    const agent = agentWith([pay({ exclusive: true }), askUser], [], {
      output: z.object({ paid: z.boolean() }),
      limits: { concurrency: 1 },
    });
    const mixed = {
      replies: [
        [
          {
            calls: [
              ...calls(['ask_user', { question: 'Sure?' }], ['pay', { amount: 500 }]).calls,
              { tool: 'missing', invalid: true },
            ],
          },
        ],
        [{ output: {} }, { output: { paid: true } }],
      ],
      results: { pay: ['paid'], ask_user: ['yes'] },
      edits: { pay: [{ amount: 5 }] },
      maxFaults: 1,
    };
    for (const faults of [undefined, ['cancel', 'double-resume']]) {
      expect(await explore(agent, { ...mixed, faults })).toMatchObject({ complete: true, failures: [] });
    }
    expect(labels(await pathTests(agent, { ...mixed, faults: [] }))).toContain(
      'a person approves pay#1 as {"amount":5}',
    );
  });

  test('goes into a sub-agent whose result is real, and intercepts one whose results are listed', async () => {
    const inner = agentWith([pay()], []);
    const agent = agentWith([subagent({ name: 'clerk', description: 'Pays.', agent: inner })], []);
    const replies = [[calls(['clerk', { prompt: 'Pay.' }])], ['Done.']];
    const deep = {
      replies,
      results: { clerk: 'real', pay: ['paid'] },
      subagents: { clerk: { replies: scenario.replies } },
      invariants: needsApproval,
    };
    expect(await explore(agent, deep)).toMatchObject({ complete: true, failures: [] });
    expect(labels(await pathTests(agent, { ...deep, faults: [] }))).toContain('a person approves clerk#1/pay#1');
    expect(await explore(agent, { replies, results: { clerk: ['Paid.'] } })).toMatchObject({
      complete: true,
      failures: [],
    });
    expect(requestsOf(inner)).toEqual([]);
  });

  test("runs setup, the agent's own slow checks and its plugins on every replay, and closes each plugin", async () => {
    const seen = { setups: 0, opened: 0, closed: 0 };
    const counting = plugin({ id: 'counting', forRun: () => seen.opened++, close: () => seen.closed++ });
    const permission = () => new Promise((resolve) => setTimeout(resolve, 2, 'allow'));
    const agent = agentWith([pay({ permission })], [], { plugins: [counting] });
    const report = await explore(agent, {
      ...scenario,
      invariants: {},
      faults: ['crash'],
      maxFaults: 1,
      setup: () => seen.setups++,
    });
    expect(report).toMatchObject({ complete: true, failures: [] });
    expect(seen.opened).toBeGreaterThan(seen.setups);
    expect([seen.setups > 1, seen.closed]).toEqual([true, seen.opened]);
  });

  test('with no replies, derives a scenario from the schemas', async () => {
    const [sound, careless] = [pay(), pay({ permission: undefined })].map((tool) => agentWith([tool, spy('look')], []));
    expect(await explore(sound, { invariants: needsApproval, maxFaults: 1 })).toMatchObject({
      complete: true,
      failures: [],
    });
    const { failures } = await explore(careless, { invariants: needsApproval, maxFaults: 0 });
    expect(failures[0].path[0]).toBe('the model calls pay {"amount":500}');
  });

  test.each([
    [{ maxStates: 20 }, scenario, 'maxStates'],
    [{ maxDepth: 10 }, { ...scenario, replies: [[paying(1)]] }, 'maxDepth'],
  ])('a search that hits %o does not pass', async (options, bounded, name) => {
    const agent = agentWith([pay()], []);
    const report = await explore(agent, bounded, options);
    expect(report).toMatchObject({
      complete: false,
      failures: [{ invariant: 'the search is complete', message: expect.stringContaining(name) }],
    });
    await expect((await pathTests(agent, bounded, options))[0].run()).rejects.toThrow(name);
  });

  test.each([
    [{ results: {} }, "'pay', which is missing from scenario.results"],
    [{ results: { pay: [] } }, 'scenario.results.pay must be'],
    [{ faults: ['flood'] }, 'scenario.faults must be'],
    [{ invariant: {} }, 'scenario.invariant is not known'],
    [{ edits: { pay: [{ amount: 'all' }] } }, 'gives an answer that is refused'],
    [{ bindings: { polcy: () => 'allow' } }, 'bindings.polcy is not known'],
  ])('refuses a scenario with %o', async (change, message) => {
    await expect(explore(agentWith([pay()], []), { ...scenario, ...change })).rejects.toThrow(message);
  });

  test('says so when the agent does not behave the same on each replay', async () => {
    let checks = 0;
    const agent = agentWith([pay({ permission: () => (checks++ % 3 ? 'ask' : 'allow') })], []);
    await expect(explore(agent, scenario)).rejects.toThrow('not deterministic');
  });

  test('a check that never answers means that the Run cannot end', async () => {
    const agent = agentWith([pay({ permission: () => new Promise(() => {}) })], []);
    const { failures } = await explore(agent, { ...scenario, replies: [[paying(1)]], faults: [] }, { patienceMs: 50 });
    expect(failures).toMatchObject([
      { invariant: 'every Run can reach an ending', message: expect.stringContaining('checkingPolicy') },
    ]);
  });
});

describe('pathTests', async () => {
  const small = { ...scenario, replies: [[paying(101)], ['Done.']], faults: ['cancel', 'timeout'] };
  const tests = await pathTests(agentWith([pay()], []), small);

  test.each(tests)('$name', ({ run }) => expect(run()).resolves.toBeUndefined());

  test('have distinct names, and together take every transition', async () => {
    expect(new Set(tests.map(({ name }) => name)).size).toBe(tests.length);
    const agent = agentWith([spy('a'), spy('b'), spy('c')], []);
    const three = { replies: [[calls('a', 'b', 'c')], ['Done.']], results: { a: [1], b: [1], c: [1] }, faults: [] };
    const edges = (await pathTests(agent, three)).flatMap(({ path }) =>
      path.map((label, index) => `${path.slice(0, index).sort()} ${label}`),
    );
    expect(new Set(edges).size).toBe((await explore(agent, three)).transitions);
  });

  test('fail on the paths that break an invariant, and only on those', async () => {
    const careless = createAgent({
      model: functionModel(() => ''),
      capabilities: agentWith([pay({ permission: undefined })], []).config.capabilities,
    });
    const all = await pathTests(careless, { ...scenario, faults: [] });
    const settled = await Promise.allSettled(all.map(({ run }) => run()));
    expect(new Set(all.map(({ path }, index) => `${path[0]}: ${settled[index].status}`))).toEqual(
      new Set(['the model calls pay {"amount":100}: fulfilled', 'the model calls pay {"amount":101}: rejected']),
    );
  });
});
