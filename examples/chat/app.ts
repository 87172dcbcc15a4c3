import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { csrf } from 'hono/csrf';
import { html } from 'hono/html';
import { parse } from 'hono/utils/cookie';
import { type Agent, RunchartError, type Store } from 'runchart';
import { chatHandler } from 'runchart/http';

const page = (title: string, body: unknown) => html`<!doctype html>
  <html lang="en">
    <meta charset="utf-8" />
    <meta name="viewport" content="width=device-width" />
    <title>${title}</title>
    <link rel="icon" href="data:," />
    <link rel="stylesheet" href="/main.css" />
    <body>
      <h1>${title}</h1>
      ${body}
    </body>
  </html>`;

/** The manager's page. It has no sign-in, which a real one needs. */
function managerRoutes(agent: Agent): Hono {
  const store = agent.config.store as Store;
  return new Hono()
    .use(csrf())
    .get('/', async (c) => {
      const { threads } = await store.list({ status: 'suspended' });
      const forms = threads.flatMap(({ threadId, pending }) =>
        pending
          .filter(({ tool }) => tool === 'refund')
          .map(
            ({ id, args }) => html`<form class="call" method="post">
              <p>Refund ${args.amount} for order ${args.order}?</p>
              <input type="hidden" name="threadId" value="${threadId}" />
              <input type="hidden" name="id" value="${id}" />
              <button name="type" value="approve">Approve</button>
              <button name="type" value="deny" class="quiet">Deny</button>
            </form>`,
          ),
      );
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

export async function chatApp(agent: Agent): Promise<Hono> {
  const chat = chatHandler(agent, {
    // Every visitor is a guest with an unguessable cookie. Look up your own session here.
    authorize({ headers }) {
      const { guest } = parse(headers.get('cookie') ?? '');
      return guest ? { owner: `guest:${guest}` } : undefined;
    },
    // Customers confirm their own cancellations. Refunds wait for a manager.
    canAnswer: ({ tool }) => tool === 'cancel_order',
  });

  const entryPoints = [fileURLToPath(new URL('page/main.tsx', import.meta.url))];
  const { outputFiles } = await build({
    entryPoints,
    outdir: '.',
    write: false,
    bundle: true,
    minify: true,
    format: 'esm',
  });
  const bundled = (extension: string): string => outputFiles.find(({ path }) => path.endsWith(extension))?.text ?? '';

  return new Hono()
    .all('/api/chat/*', (c) => chat(c.req.raw))
    .route('/manager', managerRoutes(agent))
    .get('/main.js', (c) => c.body(bundled('.js'), 200, { 'content-type': 'text/javascript' }))
    .get('/main.css', (c) => c.body(bundled('.css'), 200, { 'content-type': 'text/css' }))
    .get('/', (c) => {
      if (!getCookie(c, 'guest')) setCookie(c, 'guest', randomUUID(), { httpOnly: true, sameSite: 'Lax' });
      return c.html(page('Support', html`<main></main><script type="module" src="/main.js"></script>`));
    });
}
