import { createAgent, type RunEvent } from 'runchart';
import { describe, expect, test } from 'vitest';
import {
  chat,
  google,
  inBothModes,
  type Provider,
  providers,
  responses,
  restored,
  weather,
  weatherCall,
  withTools,
} from './providers.ts';
import { cutAt, type Reply, serve, status } from './server.ts';

const lost = { content: 'Let me look.', toolCalls: [weatherCall('call_lost', 'Oslo')] };
const again = [{ toolCalls: [weatherCall('call_a', 'Lima')] }, { content: 'Sun.' }];
const limited = { error: { message: 'Slow down.', type: 'rate_limit_error' }, status: 429 };

/** The wait that a Run announces after this reply. It is cancelled instead of waiting. */
async function delayAfter(provider: Provider, reply: Reply): Promise<number | undefined> {
  const { url } = await serve(reply);
  const run = createAgent({ model: provider.model(url), ...withTools() }).stream('Hello.');
  let delayMs: number | undefined;
  for await (const event of run) {
    if (event.type !== 'retry') continue;
    delayMs = event.delayMs;
    run.send({ type: 'cancel' });
  }
  return delayMs;
}

describe.each(inBothModes(providers))('$name, $mode', ({ provider, run }) => {
  test.each<[string, Reply]>([
    ['a 429', { ...limited, retryAfter: 0 }],
    ['a 503', { error: { message: 'Unavailable.', type: 'api_error' }, status: 503 }],
    ['a connection that is closed unanswered', ({ response }) => response.destroy()],
    ['a connection that drops in a call', cutAt('city', lost, 'drop')],
    // Gemini sends a call whole, in the event that finishes the reply.
    ['a body that ends early', cutAt(provider === google ? 'ook.' : 'call_lost', lost, 'end')],
  ])('%s repeats that request only', async (_, failure) => {
    const { url, requests } = await serve(failure, ...again);
    const { tool, cities } = weather();
    const result = await run(createAgent({ model: provider.model(url), ...withTools(tool) }), 'Weather?');

    expect(result.outputOrThrow()).toBe('Sun.');
    expect(cities).toEqual(['Lima']);
    expect(requests[1]).toEqual(requests[0]);
    expect(provider.calls(requests[2])).toEqual(['call_a']);
  });

  test('a 401 is not repeated', async () => {
    const { url, requests } = await serve({
      error: { message: 'Bad key.', type: 'authentication_error' },
      status: 401,
    });
    const { error } = await run(createAgent({ model: provider.model(url), ...withTools() }), 'Hello.');
    expect(error).toMatchObject({ code: 'provider_error', message: expect.stringContaining('Bad key.') });
    expect(requests).toHaveLength(1);
  });

  test('when the attempts are used up, the Thread can be resumed', async () => {
    const failure = { ...limited, retryAfter: 0 };
    const { url, requests } = await serve(...Array(8).fill(failure), { content: 'Hello.' });
    const agent = createAgent({ model: provider.model(url), ...withTools() });
    const result = await run(agent, 'Hello.');

    expect(result.error).toMatchObject({ code: 'provider_error', message: expect.stringContaining('8 times') });
    expect((await run(agent, { answers: [] }, restored(result))).outputOrThrow()).toBe('Hello.');
    expect(requests[8]).toEqual(requests[0]);
  });
});

describe.each(providers)('$name', (provider) => {
  test('retry-after sets the wait', async () => {
    expect(await delayAfter(provider, { ...limited, retryAfter: 42 })).toBe(42_000);
  });

  test('after text, half a call and an overload event, consumers are told to drop the text', async () => {
    const { url, requests } = await serve(cutAt('city', lost, provider.overload), ...again);
    const { tool, cities } = weather();
    const run = createAgent({ model: provider.model(url), ...withTools(tool) }).stream('Weather?');
    const events: RunEvent[] = [];
    for await (const event of run) events.push(event);

    const shown = events.map((event) => (event.type === 'text-delta' ? event.text : event.type === 'retry' ? '|' : ''));
    expect(shown.join('')).toBe('Let me look.|Sun.');
    expect(cities).toEqual(['Lima']);
    expect(requests[1]).toEqual(requests[0]);
    expect(JSON.stringify((await run.result).state)).not.toContain('Let me look.');
  });

  test('a cancel closes the connection of a stalled stream, and keeps its text', async () => {
    let closed: Promise<unknown> | undefined;
    const { url } = await serve(async ({ response, mock }) => {
      const whole = await (await mock({ content: 'Thinking about it' })).text();
      closed = new Promise((resolve) => response.on('close', resolve));
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.write(whole.slice(0, whole.indexOf('\n\n', whole.indexOf('Thinking')) + 2));
    });
    const run = createAgent({ model: provider.model(url) }).stream('Hello.');
    for await (const event of run) if (event.type === 'text-delta') run.send({ type: 'cancel' });

    const result = await run.result;
    expect(result.status).toBe('cancelled');
    expect(result.state.messages.at(-1)?.content).toEqual([{ type: 'text', text: 'Thinking' }]);
    await closed;
  });
});

test('retry-after-ms is preferred', async () => {
  const headers = { 'retry-after': '2', 'retry-after-ms': '1500' };
  expect(await delayAfter(chat, status(429, limited, headers))).toBe(1500);
});

test('Google gives its wait in the body', async () => {
  const details = [{ '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '34.5s' }];
  const error = { code: 429, message: 'Quota exceeded.', status: 'RESOURCE_EXHAUSTED', details };
  expect(await delayAfter(google, status(429, { error }))).toBe(34_500);
});

test.each([chat, responses])('$name: a 429 for an empty account is not repeated', async (provider) => {
  const error = { message: 'Check your plan.', type: 'insufficient_quota', code: 'insufficient_quota' };
  expect(await delayAfter(provider, status(429, { error }))).toBeUndefined();
});
