// An MCP server on stdio with no library behind it, so that it can misbehave. Its one argument is its pages of tools.
import { createInterface } from 'node:readline';

const plain = (name) => ({ name, inputSchema: { type: 'object' } });
const pages = JSON.parse(process.argv[2]).map((page) =>
  page.map((tool) => (typeof tool === 'string' ? plain(tool) : tool)),
);
const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
const text = (value) => ({ result: { content: [{ type: 'text', text: String(value) }] } });
const seen = { lists: 0, cancelled: [], waiting: [] };

const tools = {
  reply: (args) => args,
  pid: () => text(process.pid),
  env: () => ({ result: { content: [], structuredContent: { ...process.env } } }),
  seen: () => ({ result: { content: [], structuredContent: seen } }),
  large: ({ bytes }) => text('x'.repeat(bytes)),
  exit: () => process.exit(1),
  grow() {
    pages[0].push(plain('grown'));
    send({ method: 'notifications/tools/list_changed' });
    return text('grown');
  },
  wait(_, id, { progressToken }) {
    seen.waiting.push(id);
    send({ method: 'notifications/progress', params: { progressToken, progress: 1, total: 2, message: 'half' } });
  },
  release() {
    for (const id of seen.waiting) send({ id, ...text('released') });
    return text('ok');
  },
};

const methods = {
  initialize: ({ protocolVersion }) => ({
    result: {
      protocolVersion,
      capabilities: { tools: { listChanged: true } },
      serverInfo: { name: 'raw', version: '1' },
    },
  }),
  'tools/list'({ cursor = '0' } = {}) {
    seen.lists++;
    const next = process.env.ENDLESS ? 0 : Number(cursor) + 1;
    return { result: { tools: pages[cursor], ...(next < pages.length && { nextCursor: String(next) }) } };
  },
  'tools/call': ({ name, arguments: args, _meta }, id) =>
    Object.hasOwn(tools, name) ? tools[name](args, id, _meta) : text(name),
  'notifications/cancelled': ({ requestId }) => void seen.cancelled.push(requestId),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const answer = methods[method]?.(params, id);
  if (answer) send({ id, ...answer });
}
