// A service that depends on who is asking: `forRun` picks it, and builds this Run's tools around it.
import { capability, createAgent, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { z } from 'zod';

const ordersByTenant = new Map([
  ['north', ['N-1', 'N-2']],
  ['south', ['S-1']],
]);

// Outside `forRun`, so that it is converted to JSON Schema once. It has no tenant: the model cannot choose one.
const input = z.object({});
// A program with one kind of identity declares its type through `Register` instead.
const identity = z.object({ tenant: z.string() });

const orders = capability({
  id: 'orders',
  forRun({ deps }) {
    const own = ordersByTenant.get(identity.parse(deps.identity).tenant) ?? [];
    const list = tool({
      name: 'list_orders',
      description: 'List the open orders.',
      input,
      idempotency: 'read-only',
      execute: () => own,
    });
    return { tools: [list] };
  },
});

const agent = createAgent({
  model: functionModel(({ results: [list] }) => (list ? `Open: ${list.value}` : { calls: [{ tool: 'list_orders' }] })),
  capabilities: [orders],
});

const runs = ['north', 'south'].map((tenant) => agent.run('What is open?', { bindings: { identity: { tenant } } }));
for (const result of await Promise.all(runs)) console.log(result.outputOrThrow());
