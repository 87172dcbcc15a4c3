// What a call through runchart costs beyond the same call on the bare client. Run with: node bench/features/mcp.js
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node';
import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { capability, createAgent, tool } from 'runchart';
import { mcp } from 'runchart/mcp';
import { functionModel } from 'runchart/testing';
import { z } from 'zod';
import { cpuOf, median } from '../measure.js';
import { figure, printTable, verdict } from '../table.js';

const TARGET_MS = 1;
/** Calls that are timed, after as many again to warm up. */
const CALLS = 600;

function echoServer(tools) {
  const server = new McpServer({ name: 'echo', version: '1' });
  for (let index = 0; index < tools; index++) {
    const inputSchema = z.object({ text: z.string(), [`option${index}`]: z.number().optional() });
    server.registerTool(`echo${index}`, { inputSchema }, ({ text }) => ({ content: [{ type: 'text', text }] }));
  }
  return server;
}

function serveHttp(tools) {
  const sessions = new Map();
  const http = createServer(async (request, response) => {
    let transport = sessions.get(request.headers['mcp-session-id']);
    if (!transport) {
      const onsessioninitialized = (id) => sessions.set(id, transport);
      transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized });
      await echoServer(tools).connect(transport);
    }
    await transport.handleRequest(request, response);
  });
  http.listen(0, '127.0.0.1', () => process.send(`http://127.0.0.1:${http.address().port}`));
  process.on('disconnect', () => process.exit());
}

async function reach(kind, tools) {
  if (kind === 'stdio') {
    const config = { command: process.execPath, args: [import.meta.filename, kind, String(tools)] };
    return { config, transport: new StdioClientTransport(config) };
  }
  const child = fork(import.meta.filename, [kind, String(tools)]);
  const [url] = await once(child, 'message');
  return { config: { url, session: 'shared' }, transport: new StreamableHTTPClientTransport(new URL(url)), child };
}

async function measure(kind, tools, calls, bytes) {
  const { config, transport, child } = await reach(kind, tools);
  const args = { text: 'x'.repeat(bytes) };
  const client = new Client({ name: 'bare', version: '1' });
  await client.connect(transport);
  await client.listTools();
  const server = mcp({ id: 's', ...config });

  const echo = async (given) => (await client.callTool({ name: 'echo0', arguments: given })).content[0].text;
  async function bare() {
    for (let index = 0; index < calls; index++) if ((await echo(args)) !== args.text) throw new Error('Wrong result');
  }

  // One call a step, so each figure also holds a whole step of the Run and its scripted model.
  function running(source, permissions) {
    let left = 0;
    const model = functionModel(() => (left-- > 0 ? { calls: [{ tool: 's__echo0', args }] } : 'done'));
    const agent = createAgent({ model, capabilities: [source], permissions, limits: { requests: calls + 1 } });
    return async () => {
      left = calls;
      const result = await agent.run('Echo.');
      if (result.calls.filter(({ value }) => value === args.text).length !== calls) throw new Error('Wrong result');
    };
  }
  // A plain tool around the bare client shows how much of the cost is that step.
  const plain = tool({ name: 's__echo0', description: 'Echo.', input: { type: 'object' }, execute: echo });
  const works = [bare, running(capability({ id: 'plain', tools: [plain] })), running(server, { 'mcp/s/*': 'allow' })];

  const samples = new Map(works.map((work) => [work, { wall: [], cpu: [] }]));
  for (let round = -CALLS / calls; round < CALLS / calls; round++) {
    for (const [work, { wall, cpu }] of samples) {
      const start = performance.now();
      const used = await cpuOf(work);
      if (round < 0) continue;
      wall.push((performance.now() - start) / calls);
      cpu.push(used / calls);
    }
  }
  await Promise.all([client.close(), server.close()]);
  child?.disconnect();
  const [alone, stepped, within] = [...samples.values()].map(({ wall, cpu }) => ({
    wall: median(wall),
    cpu: median(cpu),
  }));
  const added = within.wall - alone.wall;
  const figures = [
    tools,
    calls,
    bytes,
    alone.wall,
    within.wall,
    added,
    within.cpu - alone.cpu,
    stepped.cpu - alone.cpu,
  ].map(figure);
  return [kind, ...figures, verdict(added < TARGET_MS)];
}

const [role, count] = process.argv.slice(2);
if (role === 'stdio') await echoServer(Number(count)).connect(new StdioServerTransport());
else if (role === 'http') serveHttp(Number(count));
else {
  const rows = [];
  for (const kind of ['stdio', 'http'])
    rows.push(await measure(kind, 20, 20, 1000), await measure(kind, 200, 200, 10_000));
  printTable(
    [
      'Transport',
      'Tools',
      'Calls a Run',
      'Bytes',
      'Bare client, ms a call',
      'runchart',
      'Added',
      'Added CPU',
      'The same for a plain tool',
      'Under 1 ms',
    ],
    rows,
  );
}
