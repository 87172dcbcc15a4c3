import { type Store, type ToolContext, tool } from 'runchart';
import { z } from 'zod';
import { agentWith, calls } from '../support/agents.ts';

type Body = (ctx: ToolContext, did: (what: string, value?: unknown) => () => unknown) => unknown;

/** An agent that calls `order` once. `log` is the outside world: whatever `did` gives is entered there when it runs. */
export function ordering(body: Body, store?: Store, options: object = {}, config: object = {}) {
  const log: string[] = [];
  const did = (what: string, value?: unknown) => () => {
    log.push(what);
    if (value instanceof Error) throw value;
    return value;
  };
  const order = tool({
    name: 'order',
    description: 'Places an order.',
    input: z.object({}),
    idempotency: 'steps',
    execute: (_, ctx) => body(ctx, did),
    ...options,
  });
  return {
    log,
    order,
    agent: agentWith([order], [calls('order')], { store, recovery: { baseDelayMs: 1 }, ...config }),
  };
}

/** Charges, asks, and ships. */
export const chargeAskShip: Body = async (ctx, did) => {
  const charge = await ctx.step('charge', did('charge', { id: 'ch_1' }), { undo: did('refund') });
  await ctx.ask('ok', { reason: 'Ship it?', details: { charge } });
  await ctx.step('ship', did('ship'));
  return charge;
};
