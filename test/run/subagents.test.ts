import { type Agent, type AgentConfig, capability, memoryStore, subagent, type Tool } from 'runchart';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, shown, spy, text, throws, told } from '../support/agents.ts';
import { advance, gate, never, useTestClock } from '../support/clock.ts';
import { approve, idOf, outcomes, pendingIn, refusal, resolve, resume, watch } from '../support/runs.ts';
import { mortalStore } from '../support/stores.ts';

useTestClock();

const TASK: [string, unknown] = ['delegate', { prompt: 'Do it.' }];
const write = { id: 'bank/pay', effects: 'write' } as const;

const delegateTo = (agent: Agent<unknown>, options = {}): Tool =>
  subagent({ name: 'delegate', description: 'Delegate.', agent, ...options }) as Tool;

const above = (agent: Agent<unknown>, config?: Partial<AgentConfig>) =>
  agentWith([delegateTo(agent)], [calls(TASK)], config);

test('a sub-agent sees only its prompt, returns its output, and its usage adds up', async () => {
  const usage = { inputTokens: 10, outputTokens: 1 };
  const child = agentWith(
    [spy('look')],
    [
      { ...calls('look'), usage },
      { output: { n: 7 }, usage },
    ],
    {
      output: z.object({ n: z.int() }),
    },
  );
  const root = agentWith(
    [delegateTo(child)],
    [
      { ...calls(TASK), usage },
      { text: 'Seven.', usage },
    ],
  );
  const result = await root.run('A private question.');
  expect(told(root)).toEqual([{ n: 7 }]);
  expect(shown(child)).not.toContain('private');
  expect(result.usage).toMatchObject({ requests: 4, toolCalls: 2, inputTokens: 40, outputTokens: 4 });
  expect(result.state.usage).toEqual(result.usage);
});

test.each([
  [{ requests: 5 }, 'request_limit'],
  [{ toolCalls: 5 }, 'tool_call_limit'],
])("the root's limits %o hold across parallel sub-agents", async (limits, code) => {
  const child = agentWith([spy('look')], () => calls('look'));
  const root = agentWith([delegateTo(child)], () => calls(TASK, TASK, TASK), { limits });
  expect(await root.run('Go.')).toMatchObject({ status: 'failed', error: { code }, usage: limits });
});

test("a sub-agent's failure is a failed call, and its cause stays with the host", async () => {
  const root = above(agentWith([], [], { instructions: throws(new Error('key sk-secret')) }));
  const result = await root.run('Go.');
  expect([result.status, outcomes(result)]).toEqual(['completed', ['failed']]);
  expect(JSON.stringify(result.state)).not.toContain('sk-secret');
});

test("a sub-agent's events come wrapped, and its text is not the root's", async () => {
  const run = await watch(above(agentWith([], ['Inner.'])).stream('Go.'));
  const inner = run.of('subagent');
  expect(new Set(inner.map(({ callId }) => callId))).toEqual(new Set([idOf(run.of('call-start')[0])]));
  expect(inner.map(({ event }) => event)).toContainEqual({ type: 'text-delta', text: 'Inner.' });
  expect(run.of('text-delta')).toEqual([{ type: 'text-delta', text: 'Done.' }]);
});

test("a sub-agent's own limit fails its call, and the model is told what had run", async () => {
  const root = above(agentWith([spy('look')], () => calls('look'), { limits: { requests: 1 } }));
  expect(outcomes(await root.run('Go.'))).toEqual(['failed']);
  expect(told(root)).toEqual([text(/request_limit.*look \(ok\)/)]);
});

test("a root's rule never loosens a sub-agent's checks, and a strict root refuses its unmanaged tools", async () => {
  const [pay, plain] = [spy('pay', { managed: write }), spy('plain')];
  const paused = await above(agentWith([pay], [calls('pay')]), { permissions: { '*': 'allow' } }).run('Go.');
  const strict = above(agentWith([plain], [calls('plain')]), { strict: true });
  const refused = await strict.run('Go.', { bindings: { policy: () => 'allow' } });
  expect([paused.status, outcomes(refused), pay.runs, plain.runs]).toEqual(['suspended', ['failed'], [], []]);
});

test('starting a sub-agent prints nothing', async () => {
  const warn = vi.spyOn(console, 'warn');
  onTestFinished(() => warn.mockRestore());
  await above(agentWith([], [])).run('Go.');
  expect(warn).not.toHaveBeenCalled();
});

test('a sub-agent has its own window and no default timeout', async () => {
  const done = gate();
  const slow = spy('slow', { execute: () => done.opened, timeoutMs: 7_200_000 });
  const run = above(agentWith([slow], [calls('slow', 'slow')]), { limits: { concurrency: 1 } }).run('Go.');
  await advance(3_600_000);
  expect(slow.runs).toHaveLength(2);
  done.open();
  expect(outcomes(await run)).toEqual(['ok']);
});

test.each(['cancel', 'cancelCall', 'timeout'] as const)('%s reaches a call two levels down', async (how) => {
  const pay = spy('pay', { execute: never });
  const middle = above(agentWith([pay, spy('wait', { permission: 'ask' })], [calls('pay', 'wait')]));
  const root = agentWith([delegateTo(middle, { timeoutMs: 1000 })], [calls(TASK)]);
  const run = await watch(root.start('Go.'));
  if (how === 'timeout') await advance(1000);
  else run.send({ type: how, id: idOf(run.of('call-start')[0]) });
  const result = await run.result;
  expect(pay.contexts[0]?.signal.aborted).toBe(true);
  expect(result).toMatchObject({ status: how === 'cancel' ? 'cancelled' : 'completed', pending: [] });
  expect(result.unknown).toContainEqual(expect.objectContaining({ tool: 'pay' }));
  expect((await root.run('And now?', { state: result.state })).status).toBe('completed');
});

test("the root's policy, identity and credentials hold inside", async () => {
  const pay = spy('pay', { managed: { ...write, credentials: ['bank'] } });
  const child = agentWith([pay], [calls(['pay', { ok: true }], ['pay', { ok: false }])]);
  await above(child).run('Go.', {
    bindings: {
      identity: 'acme',
      policy: ({ args }) => (args.ok ? 'allow' : 'deny'),
      credentials: () => ({ value: 't' }),
    },
  });
  expect(pay.runs).toEqual([{ ok: true }]);
  expect(pay.contexts[0]?.deps.identity).toBe('acme');
});

test.each(['bank/pay', 'bank/*', '*'])("the root's rule '%s' restricts a sub-agent's tool", async (pattern) => {
  const pay = spy('pay', { managed: write, permission: 'allow' });
  const permissions = { [pattern]: 'deny', 'tool/app/delegate': 'allow' } as const;
  const child = agentWith([pay], [calls('pay')]);
  await above(child, { permissions }).run('Go.');
  expect([pay.runs, told(child)]).toEqual([[], [text('denied')]]);
});

describe.each([
  ['without a store', () => undefined],
  ['with a store', () => memoryStore()],
])('an approval two levels down, %s', (_, storeOf) => {
  /** `build` makes the agents afresh, as a restarted process does. */
  function deep(computed = false) {
    const [look, pay] = [spy('look'), spy('pay', { permission: 'ask', input: z.object({ amount: z.int() }) })];
    const store = storeOf();
    const replies = [calls('look'), calls('look', ['pay', { amount: 5 }])];
    const capabilities = [
      capability({ id: 'bank', ...(computed ? { forRun: () => ({ tools: [pay] }) } : { tools: [pay] }) }),
    ];
    return { look, pay, build: () => above(above(agentWith([look], replies, { capabilities })), { store }) };
  }

  test('surfaces on the root and survives a restart without repeating work', async () => {
    const { look, pay, build } = deep();
    const paused = await build().run('Go.');
    expect(paused).toMatchObject({ status: 'suspended', pending: [{ tool: 'pay', args: { amount: 5 } }] });
    const answers = [approve(paused.pending[0], { by: 'manager' })];
    const done = await resume(build(), paused, answers);
    expect(done).toMatchObject({ status: 'completed', usage: { requests: 3 }, state: { usage: { requests: 7 } } });
    expect((await refusal(resume(build(), paused, answers))).code).toBe('conflict');
    expect([look.runs.length, pay.contexts.map(({ approval }) => approval)]).toEqual([2, [{ by: 'manager' }]]);
  });

  test.each(['fixed', 'computed'])('still waits after an invalid edit for a %s tool', async (kind) => {
    const { pay, build } = deep(kind === 'computed');
    const paused = await build().run('Go.');
    const edit = ({ pending }, amount: unknown) => [approve(pending[0], { args: { amount } })];
    // A computed tool is known only once its sub-agent has started, which is too late to refuse the Run.
    const after = await resume(build(), paused, edit(paused, 'fifty')).catch(() => paused);
    const [first] = paused.pending;
    const again = { ...first, id: expect.any(String), callId: first.id, reason: text(/not used.*amount/) };
    expect(after.pending).toEqual([kind === 'fixed' ? first : again]);
    await resume(build(), after, edit(after, 50));
    expect(pay.runs).toEqual([{ amount: 50 }]);
  });

  test.each([
    ['approve', 1],
    ['deny', 0],
    ['cancelCall', 0],
  ] as const)('takes %s on a live Run', async (type, runs) => {
    const { pay, build } = deep();
    const run = await watch(build().start('Go.'));
    await run.send({ type, id: idOf(pendingIn(run)[0]) });
    await advance(0);
    expect([run.actor.getSnapshot().value, pay.runs.length]).toEqual(['completed', runs]);
  });

  test('is closed by a new prompt', async () => {
    const { pay, build } = deep();
    const root = build();
    const done = await root.run('Stop.', { state: (await root.run('Go.')).state });
    expect(done).toMatchObject({ status: 'completed', pending: [], unknown: [], calls: [{ outcome: 'cancelled' }] });
    expect(pay.runs).toEqual([]);
  });

  test("expires by the root's limit", async () => {
    const { pay, build } = deep();
    const run = build().start('Go.', { limits: { approvalTtlMs: 1000 } });
    await advance(1000);
    expect([(await run.result).status, pay.runs]).toEqual(['completed', []]);
  });
});

test.each(['answered', 'expired'])(
  'an approved sub-agent is not asked about again when its call is %s',
  async (how) => {
    const child = agentWith([spy('pay', { permission: 'ask' })], [calls('pay')], { limits: { approvalTtlMs: 1000 } });
    // With no new answer to go by, only a store is believed about the earlier approval.
    const store = how === 'expired' ? memoryStore() : undefined;
    const root = agentWith([delegateTo(child, { permission: 'ask' })], [calls(TASK)], { store });
    const outer = await root.run('Go.');
    const inner = await resume(root, outer, [approve(outer.pending[0])]);
    expect(inner.pending).toMatchObject([{ tool: 'pay' }]);
    if (how === 'expired') await advance(1000);
    const done = await resume(root, inner, how === 'expired' ? [] : [approve(inner.pending[0])]);
    expect([done.status, done.pending]).toEqual(['completed', []]);
  },
);

test('parallel sub-agents of one agent pause and resume apart', async () => {
  const pay = spy('pay', { permission: 'ask' });
  const child = agentWith([pay], [({ messages }) => calls(['pay', { task: messages[0]?.content }])]);
  const root = agentWith([delegateTo(child)], [calls(['delegate', { prompt: 'A' }], ['delegate', { prompt: 'B' }])]);
  const paused = await root.run('Go.');
  const half = await resume(root, paused, [approve(paused.pending[1])]);
  expect(half).toMatchObject({ pending: [paused.pending[0]], calls: [{ outcome: 'ok', args: { prompt: 'B' } }] });
  await resume(root, half, [approve(half.pending[0])]);
  expect(pay.runs).toMatchObject([{ task: [{ text: 'B' }] }, { task: [{ text: 'A' }] }]);
  expect(requestsOf(child)).toHaveLength(4);
});

test('a new sub-agent needs approval to repeat what an earlier one left unknown', async () => {
  const pay = spy('pay', { managed: write, permission: 'allow', execute: throws(new Error('reset')) });
  const root = agentWith(
    [delegateTo(agentWith([pay], [calls('pay')]))],
    [calls(TASK), calls(['delegate', { prompt: 'Retry.' }])],
  );
  const paused = await root.run('Go.');
  expect(paused).toMatchObject({ pending: [{ tool: 'pay' }], unknown: [{ tool: 'pay' }] });
  expect((await resume(root, paused, [resolve(paused.unknown[0], 'paid')])).unknown).toEqual([]);
  expect(pay.runs).toHaveLength(1);
});

test('after a crash inside a sub-agent, its call is unknown and it goes on from there', async () => {
  const { store, mortal, die } = mortalStore();
  const [look, pay] = [spy('look'), spy('pay', { execute: die })];
  const child = agentWith([look, pay], [calls('look'), calls('pay')]);
  await above(child, { store: mortal }).run('Go.', { threadId: 't' });
  const result = await above(child, { store }).run({ answers: [] }, { threadId: 't' });
  expect(result).toMatchObject({ status: 'completed', calls: [{ outcome: 'ok' }], unknown: [{ tool: 'pay' }] });
  expect([look.runs.length, pay.runs.length]).toEqual([1, 1]);
  expect(told(child)).toEqual(['look done', text('may have')]);
});
