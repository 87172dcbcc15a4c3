import { createAgent, type Model, type Store } from 'runchart';
import { auditPlugin } from './audit.ts';
import type { Services } from './services.ts';
import { shopPlugin } from './tools.ts';

export interface RefundAgentOptions {
  readonly model: Model;
  /** The manager's inbox needs one. Without it, the caller keeps `result.state`. */
  readonly store?: Store | undefined;
  readonly services: Services;
}

/** One agent serves every tenant: whatever differs between them comes with each Run's bindings. */
export const refundAgent = ({ model, store, services }: RefundAgentOptions) =>
  createAgent({
    name: 'refunds',
    instructions:
      'You handle refunds for a shop. Look an order up before you refund it, and tell the customer the result.',
    model,
    store,
    plugins: [shopPlugin(services), auditPlugin(services)],
    // Every tool must be managed, and a Run without a policy is refused.
    strict: true,
    limits: { requests: 10 },
  });

export type RefundAgent = ReturnType<typeof refundAgent>;
