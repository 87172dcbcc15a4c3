import { createAnthropic } from '@ai-sdk/anthropic';
import { createAgent, tool } from 'runchart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { type HostName, host, marksIn, type Turn } from './hosts.ts';
import { restored, weather, withTools } from './providers.ts';
import type { Wire } from './server.ts';

const cities = (count: number): Turn => ({
  calls: Array.from({ length: count }, (_, at) => ['weather', { city: `${at}` }]),
});
const asks = (body: Wire): boolean => /cache_?(control|point|key)|"caching"/i.test(JSON.stringify(body));
const markedMessages = (body: Wire): number[] =>
  (body.messages ?? body.prompt.slice(1)).flatMap((message: Wire, at: number) => (marksIn(message) > 0 ? at : []));

test.each<HostName>(['anthropic', 'bedrock', 'gateway', 'chat', 'responses'])(
  '%s is asked to cache once there are tools or history, unless that is off',
  async (name) => {
    const { model, requests } = await host(name);
    const first = await createAgent({ model }).run('Hello.');
    await createAgent({ model }).run('Again.', restored(first));
    await createAgent({ model, ...withTools(weather().tool) }).run('Hello.');
    await createAgent({ model, cache: false, ...withTools(weather().tool) }).run('Again.', restored(first));
    expect(requests.map(asks)).toEqual([false, true, true, false]);
    expect(asks(first.state)).toBe(false);
  },
);

test.each<[HostName, string]>([
  ['bedrock', 'meta.llama3-70b-instruct-v1:0'],
  ['bedrock', 'anthropic.claude-3-haiku-20240307-v1:0'],
  ['chat', 'llama-3.3-70b'],
])('%s is not asked for %s, which would refuse', async (name, modelId) => {
  const { model, requests } = await host(name, [], modelId);
  await createAgent({ model, ...withTools(weather().tool) }).run('Hello.');
  expect(requests.map(asks)).toEqual([false]);
});

test.each<[HostName, number[][]]>([
  ['anthropic', [[], [], [2]]],
  ['bedrock', [[0], [2], [2, 4]]],
  ['gateway', [[0], [2], [2, 4]]],
])('%s: after many calls at once, the end of the request before is marked too', async (name, marked) => {
  const { model, requests } = await host(name, [cities(2), cities(10)]);
  const result = await createAgent({ model, instructions: 'Be brief.', ...withTools(weather().tool) }).run('Go.');
  expect(result.outputOrThrow()).toBe('Done.');
  expect(requests.map(markedMessages)).toEqual(marked);
  expect(requests.map(marksIn)).toEqual([2, 2, 3]);
});

test('Claude on Vertex gets its marks on blocks, and none on the request', async () => {
  const { url, requests } = await host('anthropic');
  const model = createAnthropic({ name: 'vertex.anthropic.messages', baseURL: url, apiKey: 'test' })(
    'claude-sonnet-4-5',
  );
  await createAgent({ model, ...withTools(weather().tool) }).run('Go.');
  expect([requests[0].cache_control, markedMessages(requests[0]), marksIn(requests[0].tools)]).toEqual([
    undefined,
    [0],
    1,
  ]);
});

const forAnHour = { anthropic: { cacheControl: { type: 'ephemeral', ttl: '1h' } } };

test.each([1, 3, 4])("%i marks on the user's tools are kept, and there are never more than four", async (count) => {
  const { model, requests } = await host('anthropic', [cities(12)]);
  const marked = Array.from({ length: count }, (_, at) =>
    tool({ name: `t${at}`, description: 'A tool.', input: z.object({}), providerOptions: forAnHour, execute() {} }),
  );
  const result = await createAgent({ model, instructions: 'Be brief.', ...withTools(...marked, weather().tool) }).run(
    'Go.',
  );
  expect(result.outputOrThrow()).toBe('Done.');
  expect([marksIn(requests[1]), JSON.stringify(requests[1]).match(/"1h"/g)?.length]).toEqual([4, count]);
});

test("the user's own setting is all that is sent", async () => {
  const [claude, gpt] = [await host('anthropic'), await host('responses')];
  const modelSettings = { providerOptions: { ...forAnHour, openai: { promptCacheKey: 'mine' } } };
  for (const { model } of [claude, gpt])
    await createAgent({ model, modelSettings, instructions: 'Be brief.', ...withTools(weather().tool) }).run('Go.');
  expect([marksIn(claude.requests[0]), claude.requests[0].cache_control.ttl]).toEqual([1, '1h']);
  expect(gpt.requests[0].prompt_cache_key).toBe('mine');
});

test("OpenAI's key is one for each Thread, and does not hold its id", async () => {
  const { model, requests } = await host('responses', [cities(1)]);
  const agent = createAgent({ model, ...withTools(weather().tool) });
  await agent.run('Go.', { threadId: 'customer-4711' });
  await agent.run('Go.', { threadId: 'customer-4712' });
  const [first, second, other] = requests.map((body) => body.prompt_cache_key);
  expect([second === first, other === first]).toEqual([true, false]);
  expect(JSON.stringify(requests)).not.toContain('customer');
});
