import type { Policy } from 'runchart';
import type { Services } from './services.ts';
import { refundInput } from './tools.ts';

export const MANAGER_THRESHOLD = 100;

/** A refund over 100 needs a manager. Earlier refunds of the order count, so splitting one does not get around it. */
export const refundPolicy =
  (services: Services): Policy =>
  async ({ toolId, args, effects }, { deps }) => {
    if (effects.every((effect) => effect === 'read')) return 'allow';
    if (toolId !== 'payments/refund') return { decision: 'deny', reason: `No rule covers ${toolId}.` };
    const { orderId, amount } = refundInput.parse(args);
    const order = await services.shopOf(deps.identity.tenant).order(orderId);
    if ((order?.refunded ?? 0) + amount <= MANAGER_THRESHOLD) return 'allow';
    // An approval holds while the code is the same, however the reason is worded by then.
    return { decision: 'ask', code: 'over_threshold', reason: `A refund over ${MANAGER_THRESHOLD} needs a manager.` };
  };
