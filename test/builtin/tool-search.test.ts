import { type AgentConfig, capability, memoryStore, type RunContext, subagent, type Tool, toolset } from 'runchart';
import { explore, type Reply, testModel } from 'runchart/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { windowed } from '../long/windowed.ts';
import { agentWith, calls, requestsOf, spy, told } from '../support/agents.ts';
import { callPart, finishPart, streamingModel, textParts } from '../support/models.ts';

const search = (query: string) => calls(['search_tools', { query }]);
const call = (name: string, args: unknown = {}) => calls(['call_tool', { name, arguments: args }]);
const many = (count: number, description = 'Shows a metric.') =>
  Array.from({ length: count }, (_, index) => spy(`metric_${index}`, { description }));
const refundTool = (options = {}) =>
  spy('refund', { description: 'Gives money back.', input: z.object({ amount: z.number() }), ...options });

function deferring(tools: Tool[], replies: Reply[], config: Partial<AgentConfig> = {}) {
  const capabilities = [capability({ id: 'billing', deferred: true, tools }), ...(config.capabilities ?? [])];
  return agentWith([], replies, { ...config, capabilities });
}

const namesIn = (value: unknown) => (value as { tools: Tool[] }).tools.map(({ name }) => name);
const sentTo = (agent: ReturnType<typeof agentWith>) => requestsOf(agent)[0]?.tools.map(({ name }) => name);
const FIND_AND_REFUND = [search('money back'), call('refund', { amount: 5 })];

describe('a deferred tool', () => {
  test('is found, and recorded as itself, while each request extends the one before', async () => {
    const refund = refundTool();
    const agent = deferring([...many(300), refund], [...FIND_AND_REFUND, search('metric'), calls('metric_7')]);
    const result = await agent.run('go');
    expect(result.calls.map(({ toolId, outcome }) => [toolId, outcome])).toEqual([
      ['runchart/search_tools', 'ok'],
      ['tool/billing/refund', 'ok'],
      ['runchart/search_tools', 'ok'],
      ['tool/billing/metric_7', 'ok'],
    ]);
    expect(refund.runs).toEqual([{ amount: 5 }]);
    const { type: _, ...listing } = refund.declaration;
    expect(told(agent)[0]).toEqual({ tools: [listing] });
    expect(namesIn(told(agent)[2])).toHaveLength(5);
    expect(JSON.stringify(result.state)).not.toContain('call_tool');

    const requests = requestsOf(agent);
    expect(sentTo(agent)).toEqual(['search_tools', 'call_tool']);
    expect(requests[0]?.messages[0]?.content).toContain('of these kinds: billing.');
    expect(requests[2]?.messages.slice(-2)).toMatchObject([
      { content: [{ toolName: 'call_tool', input: { name: 'refund', arguments: { amount: 5 } } }] },
      { content: [{ toolName: 'call_tool', output: { value: 'refund done' } }] },
    ]);
    for (const [index, { messages, tools }] of requests.slice(0, -1).entries()) {
      const next = requests[index + 1];
      expect(JSON.stringify([next?.tools, next?.messages.slice(0, messages.length)])).toBe(
        JSON.stringify([tools, messages]),
      );
    }
  });

  test("keeps the provider's id and signature", async () => {
    const providerMetadata = { google: { thoughtSignature: 'signed' } };
    const part = { ...callPart('call_tool', '{"name":"refund","arguments":{"amount":5}}'), providerMetadata };
    const model = streamingModel([part, finishPart('tool-calls')]);
    const result = await deferring([refundTool()], [], { model }).stream('go').result;
    expect(result.calls).toMatchObject([{ tool: 'refund', outcome: 'ok' }]);
    expect((model.prompts[1] as unknown[])[2]).toMatchObject({
      content: [{ toolName: 'call_tool', toolCallId: 'provider_1', providerOptions: providerMetadata }],
    });
  });

  test('that a hook takes out is neither found nor called', async () => {
    const refund = refundTool();
    const hide = capability({
      id: 'hide',
      wrapRequest: (request, next) =>
        next({ ...request, deferred: request.deferred.filter(({ name }) => name !== 'refund') }),
    });
    const agent = deferring([refund, ...many(1)], FIND_AND_REFUND, { capabilities: [hide] });
    await agent.run('go');
    expect(namesIn(told(agent)[0])).toEqual([]);
    expect(refund.runs).toEqual([]);
  });
});

describe('call_tool', () => {
  test.each([
    ['{"arguments": {"a": {"b": "}{"}, "n": 1e20} , "name": "echo"}', { a: { b: '}{' }, n: 1e20 }],
    ['{"name":"echo","arguments":"{\\"n\\":0.1}"}', { n: 0.1 }],
    ['{"name":"echo"}', {}],
  ])('passes on %s', async (text, args) => {
    const echo = spy('echo');
    await deferring([echo], [calls(['call_tool', text])]).run('go');
    expect(echo.runs).toEqual([args]);
  });

  test.each([
    ['{"name":"echo","arguments":{"id":12345678901234567891}}', '12345678901234567891 cannot be read exactly'],
    ['{"name":"echo","arguments":"{\\"id\\":12345678901234567891}"}', 'cannot be read exactly'],
    ['{"name":"echo","arguments":{"a":1},"arguments":{"a":2}}', 'not valid JSON'],
    ['{"name":"echo","amount":5}', 'give exactly'],
    ['{"name":"echo","arguments":[1]}', 'give exactly'],
    ['{"arguments":{}}', 'give exactly'],
    ['{"name":"call_tool","arguments":{"name":"echo"}}', 'give exactly'],
    ['{"name":"echo",', 'not valid JSON'],
    [
      '{"name":"ecko","arguments":{}}',
      "'ecko'. The tools are: search_tools, call_tool. Find 301 more with search_tools",
    ],
  ])('lets the model correct %s', async (text, problem) => {
    const echo = spy('echo');
    const agent = deferring([echo, ...many(300)], [calls(['call_tool', text]), call('echo', { ok: true })]);
    expect((await agent.run('go')).status).toBe('completed');
    expect(told(agent)[0]).toContain(problem);
    expect(echo.runs).toEqual([{ ok: true }]);
  });
});

describe('checks', () => {
  test("under '*': 'ask' only the tool itself waits, and another agent goes on from the saved pause", async () => {
    const refund = refundTool({ idempotency: 'key' });
    const make = () => deferring([refund], FIND_AND_REFUND, { permissions: { '*': 'ask' } });
    const [first, second] = [make(), make()];
    const { pending, state } = await first.run('go');
    expect(pending).toMatchObject([{ tool: 'refund', args: { amount: 5 } }]);
    const answers = pending.map(({ id }) => ({ type: 'approve', id }) as const);
    expect((await second.run({ answers }, { state: JSON.parse(JSON.stringify(state)) })).status).toBe('completed');
    expect(refund.runs).toEqual([{ amount: 5 }]);
    expect(requestsOf(second)[0]?.messages.slice(0, -2)).toEqual(requestsOf(first).at(-1)?.messages);
  });

  test("under '*': 'deny' only the exceptions are found and called", async () => {
    const [refund, wire] = [refundTool(), spy('wire', { description: 'Sends money.' })];
    const permissions = { '*': 'deny', 'tool/billing/refund': 'allow' } as const;
    const agent = deferring([refund, wire], [...FIND_AND_REFUND, call('wire')], { permissions });
    await agent.run('go');
    expect(namesIn(told(agent)[0])).toEqual(['refund']);
    expect([refund.runs.length, wire.runs.length]).toEqual([1, 0]);
  });

  test("a strict agent's policy sees the search as a read, and the tool as itself", async () => {
    const refund = refundTool({ managed: { id: 'billing/refund', effects: 'write' } });
    const seen: unknown[] = [];
    await deferring([refund], FIND_AND_REFUND, { strict: true }).run('go', {
      bindings: { policy: ({ toolId, effects }) => (seen.push([toolId, ...effects]) === 1 ? 'allow' : 'deny') },
    });
    expect(seen).toEqual([
      ['runchart/search_tools', 'read'],
      ['billing/refund', 'write'],
    ]);
    expect(refund.runs).toEqual([]);
  });

  test('a search that a policy holds can be answered in a store', async () => {
    const agent = deferring([refundTool()], [search('money')], { store: memoryStore() });
    const options = { threadId: 'one', bindings: { policy: () => 'ask' as const } };
    const { pending } = await agent.run('go', options);
    await agent.answer(
      'one',
      pending.map(({ id }) => ({ type: 'approve', id })),
    );
    await agent.run({ answers: [] }, options);
    expect(namesIn(told(agent)[0])).toEqual(['refund']);
  });
});

describe('the pair of tools', () => {
  test('is not there when nothing is deferred', async () => {
    const toolsets = [toolset({ id: 'shown', deferred: false, perStep: true, tools: () => [refundTool()] })];
    const agent = agentWith([], [], { capabilities: [capability({ id: 'billing', deferred: true, toolsets })] });
    await agent.run('go');
    expect(sentTo(agent)).toEqual(['refund']);
  });

  test('is there for tools that forRun brings, and for those that come at a later step', async () => {
    const lists = [[], [refundTool()]];
    const tools = ({ messages }: RunContext) => lists[Number(messages.length > 1)] ?? [];
    const forRun = () => ({ toolsets: [toolset({ id: 'late', deferred: true, perStep: true, tools })] });
    const agent = agentWith([], [search('money'), search('money')], {
      capabilities: [capability({ id: 'x', forRun })],
    });
    await agent.run('go');
    expect(told(agent).map(namesIn)).toEqual([[], ['refund']]);
  });

  test("is a sub-agent's own, under its parent's rules", async () => {
    const refund = refundTool();
    const inner = deferring([refund, spy('wire', { description: 'Sends money.' })], FIND_AND_REFUND);
    const clerk = subagent({ name: 'clerk', description: 'Helps.', agent: inner });
    const permissions = { '*': 'ask', 'tool/app/clerk': 'allow', 'tool/billing/wire': 'deny' } as const;
    const outer = agentWith([clerk], [calls(['clerk', { prompt: 'Refund.' }])], { permissions });
    expect((await outer.run('go')).pending).toMatchObject([{ tool: 'refund' }]);
    expect(sentTo(outer)).toEqual(['clerk']);
    expect(namesIn(told(inner)[0])).toEqual(['refund']);
    expect(refund.runs).toEqual([]);
  });

  test('does not cost a cancelled reply its text', async () => {
    const run = deferring([refundTool()], [], { model: streamingModel([...textParts('So far'), 'stall']) }).stream(
      'go',
    );
    for await (const event of run) if (event.type === 'text-delta') run.send({ type: 'cancel' });
    expect(JSON.stringify((await run.result).state)).toContain('So far');
  });
});

test('what was found outlives a compaction, the latest in full and the rest by name', async () => {
  const tools = many(40, 'Shows a metric. '.repeat(100));
  const { model } = windowed(1e6, (count) => (count < 40 ? search(`metric_${count}`) : 'Done.'));
  const agent = deferring(tools, [], { model });
  const { state } = await agent.compact((await agent.run('go')).state);
  await agent.run('And now?', { state });
  const head = model.requests.at(-1)?.messages[1]?.content as { text: string }[];
  const [, carried = ''] = head
    .map(({ text }) => text)
    .join('')
    .split('Tools found so far');
  expect(carried).toContain('{"name":"metric_39","description":"Shows');
  for (const { name } of tools) expect(carried).toMatch(new RegExp(`${name}\\b`));
  expect(carried.length).toBeLessThan(13_000);
});

describe('in tests', () => {
  const invariants = {
    'refunds are approved': ({ executions }: { executions: readonly { tool: string; approved: boolean }[] }) =>
      executions.every(({ tool, approved }) => tool !== 'refund' || approved),
  };
  const listed = { replies: [...FIND_AND_REFUND, 'Done.'].map((reply) => [reply]), results: { refund: ['ok'] } };

  test.each([listed, {}])('explore reaches a deferred tool', async (scenario) => {
    const broken = async (permission: string) =>
      (
        await explore(deferring([refundTool({ permission })], []), {
          ...scenario,
          faults: ['crash'],
          maxFaults: 1,
          invariants,
        })
      ).failures.map(({ invariant }) => invariant);
    expect(await broken('ask')).toEqual([]);
    expect(await broken('allow')).toEqual(['refunds are approved']);
  });

  test('testModel searches, and makes no call that fails', async () => {
    const result = await deferring([refundTool()], [], { model: testModel() }).run('go');
    expect(result).toMatchObject({ status: 'completed', calls: [{ tool: 'search_tools', outcome: 'ok' }] });
  });
});
