import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, Server } from '@modelcontextprotocol/server';
import { expect, onTestFinished, test, vi } from 'vitest';
import { calling, raw, server } from './harness.ts';
import { listen } from './http-server.ts';

const plain = (name: string, more = {}) => ({ name, inputSchema: { type: 'object', ...more } });

/** The official server at 2026-07-28, with this function for its pages. */
async function modern(page: (cursor: string | undefined) => object, before?: Parameters<typeof listen>[0]) {
  const handler = toNodeHandler(
    createMcpHandler(() => {
      const made = new Server({ name: 'modern', version: '1' }, { capabilities: { tools: {} } });
      made.setRequestHandler('tools/list', ({ params }) => page(params?.cursor) as never);
      made.setRequestHandler('tools/call', () => ({ content: [] }));
      return made;
    }),
  );
  const { url } = await listen(
    async (request, response) => (await before?.(request, response)) || handler(request, response),
  );
  return server({ id: 's', url, protocolVersion: '2026-07-28', session: 'shared' });
}

async function offered(capability: ReturnType<typeof server>) {
  const { agent, toolsAt } = calling([], { capabilities: [capability] });
  const { warnings } = await agent.run('go');
  return { names: toolsAt(0), warnings };
}

test.each([
  [
    'leads to the next page',
    (cursor?: string) => (cursor === '' ? { tools: [plain('b')] } : { tools: [plain('a')], nextCursor: '' }),
  ],
  [
    'stands for the end',
    (cursor?: string) => (cursor ? { tools: [plain('b')], nextCursor: '' } : { tools: [plain('a')], nextCursor: 'b' }),
  ],
])('an empty cursor that %s loses no tool and repeats none', async (_, page) => {
  expect(await offered(await modern(page))).toEqual({ names: ['s__a', 's__b'], warnings: [] });
});

test('a list is kept for the shortest ttlMs of its pages, and then read again', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  let name = 'old';
  const remote = await modern((cursor) =>
    cursor ? { tools: [], ttlMs: 90_000 } : { tools: [plain(name)], nextCursor: 'more', ttlMs: 60_000 },
  );
  await offered(remote);
  name = 'new';
  vi.advanceTimersByTime(59_999);
  expect((await offered(remote)).names).toEqual(['s__old']);
  vi.advanceTimersByTime(1);
  expect((await offered(remote)).names).toEqual(['s__new']);
});

test('a list with a ttlMs of 0 is read before every step', async () => {
  let lists = 0;
  const remote = await modern(() => ({ tools: [plain(`v${++lists}`)], ttlMs: 0 }));
  const { agent, toolsAt } = calling([[['s__v1']]], { capabilities: [remote] });
  await agent.run('go');
  expect([toolsAt(0), toolsAt(1)]).toEqual([['s__v1'], ['s__v2']]);
});

const marked = (name: unknown, type = 'string') => ({ type, 'x-mcp-header': name });
const ILLEGAL = [
  plain('empty', { properties: { a: marked('') } }),
  plain('spaced', { properties: { a: marked('My Region') } }),
  plain('broken', { properties: { a: marked('A\n') } }),
  plain('numeric', { properties: { a: marked(1) } }),
  plain('float', { properties: { a: marked('A', 'number') } }),
  plain('twice', { properties: { a: marked('Region'), b: marked('REGION') } }),
  plain('item', { properties: { a: { type: 'array', items: marked('A') } } }),
  plain('branch', { properties: { a: { anyOf: [{ properties: { b: marked('A') } }] } } }),
  plain('defined', { $defs: { default: marked('A') } }),
];

test('over HTTP a tool with an illegal x-mcp-header is left out by name, and a legal one sends its header', async () => {
  const legal = plain('legal', {
    properties: {
      at: { type: 'object', properties: { region: marked('Region') }, default: { 'x-mcp-header': '' } },
      'x-mcp-header': { type: 'string' },
    },
  });
  const sent: unknown[] = [];
  const remote = await modern(
    () => ({ tools: [...ILLEGAL, legal], ttlMs: 60_000 }),
    ({ headers }) => void sent.push(headers['mcp-param-region']),
  );
  const { agent, toolsAt } = calling([[['s__legal', { at: { region: 'eu' } }]]], { capabilities: [remote] });
  const { warnings } = await agent.run('go');
  expect([toolsAt(0), sent.at(-1)]).toEqual([['s__legal'], 'eu']);
  expect(warnings).toEqual(ILLEGAL.map(({ name }) => expect.stringMatching(`"${name}".*x-mcp-header`)));
});

test('on stdio, which has no headers, such a tool is offered', async () => {
  expect((await offered(raw([ILLEGAL.slice(0, 1)]))).names).toEqual(['s__empty']);
});

test('a call that is refused for its headers has failed, and a fresh list is read again', async () => {
  let lists = 0;
  const remote = await modern(
    () => ({ tools: [plain(`v${++lists}`)], ttlMs: 60_000 }),
    ({ headers }) => {
      if (headers['mcp-method'] === 'tools/call') headers['mcp-name'] = 'another';
    },
  );
  const { agent, toolsAt } = calling([[['s__v1']]], { capabilities: [remote] });
  const { calls } = await agent.run('go');
  expect([calls[0]?.outcome, toolsAt(1)]).toEqual(['failed', ['s__v2']]);
});
