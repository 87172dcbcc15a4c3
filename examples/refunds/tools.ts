import { capability, type Plugin, plugin, type ToolContext, ToolError, tool } from 'runchart';
import { z } from 'zod';
import { orderTool } from './order.ts';
import type { Order, Services, Shop } from './services.ts';

const orderId = z.string().describe('The order number, such as A-1001.');

const refundInput = z.object({ orderId, amount: z.number().positive().multipleOf(0.01) });

function orderTools(shop: Plugin<Shop>) {
  async function ownOrder(id: string, { deps }: ToolContext): Promise<Order> {
    const order = await deps.plugins.require(shop).order(id);
    // Another customer's order looks like one that does not exist.
    if (order?.customer !== deps.identity.customer) throw new ToolError(`This customer has no order ${id}.`);
    return order;
  }

  const lookUpOrder = tool({
    name: 'look_up_order',
    description: "Look up one of the customer's orders.",
    input: z.object({ orderId }),
    idempotency: 'read-only',
    managed: { id: 'orders/look-up', effects: 'read' },
    async execute(args, ctx) {
      const { id, item, total, refunded } = await ownOrder(args.orderId, ctx);
      return { orderId: id, item, total, refunded };
    },
  });

  const refund = tool({
    name: 'refund',
    description: 'Refund all or part of an order. A large refund waits for a manager.',
    input: refundInput,
    // If a try gives no answer, the next one has the same key, so the provider pays once.
    idempotency: 'key',
    // One at a time, so that the policy sees what the refund before has paid.
    exclusive: true,
    managed: {
      id: 'payments/refund',
      effects: ['write', 'external'],
      resources: (args, { deps }) => [`${deps.identity.tenant}/orders/${args.orderId}`],
      credentials: ['payments'],
    },
    async execute(args, ctx) {
      await ownOrder(args.orderId, ctx);
      const payment = { ...args, idempotencyKey: ctx.idempotencyKey, token: ctx.credentials.payments as string };
      const receipt = await ctx.deps.plugins.require(shop).refund(payment);
      // ToolError says that nothing was paid. Any other exception leaves the outcome unknown.
      if ('declined' in receipt) throw new ToolError(`The refund was declined: ${receipt.declined}.`);
      return { ...receipt, ...args };
    },
  });

  return [lookUpOrder, refund, orderTool(shop)];
}

/** Gives each Run its tenant's shop, and the tools that work on it. */
export const shopPlugin = (services: Services) =>
  plugin({
    id: 'shop',
    forRun: ({ identity }) => services.shopOf(identity.tenant),
    capabilities: (self) => [capability({ id: 'orders', tools: orderTools(self) })],
  });
