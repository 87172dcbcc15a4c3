import type { Model } from 'runchart';
import { functionModel, type Reply, type ScriptedRequest } from 'runchart/testing';
import { z } from 'zod';

const order = z.object({ orderId: z.string(), total: z.number(), refunded: z.number() });
const paid = z.object({ refundId: z.string(), orderId: z.string(), amount: z.number() });

function reply({ messages, results }: ScriptedRequest): Reply {
  // A note, such as that of a manager's edit, may follow the results.
  const result = messages.slice(-2).some(({ role }) => role === 'tool') ? results.at(-1) : undefined;
  if (result === undefined) {
    const orderId = /A-\d+/.exec(JSON.stringify(messages.at(-1)?.content))?.[0];
    return orderId ? { calls: [{ tool: 'look_up_order', args: { orderId } }] } : 'What is the order number?';
  }
  const found = order.safeParse(result.value).data;
  if (found) {
    const { orderId, total, refunded } = found;
    if (refunded >= total) return `Order ${orderId} has been refunded already.`;
    return { calls: [{ tool: 'refund', args: { orderId, amount: total - refunded } }] };
  }
  const refund = paid.safeParse(result.value).data;
  if (refund)
    return `I have refunded ${refund.amount} for order ${refund.orderId}. Your reference is ${refund.refundId}.`;
  return 'I am sorry, I could not complete that refund.';
}

/** Stands in for a real model, offline: it looks up the order that the customer names, and refunds what is left. */
export const scriptedModel = (): Model => functionModel(reply);
