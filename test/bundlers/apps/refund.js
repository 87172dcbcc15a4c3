// An agent that needs everything that the core loads on demand: the JSON Schema validator, the price list, tool search
// and the parser of partial output.
import { capability, createAgent, tool } from 'runchart';
import { modelAt } from './model.js';

const refund = tool({
  name: 'refund',
  description: 'Refunds an order.',
  input: { type: 'object', properties: { amount: { type: 'number', multipleOf: 0.01 } }, required: ['amount'] },
  permission: 'ask',
  execute: ({ amount }) => `Refunded ${amount}.`,
});

export const refundAgent = (modelUrl, { store, capabilities = [] } = {}) =>
  createAgent({
    model: modelAt(modelUrl),
    store,
    capabilities: [capability({ id: 'billing', deferred: true, tools: [refund] }), ...capabilities],
    output: { type: 'object', properties: { note: { type: 'string' } }, required: ['note'] },
    prices: 'list',
    limits: { cost: 1 },
  });

export async function approve(agent, pending, options) {
  const run = agent.stream({ answers: pending.map(({ id }) => ({ type: 'approve', id })) }, options);
  const partials = [];
  for await (const event of run) if (event.type === 'output-delta') partials.push(event.partial);
  const { status, error, calls, output, usage } = await run.result;
  return { status, error, calls, output, usage, partials };
}
