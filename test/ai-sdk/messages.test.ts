import { createAnthropic } from '@ai-sdk/anthropic';
import { generateText, jsonSchema, tool } from 'ai';
import fc from 'fast-check';
import { capability, createAgent, memoryStore } from 'runchart';
import { fromAiTools, stateFromMessages } from 'runchart/ai-sdk';
import { functionModel } from 'runchart/testing';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { anthropic, approveAll, providers, responses, restored } from '../model/providers.ts';
import { serve } from '../model/server.ts';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const user = (content) => ({ role: 'user', content });
const reply = (...content) => ({ role: 'assistant', content });
const results = (...content) => ({ role: 'tool', content });
const text = (text) => ({ type: 'text', text });
const call = (toolCallId, more?) => ({ type: 'tool-call', toolCallId, toolName: 'pay', input: { amount: 5 }, ...more });
const result = (toolCallId, output = { type: 'text', value: 'Paid.' }, toolName = 'pay') => ({
  type: 'tool-result',
  toolCallId,
  toolName,
  output,
});
const request = (toolCallId) => ({ type: 'tool-approval-request', approvalId: `for_${toolCallId}`, toolCallId });
const response = (id, approved, more?) => ({
  type: 'tool-approval-response',
  approvalId: `for_${id}`,
  approved,
  ...more,
});

const inputSchema = jsonSchema({ type: 'object', properties: { amount: { type: 'number' } }, required: ['amount'] });
const agentOf = (model, tools, more?) =>
  createAgent({ model, cache: false, capabilities: [capability({ id: 'shop', tools: fromAiTools(tools) })], ...more });

/** The bodies that `ai` and runchart send for the same history and the same next prompt. */
async function bothRequests(
  provider,
  messages,
  tools = { pay: tool({ description: 'Pay.', inputSchema, execute() {} }) },
) {
  const { url, requests } = await serve({ content: 'Yes.' }, { content: 'Yes.' });
  const model = provider.model(url);
  await generateText({ model, tools, messages: [...messages, user('Is it done?')] });
  const { output } = await agentOf(model, tools).run('Is it done?', { state: stateFromMessages(messages) });
  expect(output).toBe('Yes.');
  // `ai` spells out the default choice of tools.
  return requests.map(({ tool_choice, toolConfig, ...body }) => body);
}

describe('a provider is sent what ai would send it', () => {
  const histories = {
    'calls and results': [
      user('Pay twice.'),
      reply(text('I will.'), call('call_a'), call('call_b')),
      results(result('call_a', { type: 'json', value: { paid: 5 } })),
      results(result('call_b', { type: 'error-text', value: 'Declined.' })),
      { role: 'assistant', content: 'One went through.' },
    ],
    'an approved call that ran': [
      user('Pay.'),
      reply(call('call_a'), request('call_a')),
      results(response('call_a', true)),
      results(result('call_a')),
      reply(text('Paid.')),
    ],
    files: [
      user([
        text('Read these.'),
        { type: 'image', image: Buffer.from(PNG, 'base64') },
        { type: 'image', image: `data:image/png;base64,${PNG}` },
        { type: 'file', mediaType: 'application/pdf', filename: 'a.pdf', data: btoa('%PDF-1.4') },
      ]),
      reply(text('Read.')),
    ],
  };
  const cases = providers.flatMap((provider) => Object.keys(histories).map((name) => [provider.name, name, provider]));
  test.each(cases)('%s: %s', async (_, name, provider) => {
    const [theirs, ours] = await bothRequests(provider, histories[name]);
    expect(ours).toEqual(theirs);
  });

  test.each(providers.slice(1, 4))('$name: reasoning and signatures', async (provider) => {
    const providerOptions = {
      [{ 'OpenAI Responses': 'openai', Anthropic: 'anthropic' }[provider.name] ?? 'google']: {
        signature: 'SIGNED',
        thoughtSignature: 'SIGNED',
        itemId: 'rs_SIGNED',
      },
    };
    const thought = { type: 'reasoning', text: 'I should pay.', providerOptions };
    const paid = call('call_a', providerOptions.google && { providerOptions });
    const history = [user('Pay.'), reply(thought, paid), results(result('call_a')), reply(text('Paid.'))];
    const [theirs, ours] = await bothRequests(provider, history);
    expect(ours).toEqual(theirs);
    expect(JSON.stringify(ours)).toContain('SIGNED');
  });

  test("Anthropic: its own search, an image in a result, and a message's cache mark", async () => {
    const found = [
      { type: 'web_search_result', url: 'https://example.com', title: 'A', pageAge: null, encryptedContent: 'SEALED' },
    ];
    const history = [
      { ...user('Search, then pay.'), providerOptions: { anthropic: { cacheControl: { type: 'ephemeral' } } } },
      reply(
        call('srvtoolu_1', { toolName: 'web_search', input: { query: 'a' }, providerExecuted: true }),
        result('srvtoolu_1', { type: 'json', value: found }, 'web_search'),
        call('call_a'),
      ),
      results(
        result('call_a', { type: 'content', value: [{ type: 'image-data', mediaType: 'image/png', data: PNG }] }),
      ),
      reply(text('Paid.')),
    ];
    const tools = {
      web_search: createAnthropic({ apiKey: 'test' }).tools.webSearch_20250305({}),
      pay: tool({ description: 'Pay.', inputSchema, inputExamples: [{ input: { amount: 1 } }], execute() {} }),
    };
    const [theirs, ours] = await bothRequests(anthropic, history, tools);
    expect(ours).toEqual(theirs);
    for (const kept of ['SEALED', 'ephemeral', PNG]) expect(JSON.stringify(ours)).toContain(kept);
  });
});

test('a conversation that ai paused and resumed goes on, and its call is not run again', async () => {
  const toolCalls = [{ id: 'call_a', name: 'pay', arguments: '{"amount":5}' }];
  const { url, requests } = await serve({ toolCalls }, { content: 'Paid.' }, { content: 'Yes.' });
  const model = anthropic.model(url);
  const execute = vi.fn(() => 'receipt 17');
  const tools = { pay: tool({ inputSchema: z.object({ amount: z.number() }), needsApproval: true, execute }) };
  const messages = [user('Pay.')];
  const generate = async () => {
    const generated = await generateText({ model, tools, messages });
    messages.push(...(generated.responseMessages ?? generated.response.messages));
  };
  await generate();
  const { approvalId } = messages[1].content.find(({ type }) => type === 'tool-approval-request');
  messages.push(results({ type: 'tool-approval-response', approvalId, approved: true }));
  await generate();

  const store = memoryStore();
  const state = stateFromMessages(JSON.parse(JSON.stringify(messages)), { threadId: 'chat-1', owner: 'u1' });
  const agent = agentOf(model, tools, { store });
  await expect(agent.run('Is it done?', { state, owner: 'u2' })).rejects.toMatchObject({ code: 'forbidden' });
  expect((await agent.run('Is it done?', { state, owner: 'u1' })).output).toBe('Yes.');
  expect(anthropic.results(requests[2])).toEqual([['call_a', 'receipt 17']]);
  expect(execute).toHaveBeenCalledOnce();
  expect((await store.list({ owner: 'u1' })).threads).toMatchObject([{ threadId: 'chat-1' }]);
});

describe('a call with no result', () => {
  /** Goes on from the history, with a model that makes the same call again. */
  async function repeating(history, needsApproval) {
    const execute = vi.fn();
    const model = functionModel(({ step }) =>
      step === 1 ? { calls: [{ tool: 'pay', args: { amount: 5 } }] } : 'Done.',
    );
    const agent = agentOf(model, { pay: tool({ inputSchema, needsApproval, execute }) });
    const state = stateFromMessages([user('Pay.'), ...history]);
    const paused = await agent.run({ answers: [] }, { state });
    expect(execute).not.toHaveBeenCalled();
    return { agent, execute, state, paused, told: model.requests[0].results[0].value };
  }

  test.each([
    ['that needed no approval', [reply(call('a'))]],
    ['that was approved', [reply(call('a'), request('a')), results(response('a', true))]],
    [
      'that was denied and approved',
      [reply(call('a'), request('a')), results(response('a', false), response('a', true))],
    ],
  ])('%s is unknown, and a repeat asks', async (_, history) => {
    const { agent, execute, paused, told } = await repeating(history, false);
    expect(told).toContain('may have taken effect');
    expect(paused.unknown).toMatchObject([{ tool: 'pay', args: { amount: 5 } }]);
    expect(paused.pending).toMatchObject([{ reason: expect.stringContaining(paused.unknown[0].id) }]);
    await agent.run(approveAll(paused), restored(paused));
    expect(execute).toHaveBeenCalledOnce();
  });

  test('that is unknown can be settled', async () => {
    const { agent, paused, state } = await repeating([reply(call('a'))], false);
    const answers = [{ type: 'reject', id: paused.unknown[0].id, message: 'The bank never got it.' }];
    expect((await agent.run({ answers }, { state })).unknown).toEqual([]);
  });

  test.each([
    ['still waited', [reply(call('a'), request('a'))], 'nobody answered'],
    [
      'was denied',
      [reply(call('a'), request('a')), results(response('a', false, { reason: 'Too much.' }))],
      'Too much.',
    ],
  ])('that %s did not run, and a new one needs its own approval', async (_, history, why) => {
    const { paused, told } = await repeating(history, true);
    expect(told).toContain(why);
    expect([paused.unknown.length, paused.pending.length]).toEqual([0, 1]);
  });

  test("of the provider's own is not approved to the provider", async () => {
    const { url, requests } = await serve({ content: 'No.' });
    const state = stateFromMessages([
      user('Pay.'),
      reply(call('mcpr_1', { toolName: 'mcp.pay', providerExecuted: true }), request('mcpr_1')),
      results(response('mcpr_1', true, { providerExecuted: true })),
    ]);
    await createAgent({ model: responses.model(url) }).run('Is it done?', { state });
    expect(JSON.stringify(requests[0])).toContain('may have taken effect');
    expect(JSON.stringify(requests[0])).not.toContain('mcp_approval');
  });
});

test('a history that ends in a prompt is answered, and one that ends in an answer is not answered again', async () => {
  const model = functionModel(() => 'New.');
  const goOn = (...messages) => createAgent({ model }).run({ answers: [] }, { state: stateFromMessages(messages) });
  expect((await goOn(user('Hello.'), reply(text('Old.')))).output).toBe('Old.');
  expect(model.requests).toEqual([]);
  expect((await goOn(user('Hello.'))).output).toBe('New.');
});

test("a system message reaches the model as a note, and only the agent's instructions as the system's", async () => {
  const model = functionModel(() => 'Oui.');
  const state = stateFromMessages([
    { role: 'system', content: 'Speak French.' },
    user('Hello.'),
    reply(text('Salut.')),
  ]);
  await createAgent({ model, instructions: 'Be brief.' }).run('Yes?', { state });
  const [system, first] = model.requests[0].messages;
  expect([system.content, first.role, first.content[0].text]).toEqual(['Be brief.', 'user', 'Speak French.']);
});

test('any mix of ids, approvals and results gives a Thread that goes on, runs nothing, and keeps each result', async () => {
  const exchange = fc.record({
    id: fc.constantFrom('a', 'b', 'functions.pay:0', '', '__proto__'),
    approved: fc.constantFrom('unasked', 'unanswered', true, false),
    hasResult: fc.boolean(),
  });
  const steps = fc.array(fc.uniqueArray(exchange, { minLength: 1, selector: ({ id }) => id }), { maxLength: 4 });
  const property = fc.asyncProperty(steps, async (steps) => {
    const messages = steps.flatMap((step, at) => [
      user('Pay.'),
      reply(...step.flatMap(({ id, approved }) => (approved === 'unasked' ? [call(id)] : [call(id), request(id)]))),
      results(...step.flatMap(({ id, approved }) => (typeof approved === 'boolean' ? response(id, approved) : []))),
      results(
        ...step
          .toReversed()
          .flatMap(({ id, hasResult }) => (hasResult ? result(id, { type: 'text', value: `${at} ${id}` }) : [])),
      ),
    ]);
    const [execute, model] = [vi.fn(), functionModel(() => 'Done.')];
    const agent = agentOf(model, { pay: tool({ inputSchema, execute }) });
    expect((await agent.run('Go on.', { state: stateFromMessages(messages) })).output).toBe('Done.');
    expect(execute).not.toHaveBeenCalled();
    expect(model.requests[0].results.map(({ value, isError }) => !isError && value)).toEqual(
      steps.flatMap((step, at) => step.map(({ id, hasResult }) => hasResult && `${at} ${id}`)),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test.each([
  ['convertToModelMessages', [{ role: 'user', parts: [text('Hello.')] }]],
  ['messages.0.role', [{ role: 'developer', content: 'Hello.' }]],
  ['messages.0.content.0', [reply({ type: 'source', url: 'https://example.com' })]],
  ['reference', [user([{ type: 'file', mediaType: 'application/pdf', data: { openai: 'file-1' } }])]],
  ["the call 'a'", [results(result('a'))]],
  ['has a result already', [reply(call('a')), results(result('a'), result('a'))]],
  ["the approval 'for_a'", [reply(call('a')), results(response('a', true))]],
  [
    'URL',
    [
      reply(call('a')),
      results(result('a', { type: 'content', value: [{ type: 'file-url', url: 'https://example.com/a' }] })),
    ],
  ],
  ['array', undefined],
])('what cannot be moved is refused by name: %s', (words, messages) => {
  expect(() => stateFromMessages(messages)).toThrow(
    expect.objectContaining({ code: 'invalid_input', message: expect.stringContaining(words) }),
  );
});

test('a saved answer in words is not taken for the typed output of the agent that goes on', async () => {
  const agent = createAgent({
    model: functionModel(() => ({ output: { paid: true } })),
    output: z.object({ paid: z.boolean() }),
  });
  const state = stateFromMessages([user('Pay.'), reply(text('Paid.'))]);
  expect((await agent.run({ answers: [] }, { state })).output).toEqual({ paid: true });
});
