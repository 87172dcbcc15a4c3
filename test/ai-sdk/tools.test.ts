import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import * as ai from 'ai';
import { dynamicTool, jsonSchema, modelMessageSchema, tool, zodSchema } from 'ai';
import { capability, createAgent, toolset } from 'runchart';
import { fromAiTools } from 'runchart/ai-sdk';
import { functionModel } from 'runchart/testing';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { approveAll, restored } from '../model/providers.ts';

const isSeven = process.env.AI_VERSION === '7';
const inputSchema = z.object({ amount: z.number() });
const AMOUNT = { type: 'object', properties: { amount: { type: 'number' } }, required: ['amount'] };

/** An agent whose model calls `pay` with each of these arguments in turn. */
function paying(pay, options?, ...written) {
  const calls = written.length > 0 ? written : [{ amount: 5 }];
  const model = functionModel(({ step }) =>
    calls[step] ? { calls: [{ tool: 'pay', args: calls[step], id: `given_${step}` }] } : 'Done.',
  );
  const tools = fromAiTools({ pay }, { pay: options });
  const agent = createAgent({ model, capabilities: [capability({ id: 'shop', tools })] });
  return { agent, model, shown: () => model.requests.at(-1).messages.at(-1).content[0].output };
}

test('the tests have the version of ai that they mean to', () => {
  expect('isStepCount' in ai).toBe(isSeven);
});

describe('schemas', () => {
  test.each([
    ['Zod', inputSchema],
    ['jsonSchema()', jsonSchema(AMOUNT)],
    ['jsonSchema() of a function', jsonSchema(() => AMOUNT)],
    ['zodSchema() of Zod 3', zodSchema(z3.object({ amount: z3.number() }))],
    ['a lazy schema', () => zodSchema(inputSchema)],
  ])('%s is shown to the model and enforced', async (_, schema) => {
    const execute = vi.fn(({ amount }) => amount * 2);
    const { agent, model } = paying(tool({ inputSchema: schema, execute }), {}, { amount: 'five' }, { amount: 5 });
    const { calls } = await agent.run('Pay.');
    expect(model.requests[0].tools[0].inputSchema).toMatchObject(AMOUNT);
    expect(calls.map(({ error, value }) => error?.code ?? value)).toEqual(['invalid_arguments', 10]);
    expect(execute).toHaveBeenCalledOnce();
  });

  test('a dynamic tool runs on what its own validate gives', async () => {
    const validate = ({ amount }) => ({ success: true, value: { cents: amount * 100 } });
    const { agent } = paying(dynamicTool({ inputSchema: jsonSchema(AMOUNT, { validate }), execute: (args) => args }));
    expect((await agent.run('Pay.')).calls[0].value).toEqual({ cents: 500 });
  });

  test('strict, providerOptions and inputExamples reach the provider', async () => {
    const declared = { strict: true, providerOptions: { a: { b: 1 } }, inputExamples: [{ input: { amount: 1 } }] };
    const { agent, model } = paying(
      tool({ description: 'Pay.', title: 'Pay', inputSchema, ...declared, execute() {} }),
    );
    await agent.run('Pay.');
    expect(model.requests[0].tools[0]).toMatchObject({ name: 'pay', description: 'Pay.', ...declared });
  });

  test('a result that does not fit outputSchema is kept, with a warning', async () => {
    const { agent } = paying(tool({ inputSchema, outputSchema: z.string(), execute: () => 7 }));
    const { calls, warnings } = await agent.run('Pay.');
    expect(calls).toMatchObject([{ outcome: 'ok', value: 7 }]);
    expect(warnings).toEqual([expect.stringContaining('outputSchema')]);
  });
});

describe('approval', () => {
  const over100 = async ({ amount }) => amount > 100;
  test.each([
    [true, undefined, 5, 'waits'],
    [false, undefined, 500, 'ok'],
    [over100, undefined, 5, 'ok'],
    [over100, undefined, 500, 'waits'],
    [true, 'allow', 5, 'waits'],
    [over100, () => ({ decision: 'allow' }), 500, 'waits'],
    [over100, 'ask', 5, 'waits'],
    [true, () => 'deny', 5, 'denied'],
    [over100, () => undefined, 5, 'denied'],
    [() => Promise.reject(new Error('down')), undefined, 5, 'denied'],
  ])('needsApproval %s, permission %s and an amount of %i: %s', async (needsApproval, permission, amount, expected) => {
    const execute = vi.fn();
    const { agent } = paying(tool({ inputSchema, needsApproval, execute }), { permission }, { amount });
    const result = await agent.run('Pay.');
    expect(result.pending.length > 0 ? 'waits' : result.calls[0].outcome).toBe(expected);
    expect(execute).toHaveBeenCalledTimes(expected === 'ok' ? 1 : 0);
  });

  test('an approved call runs once, and onInputAvailable is called once, before the pause', async () => {
    const [execute, onInputAvailable] = [vi.fn(), vi.fn()];
    const { agent } = paying(tool({ inputSchema, needsApproval: true, onInputAvailable, execute }));
    const paused = await agent.run('Pay.');
    expect(onInputAvailable.mock.calls).toMatchObject([[{ input: { amount: 5 }, toolCallId: 'given_0' }]]);
    const waiting = await agent.run({ answers: [] }, restored(paused));
    expect((await agent.run(approveAll(waiting), restored(waiting))).status).toBe('completed');
    expect([execute.mock.calls.length, onInputAvailable.mock.calls.length]).toEqual([1, 1]);
  });

  test('a tool with no execute waits for the client, whose answer must fit outputSchema', async () => {
    const { agent, shown } = paying(tool({ inputSchema, outputSchema: z.string() }));
    const { pending, state } = await agent.run('Pay.');
    expect(pending).toMatchObject([{ kind: 'client', tool: 'pay' }]);
    const answer = (value) => agent.run({ answers: [{ type: 'resolve', id: pending[0].id, value }] }, { state });
    await expect(answer(1)).rejects.toMatchObject({ code: 'invalid_answer' });
    await answer('paid');
    expect(shown()).toEqual({ type: 'text', value: 'paid' });
  });
});

describe('execute', () => {
  test.each([
    ['run', undefined],
    ['stream', 'read-only'],
  ])('gets the id, the earlier messages and the context in agent.%s', async (method, idempotency) => {
    const seen = [];
    const note = (_, options) => void seen.push({ ...options });
    const pay = tool({ inputSchema, needsApproval: note, execute: note });
    const { agent } = paying(pay, { idempotency }, { amount: 1 }, { amount: 2 });
    const identity = { user: 'u1' };
    const file = { type: 'file', mediaType: 'image/png', data: 'iVBORw0KGgo=' };
    const run = agent[method]([{ type: 'text', text: 'Pay.' }, file], { bindings: { identity } });
    await (run.result ?? run);
    expect(seen.map(({ toolCallId }) => toolCallId)).toEqual(['given_0', 'given_0', 'given_1', 'given_1']);
    expect(seen[3]).toMatchObject({ context: identity, experimental_context: identity });
    expect(seen[3].messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool']);
    expect(z.array(modelMessageSchema).safeParse(seen[3].messages).error).toBeUndefined();
  });

  test('its abortSignal aborts when the call times out', async () => {
    let signal: AbortSignal;
    const execute = (_, { abortSignal }) => new Promise(() => (signal = abortSignal));
    const { calls } = await paying(tool({ inputSchema, execute }), { timeoutMs: 20 }).agent.run('Pay.');
    expect([calls[0].outcome, signal.aborted]).toEqual(['unknown', true]);
  });

  test('a throw leaves the call unknown, and a repeat asks', async () => {
    const execute = vi.fn(() => Promise.reject(new Error('reset')));
    const result = await paying(tool({ inputSchema, execute }), {}, { amount: 5 }, { amount: 5 }).agent.run('Pay.');
    expect([result.unknown.length, result.pending.length, execute.mock.calls.length]).toEqual([1, 1, 1]);
  });

  test.each([
    ['the option', {}, { idempotency: 'key' }],
    ['replay', { replay: 'safe' }, {}],
  ])("with a key by %s, the model's repeat of an unknown call has the same toolCallId", async (_, own, options) => {
    const ids = [];
    const execute = (_, { toolCallId }) => (ids.push(toolCallId) === 1 ? Promise.reject(new Error('reset')) : 'paid');
    const pay = tool({ inputSchema, execute, ...own });
    const result = await paying(pay, { ...options, retries: 0 }, { amount: 5 }, { amount: 5 }).agent.run('Pay.');
    expect([result.status, ids]).toEqual(['completed', [result.calls[0].id, result.calls[0].id]]);
  });

  test('a context that does not fit contextSchema stops the call before it runs', async () => {
    const execute = vi.fn((_, { context }) => context);
    const pay = tool({ inputSchema, contextSchema: z.object({ shop: z.string().toUpperCase() }), execute });
    const { agent } = paying(pay, { context: ({ deps }) => deps.metadata });
    const without = await agent.run('Pay.');
    expect([without.calls[0].outcome, without.warnings]).toEqual(['failed', [expect.stringContaining('shop')]]);
    expect(execute).not.toHaveBeenCalled();
    expect((await agent.run('Pay.', { bindings: { metadata: { shop: 'a' } } })).calls[0].value).toEqual({ shop: 'A' });
  });

  test("a generator's yields are progress, and the last is the result whatever it returns", async () => {
    async function* execute() {
      yield 'sending';
      yield 'sent';
      return 'not the result';
    }
    const run = paying(tool({ inputSchema, execute })).agent.stream('Pay.');
    const progress = [];
    for await (const event of run) if (event.type === 'call-progress') progress.push(event.progress.value);
    expect([progress, (await run.result).calls[0].value]).toEqual([['sending', 'sent'], 'sent']);
  });
});

describe('toModelOutput', () => {
  const whole = { card: '4242' };
  const showing = (toModelOutput) => paying(tool({ inputSchema, execute: () => whole, toModelOutput }));
  const image = { mediaType: 'image/png', data: 'iVBORw0KGgo=' };

  test.each([
    [({ input, toolCallId }) => ({ type: 'text', value: `${toolCallId} ${input.amount}` }), { value: 'given_0 5' }],
    [async () => ({ type: 'json', value: { ok: true } }), { value: '{"ok":true}' }],
    [() => ({ type: 'content', value: [{ type: 'image-data', ...image }] }), { value: [{ mediaType: 'image/png' }] }],
  ])('decides what the model sees, and the host gets the whole value (%#)', async (toModelOutput, expected) => {
    const { agent, shown } = showing(toModelOutput);
    expect((await agent.run('Pay.')).calls).toMatchObject([{ outcome: 'ok', value: whole }]);
    expect(shown()).toMatchObject(expected);
  });

  test.each([
    [() => Promise.reject(new Error('broken')), 'broken'],
    [() => ({ type: 'content', value: [{ type: 'image-url', url: 'https://example.com/a.png' }] }), 'URL'],
    [() => 'no output', 'output'],
  ])('that fails leaves the call ok, warns, and shows the model none of the value (%#)', async (toModelOutput, why) => {
    const { agent, shown } = showing(toModelOutput);
    const { calls, warnings } = await agent.run('Pay.');
    expect([calls[0].outcome, warnings]).toEqual(['ok', [expect.stringContaining(why)]]);
    expect(shown().value).not.toContain('4242');
  });

  test('that gives an error fails the call with it', async () => {
    const { agent, shown } = showing(() => ({ type: 'error-text', value: 'Declined.' }));
    expect((await agent.run('Pay.')).calls[0].outcome).toBe('failed');
    expect(shown()).toEqual({ type: 'error-text', value: 'Declined.' });
  });
});

const anthropic = createAnthropic({ apiKey: 'test' }).tools;

describe("a provider's tools", () => {
  test('one that the provider runs is declared', () => {
    expect(fromAiTools({ search: anthropic.webSearch_20250305({ maxUses: 2 }) })).toMatchObject([
      { kind: 'provider', declaration: { id: 'anthropic.web_search_20250305', name: 'search', args: { maxUses: 2 } } },
    ]);
  });

  test('one that runs here keeps its approval and its result', async () => {
    const execute = vi.fn(async () => ({ status: 'completed' }));
    const tools = fromAiTools({
      apply_patch: createOpenAI({ apiKey: 'test' }).tools.applyPatch({ execute, needsApproval: true }),
    });
    const args = { callId: 'c', operation: { type: 'delete_file', path: 'a' } };
    const model = functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'apply_patch', args }] } : 'Done.'));
    const agent = createAgent({ model, capabilities: [capability({ id: 'files', tools })] });
    const paused = await agent.run('Delete a.');
    expect(execute).not.toHaveBeenCalled();
    expect((await agent.run(approveAll(paused), restored(paused))).calls[0].value).toEqual({ status: 'completed' });
  });
});

describe('what cannot be honoured is refused by name', () => {
  const base = { inputSchema, execute() {} };
  const managed = { id: 'pay', effects: 'write' };
  test.each([
    ['onInputStart', { ...base, onInputStart() {} }],
    ['onInputDelta', { ...base, onInputDelta() {} }],
    ['deferLoading', { ...base, deferLoading: true }],
    ['description', { ...base, description: () => 'Pay.' }],
    ['parameters', { parameters: inputSchema }],
    ['needApproval', { ...base, needApproval: true }],
    ['needsApproval', { ...base, needsApproval: 'yes' }],
    ['toModelOutput', { inputSchema, toModelOutput() {} }],
    ['zodSchema', { ...base, inputSchema: z3.object({}) }],
    ['promise', { ...base, inputSchema: jsonSchema(Promise.resolve(AMOUNT)) }],
    ['needsApproval', { ...anthropic.webSearch_20250305({}), needsApproval: true }],
    ['timeoutMs', anthropic.webSearch_20250305({}), { timeoutMs: 5 }],
    ['timeoutMs', { inputSchema }, { timeoutMs: 5 }],
    ['context', { inputSchema }, { context() {} }],
    ['idempotent', base, { idempotent: true }],
    ['permission', { ...base, onInputAvailable() {} }, { managed }],
  ])('%s', (word, pay, options) => {
    expect(() => fromAiTools({ pay: tool(pay) }, { pay: options })).toThrow(
      expect.objectContaining({ code: 'invalid_definition', message: expect.stringContaining(word) }),
    );
  });

  test.runIf(isSeven)('toolSearch() and a tool that calls tools', () => {
    expect(() => fromAiTools({ search: ai.toolSearch() })).toThrow('toolSearch()');
    const caller = ai.experimental_toolCaller(tool(base), { type: 'local', bind: () => tool(base) });
    expect(() => fromAiTools({ caller })).toThrow('experimental_toolCaller');
  });

  test('options for a tool that is not there, and a tool without its name', () => {
    expect(() => fromAiTools({ pay: tool(base) }, { pya: {} })).toThrow('pya');
    expect(() => fromAiTools(tool(base))).toThrow('by their names');
    expect(() => fromAiTools([tool(base)])).toThrow('by their names');
  });

  test.each([[[tool(base)]], [{ pay: tool(base) }]])('an unconverted tool names fromAiTools (%#)', (tools) => {
    expect(() => capability({ id: 'shop', tools })).toThrow('fromAiTools');
    expect(() => toolset({ id: 'shop', tools })).toThrow('fromAiTools');
  });
});
