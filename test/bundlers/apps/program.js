// A command for esbuild. It has no top-level `await`, which CommonJS lacks.
import { mcp } from 'runchart/mcp';
import { sqliteStore } from 'runchart/sqlite';
import { approve, refundAgent } from './refund.js';

async function main([command, pending]) {
  const store = sqliteStore(process.env.DATABASE);
  const shop = mcp({ id: 'shop', url: process.env.MCP_URL });
  const agent = refundAgent(process.env.MODEL_URL, { store, capabilities: [shop] });
  const thread = { threadId: 'order' };
  try {
    return await (command === 'start' ? agent.run('Refund it.', thread) : approve(agent, JSON.parse(pending), thread));
  } finally {
    await Promise.all([shop.close(), store.close()]);
  }
}

main(process.argv.slice(2)).then((result) => console.log(JSON.stringify(result)));
