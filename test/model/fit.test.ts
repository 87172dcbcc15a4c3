import { createAgent, type PromptPart, type RunResult, tool } from 'runchart';
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { host, hostNames, type Turn } from './hosts.ts';
import { anthropic, blocksOf, chat, compatible, restored, weather, weatherCall, withTools } from './providers.ts';
import { type Reply, serve, type Wire } from './server.ts';
import { anthropicReply } from './wire.ts';

const oslo: Turn = { calls: [['weather', { city: 'Oslo' }]] };
const callIds = chat.calls;
const sent = (requests: Wire[]): string => JSON.stringify(requests.at(-1));

/** A tool that notes the arguments it was run with. */
function noting(input: Parameters<typeof tool>[0]['input'], more: { strict?: boolean } = {}) {
  const seen: unknown[] = [];
  return {
    seen,
    tool: tool({ name: 'act', description: 'Acts.', input, ...more, execute: (args) => seen.push(args) }),
  };
}

describe('Mistral, which refuses a user message after a result', () => {
  test.each<[string, (paused: RunResult<unknown>) => Wire]>([
    ['an edit', ({ pending }) => ({ answers: [{ type: 'approve', id: pending[0]?.id, args: { city: 'Lima' } }] })],
    ['a prompt over a pause', () => 'Lima instead.'],
  ])('takes %s', async (_, next) => {
    const { model, requests } = await host('mistral', [oslo]);
    const agent = createAgent({ model, ...withTools(weather('ask').tool) });
    const paused = await agent.run('Oslo?');
    expect((await agent.run(next(paused), restored(paused))).outputOrThrow()).toBe('Done.');
    expect(sent(requests)).toContain('Lima');
    expect(callIds(requests[1])).toEqual(['mmmmmmmm0']);
  });

  test('takes a second turn with typed output', async () => {
    const give = (degrees: number): Turn => ({ calls: [['final_output', { degrees }]] });
    const { model } = await host('mistral', [give(1), give(2)]);
    const agent = createAgent({ model, output: z.object({ degrees: z.int() }) });
    expect((await agent.run('Now?', restored(await agent.run('Oslo?')))).outputOrThrow()).toEqual({ degrees: 2 });
  });
});

describe("Kimi's ids", () => {
  test('go back to it unchanged, and are legal for others', async () => {
    const [kimi, claude] = [await host('kimi', [oslo]), await host('anthropic')];
    const tools = withTools(weather().tool);
    const first = await createAgent({ model: kimi.model, ...tools }).run('Oslo?');
    const second = await createAgent({ model: claude.model, ...tools }).run('Sure?', restored(first));
    await createAgent({ model: kimi.model, ...tools }).run('Really?', restored(second));

    expect(second.outputOrThrow()).toBe('Done.');
    expect(kimi.requests.slice(1).map(callIds)).toEqual([['functions.weather:0'], ['functions.weather:0']]);
  });

  test.each([
    ['functions.weather:0', 'functions.weather:0'],
    ['call_a', 'call_b'],
  ])('are unchanged from a host that gives %s and then %s', async (...ids) => {
    const { url, requests } = await serve(...ids.map((id) => ({ toolCalls: [weatherCall(id, id)] })), {
      content: 'Sun.',
    });
    const model = Object.assign(compatible.model(url), { modelId: 'kimi-k2' });
    await createAgent({ model, ...withTools(weather().tool) }).run('Oslo?');
    expect(callIds(requests[2])).toEqual(ids);
    expect(chat.results(requests[2]).map(([id]) => id)).toEqual(ids);
  });
});

describe('schemas', () => {
  const union = z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('move'), to: z.string(), speed: z.number().optional() }),
    z.object({ kind: z.literal('wait'), seconds: z.number() }),
  ]);

  test.each(hostNames)('%s is sent a union as one object, which is validated as written', async (name) => {
    const calls = [
      ['act', { kind: 'move', seconds: 1 }],
      ['act', { kind: 'wait', seconds: 2 }],
    ] as const;
    const { model } = await host(name, [{ calls }]);
    const { tool, seen } = noting(union);
    expect((await createAgent({ model, ...withTools(tool) }).run('Go.')).outputOrThrow()).toBe('Done.');
    expect(seen).toEqual([{ kind: 'wait', seconds: 2 }]);
  });

  test('the one object has every property, and its references still resolve', async () => {
    const { model, requests } = await host('anthropic');
    const id = { type: 'string' };
    const byId = { type: 'object', properties: { id, page: { type: 'integer' } }, required: ['id', 'page'] };
    const byName = {
      type: 'object',
      properties: { name: { $ref: '#/anyOf/0/properties/id' }, page: { type: 'null' } },
      required: ['page'],
    };
    const { tool } = noting({ anyOf: [byId, { $ref: '#/definitions/byName' }], definitions: { byName } });
    await createAgent({ model, ...withTools(tool) }).run('Go.');
    expect(requests[0].tools[0].input_schema).toMatchObject({
      properties: {
        id,
        name: { $ref: '#/$defs/variants/anyOf/0/properties/id' },
        page: { anyOf: [{ type: 'integer' }, { type: 'null' }] },
      },
      required: ['page'],
      $defs: { variants: { anyOf: [byId, {}] } },
    });
  });

  test('a strict tool with optional properties is taken by OpenAI', async () => {
    const { model, requests } = await host('responses', [
      { calls: [['act', { kind: 'move', to: 'Oslo', speed: null, seconds: null }]] },
    ]);
    const { tool, seen } = noting(union, { strict: true });
    expect((await createAgent({ model, ...withTools(tool) }).run('Go.')).outputOrThrow()).toBe('Done.');
    expect(requests[0].tools[0].strict).toBe(true);
    expect(seen).toEqual([{ kind: 'move', to: 'Oslo' }]);
  });

  const fields = z.object({
    name: z.string(),
    limit: z.coerce.number().default(10),
    owner: z.string().nullish(),
    rows: z.array(z.object({ note: z.string().optional() })).optional(),
  });
  test.each([fields, z.toJSONSchema(fields, { io: 'input' })])(
    'null is left out only where it is optional and not allowed (%#)',
    async (input) => {
      const calls = [
        ['act', { name: 'a', limit: null, owner: null, rows: [{ note: null }] }],
        ['act', { name: null }],
      ] as const;
      const { model, requests } = await host('chat', [{ calls }]);
      const { tool, seen } = noting(input === fields ? input : JSON.parse(JSON.stringify(input)));
      await createAgent({ model, ...withTools(tool) }).run('Go.');
      expect(seen).toEqual([{ name: 'a', owner: null, rows: [{}], ...(input === fields && { limit: 10 }) }]);
      expect(requests[1].messages[1].tool_calls[0].function.arguments).toBe(JSON.stringify(calls[0][1]));
    },
  );

  test('null is left out of typed output too', async () => {
    const { model } = await host('chat', [{ calls: [['final_output', { name: 'a', rows: null }]] }]);
    expect((await createAgent({ model, output: fields }).run('Go.')).outputOrThrow()).toEqual({ name: 'a', limit: 10 });
  });
});

describe.each(['anthropic', 'responses'] as const)('%s and a file URL', (name) => {
  const image = (url: string): PromptPart => ({ type: 'file', mediaType: 'image/png', data: new URL(url) });

  test('one that has expired becomes a note, with a warning, and the others stay', async () => {
    const { model, url, requests } = await host(name);
    const agent = createAgent({ model });
    const first = await agent.run([image(`${url}/fresh.png`), image(`${url}/second.png`)]);
    const state = JSON.parse(JSON.stringify(first.state).replace('fresh.png', 'expired.png'));
    const result = await agent.run([image(`${url}/new.png`)], { state });

    expect(result.outputOrThrow()).toBe('Done.');
    expect(result.warnings[0]).toContain('refused a file from earlier');
    expect(sent(requests)).toMatch(/image\/png was left out.*second\.png.*new\.png/);
    expect(JSON.stringify(result.state)).toContain('expired.png');
    await agent.run('And?', restored(result));
    expect(requests).toHaveLength(4);
  });

  test('a new one that cannot be fetched fails the Run, and a new prompt goes on', async () => {
    const { model, url } = await host(name);
    const agent = createAgent({ model });
    const failed = await agent.run([image(`${url}/expired.png`)]);
    expect(failed.error?.code).toBe('unsupported_input');
    expect((await agent.run('Never mind.', restored(failed))).outputOrThrow()).toBe('Done.');
  });
});

test('a file that a summary covers is not blamed for a refusal', async () => {
  const { model, url, refusals } = await host('anthropic');
  const agent = createAgent({ model });
  const image = (name: string): PromptPart[] => [{ type: 'file', mediaType: 'image/png', data: new URL(name, url) }];
  const before = await agent.run('And?', restored(await agent.run(image('covered.png'))));
  const compacted = await agent.compact(before.state);
  const { state } = await agent.run(image('fresh.png'), restored(compacted));
  const result = await agent.run('Now?', {
    state: JSON.parse(JSON.stringify(state).replace('fresh.png', 'expired.png')),
  });
  expect([result.outputOrThrow(), refusals.length]).toEqual(['Done.', 1]);
});

test('an earlier file of a type that the next model does not take becomes a note', async () => {
  const [gemini, mistral] = [await host('google'), await host('mistral')];
  const first = await createAgent({ model: gemini.model }).run([
    { type: 'file', mediaType: 'audio/wav', data: 'AAAA' },
  ]);
  expect((await createAgent({ model: mistral.model }).run('And?', restored(first))).outputOrThrow()).toBe('Done.');
  expect(sent(mistral.requests)).toContain('audio/wav was left out');
});

test('when OpenAI has forgotten its items, the replies are sent whole', async () => {
  const { model, requests, memory, refusals, turns } = await host('responses', [
    { ...oslo, thinks: true, searches: true },
    { thinks: true },
  ]);
  const agent = createAgent({ model, ...withTools(weather().tool) });
  const first = await agent.run('Oslo?');
  expect(sent(requests)).toContain('item_reference');
  memory.issued.clear();
  turns.push({ thinks: true });
  const second = await agent.run('Sure?', restored(first));

  expect(second).toMatchObject({ output: 'Done.', warnings: [expect.stringContaining('no longer has')] });
  expect(sent(requests)).toMatch(/web_search.*Sun in Oslo.*Done\./);
  await agent.run('Really?', restored(second));
  expect(sent(requests)).toContain('item_reference');
  expect(refusals).toHaveLength(1);
});

test('a refusal that leaving things out does not cure fails the Run', async () => {
  const { model, requests } = await host('responses', [{ thinks: true }]);
  const first = await createAgent({ model }).run('Oslo?');
  const refusal = { error: { message: "Item with id 'rs_0' not found." }, status: 404 };
  const stubborn = await serve(refusal, refusal, refusal);
  const result = await createAgent({ model: chat.model(stubborn.url) }).run('Sure?', restored(first));
  expect([result.error?.code, requests.length, stubborn.requests.length]).toEqual(['provider_error', 1, 2]);
});

test.each(['responses', 'chat', 'mistral', 'google', 'bedrock'] as const)(
  "%s is told what Anthropic's search found, and not its reasoning",
  async (name) => {
    const [claude, other] = [await host('anthropic', [{ thinks: true, searches: true }]), await host(name)];
    const first = await createAgent({ model: claude.model }).run('Oslo?');
    const second = await createAgent({ model: other.model }).run('Sure?', restored(first));
    await createAgent({ model: claude.model }).run('Really?', restored(second));

    expect(second).toMatchObject({ output: 'Done.', warnings: [] });
    expect(sent(other.requests)).toContain('Fjords');
    expect(sent(other.requests)).not.toMatch(/Hm\.|ZW5j/);
    expect(
      blocksOf(claude.requests[1])
        .slice(1, 4)
        .map(({ type }) => type),
    ).toEqual(['thinking', 'server_tool_use', 'web_search_tool_result']);
  },
);

test.each([
  ['claude-fable-5-1', 0],
  ['an-alias', 1],
])('%s goes on after the instructions that its thinking was bound to have changed', async (modelId, refused) => {
  const { model, refusals } = await host('anthropic', [{ ...oslo, thinks: true }], modelId);
  const agentWith = (instructions: string) => createAgent({ model, instructions, ...withTools(weather().tool) });
  const second = await agentWith('Be kind.').run('Sure?', restored(await agentWith('Be brief.').run('Oslo?')));
  expect(second.outputOrThrow()).toBe('Done.');
  expect((await agentWith('Be kind.').run('Really?', restored(second))).outputOrThrow()).toBe('Done.');
  expect(refusals).toHaveLength(refused);
  expect(JSON.stringify(second.state)).toContain('Hm.');
});

test('a turn that Anthropic paused is taken up by Mistral', async () => {
  const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'Oslo' } };
  const [claude, mistral] = [await serve(anthropicReply('pause_turn', search)), await host('mistral')];
  const failed = await createAgent({ model: anthropic.model(claude.url) }).run('Oslo?');
  const result = await createAgent({ model: mistral.model }).run({ answers: [] }, restored(failed));
  expect(result.outputOrThrow()).toBe('Done.');
  expect(mistral.requests[0].messages.map(({ role }: Wire) => role)).toEqual(['user', 'assistant', 'user']);
});

test("a result carries its call's provider metadata", async () => {
  const { model, requests } = await host('gateway', [oslo]);
  await createAgent({ model, ...withTools(weather().tool) }).run('Oslo?');
  expect(requests[1].prompt[2].content[0].providerOptions).toEqual({ anthropic: { caller: { type: 'direct' } } });
});

test("a reply that outlasts fetch's patience is streamed, and so are that model's later ones", async () => {
  const usual = getGlobalDispatcher();
  setGlobalDispatcher(new Agent({ headersTimeout: 500 }));
  onTestFinished(() => setGlobalDispatcher(usual));
  const slow: Reply = async ({ streamed, response, mock }) => {
    if (streamed)
      response
        .writeHead(200, { 'content-type': 'text/event-stream' })
        .end(await (await mock({ content: 'At last.' })).text());
  };
  const { url, requests } = await serve(slow, slow, slow);
  const agent = createAgent({ model: anthropic.model(url), ...withTools() });
  for (const prompt of ['Think.', 'Again.']) expect((await agent.run(prompt)).outputOrThrow()).toBe('At last.');
  expect(requests.map(({ stream }) => stream === true)).toEqual([false, true, true]);
});
