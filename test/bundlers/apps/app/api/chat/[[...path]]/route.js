import { createAgent } from 'runchart';
import { chatHandler } from 'runchart/http';
import { mcp } from 'runchart/mcp';
import { sqliteStore } from 'runchart/sqlite';
import { modelAt } from '../../../../model.js';

const agent = createAgent({
  model: modelAt(process.env.MODEL_URL),
  store: sqliteStore(process.env.DATABASE),
  capabilities: [mcp({ id: 'shop', url: process.env.MCP_URL })],
});

const chat = chatHandler(agent, { authorize: () => ({ owner: 'ann' }), canAnswer: () => true });

export { chat as GET, chat as POST, chat as DELETE };
