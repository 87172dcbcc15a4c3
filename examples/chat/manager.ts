import { Hono } from 'hono';
import { csrf } from 'hono/csrf';
import { html } from 'hono/html';
import { type Agent, RunchartError, type Store } from 'runchart';
import { page } from './layout.ts';

/** From every page of the store's list, with the one that has waited longest first. */
async function waitingRefunds(store: Store) {
  const refunds = [];
  // A refund may wait while another call of the same chat still runs.
  for (const status of ['suspended', 'running'] as const) {
    let cursor: string | undefined;
    do {
      const listed = await store.list({ status, cursor });
      for (const { threadId, owner, pending } of listed.threads)
        refunds.push(...pending.filter(({ tool }) => tool === 'refund').map((call) => ({ ...call, threadId, owner })));
      cursor = listed.cursor;
    } while (cursor);
  }
  return refunds.sort((a, b) => a.createdAt - b.createdAt);
}

/** The manager's page. It has no sign-in, which a real one needs. */
export function managerRoutes(agent: Agent): Hono {
  const store = agent.config.store as Store;
  return new Hono()
    .use(csrf())
    .get('/', async (c) => {
      const forms = (await waitingRefunds(store)).map(({ threadId, owner, id, args, createdAt }) => {
        const since = new Date(createdAt);
        return html`<form class="call" method="post">
          <h2>Refund ${args.amount} for order ${args.order}?</h2>
          <p>${owner?.slice(0, 14)} has waited since <time datetime="${since.toISOString()}">${since.toUTCString()}</time>.</p>
          <input type="hidden" name="threadId" value="${threadId}" />
          <input type="hidden" name="id" value="${id}" />
          <button name="type" value="approve">Approve</button>
          <button name="type" value="deny" class="quiet">Deny</button>
        </form>`;
      });
      return c.html(page('Refunds', forms.length > 0 ? forms : html`<p>Nothing waits.</p>`));
    })
    .post('/', async (c) => {
      const { threadId, id, type } = await c.req.parseBody();
      try {
        await agent.answer(String(threadId), [
          { type: type === 'approve' ? type : 'deny', id: String(id), by: 'manager' },
        ]);
      } catch (error) {
        // Another manager was first, or the customer has moved on.
        if (!(error instanceof RunchartError) || !['unknown_call', 'conflict'].includes(error.code)) throw error;
        return c.html(page('Refunds', html`<p>That refund no longer waits. <a href="/manager">Back</a></p>`), 409);
      }
      return c.redirect('/manager', 303);
    });
}
