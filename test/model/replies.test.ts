import { createAgent } from 'runchart';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import {
  anthropic,
  chat,
  compatible,
  google,
  inBothModes,
  modes,
  providers,
  responses,
  restored,
  weather,
  weatherCall,
  withTools,
} from './providers.ts';
import { serve, type Wire } from './server.ts';
import { anthropicReply, googleReply, responsesReply, responsesText } from './wire.ts';

test.each(providers)('$name is of the spec version under test', ({ model }) => {
  expect(model('http://127.0.0.1').specificationVersion).toBe(process.env.PROVIDER_SPEC ?? 'v3');
});

describe.each(inBothModes(providers))('$name, $mode', ({ provider, run }) => {
  test('parallel calls run, and go back paired with their results', async () => {
    const usage = { prompt_tokens: 7, completion_tokens: 3, input_tokens: 7, output_tokens: 3 };
    const counts = { ...usage, promptTokenCount: 7, candidatesTokenCount: 3 };
    const { url, requests } = await serve(
      { toolCalls: [weatherCall('call_a', 'Oslo'), weatherCall('call_b', 'Lima')], usage: counts },
      { content: 'Sun in both cities.', usage: counts },
    );
    const { tool, cities } = weather();
    const agent = createAgent({ model: provider.model(url), instructions: 'Be brief.', ...withTools(tool) });
    const result = await run(agent, 'Oslo and Lima?');

    expect(result.outputOrThrow()).toBe('Sun in both cities.');
    expect(cities).toEqual(['Oslo', 'Lima']);
    expect(result.usage).toMatchObject({ requests: 2, toolCalls: 2, inputTokens: 14, outputTokens: 6 });
    expect(JSON.stringify(requests[0])).toContain('Be brief.');
    expect(provider.calls(requests[1])).toEqual(['call_a', 'call_b']);
    expect(provider.results(requests[1])).toEqual([
      ['call_a', 'Sun in Oslo'],
      ['call_b', 'Sun in Lima'],
    ]);
  });

  test('text that the token limit cut off fails the Run, and is kept', async () => {
    const { url, requests } = await serve(
      provider === responses
        ? responsesReply([responsesText('Once upon')], 'max_output_tokens')
        : { content: 'Once upon', finishReason: 'length' },
      { content: 'a time.' },
    );
    const agent = createAgent({ model: provider.model(url) });
    const result = await run(agent, 'A story.');

    expect(result.error?.code).toBe('output_cut_off');
    expect((await run(agent, 'Go on.', restored(result))).outputOrThrow()).toBe('a time.');
    expect(JSON.stringify(requests[1])).toContain('Once upon');
  });

  test('no call of a reply that the token limit cut off runs, and the model is told', async () => {
    // Gemini and a whole Anthropic body carry arguments as objects, so theirs cannot be half written.
    const half = provider === google || provider === anthropic ? '{}' : '{"city":"Li';
    const toolCalls = [weatherCall('call_a', 'Oslo'), { id: 'call_b', name: 'weather', arguments: half }];
    const items = toolCalls.map((call) => ({ ...call, type: 'function_call', call_id: call.id, status: 'completed' }));
    const { url, requests } = await serve(
      provider === responses ? responsesReply(items, 'max_output_tokens') : { toolCalls, finishReason: 'length' },
      { content: 'Sorry.' },
    );
    const { tool, cities } = weather();
    const result = await run(createAgent({ model: provider.model(url), ...withTools(tool) }), 'Weather?');

    expect(result.outputOrThrow()).toBe('Sorry.');
    expect(cities).toEqual([]);
    expect(provider.results(requests[1])).toEqual([
      ['call_a', expect.stringContaining('cut off')],
      ['call_b', expect.stringContaining('cut off')],
    ]);
  });

  test('a content filter fails the Run with no output retry, and the Thread goes on', async () => {
    const filtered = new Map([
      [responses, responsesReply([responsesText('I')], 'content_filter')],
      [anthropic, anthropicReply('refusal')],
    ]);
    const { url, requests } = await serve(filtered.get(provider) ?? { content: 'I', finishReason: 'content_filter' }, {
      toolCalls: [{ name: 'final_output', arguments: '{"value":1}' }],
    });
    const agent = createAgent({ model: provider.model(url), output: z.int() });
    const result = await run(agent, 'Something else.');

    expect(result.error?.code).toBe('content_filter');
    expect(requests).toHaveLength(1);
    expect((await run(agent, 'A number.', restored(result))).outputOrThrow()).toBe(1);
  });

  const output = z.object({ city: z.string(), degrees: z.number() });

  test('output by tool is corrected and validated', async () => {
    const give = (id: string, degrees: unknown) => ({
      toolCalls: [{ id, name: 'final_output', arguments: JSON.stringify({ city: 'Oslo', degrees }) }],
    });
    const { url, requests } = await serve(give('call_a', 'cold'), give('call_b', 4));
    const result = await run(createAgent({ model: provider.model(url), output }), 'Oslo?');

    expect(result.outputOrThrow()).toEqual({ city: 'Oslo', degrees: 4 });
    expect(JSON.stringify(requests[0].tools)).toContain('final_output');
    expect(provider.results(requests[1])).toEqual([['call_a', expect.stringContaining('degrees')]]);
  });

  test('native output asks in the format of the provider, and is validated', async () => {
    const { url, requests } = await serve({ content: '{"city":"Oslo"}' }, { content: '{"city":"Oslo","degrees":4}' });
    const result = await run(createAgent({ model: provider.model(url), output, outputMode: 'native' }), 'Oslo?');

    expect(result.outputOrThrow()).toEqual({ city: 'Oslo', degrees: 4 });
    const [body] = requests;
    const format = body.response_format ?? body.text?.format ?? body.output_config?.format ?? body.generationConfig;
    if (provider === compatible) expect(format).toEqual({ type: 'json_object' });
    else expect(JSON.stringify(format)).toContain('"required":["city","degrees"]');
    if (provider === chat) expect(format.json_schema.schema.additionalProperties).toBe(false);
  });
});

test.each(providers)('$name streams its text in deltas', async ({ model }) => {
  const content = 'A reply in several pieces.';
  const { url } = await serve({ content });
  const deltas: string[] = [];
  for await (const event of createAgent({ model: model(url) }).stream('Hello.')) {
    if (event.type === 'text-delta') deltas.push(event.text);
  }
  expect(deltas.length).toBeGreaterThan(1);
  expect(deltas.join('')).toBe(content);
});

describe.each(modes)('$mode', ({ run }) => {
  test('a prompt that Google blocks is a content filter', async () => {
    const { url, requests } = await serve(googleReply({ promptFeedback: { blockReason: 'PROHIBITED_CONTENT' } }));
    const result = await run(createAgent({ model: google.model(url) }), 'Something else.');
    expect(result.error?.code).toBe('content_filter');
    expect(requests).toHaveLength(1);
  });

  test.each([
    ['nothing', []],
    ['only reasoning', [{ type: 'redacted_thinking', data: 'aGlkZGVu' }]],
  ])('a reply of Anthropic with %s in it does not go back', async (_, content) => {
    const { url, requests } = await serve(anthropicReply('end_turn', ...content), { content: 'Here.' });
    const agent = createAgent({ model: anthropic.model(url) });
    await run(agent, 'Are you there?', restored(await run(agent, 'Hello.')));
    expect(requests[1].messages.map((message: Wire) => message.role)).not.toContain('assistant');
  });
});
