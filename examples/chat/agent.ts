import { setTimeout as sleep } from 'node:timers/promises';
import { type Agent, askUser, capability, createAgent, memoryStore, tool } from 'runchart';
import { functionModel, type Reply, type ScriptedRequest } from 'runchart/testing';
import { z } from 'zod';

async function* slowly(text: string): AsyncGenerator<Reply> {
  for (const word of text.split(/(?<= )/)) {
    await sleep(40);
    yield word;
  }
}

/** Stands in for a real model, so that the example runs offline. */
function reply({ messages, results }: ScriptedRequest): Reply | AsyncIterable<Reply> {
  const last = messages.at(-1);
  const result = results.at(-1);
  if (last?.role === 'tool' && result)
    return slowly(result.isError ? 'That did not go through.' : `Done: ${result.value}.`);

  const said = JSON.stringify(last?.content).toLowerCase();
  if (said.includes('refund')) {
    return {
      reasoning: 'A refund needs a manager.',
      calls: [{ tool: 'refund', args: { order: 'A-17', amount: 120 } }],
    };
  }
  if (said.includes('cancel')) return { calls: [{ tool: 'cancel_order', args: { order: 'A-18' } }] };
  if (said.includes('deliver')) {
    return { calls: [{ tool: 'ask_user', args: { question: 'Which day suits you?', choices: ['Monday', 'Friday'] } }] };
  }
  if (said.includes('terms')) return slowly('These are our terms, and they are long. '.repeat(200));
  return slowly('Ask me to cancel an order, for a refund, for a delivery day, or to read out our terms.');
}

/** `ledger` gets a line for each thing that the tools really did. */
export function shopAgent(ledger: string[]): Agent {
  const record = (line: string): string => {
    ledger.push(line);
    return line;
  };
  const cancelOrder = tool({
    name: 'cancel_order',
    description: 'Cancel an order that has not shipped.',
    input: z.object({ order: z.string() }),
    permission: 'ask',
    effectKey: ({ order }) => order,
    execute: ({ order }) => record(`cancelled ${order}`),
  });
  const refund = tool({
    name: 'refund',
    description: 'Pay money back for an order.',
    input: z.object({ order: z.string(), amount: z.number().positive() }),
    permission: 'ask',
    effectKey: ({ order }) => order,
    execute: ({ order, amount }) => record(`refunded ${amount} for ${order}`),
  });
  return createAgent({
    name: 'shop',
    model: functionModel(reply),
    capabilities: [capability({ id: 'orders', tools: [cancelOrder, refund, askUser] })],
    store: memoryStore(),
  });
}
