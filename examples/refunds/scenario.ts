import type { ReplyFor, ScenarioFor } from 'runchart/testing';
import type { RefundAgent } from './agent.ts';
import { MANAGER_THRESHOLD } from './policy.ts';

const refundOf = (amount: number): ReplyFor<RefundAgent> => ({
  calls: [{ tool: 'refund', args: { orderId: 'A-1001', amount } }],
});

/** What the model may say and the tools may return. The explorer adds every order of answers and faults. */
export const scenario: ScenarioFor<RefundAgent> = {
  prompt: 'Please refund order A-1001.',
  replies: [[refundOf(MANAGER_THRESHOLD), refundOf(MANAGER_THRESHOLD + 1)], ['Done.']],
  results: { refund: [{ refundId: 'R-1', orderId: 'A-1001', amount: MANAGER_THRESHOLD }] },
  invariants: {
    'a refund over 100 never runs without approval': ({ executions }) =>
      executions.every(({ tool, args, approved }) => tool !== 'refund' || args.amount <= 100 || approved),
  },
};
