import type { PolicyFor } from 'runchart';
import type { RefundAgent } from './agent.ts';
import type { Services } from './services.ts';

export const MANAGER_THRESHOLD = 100;

/** A refund over 100 needs a manager. Earlier refunds of the order count, so splitting one does not get around it. */
export const refundPolicy =
  (services: Services): PolicyFor<RefundAgent> =>
  async ({ tool, toolId, args }, { deps }) => {
    // An order asks its own question, once it has been paid for.
    if (tool === 'look_up_order' || tool === 'place_order') return 'allow';
    if (tool !== 'refund') return { decision: 'deny', reason: `No rule covers ${toolId}.` };
    const { orderId, amount } = args;
    const order = await services.shopOf(deps.identity.tenant).order(orderId);
    if ((order?.refunded ?? 0) + amount <= MANAGER_THRESHOLD) return 'allow';
    // An approval holds while the code is the same, however the reason is worded by then.
    return { decision: 'ask', code: 'over_threshold', reason: `A refund over ${MANAGER_THRESHOLD} needs a manager.` };
  };
