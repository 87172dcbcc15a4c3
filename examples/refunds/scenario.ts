import type { Scenario } from 'runchart/testing';
import { MANAGER_THRESHOLD } from './policy.ts';

const refundOf = (amount: number) => ({ calls: [{ tool: 'refund', args: { orderId: 'A-1001', amount } }] });

/** What the model may say and the tools may return. The explorer adds every order of answers and faults. */
export const scenario: Scenario = {
  prompt: 'Please refund order A-1001.',
  replies: [[refundOf(MANAGER_THRESHOLD), refundOf(MANAGER_THRESHOLD + 1)], ['Done.']],
  results: { refund: [{ refundId: 'R-1' }] },
  invariants: {
    'a refund over 100 never runs without approval': ({ executions }) =>
      executions.every(({ tool, args, approved }) => tool !== 'refund' || Number(args.amount) <= 100 || approved),
  },
};
