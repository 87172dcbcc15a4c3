import { capability, createAgent, type Store, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { z } from 'zod';

/** Three agents with scripted models, so that the example needs no key. Put a provider's model in their place. */
export function createAgents(store: Store, pay: (amount: number) => unknown) {
  const triage = createAgent({
    name: 'triage',
    store,
    instructions: 'Say which team should take this message.',
    output: z.object({ team: z.enum(['billing', 'support']) }),
    model: functionModel(({ messages }) => ({
      output: { team: /refund/i.test(JSON.stringify(messages.at(-1))) ? 'billing' : 'support' },
    })),
  });

  const refund = tool({
    name: 'refund',
    description: 'Pay an amount back to the customer.',
    input: z.object({ amount: z.number().positive() }),
    permission: 'ask',
    execute: ({ amount }) => pay(amount),
  });
  const billing = createAgent({
    name: 'billing',
    store,
    capabilities: [capability({ id: 'billing', tools: [refund] })],
    model: functionModel(({ results: [result] }) => {
      if (result === undefined) return { calls: [{ tool: 'refund', args: { amount: 40 } }] };
      return result.isError ? 'I could not refund that.' : 'Your refund is on its way.';
    }),
  });

  const support = createAgent({ name: 'support', store, model: functionModel(() => 'Try turning it off and on.') });
  return { triage, billing, support };
}
