// A service that all Runs share: the tool closes over it.
import { capability, createAgent, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { z } from 'zod';

function stockCapability(stock: ReadonlyMap<string, number>) {
  const count = tool({
    name: 'count_stock',
    description: 'How many of a product are in stock.',
    input: z.object({ product: z.string() }),
    idempotency: 'read-only',
    execute: ({ product }) => stock.get(product) ?? 0,
  });
  return capability({ id: 'stock', tools: [count] });
}

const agent = createAgent({
  model: functionModel(({ results: [count] }) =>
    count ? `${count.value} in stock.` : { calls: [{ tool: 'count_stock', args: { product: 'kettle' } }] },
  ),
  capabilities: [stockCapability(new Map([['kettle', 12]]))],
});

console.log((await agent.run('How many kettles are there?')).outputOrThrow());
