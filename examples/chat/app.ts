import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { html } from 'hono/html';
import { parse } from 'hono/utils/cookie';
import type { Agent } from 'runchart';
import { chatHandler } from 'runchart/http';
import { page } from './layout.ts';
import { managerRoutes } from './manager.ts';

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
    // Only here, inside runchart's own repository: it takes the source, so that nothing has to be built first.
    conditions: ['runchart-source'],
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
