import { createAgent, memoryStore, type PromptPart, toolContent } from 'runchart';
import { describe, expect, test } from 'vitest';
import { anthropic, google, inBothModes, providers, restored, withTools } from '../model/providers.ts';
import { serve, status } from '../model/server.ts';
import { spy } from '../support/agents.ts';

const pdf = Buffer.from('%PDF-1.7 an invoice');
const invoice = { type: 'file', mediaType: 'application/pdf', data: pdf } as const;
const prompt: PromptPart[] = [{ type: 'text', text: 'What is the total?' }, invoice];
const holdsPdf = (value: unknown): boolean => JSON.stringify(value).includes(pdf.toString('base64'));

const TEMPERATURE = "Unsupported value: 'temperature' does not support 0.2 with this model.";
const refusal = (code: number, message: string) =>
  status(code, { type: 'error', error: { code, type: 'invalid_request_error', status: 'INVALID_ARGUMENT', message } });

describe.each(inBothModes(providers))('$name, $mode', ({ provider, run }) => {
  test('after a 400 about a setting, the new PDF is sent once the setting is fixed', async () => {
    const { url, requests } = await serve(refusal(400, TEMPERATURE), { content: 'Ten.' });
    const agent = createAgent({ model: provider.model(url) });
    const failed = await run(agent.with({ modelSettings: { temperature: 0.2 } }), prompt);
    expect(failed.error).toMatchObject({ code: 'provider_error', message: expect.stringContaining('temperature') });

    expect((await run(agent, { answers: [] }, restored(failed))).output).toBe('Ten.');
    expect(requests.map(holdsPdf)).toEqual([true, true]);
  });
});

test.each([
  [400, 'max_tokens: 999999 is more than this model allows.'],
  [400, 'tools.0.input_schema: JSON schema is invalid.'],
  [422, 'Extra inputs are not permitted: top_k.'],
  [401, 'Bad key.'],
  [404, 'No such model.'],
  [500, 'Internal error.'],
])("a %i that says '%s' leaves a result's file in the store, and in the next request", async (code, message) => {
  const call = { toolCalls: [{ id: 'call_a', name: 'scan', arguments: '{}' }] };
  const { url, requests } = await serve(call, refusal(code, message), { content: 'Ten.' });
  const scan = spy('scan', { execute: () => toolContent([invoice]) });
  const store = memoryStore();
  const agent = createAgent({ model: anthropic.model(url), ...withTools(scan), recovery: { attempts: 1 }, store });

  expect((await agent.run('Scan it.', { threadId: 't' })).error?.code).toBe('provider_error');
  expect(holdsPdf((await store.get('t'))?.state.messages)).toBe(true);
  expect((await agent.run({ answers: [] }, { threadId: 't' })).output).toBe('Ten.');
  expect([requests[2], scan.runs.length]).toEqual([requests[1], 1]);
});

test('a file that the provider does refuse is left out of later requests, and is still kept', async () => {
  const { url, requests } = await serve(
    refusal(400, 'Unsupported MIME type: application/pdf'),
    { content: 'Hello.' },
    { content: 'Hello.' },
  );
  const agent = createAgent({ model: google.model(url) });
  const first = await agent.run(prompt);
  const second = await agent.run('Never mind.', restored(first));
  expect([second.output, holdsPdf(requests.at(-1))]).toEqual(['Hello.', false]);
  expect([first, second].map(({ state }) => holdsPdf(state.messages))).toEqual([true, true]);
});
