import { createAnthropic } from '@ai-sdk/anthropic';
import { createAgent, providerTool } from 'runchart';
import { describe, expect, test } from 'vitest';
import { anthropic, approveAll, blocksOf, modes, restored, weather, withTools } from './providers.ts';
import { type Reply, serve, type Wire } from './server.ts';
import { anthropicReply } from './wire.ts';

const search = providerTool(createAnthropic().tools.webSearch_20250305({ maxUses: 2 }), { name: 'search' });
const call = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'Oslo' } };
const page = { type: 'web_search_result', url: 'https://example.com/', title: 'Oslo', encrypted_content: 'ZW5j' };
const found = { type: 'web_search_tool_result', tool_use_id: call.id, content: [{ ...page, page_age: null }] };
const local = { type: 'tool_use', id: 'toolu_1', name: 'weather', input: { city: 'Oslo' } };
const text = (text: string) => ({ type: 'text', text });
const typesIn = (body: Wire): string[] => blocksOf(body).map(({ type }) => type);
const note = text(expect.stringContaining('A call to search was interrupted'));

async function setUp(permission: 'allow' | 'ask', ...replies: Reply[]) {
  const { url, requests } = await serve(...replies);
  const { tool, cities } = weather(permission);
  return { requests, cities, agent: createAgent({ model: anthropic.model(url), ...withTools(search, tool) }) };
}

describe.each(modes)('$mode', ({ run }) => {
  test.each([
    ['result', found],
    ['error', { ...found, content: { type: 'web_search_tool_result_error', error_code: 'max_uses_exceeded' } }],
  ])('a call and its %s are no Call of ours, and go back unchanged', async (_, result) => {
    const { agent, requests } = await setUp('allow', anthropicReply('end_turn', call, result, text('Sun.')), {
      content: 'Yes.',
    });
    const first = await run(agent, 'Oslo?');
    await run(agent, 'Sure?', restored(first));

    expect(first).toMatchObject({ output: 'Sun.', calls: [] });
    expect(requests[0].tools[0]).toEqual({ type: 'web_search_20250305', name: 'web_search', max_uses: 2 });
    expect(requests[1].messages[1].content).toEqual([call, result, text('Sun.')]);
  });

  test('a paused turn is continued with nothing added', async () => {
    const { agent, requests } = await setUp(
      'allow',
      anthropicReply('pause_turn', text('Searching.'), call),
      anthropicReply('end_turn', found, text('Sun.')),
    );
    expect((await run(agent, 'Oslo?')).outputOrThrow()).toBe('Sun.');
    expect(requests[1].messages.slice(1)).toEqual([{ role: 'assistant', content: [text('Searching.'), call] }]);
  });

  test('a result that is deferred past an approval and a restart is paired with its call', async () => {
    const { agent, requests, cities } = await setUp(
      'ask',
      anthropicReply('tool_use', call, local),
      anthropicReply('end_turn', found, text('Sun.')),
      { content: 'Yes.' },
    );
    const paused = await run(agent, 'Oslo?');
    const done = await run(agent, approveAll(paused), restored(paused));
    await run(agent, 'Sure?', restored(done));

    expect(done.outputOrThrow()).toBe('Sun.');
    expect(cities).toEqual(['Oslo']);
    expect(typesIn(requests[1])).toEqual(['text', 'server_tool_use', 'tool_use', 'tool_result']);
    expect(blocksOf(requests[2]).slice(1, 5)).toEqual([call, local, expect.anything(), found]);
  });

  test('a new prompt closes a deferred call, in that request and in later ones', async () => {
    const replies = [anthropicReply('tool_use', call, local), { content: 'Fine.' }, { content: 'Bye.' }];
    const { agent, requests } = await setUp('ask', ...replies);
    const second = await run(agent, 'Never mind.', restored(await run(agent, 'Oslo?')));
    await run(agent, 'Bye.', restored(second));

    expect(requests[1].messages[1].content).toEqual([note, local]);
    expect(requests[2].messages.slice(0, 3)).toEqual(requests[1].messages);
  });

  test('after a cancel, a resume leaves the call to the provider, and a prompt closes it', async () => {
    const stop = new AbortController();
    const { agent, requests } = await setUp(
      'allow',
      anthropicReply('pause_turn', call),
      () => stop.abort(),
      anthropicReply('end_turn', found, text('Sun.')),
      { content: 'Fine.' },
    );
    const cancelled = await run(agent, 'Oslo?', { signal: stop.signal });
    expect(cancelled.status).toBe('cancelled');

    expect((await run(agent, { answers: [] }, restored(cancelled))).outputOrThrow()).toBe('Sun.');
    expect(requests[2]).toEqual(requests[1]);
    await run(agent, 'Never mind.', restored(cancelled));
    expect(requests[3].messages[1].content).toEqual([note]);
  });

  test('a call that the token limit left without a result is closed by the next prompt', async () => {
    const { agent, requests } = await setUp('allow', anthropicReply('max_tokens', call), { content: 'Fine.' });
    await run(agent, 'Again.', restored(await run(agent, 'Oslo?')));
    expect(requests[1].messages[1].content).toEqual([note]);
  });
});

test('steering a live Run closes a deferred call', async () => {
  const { agent, requests } = await setUp('ask', anthropicReply('tool_use', call, local), { content: 'Fine.' });
  const run = agent.start('Oslo?');
  for await (const event of run) if (event.type === 'paused') run.send({ type: 'steer', prompt: 'Never mind.' });

  expect(requests[1].messages[1].content).toEqual([note, local]);
  expect(JSON.stringify((await run.result).state)).toContain(call.id);
});

test('a denied tool is not offered, and a rule that asks is refused', async () => {
  const { url, requests } = await serve({ content: 'Hello.' });
  const config = { model: anthropic.model(url), ...withTools(search) };
  await createAgent({ ...config, permissions: { 'tool/test/search': 'deny' } }).run('Hello.');

  expect(requests[0].tools).toBeUndefined();
  expect(() => createAgent({ ...config, permissions: { 'tool/test/*': 'ask' } })).toThrow('cannot be enforced');
});

test("the reply event carries the response's metadata", async () => {
  const { agent } = await setUp('allow', anthropicReply('end_turn', text('Hello.')));
  const metadata: unknown[] = [];
  for await (const event of agent.stream('Hello.')) if (event.type === 'reply') metadata.push(event.providerMetadata);
  expect(metadata).toMatchObject([{ anthropic: { usage: { input_tokens: 10 } } }]);
});
