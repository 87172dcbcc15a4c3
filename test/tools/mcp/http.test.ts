import type { ServerResponse } from 'node:http';
import { createRequire } from 'node:module';
import { gzipSync } from 'node:zlib';
import { Client } from '@modelcontextprotocol/client';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, InMemoryTransport, inputRequired, McpServer, Server } from '@modelcontextprotocol/server';
import { functionModel } from 'runchart/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { calling, server } from './harness.ts';
import { listen, withSessions } from './http-server.ts';

const text = (value: unknown) => ({ content: [{ type: 'text' as const, text: String(value) }] });
const FORM = {
  message: 'Name?',
  requestedSchema: { type: 'object', properties: { name: { type: 'string' } } },
} as const;

function official(act: () => unknown = () => 'acted'): McpServer {
  const made = new McpServer({ name: 'test', version: '1' });
  made.registerTool('act', {}, async () => text(await act()));
  made.registerTool('grow', {}, () => text(Boolean(made.registerTool('grown', {}, () => text('new')))));
  made.registerTool('ask', {}, async (ctx) => text((await ctx.mcpReq.elicitInput(FORM)).content?.name));
  return made;
}

const outcomes = ({ calls }: { calls: readonly { outcome: string }[] }) => calls.map(({ outcome }) => outcome);

describe('sessions', () => {
  test("a server is told the package's name and version", async () => {
    const made = official();
    const { url } = await withSessions(() => made);
    await calling([], { capabilities: [server({ id: 's', url })] }).agent.run('go');
    const { version } = createRequire(import.meta.url)('../../../package.json');
    expect(made.server.getClientVersion()).toEqual({ name: 'runchart', version });
  });

  test('concurrent Runs each have their own headers and session, which ends with the Run', async () => {
    const { url, log, sessions } = await withSessions(official);
    const headers = vi.fn(async ({ deps }) => ({ authorization: `token-of-${deps.identity}` }));
    const { agent } = calling([[['s__act']], [['s__act']]], { capabilities: [server({ id: 's', url, headers })] });
    const tenants = ['a', 'b', 'c'];
    const results = await Promise.all(tenants.map((identity) => agent.run('go', { bindings: { identity } })));
    expect(results.flatMap(outcomes)).toEqual(Array(6).fill('ok'));
    expect(headers).toHaveBeenCalledTimes(3);
    const pairs = new Set(log.filter(({ session }) => session).map(({ session, token }) => `${token} ${session}`));
    expect([...pairs].map((pair) => pair.split(' ')[0]).sort()).toEqual(tenants.map((name) => `token-of-${name}`));
    expect(new Set([...pairs].map((pair) => pair.split(' ')[1])).size).toBe(3);
    expect(sessions.size).toBe(0);
    expect(JSON.stringify(results)).not.toContain('token-of');
  });

  test('a recovery computes no headers and opens no session again', async () => {
    const { url, count } = await withSessions(official);
    const headers = vi.fn(() => ({}));
    const script = vi
      .fn(() => 'done')
      .mockImplementationOnce(() => {
        throw Object.assign(new Error('Overloaded'), { isRetryable: true });
      });
    const { agent } = calling([], {
      model: functionModel(script),
      recovery: { baseDelayMs: 1 },
      capabilities: [server({ id: 's', url, headers })],
    });
    expect((await agent.run('go')).output).toBe('done');
    expect([script.mock.calls.length, headers.mock.calls.length, count('initialize')]).toEqual([2, 1, 1]);
  });

  test.each([
    [undefined, 2],
    ['shared', 1],
  ] as const)('with fixed headers and session: %s, two Runs open %i', async (session, opened) => {
    const { url, count, log, sessions } = await withSessions(official);
    const remote = server({ id: 's', url, session, headers: { authorization: 'fixed' } });
    const { agent } = calling([[['s__act']]], { capabilities: [remote] });
    await Promise.all([agent.run('go'), agent.run('go')]);
    await remote.close();
    expect([count('initialize'), sessions.size]).toEqual([opened, 0]);
    expect(new Set(log.map(({ token }) => token))).toEqual(new Set(['fixed']));
  });

  test('a refused token fails the Run, and is not in the error although the server repeats it', async () => {
    const { url } = await listen((request, response) => response.writeHead(401).end(request.headers.authorization));
    const { error } = await calling([], {
      capabilities: [server({ id: 's', url, headers: { authorization: 'hunter2' } })],
    }).agent.run('go');
    expect(error?.message).toMatch(/'s' cannot be used: it answered with HTTP status 401\. Check/);
    expect(error?.cause).toBeUndefined();
  });

  test('calls that meet a forgotten session are sent again on one new session, and each runs once', async () => {
    const act = vi.fn();
    const remote = await withSessions(
      () => official(act),
      (method) => void (method === 'tools/call' && remote.count('initialize') === 1 && remote.sessions.clear()),
    );
    const { agent } = calling([[1, 2, 3].map((n) => ['s__act', { n }])], {
      capabilities: [server({ id: 's', url: remote.url })],
    });
    expect(outcomes(await agent.run('go'))).toEqual(['ok', 'ok', 'ok']);
    expect([act.mock.calls.length, remote.count('initialize')]).toEqual([3, 2]);
  });
});

describe('failures', () => {
  test.each([401, 403, 405, 413, 415])('HTTP %i, which comes before a call is read, ends it failed', async (status) => {
    const { url, count } = await withSessions(
      official,
      (method, response) => method === 'tools/call' && response.writeHead(status).end(),
    );
    const result = await calling([[['s__act']]], { capabilities: [server({ id: 's', url })] }).agent.run('go');
    expect([outcomes(result), count('tools/call')]).toEqual([['failed'], 1]);
  });

  test.each([303, 400, 402, 404, 408, 409, 410, 422, 424, 429, 499, 502])(
    'a server that acts and then answers HTTP %i leaves the call unknown, and acts once',
    async (status) => {
      const act = vi.fn((response: ServerResponse) => response.writeHead(status).end());
      const { url } = await withSessions(official, (method, response) => method === 'tools/call' && act(response));
      const { agent, seen } = calling([[['s__act']]], { capabilities: [server({ id: 's', url })] });
      expect([outcomes(await agent.run('go')), act.mock.calls.length]).toEqual([['unknown'], 1]);
      expect(seen()[0]).not.toContain('did not run');
    },
  );

  test.each([400, 404])('a server that has begun to answer every request with %i did not run it', async (status) => {
    const remote = await withSessions(
      official,
      (_, response) => remote.count('tools/call') > 0 && response.writeHead(status).end(),
    );
    const { agent } = calling([[['s__act']]], { capabilities: [server({ id: 's', url: remote.url })] });
    expect(outcomes(await agent.run('go'))).toEqual(['failed']);
  });

  test('a tool that ran, and whose result the official server refuses to send, is unknown', async () => {
    const { url } = await withSessions(() => {
      const made = official();
      made.registerTool('malformed', {}, () => ({ content: [{ type: 'text' }] }) as never);
      made.registerTool('untyped', { outputSchema: z.object({ n: z.number() }) }, () => text('paid'));
      return made;
    });
    const { agent } = calling([[['s__malformed'], ['s__untyped']]], { capabilities: [server({ id: 's', url })] });
    expect(outcomes(await agent.run('go'))).toEqual(['unknown', 'unknown']);
  });

  test('a response that ends with no answer leaves the call unknown, and it is not sent again', async () => {
    const { url, count } = await withSessions(
      official,
      (method, response) =>
        method === 'tools/call' && response.writeHead(200, { 'content-type': 'text/event-stream' }).end(),
    );
    const result = await calling([[['s__act']]], { capabilities: [server({ id: 's', url })] }).agent.run('go');
    expect([outcomes(result), count('tools/call')]).toEqual([['unknown'], 1]);
  });

  test('a server that dies in a call leaves it unknown; the next call certainly fails, and the Run goes on', async () => {
    const remote = await withSessions(
      () => official(() => new Promise(() => remote.stop())),
      // With no idle socket to be reset, the second call meets a closed port.
      (_, response) => void response.setHeader('connection', 'close'),
    );
    const { agent, seen } = calling([[['s__act']], [['s__grow']]], {
      capabilities: [server({ id: 's', url: remote.url })],
    });
    const result = await agent.run('go');
    expect([result.status, ...outcomes(result)]).toEqual(['completed', 'unknown', 'failed']);
    expect(seen()[1]).toMatch(/did not run/);
  });

  const chunk = Buffer.alloc(2 ** 20, ' ');
  const json = { 'content-type': 'application/json' };
  function endless(response: ServerResponse): void {
    response.writeHead(200, json).write(chunk);
    response.on('drain', () => response.write(chunk));
  }
  function compressed(response: ServerResponse): void {
    const body = Buffer.concat(Array(65).fill(gzipSync(chunk)));
    response.writeHead(200, { ...json, 'content-encoding': 'gzip', 'content-length': body.length }).end(body);
  }

  test.each([
    ['has no end', endless],
    ['states a small size and inflates', compressed],
  ])('a response that %s is given up at the size limit', async (_, respond) => {
    const { url } = await withSessions(official, (method, response) => {
      if (method === 'tools/call') respond(response);
      return method === 'tools/call';
    });
    const { calls } = await calling([[['s__act']]], { capabilities: [server({ id: 's', url })] }).agent.run('go');
    expect(calls[0]).toMatchObject({ outcome: 'unknown', error: { message: expect.stringContaining('64 MiB') } });
  });
});

test.each([true, false])('a changed list is there at the next step (the server has a stream: %s)', async (streams) => {
  const { url } = await withSessions(
    official,
    (method, response) => !streams && method === 'GET' && response.writeHead(405).end(),
  );
  const { agent } = calling([[['s__act']], [['s__act']], [['s__grow']], [['s__grown']]], {
    capabilities: [server({ id: 's', url })],
  });
  expect((await agent.run('go')).calls[3]?.value).toBe('new');
});

test('a change that was made while the stream was down is seen once it is back', async () => {
  const made = official();
  const streams: ServerResponse[] = [];
  const { url, count } = await withSessions(
    () => made,
    (method, response) =>
      method === 'GET' &&
      streams.push(response.writeHead(200, { 'content-type': 'text/event-stream' })) &&
      (response.write('retry: 1\n\n') || true),
  );
  const { agent, model } = calling([], { capabilities: [server({ id: 's', url, session: 'shared' })] });
  await vi.waitFor(async () => {
    const lists = count('tools/list');
    await agent.run('go');
    expect(count('tools/list')).toBe(lists);
  }, 30_000);
  made.registerTool('unheard', {}, () => text('new'));
  streams[0]?.end();
  await vi.waitFor(() => expect(streams).toHaveLength(2), 30_000);
  await vi.waitFor(async () => {
    await agent.run('go');
    expect(model.requests.at(-1)?.tools.map(({ name }) => name)).toContain('s__unheard');
  }, 30_000);
});

test('a 2026-07-28 server with one bad tool keeps the others, and its changes are seen', async () => {
  const tools = [
    { name: 'bad', inputSchema: { type: 'string' } },
    { name: 'grow', inputSchema: { type: 'object' } },
  ];
  const handler = createMcpHandler(() => {
    const made = new Server({ name: 'modern', version: '1' }, { capabilities: { tools: { listChanged: true } } });
    made.setRequestHandler('tools/list', () => ({ tools }) as never);
    made.setRequestHandler('tools/call', () => {
      tools.push({ name: 'grown', inputSchema: { type: 'object' } });
      handler.notify.toolsChanged();
      return text('grown');
    });
    return made;
  });
  const { url } = await listen(toNodeHandler(handler));
  const { agent, toolsAt } = calling([[['s__grow']]], {
    capabilities: [server({ id: 's', url, protocolVersion: '2026-07-28' })],
  });
  const { warnings } = await agent.run('go');
  expect([toolsAt(0), toolsAt(1)]).toEqual([['s__grow'], ['s__grow', 's__grown']]);
  expect(warnings).toEqual([expect.stringContaining('"bad"')]);
});

describe('elicitation', () => {
  test('reaches the host with the dependencies of the Run that caused it', async () => {
    const { url } = await withSessions(official);
    const remote = server({
      id: 's',
      url,
      onElicit: ({ message }, { deps }) => ({ action: 'accept', content: { name: `${message} ${deps.identity}` } }),
    });
    const { agent } = calling([[['s__ask']]], { capabilities: [remote] });
    const results = await Promise.all(['a', 'b'].map((identity) => agent.run('go', { bindings: { identity } })));
    expect(results.map(({ calls }) => calls[0]?.value)).toEqual(['Name? a', 'Name? b']);
  });

  test('keeps what the host throws from the server and the model', async () => {
    const { url } = await withSessions(official);
    const remote = server({ id: 's', url, onElicit: () => Promise.reject(new Error('hunter2')) });
    const { agent, seen } = calling([[['s__ask']]], { capabilities: [remote] });
    expect(outcomes(await agent.run('go'))).toEqual(['unknown']);
    expect(seen()[0]).toMatch(/The host could not answer\.$/m);
  });
});

test.each([
  ['speaks only 2026-07-28', 'reject', undefined],
  ['is pinned to 2026-07-28', 'stateless', '2026-07-28'],
] as const)('a server that %s lists, asks and answers', async (_, legacy, protocolVersion) => {
  function modern(): McpServer {
    const made = new McpServer({ name: 'modern', version: '1' });
    made.registerTool('ask', {}, ({ mcpReq: { inputResponses } }) =>
      inputResponses
        ? text(JSON.stringify(inputResponses))
        : inputRequired({ inputRequests: { who: inputRequired.elicit(FORM) } }),
    );
    return made;
  }
  const { url } = await listen(toNodeHandler(createMcpHandler(modern, { legacy })));
  const remote = server({
    id: 's',
    url,
    protocolVersion,
    onElicit: () => ({ action: 'accept', content: { name: 'x' } }),
  });
  const { calls } = await calling([[['s__ask']]], { capabilities: [remote] }).agent.run('go');
  expect(JSON.parse(calls[0]?.value as string)).toEqual({ who: { action: 'accept', content: { name: 'x' } } });
});

test("the host's own client keeps its handlers and its connection", async () => {
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client({ name: 'host', version: '1' });
  const heard = vi.fn();
  client.setNotificationHandler('notifications/tools/list_changed', heard);
  await Promise.all([official().connect(far), client.connect(near)]);
  onTestFinished(() => client.close());
  const borrowed = server({ id: 's', client });
  const { calls } = await calling([[['s__grow']], [['s__grown']]], { capabilities: [borrowed] }).agent.run('go');
  expect(calls[1]?.value).toBe('new');
  await borrowed.close();
  expect(heard).toHaveBeenCalledOnce();
  expect(await client.callTool({ name: 'act' })).toEqual(text('acted'));
});

test('a tool that acts and then throws is not run again without asking', async () => {
  const charge = vi.fn(() => Promise.reject(new Error('socket hang up')));
  const { url } = await withSessions(() => official(charge));
  const { agent, seen } = calling([[['s__act']], [['s__act']]], { capabilities: [server({ id: 's', url })] });
  const { status, unknown } = await agent.run('go');
  expect([status, unknown.length, charge.mock.calls.length]).toEqual(['suspended', 1, 1]);
  expect(seen()[0]).toContain('socket hang up');
});
