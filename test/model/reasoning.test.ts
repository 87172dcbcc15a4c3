import { createAgent } from 'runchart';
import { describe, expect, test } from 'vitest';
import {
  anthropic,
  approveAll,
  blocksOf,
  compatible,
  google,
  modes,
  type Provider,
  partsOf,
  responses,
  restored,
  weather,
  weatherCall,
  withTools,
} from './providers.ts';
import { type Reply, serve, type Wire } from './server.ts';
import { googleReply, responsesReply } from './wire.ts';

const signature = 'c2lnbmVk+/==';
const reasoning = 'They want Oslo.\n';
const toolCalls = [weatherCall('call_a', 'Oslo')];
const signedCall = {
  functionCall: { id: 'call_a', name: 'weather', args: { city: 'Oslo' } },
  thoughtSignature: signature,
};
const encrypted = { type: 'reasoning', id: 'rs_1', encrypted_content: signature, summary: [] };

const cases: { provider: Provider; reply: Reply; sent(body: Wire): unknown; expected: unknown }[] = [
  {
    provider: anthropic,
    reply: { content: 'Looking.', toolCalls, reasoning, reasoningSignature: signature, redactedThinking: ['aGlkZGVu'] },
    sent: (body) => blocksOf(body).filter(({ type }) => type.endsWith('thinking')),
    expected: [
      { type: 'redacted_thinking', data: 'aGlkZGVu' },
      { type: 'thinking', thinking: reasoning, signature },
    ],
  },
  {
    provider: google,
    reply: googleReply({ candidates: [{ content: { role: 'model', parts: [signedCall] }, finishReason: 'STOP' }] }),
    sent: (body) => partsOf(body)[1],
    expected: signedCall,
  },
  {
    provider: responses,
    reply: responsesReply([
      encrypted,
      { ...toolCalls[0], type: 'function_call', call_id: 'call_a', status: 'completed' },
    ]),
    sent: (body) => body.input[1],
    expected: encrypted,
  },
  {
    provider: compatible,
    reply: { toolCalls, reasoning },
    sent: (body) => body.messages[1].reasoning_content,
    expected: reasoning,
  },
];

const providerOptions = { openai: { store: false }, anthropic: { thinking: { type: 'enabled', budgetTokens: 1024 } } };

describe.each(modes)('$mode', ({ run }) => {
  test.each(cases)('$provider.name gets its reasoning back unchanged, paused or not', async (each) => {
    const { url, requests } = await serve(each.reply, { content: 'Sun.' }, each.reply, { content: 'Sun.' });
    const agentWith = (permission: 'allow' | 'ask') =>
      createAgent({
        model: each.provider.model(url),
        modelSettings: { providerOptions },
        ...withTools(weather(permission).tool),
      });

    expect((await run(agentWith('allow'), 'Oslo?')).outputOrThrow()).toBe('Sun.');
    const paused = await run(agentWith('ask'), 'Oslo?');
    expect(paused.status).toBe('suspended');
    expect((await run(agentWith('ask'), approveAll(paused), restored(paused))).outputOrThrow()).toBe('Sun.');

    expect(each.sent(requests[1])).toEqual(each.expected);
    // Each Thread has a cache key of its own.
    expect({ ...requests[3], prompt_cache_key: '' }).toEqual({ ...requests[1], prompt_cache_key: '' });
  });
});
