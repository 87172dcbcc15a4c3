import { mcp } from 'runchart/mcp';
import { afterAll, expect, test } from 'vitest';
import { calling, raw, rawConfig } from './harness.ts';

const outputSchema = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
const servers = {
  plain: mcp(rawConfig([['reply', 'large']])),
  typed: mcp(rawConfig([[{ name: 'reply', inputSchema: { type: 'object' }, outputSchema }]])),
};
afterAll(() => Promise.all(Object.values(servers).map((each) => each.close())));

/** Has the server answer a call with this JSON-RPC response. */
async function answered(response: object, server = servers.plain) {
  const { agent, seen } = calling([[['s__reply', response]]], { capabilities: [server] });
  const { calls } = await agent.run('go');
  return { ...calls[0], seen: seen()[0] };
}

const text = (value: string) => ({ type: 'text', text: value });
const data = Buffer.from('the bytes of a screenshot').toString('base64');
const image = { type: 'image', mimeType: 'image/png', data };

test('a screenshot reaches the model as an image, and never as base64 text', async () => {
  const { seen } = await answered({
    result: { content: [text('Look'), image], structuredContent: { width: 3, png: data } },
  });
  expect(seen).toMatchObject([text('Look'), { mediaType: 'image/png', data }, text('{"width":3,"png":"[attached]"}')]);
});

test('resources are text or files, and media that no model takes is a note', async () => {
  const content = [
    { type: 'resource', resource: { uri: 'file:///a', text: 'A' } },
    { type: 'resource_link', uri: 'file:///b', name: 'B' },
    { type: 'audio', mimeType: '', data },
  ];
  const { seen } = await answered({ result: { content } });
  expect(seen).toMatch(
    /^\[The resource file:\/\/\/a\]\nA\n\[Link to the resource file:\/\/\/b\] B\n.*do not take that type/,
  );
});

test.each([
  ['spelt out in the text', [text('{ "n": 1 }')], { n: 1 }, { n: 1 }],
  ['alone', [], { n: 1 }, { n: 1 }],
  ['a wrapper of the text', [text('hello')], { result: 'hello' }, 'hello'],
  ['beside a summary', [text('One found.')], { n: 1 }, 'One found.\n{"n":1}'],
])('a structured result that is %s reaches the model once, and the host whole', async (_, content, value, seen) => {
  expect(await answered({ result: { content, structuredContent: value } })).toMatchObject({ value, seen });
});

test('isError from a tool that acts is an unknown call whose text reaches the model', async () => {
  const call = await answered({ result: { content: [text('No such order.')], isError: true } }, servers.typed);
  expect(call).toMatchObject({ outcome: 'unknown', seen: expect.stringContaining('No such order.') });
});

test.each([
  [{ idempotency: 'read-only' }, 'No such order.', 'failed'],
  [{ errors: 'failed' }, 'No such order.', 'failed'],
  [{ errors: 'failed' }, 'Output validation error: no n', 'unknown'],
  [{}, 'Input validation error: Invalid arguments for tool reply: no n', 'failed'],
  [{}, 'MCP error -32602: Tool reply not found', 'failed'],
] as const)('isError under %j with %j ends %s', async (toolOptions, words, outcome) => {
  const call = await answered({ result: { content: [text(words)], isError: true } }, raw([['reply']], { toolOptions }));
  expect(call).toMatchObject({ outcome, seen: expect.stringContaining(words) });
});

test('a long error is cut like a result', async () => {
  const { seen } = await answered({ result: { content: [text('x'.repeat(200_000))], isError: true } });
  expect(Buffer.byteLength(seen as string)).toBeLessThanOrEqual(65_536);
  expect(seen).toMatch(/^The outcome of this call is unknown/);
});

test('a tool that ran is no failure for missing its output schema', async () => {
  const call = await answered({ result: { content: [], structuredContent: { n: 'one' } } }, servers.typed);
  expect(call).toMatchObject({ outcome: 'ok', value: { n: 'one' } });
});

test.each([
  [-32601, 'plain', 'failed'],
  [-32602, 'plain', 'failed'],
  [-32602, 'typed', 'unknown'],
  [-32603, 'plain', 'unknown'],
] as const)('the JSON-RPC error %i from a %s tool ends %s', async (code, server, outcome) => {
  const call = await answered({ error: { code, message: 'Its own words', data: { status: 404 } } }, servers[server]);
  expect(call.outcome).toBe(outcome);
  expect(String(call.seen).includes('Its own words')).toBe(outcome === 'failed');
});

test('text past the limit of the client is cut with a mark, and the host gets all of it', async () => {
  const bytes = 11 * 2 ** 20;
  const { agent, seen } = calling([[['s__large', { bytes }]]], { capabilities: [servers.plain] });
  const { calls } = await agent.run('go');
  expect(calls[0]?.value).toHaveLength(bytes);
  expect(Buffer.byteLength(seen()[0] as string)).toBeLessThanOrEqual(65_536);
  expect(seen()[0]).toMatch(/\[.*(cut|truncated).*\]/i);
});

test('oversized JSON is cut with a mark', async () => {
  const rows = Array.from({ length: 20_000 }, (_, index) => ({ index }));
  const { value, seen } = await answered({ result: { content: [], structuredContent: { rows } } });
  expect(value).toEqual({ rows });
  expect(Buffer.byteLength(seen as string)).toBeLessThanOrEqual(65_536);
  expect(seen).toMatch(/\[.*(cut|truncated).*\]/i);
});
