import { inspect } from 'node:util';
import {
  type AgentConfig,
  type Bindings,
  type CapabilityConfig,
  capability,
  plugin,
  type Tool,
  toolset,
} from 'runchart';
import { describe, expect, test } from 'vitest';
import { agentWith, calls, requestsOf, shown, spy, text, throws, told } from '../support/agents.ts';
import { advance, never, useTestClock } from '../support/clock.ts';
import { outcomes, refusal, viaJson, watch } from '../support/runs.ts';

useTestClock();

const boom = throws(new Error('hunter2'));
const cycle: Record<string, unknown> = {};
cycle.self = cycle;

test.each<[object, string]>([
  [{ metadata: { a: [{ run() {} }] } }, 'bindings.metadata.a[0].run is a function'],
  [{ metadata: { at: new Date() } }, 'bindings.metadata.at is an instance of Date'],
  [{ metadata: new Map() }, 'bindings.metadata is an instance of Map'],
  [{ metadata: cycle }, 'bindings.metadata.self is a cycle'],
  [{ metadata: { n: 1n } }, 'bindings.metadata.n'],
  [{ metadata: { n: Number.NaN } }, 'bindings.metadata.n'],
  [{ polcy: () => 'deny' }, 'bindings.polcy'],
  [{ policy: 'deny' }, 'bindings.policy'],
  [{ clientTools: [spy('local')] }, 'bindings.clientTools'],
])('bindings are refused with the path named: %#', async (bindings, why) => {
  const agent = agentWith([], [], { instructions: boom });
  expect(await refusal(agent.run('Hi.', { bindings }))).toMatchObject({ code: 'invalid_bindings', message: text(why) });
});

test('a tool gets its context, with metadata copied at the start and frozen', async () => {
  const look = spy('look', { execute: (_, { usage, messages }) => [usage.requests, messages.length] });
  const metadata = { tags: ['a'] };
  const agent = agentWith([look], [calls('look')], { name: 'clerk' });
  const run = agent.run('Go.', { bindings: { metadata, identity: 'acme' } });
  metadata.tags.push('b');
  const { runId, threadId, calls: ended } = await run;
  const [ctx] = look.contexts;
  expect(ctx?.deps).toMatchObject({
    identity: 'acme',
    agent: { name: 'clerk' },
    runId,
    threadId,
    metadata: { tags: ['a'] },
  });
  expect([ctx?.callId, ctx?.approval, ctx?.limits.requests, told(agent)]).toEqual([
    ended[0]?.id,
    undefined,
    100,
    [[1, 2]],
  ]);
  expect(Object.isFrozen(ctx?.deps.metadata.tags)).toBe(true);
});

test('a copy of the context made by spreading works like the original', async () => {
  const look = spy('look', { execute: (_, ctx) => Object.keys({ ...ctx }) });
  const result = await agentWith([look], [calls('look')]).run('Go.');
  expect(result.calls[0]?.value).toEqual(expect.arrayContaining(['deps', 'signal', 'messages', 'callId']));
});

test.each([
  ['a proxy', (ctx) => new Proxy(ctx, {})],
  ['an heir', (ctx) => Object.create(ctx)],
  ['a copy of its descriptors', (ctx) => Object.defineProperties({}, Object.getOwnPropertyDescriptors(ctx))],
])('the context can be read through %s', async (_, wrap) => {
  const look = spy('look', { execute: (_, ctx) => [wrap(ctx).signal === ctx.signal, wrap(ctx).messages.length] });
  expect((await agentWith([look], [calls('look')]).run('Go.')).calls[0]?.value).toEqual([true, 2]);
});

test('logging the context shows no binding that it does not offer', async () => {
  const look = spy('look', { execute: (_, ctx) => inspect(ctx, { depth: 20, showHidden: true }) });
  const bindings = {
    policy: function secretPolicy() {
      return 'allow' as const;
    },
  };
  const { calls: ended } = await agentWith([look], [calls('look')]).run('Go.', { bindings });
  expect(ended[0]?.value).toContain('callId');
  expect(ended[0]?.value).not.toContain('secretPolicy');
});

test('concurrent Runs keep their dependencies apart, and out of requests, state and events', async () => {
  const seen = new Map<string, unknown[]>();
  const db = plugin({ id: 'db', forRun: async ({ identity }) => ({ of: identity }) });
  const look = (of: unknown): Tool =>
    spy('look', {
      managed: { id: 'look', effects: 'read', credentials: ['api'] },
      async execute(_, ctx) {
        await new Promise((done) => setTimeout(done, 50 - seen.size));
        const { identity, metadata, plugins, runId } = ctx.deps;
        seen.set(runId, [of, identity, metadata.of, plugins.require(db).of, ctx.credentials.api]);
      },
    });
  const capabilities = [capability({ id: 'c', forRun: ({ deps }) => ({ tools: [look(deps.identity)] }) })];
  const agent = agentWith([], [calls(['look', { identity: 'mine', ctx: {} }])], { capabilities, plugins: [db] });
  const bindingsOf = (of: string): Bindings => ({ identity: of, metadata: { of }, credentials: () => ({ value: of }) });
  const tenants = Array.from({ length: 20 }, (_, index) => `tenant-${index}`);
  const runs = await Promise.all(tenants.map((of) => watch(agent.stream('Go.', { bindings: bindingsOf(of) }))));
  await advance(50);
  expect(runs.map(({ runId }) => seen.get(runId))).toEqual(tenants.map((of) => Array(5).fill(of)));
  expect(JSON.stringify([requestsOf(agent), runs.map(({ events }) => events)])).not.toContain('tenant-');
});

test("forRun and computed toolsets give one Run's tools and instructions, once", async () => {
  const log: string[] = [];
  const forRun: CapabilityConfig['forRun'] = ({ deps }) => {
    log.push('forRun');
    return deps.identity ? { tools: [spy('admin')], instructions: 'You may administer.' } : undefined;
  };
  const toolsets = [toolset({ id: 'set', tools: async () => (log.push('tools') ? [spy('look')] : []) })];
  const agent = agentWith([], [calls('admin', 'look')], { capabilities: [capability({ id: 'c', forRun, toolsets })] });
  const admin = await agent.run('Go.', { bindings: { identity: 'root' } });
  expect(admin.calls).toMatchObject([{ toolId: 'tool/c/admin', outcome: 'ok' }, { toolId: 'tool/set/look' }]);
  expect([log, shown(agent)]).toEqual([['forRun', 'tools'], text('You may administer.')]);
  expect(outcomes(await agent.run('Go.'))).toEqual(['failed', 'ok']);
  expect(shown(agent)).not.toContain('administer');
});

test('a perStep toolset is computed before each request', async () => {
  const tools = ({ messages }: { messages: readonly unknown[] }) => [spy(messages.length > 1 ? 'second' : 'first')];
  const capabilities = [capability({ id: 'c', toolsets: [toolset({ id: 's', tools, perStep: true })] })];
  const result = await agentWith([], [calls('first'), calls('first', 'second')], { capabilities }).run('Go.');
  expect(outcomes(result)).toEqual(['ok', 'failed', 'ok']);
});

test('prepareRequest changes one request and not the Thread, and a tool that it hides cannot be called', async () => {
  const prepareRequest: CapabilityConfig['prepareRequest'] = (request) => {
    const part = request.messages[0]?.content[0] as { text: string };
    part.text += ' Please.';
    request.settings.temperature = 1;
    return { tools: request.tools.filter(({ name }) => name !== 'drop') };
  };
  const agent = agentWith([spy('drop')], [calls('drop')], { capabilities: [capability({ id: 'c', prepareRequest })] });
  const result = await agent.run('Go.');
  expect([outcomes(result), JSON.stringify(result.state).includes('Please')]).toEqual([['failed'], false]);
  expect(requestsOf(agent)[1]).toMatchObject({
    temperature: 1,
    messages: [{ content: [{ text: 'Go. Please.' }] }, {}, {}],
  });
});

test.each<[string, Omit<CapabilityConfig, 'id'>]>([
  ['forRun()', { forRun: boom }],
  ['instructions()', { instructions: async () => boom() }],
  ['prepareRequest()', { prepareRequest: boom }],
  ['prepareRequest()', { prepareRequest: () => ({ messages: 7 as never }) }],
  ['tools()', { toolsets: [toolset({ id: 's', tools: boom })] }],
])('a broken %s fails the Run and is named', async (name, config) => {
  const result = await agentWith([], [], { capabilities: [capability({ id: 'c', ...config })] }).run('Hi.');
  expect(result.error).toMatchObject({ code: 'callback_failed', message: text(name) });
  expect(JSON.stringify(result.state)).not.toContain('hunter2');
});

test('ctx.onEnd runs each cleanup once, after the calls have stopped, whatever another one throws', async () => {
  const stuck = spy('stuck', { execute: (_, ctx) => ctx.signal && never() });
  const log: unknown[] = [];
  const forRun: CapabilityConfig['forRun'] = (ctx) => {
    ctx.onEnd(boom);
    ctx.onEnd(() => log.push(stuck.contexts[0]?.signal.aborted));
  };
  const run = await watch(
    agentWith([stuck], [calls('stuck')], { capabilities: [capability({ id: 'c', forRun })] }).stream('Go.'),
  );
  expect(log).toEqual([]);
  run.send({ type: 'cancel' });
  expect([(await run.result).warnings, log]).toEqual([[text('hunter2')], [true]]);
  stuck.contexts[0]?.onEnd(() => log.push('late'));
  await advance(0);
  expect(log).toEqual([true, 'late']);
});

describe('plugins', () => {
  const broken = throws(Object.assign(new Error('broken'), { statusCode: 500 }));

  test.each<[string, Parameters<typeof agentWith>[1], Partial<AgentConfig>?]>([
    ['completed', []],
    ['suspended', [calls('pay')]],
    ['cancelled', never],
    ['failed', broken],
    ['failed', [], { instructions: boom }],
    ['refused', [], { instructions: () => 7 as never }],
  ])('start once in order, and close once in reverse, when the Run is %s', async (status, replies, config) => {
    const log: string[] = [];
    const plugins = ['a', 'b'].map((id) =>
      plugin({ id, forRun: () => log.push(`+${id}`) && id, close: (own) => log.push(`-${own}`) }),
    );
    const run = agentWith([spy('pay', { permission: 'ask' })], replies, { plugins, ...config }).stream('Hi.');
    await advance(5000);
    run.send({ type: 'cancel' });
    expect((await run.result.catch(() => ({ status: 'refused' }))).status).toBe(status);
    expect(log).toEqual(['+a', '+b', '-b', '-a']);
  });

  test('one that fails to start closes those before it', async () => {
    const log: string[] = [];
    const plugins = [() => 1, boom].map((forRun, index) =>
      plugin({ id: `p${index}`, forRun, close: () => log.push(`p${index}`) }),
    );
    const { error } = await agentWith([], [], { plugins }).run('Hi.');
    expect([error?.message, log]).toEqual([text("plugin 'p1'"), ['p0']]);
  });

  test('one brings its own tools, and sees every event from start to finish', async () => {
    const seen: string[] = [];
    const audit = plugin({
      id: 'audit',
      forRun: async () => seen,
      onEvent: (event, log) => log.push(event.type),
      capabilities: (self) => [
        capability({ id: 'audit', tools: [spy('first', { execute: (_, ctx) => ctx.deps.plugins.require(self)[0] })] }),
      ],
    });
    const run = await watch(agentWith([], [calls('first')], { plugins: [audit] }).stream('Go.'));
    expect((await run.result).calls[0]?.value).toBe('start');
    expect(seen.filter((type) => type !== 'state')).toEqual(
      run.events.map(({ type }) => type).filter((type) => type !== 'state'),
    );
  });
});

describe('ctx.deps.state', () => {
  function counter(id: string, state?: CapabilityConfig['state']) {
    const count = spy(id, {
      execute(_, { deps }) {
        deps.state.set((deps.state.get<number>() ?? 0) + 1);
        return deps.state.get();
      },
    });
    return capability({ id, tools: [count], state });
  }
  const counting = (...capabilities: ReturnType<typeof counter>[]) =>
    agentWith([], ({ step }) => (step % 2 ? 'Done.' : calls('a', 'a', 'b')), { capabilities });

  test('is one namespace for each capability, saved with the Thread', async () => {
    const agent = counting(counter('a'), counter('b'));
    const { state } = await agent.run('Go.');
    const without = await counting(counter('b')).run('Go.', { state: viaJson(state) });
    await agent.run('Go.', { state: without.state });
    expect(told(agent).slice(-3)).toEqual([3, 4, 3]);
  });

  test('is migrated from an older version, and refused from a newer one', async () => {
    const { state } = await counting(counter('a')).run('Go.');
    const second = counting(counter('a', { version: 2, migrate: (value, from) => Number(value) * 100 + from }));
    const migrated = await second.run('Go.', { state });
    expect(migrated.calls[0]?.value).toBe(202);
    expect((await refusal(counting(counter('a', { version: 2 })).run('Go.', { state }))).message).toContain('migrate');
    expect((await refusal(counting(counter('a')).run('Go.', { state: migrated.state }))).code).toBe('invalid_state');
  });

  test('takes only JSON', async () => {
    const save = spy('save', { execute: (_, { deps }) => deps.state.set({ db: new Map() }) });
    const { calls: ended } = await agentWith([save], [calls('save')]).run('Go.');
    expect(ended[0]?.error?.message).toContain('ctx.deps.state.db is an instance of Map');
  });
});
