import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  type ReadableSpan,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import * as conventions from '@opentelemetry/semantic-conventions/incubating';
import { type AgentConfig, capability, createAgent, subagent, type Tool, tool } from 'runchart';
import { type TracingOptions, tracing } from 'runchart/otel';
import { functionModel, type Reply } from 'runchart/testing';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { z } from 'zod';

const exporter = new InMemorySpanExporter();
const open = new Set<unknown>();
const watcher = {
  onStart: (span: unknown) => void open.add(span),
  onEnd: (span: unknown) => void open.delete(span),
  forceFlush: async () => {},
  shutdown: async () => {},
};
new NodeTracerProvider({ spanProcessors: [watcher, new SimpleSpanProcessor(exporter)] }).register();
const tracer = trace.getTracer('app');

beforeEach(() => exporter.reset());
afterEach(() => expect(open.size).toBe(0));

const spans = (): ReadableSpan[] => exporter.getFinishedSpans();
const named = (name: string): ReadableSpan[] => spans().filter((span) => span.name === name);

/** Each span with its ancestors, in the order in which they ended. */
function paths(): string[] {
  const pathOf = ({ name, parentSpanContext }: ReadableSpan): string => {
    const parent = spans().find((span) => span.spanContext().spanId === parentSpanContext?.spanId);
    return parent ? `${pathOf(parent)} > ${name}` : name;
  };
  return spans().map(pathOf);
}

const input = z.object({ card: z.string().optional() });
const toolOf = (name: string, execute: (args: z.infer<typeof input>) => unknown, more = {}) =>
  tool({ name, description: name, input, execute, ...more });

const lookup = toolOf('lookup', async ({ card }) => {
  await new Promise(setImmediate);
  tracer.startSpan(`SELECT ${card ?? ''}`.trim()).end();
  return 'private result';
});

const calls = (...names: string[]): Reply => ({ calls: names.map((tool) => ({ tool })) });

function agentOf(
  replies: (Reply | Error)[],
  tools: Tool[] = [lookup],
  options?: TracingOptions,
  config?: Partial<AgentConfig>,
) {
  const model = functionModel(() => {
    const reply = replies.shift() ?? 'Done.';
    if (reply instanceof Error) throw reply;
    return reply;
  });
  const capabilities = [capability({ id: 'shop', tools })];
  return createAgent({
    name: 'clerk',
    model,
    capabilities,
    plugins: [tracing(options)],
    recovery: { baseDelayMs: 0 },
    ...config,
  });
}

test("nests a Run in the caller's span, and a provider's and a tool's own spans in the Run's", async () => {
  const model = functionModel(({ step }) => {
    tracer.startSpan('POST').end();
    return step === 0 ? calls('lookup') : 'Done.';
  });
  await tracer.startActiveSpan('app', async (span) => {
    await agentOf([]).with({ model }).run('Go.');
    span.end();
  });
  const run = 'app > invoke_agent clerk';
  const request = [`${run} > chat function > POST`, `${run} > chat function`];
  const call = [`${run} > execute_tool lookup > SELECT`, `${run} > execute_tool lookup`];
  expect(paths()).toEqual([...request, ...call, ...request, run, 'app']);
});

test('keeps concurrent Runs and parallel calls apart', async () => {
  const model = functionModel(({ step, messages }) => {
    const prompt = JSON.stringify(messages[0]).includes('first') ? 'a' : 'b';
    return step === 0
      ? { calls: [1, 2].map((n) => ({ tool: 'lookup', id: prompt + n, args: { card: prompt + n } })) }
      : 'Done.';
  });
  const agent = agentOf([]).with({ model });
  await Promise.all([agent.run('first'), agent.stream('second').result]);
  const traceOf = new Map<unknown, string>();
  for (const call of named('execute_tool lookup')) {
    const id = call.attributes['gen_ai.tool.call.id'];
    expect(named(`SELECT ${id}`)[0]?.parentSpanContext?.spanId).toBe(call.spanContext().spanId);
    traceOf.set(id, call.spanContext().traceId);
  }
  expect(['a2', 'b1', 'b2'].map((id) => traceOf.get(id) === traceOf.get('a1'))).toEqual([true, false, false]);
});

test('uses the names of the conventions', async () => {
  const usage = { inputTokens: 11, outputTokens: 3 };
  const agent = agentOf(
    [
      { calls: [{ tool: 'lookup', id: 'c1' }], usage },
      { text: 'Done.', usage },
    ],
    [lookup],
    { captureContent: true },
  );
  const { threadId, runId, calls } = await agent.run('Go.');
  expect(named('invoke_agent clerk')[0]?.attributes).toMatchObject({
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.agent.name': 'clerk',
    'gen_ai.conversation.id': threadId,
    'gen_ai.usage.input_tokens': 22,
    'runchart.run.id': runId,
    'runchart.run.status': 'completed',
  });
  expect(named('chat function')[0]).toMatchObject({
    kind: SpanKind.CLIENT,
    attributes: {
      'gen_ai.request.model': 'function',
      'gen_ai.usage.output_tokens': 3,
      'gen_ai.response.finish_reasons': ['tool_call'],
    },
  });
  expect(named('execute_tool lookup')[0]?.attributes).toMatchObject({
    'gen_ai.tool.name': 'lookup',
    'gen_ai.tool.call.id': 'c1',
    'runchart.call.id': calls[0]?.id,
    'runchart.call.outcome': 'ok',
  });
  const known = new Set<unknown>(Object.values(conventions));
  const keys = spans().flatMap(({ attributes }) => Object.keys(attributes));
  expect(keys.filter((key) => !key.startsWith('runchart.') && !known.has(key))).toEqual([]);
});

test.each([
  ['openai.responses', conventions.GEN_AI_PROVIDER_NAME_VALUE_OPENAI],
  ['anthropic.messages', conventions.GEN_AI_PROVIDER_NAME_VALUE_ANTHROPIC],
  ['google.generative-ai', conventions.GEN_AI_PROVIDER_NAME_VALUE_GCP_GEMINI],
  ['google.vertex.chat', conventions.GEN_AI_PROVIDER_NAME_VALUE_GCP_VERTEX_AI],
  ['amazon-bedrock', conventions.GEN_AI_PROVIDER_NAME_VALUE_AWS_BEDROCK],
])('calls the provider %s %s', async (provider, name) => {
  await agentOf([])
    .with({ model: { ...functionModel(() => 'Done.'), provider } })
    .run('Go.');
  expect(spans().map(({ attributes }) => attributes['gen_ai.provider.name'])).toEqual([name, name]);
});

async function everythingRecorded(options?: TracingOptions): Promise<string> {
  const tools = [
    toolOf('read', () => 'private result'),
    toolOf('crash', () => Promise.reject(new Error('private exception'))),
  ];
  const reply = {
    text: 'private reply',
    calls: [{ tool: 'read', args: { card: 'private argument' } }, { tool: 'crash' }],
  };
  const file = { type: 'file', mediaType: 'image/png', data: 'AQIDBAUG' } as const;
  await agentOf([reply, new Error('private provider text')], tools, options).run([
    { type: 'text', text: 'private prompt' },
    file,
  ]);
  return JSON.stringify(spans().map(({ name, attributes, events, status }) => [name, attributes, events, status]));
}

test('leaves out prompts, replies, arguments, results and error texts', async () => {
  expect(await everythingRecorded()).not.toContain('private');
});

test('records them with captureContent, but never the bytes of a file', async () => {
  const recorded = await everythingRecorded({ captureContent: true });
  for (const kind of ['prompt', 'reply', 'argument', 'result', 'exception', 'provider text'])
    expect(recorded).toContain(`private ${kind}`);
  expect(recorded).not.toContain('AQIDBAUG');
  expect(JSON.parse(named('invoke_agent clerk')[0]?.attributes['gen_ai.input.messages'] as string)).toMatchObject([
    { role: 'user', parts: [{ type: 'text', content: 'private prompt' }, { mime_type: 'image/png' }] },
  ]);
});

test('gives each try of a request a span, and marks what failed', async () => {
  await agentOf([Object.assign(new Error('busy'), { statusCode: 529 }), new Error('bad key')]).run('Go.');
  expect(
    spans().map(({ attributes, status }) => [
      attributes['runchart.request.attempt'],
      attributes['error.type'],
      status.code,
    ]),
  ).toEqual([1, 2, undefined].map((attempt) => [attempt, 'provider_error', SpanStatusCode.ERROR]));
});

test('a call that waits has a span in each Run, and a denial is no error', async () => {
  const agent = agentOf([calls('refund')], [toolOf('refund', () => 1, { permission: 'ask' })]);
  const { state, pending } = await agent.run('Go.');
  const id = pending[0]?.id as string;
  await agent.run({ answers: [{ type: 'deny', id }] }, { state });
  expect(named('execute_tool refund')).toMatchObject([
    { attributes: { 'runchart.call.id': id, 'runchart.call.outcome': 'open', 'runchart.call.decision': 'ask' } },
    { attributes: { 'runchart.call.id': id, 'runchart.call.outcome': 'denied' } },
  ]);
  expect(spans().filter(({ status }) => status.code === SpanStatusCode.ERROR)).toEqual([]);
});

test.each([
  ['without', []],
  ['with', [tracing()]],
])('a sub-agent %s the plugin is traced once, under its call', async (_name, plugins) => {
  const helper = agentOf([calls('lookup')]).with({ name: 'helper', plugins });
  const asking = { calls: [{ tool: 'ask', args: { prompt: 'Look.' } }] };
  await agentOf([asking], [subagent({ name: 'ask', description: 'Ask', agent: helper })]).run('Go.');
  const inner = 'invoke_agent clerk > execute_tool ask > invoke_agent helper';
  expect(paths().filter((path) => path.includes('helper') || path.includes('SELECT'))).toEqual([
    `${inner} > chat function`,
    `${inner} > execute_tool lookup > SELECT`,
    `${inner} > execute_tool lookup`,
    `${inner} > chat function`,
    inner,
  ]);
});

test('a cancel ends every span, in a sub-agent whose tool hangs too', async () => {
  const hang = vi.fn(() => new Promise(() => {}));
  const helper = agentOf([calls('hang')], [toolOf('hang', hang)]).with({ name: 'helper' });
  const asking = { calls: [{ tool: 'ask', args: { prompt: 'Hang.' } }] };
  const run = agentOf([asking], [subagent({ name: 'ask', description: 'Ask', agent: helper })]).stream('Go.');
  await vi.waitFor(() => expect(hang).toHaveBeenCalled(), 20_000);
  run.send({ type: 'cancel' });
  await run.result;
  expect(named('execute_tool hang')[0]?.attributes).toMatchObject({
    'runchart.call.outcome': 'unknown',
    'error.type': 'cancelled',
  });
  expect(named('invoke_agent clerk')[0]?.attributes['runchart.run.status']).toBe('cancelled');
});

test('a hook that asks twice gives two spans, no error, and each token once', async () => {
  const usage = { inputTokens: 10, outputTokens: 1 };
  const twice = capability({ id: 'twice', wrapRequest: (request, next) => next(request).then(() => next(request)) });
  const replies = ['Draft.', 'Final.'].map((text) => ({ text, usage }));
  await agentOf(replies, [], undefined, { capabilities: [twice] }).stream('Go.').result;
  expect(
    named('chat function').map(({ attributes, status }) => [
      attributes['runchart.request.replaced'],
      attributes['gen_ai.usage.input_tokens'],
      status.code,
    ]),
  ).toEqual([
    [true, undefined, SpanStatusCode.UNSET],
    [undefined, 20, SpanStatusCode.UNSET],
  ]);
});

test("a provider's own span stays in the Run when a hook asks quietly", async () => {
  const model = functionModel(() => {
    tracer.startSpan('POST').end();
    return 'Done.';
  });
  const quiet = capability({ id: 'quiet', wrapRequest: (request, next) => next(request, { quiet: true }) });
  await agentOf([], [], undefined, { model, capabilities: [quiet] }).run('Go.');
  expect(paths()).toEqual(['invoke_agent clerk > POST', 'invoke_agent clerk > chat function', 'invoke_agent clerk']);
});

test('a call that waits again says so on its span, with the new id', async () => {
  const agent = agentOf([calls('refund')], [toolOf('refund', () => 1)]);
  const asking = (reason: string) => ({ policy: () => ({ decision: 'ask', reason }) as const });
  const { state, pending } = await agent.run('Go.', { bindings: asking('Large.') });
  const answers = [{ type: 'approve', id: pending[0]?.id as string }] as const;
  const again = await agent.run({ answers }, { state, bindings: asking('Flagged.') });
  expect(named('execute_tool refund')[1]).toMatchObject({
    attributes: { 'runchart.call.id': again.pending[0]?.callId },
    events: [{ name: 'runchart.call.waiting', attributes: { 'runchart.pending.id': again.pending[0]?.id } }],
  });
});

test('the call of a sub-agent whose provider failed is left open, and has another span on resume', async () => {
  const helper = agentOf([Object.assign(new Error('busy'), { statusCode: 529 })]).with({
    name: 'helper',
    recovery: { attempts: 1 },
  });
  const asking = { calls: [{ tool: 'ask', args: { prompt: 'Look.' } }] };
  const agent = agentOf([asking], [subagent({ name: 'ask', description: 'Ask', agent: helper })]);
  await agent.run({ answers: [] }, { state: (await agent.run('Go.')).state });
  expect(named('execute_tool ask').map(({ attributes }) => attributes['runchart.call.outcome'])).toEqual([
    'open',
    'ok',
  ]);
  expect(named('invoke_agent helper').map(({ attributes }) => attributes['error.type'])).toEqual([
    'provider_error',
    undefined,
  ]);
});

test("a late result is an event of the Run's span, without its value", async () => {
  let land = (_value: string): void => {};
  const pay = toolOf(
    'pay',
    () =>
      new Promise((resolve) => {
        land = resolve;
      }),
    { timeoutMs: 10 },
  );
  const wait = toolOf('wait', () => {
    land('private receipt');
    return new Promise(setImmediate);
  });
  const { calls: ended } = await agentOf([calls('pay'), calls('wait')], [pay, wait]).run('Go.');
  expect(named('invoke_agent clerk')[0]?.events.map(({ name, attributes }) => [name, attributes])).toEqual([
    ['runchart.answer', { 'runchart.answer.id': ended[0]?.id, 'runchart.answer.type': 'resolve' }],
  ]);
});

test('uses a provider of its own, if it is given one', async () => {
  const own = new InMemorySpanExporter();
  await agentOf([], [], {
    tracerProvider: new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(own)] }),
  }).run('Go.');
  expect([own.getFinishedSpans().length, spans().length]).toEqual([2, 0]);
});

test('refuses a misspelt option', () => {
  expect(() => tracing({ captureContents: true } as TracingOptions)).toThrow('captureContents is not known');
});

test("cached and reasoning tokens are on the spans under the conventions' names, with the cost", async () => {
  const scripted = functionModel(() => 'Done.');
  const usage = {
    inputTokens: { total: 100, cacheRead: 70, cacheWrite: 20 },
    outputTokens: { total: 9, reasoning: 4 },
  };
  const doGenerate = async (settings: never) => ({ ...((await scripted.doGenerate(settings)) as object), usage });
  await agentOf([], [], undefined, { model: { ...scripted, doGenerate }, prices: () => 0.25 }).run('Hi.');
  const attributes = {
    [conventions.ATTR_GEN_AI_USAGE_CACHE_READ_INPUT_TOKENS]: 70,
    [conventions.ATTR_GEN_AI_USAGE_CACHE_CREATION_INPUT_TOKENS]: 20,
    [conventions.ATTR_GEN_AI_USAGE_REASONING_OUTPUT_TOKENS]: 4,
    'runchart.usage.cost': 0.25,
  };
  expect(spans()).toMatchObject([{ attributes }, { attributes }]);
});

const ordering = (execute: (args: unknown, ctx) => unknown) =>
  createAgent({
    name: 'shop',
    model: functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'order' }] } : 'Done.')),
    capabilities: [capability({ id: 'shop', tools: [toolOf('order', execute, { idempotency: 'steps' })] })],
    plugins: [tracing()],
  });

const steps = () =>
  spans()
    .filter(({ name }) => name.startsWith('step '))
    .map(({ name, attributes }) => `${name}: ${attributes['runchart.step.outcome']}`);

test("a step's span is under its call's, holds the spans of its work, and is not repeated by a later Run", async () => {
  const agent = ordering(async (_, ctx) => {
    await ctx.step('charge', () => tracer.startSpan('POST').end(), { undo: () => {} });
    await ctx.ask('check', { reason: 'Ship it?' });
  });
  const { state } = await agent.run('Order.');
  expect(paths()).toContain('invoke_agent shop > execute_tool order > step charge > POST');
  expect([steps(), open.size]).toEqual([['step charge: ok', 'step check: open'], 0]);

  exporter.reset();
  await agent.run('Never mind.', { state });
  expect(steps()).toEqual(['step undo charge: ok']);
  expect(paths()).toContain('invoke_agent shop > execute_tool order > step undo charge');
});

test('a call that is reopened gets a new span, and leaves none open', async () => {
  const agent = ordering(async (_, ctx) => {
    await ctx.step('charge', () => Promise.reject(new Error('socket hang up')));
    await ctx.step('ship', () => {});
  });
  const { state, unknown } = await agent.run('Order.');
  expect(named('step charge')[0]?.status.code).toBe(SpanStatusCode.ERROR);
  await agent.run({ answers: [{ type: 'resolve', id: unknown[0].id, value: 1 }] }, { state });
  expect(named('execute_tool order').map(({ attributes }) => attributes['runchart.call.outcome'])).toEqual([
    'unknown',
    'ok',
  ]);
  expect([steps(), open.size]).toEqual([['step charge: unknown', 'step ship: ok'], 0]);
});
