import { createAgent } from 'runchart';
import { mcp } from 'runchart/mcp';
import { functionModel } from 'runchart/testing';

const server = mcp({ id: 'shop', command: process.execPath, args: process.argv.slice(2) });

createAgent({
  model: functionModel(({ step }) => (step === 0 ? { calls: [{ tool: 'shop__look', args: {} }] } : 'Done.')),
  capabilities: [server],
  permissions: { 'mcp/shop/look': 'allow' },
})
  .run('Look.')
  .then(({ calls }) => console.log(JSON.stringify(calls)))
  .finally(() => server.close());
