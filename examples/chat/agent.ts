import { setTimeout as sleep } from 'node:timers/promises';
import { type Agent, type AgentConfig, askUser, capability, createAgent, memoryStore, tool } from 'runchart';
import { functionModel, type Reply, type ScriptedRequest } from 'runchart/testing';
import { z } from 'zod';

async function* slowly(text: string, ...calls: { tool: string; args: object }[]): AsyncGenerator<Reply> {
  for (const word of text.split(/(?<= )/)) {
    await sleep(40);
    yield word;
  }
  yield { calls };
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
  if (said.includes('broken'))
    return slowly('I am sorry to hear that. I will send you a new one now.', {
      tool: 'replace_item',
      args: { order: 'A-19' },
    });
  if (said.includes('deliver')) {
    return { calls: [{ tool: 'ask_user', args: { question: 'Which day suits you?', choices: ['Monday', 'Friday'] } }] };
  }
  if (said.includes('terms')) return slowly('These are our terms, and they are long. '.repeat(200));
  return slowly(
    'Ask me to cancel an order, for a refund, about a broken item, for a delivery day, or to read out our terms.',
  );
}

/** `ledger` gets a line for each thing that the tools really did. Pass `config` for a real model or store. */
export function shopAgent(
  ledger: Pick<string[], 'push'>,
  config?: Partial<Pick<AgentConfig, 'model' | 'store'>>,
): Agent {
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
  const replaceItem = tool({
    name: 'replace_item',
    description: 'Send a replacement for a broken item.',
    input: z.object({ order: z.string() }),
    effectKey: ({ order }) => order,
    async execute({ order }, ctx) {
      for (const message of ['Finding one in the warehouse…', 'Booking the carrier…']) {
        ctx.progress({ message });
        await sleep(1500);
      }
      return record(`replaced ${order}`);
    },
  });
  return createAgent({
    name: 'shop',
    model: functionModel(reply),
    capabilities: [capability({ id: 'orders', tools: [cancelOrder, refund, replaceItem, askUser] })],
    store: memoryStore(),
    ...config,
  });
}
