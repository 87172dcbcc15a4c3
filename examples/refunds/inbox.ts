import { type Agent, type Answer, type Pending, type Run, RunchartError, type Store } from 'runchart';
import { customerOf, refundBindings } from './bindings.ts';
import type { Customer, Services } from './services.ts';

/** Who is looking at the inbox. The host authenticates it. */
export interface Manager {
  readonly tenant: string;
  readonly id: string;
}

export interface InboxItem extends Customer, Pending {
  readonly threadId: string;
}

export interface Inbox {
  /** The approvals that wait in the manager's tenant. */
  list(manager: Manager): Promise<InboxItem[]>;
  /** Answers one, and returns the Run that goes on. A second answer to the same call is refused. */
  answer(manager: Manager, threadId: string, answer: Answer): Promise<Run>;
}

/** It keeps nothing itself, so it can live in another process than the one that paused. */
export function managerInbox({ agent, store, services }: { agent: Agent; store: Store; services: Services }): Inbox {
  return {
    async list({ tenant }) {
      const items: InboxItem[] = [];
      let cursor: string | undefined;
      do {
        const page = await store.list({ status: 'suspended', cursor });
        for (const { threadId, owner, pending } of page.threads) {
          const customer = customerOf(owner);
          const approvals = pending.filter(({ kind }) => kind === 'approval');
          if (customer?.tenant === tenant) items.push(...approvals.map((call) => ({ ...call, ...customer, threadId })));
        }
        cursor = page.cursor;
      } while (cursor);
      return items;
    },

    async answer(manager, threadId, answer) {
      const owner = (await store.get(threadId))?.owner;
      const customer = customerOf(owner);
      if (customer?.tenant !== manager.tenant) {
        throw new RunchartError('forbidden', `The tenant '${manager.tenant}' has no Thread '${threadId}'.`);
      }
      // The Run goes on as the customer, not as the manager, who is only recorded as having answered.
      const bindings = refundBindings(services, customer);
      return agent.stream({ answers: [{ ...answer, by: manager.id }] }, { threadId, owner, bindings });
    },
  };
}
