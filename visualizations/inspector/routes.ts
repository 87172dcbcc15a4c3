import { timingSafeEqual } from 'node:crypto';
import type { HttpBindings } from '@hono/node-server';
import { Hono, type MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { secureHeaders } from 'hono/secure-headers';
import { asError, type ErrorCode, RunchartError } from '../../src/base/errors.ts';
import type { Changes } from './changes.ts';
import { deliver } from './commands.ts';
import { pageHtml } from './html.ts';
import type { Listing, TitledReport } from './protocol.ts';
import type { Threads } from './threads.ts';

export interface Site {
  readonly token: string;
  readonly threads: Threads;
  readonly changes: Changes;
  readonly reports: ReadonlyMap<string, TitledReport>;
  answered(threadId: string): void;
}

type Env = { Bindings: HttpBindings };

/** Room for the largest arguments that a call may have. */
const MAX_BODY_BYTES = 8 * 1024 * 1024;
const PATIENCE_MS = 1000;

const STATUSES: Partial<Record<ErrorCode, 403 | 404 | 409 | 500>> = {
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  run_ended: 409,
  unknown_call: 409,
  store_failed: 500,
  internal: 500,
};

function refuse(code: ErrorCode, message: string): never {
  throw new RunchartError(code, message);
}

/** Host stops a site whose name was pointed at this machine, Origin any other site, and the token other programs. */
const admit =
  (token: string): MiddlewareHandler<Env> =>
  ({ req, env }, next) => {
    const host = req.header('host');
    const origin = req.header('origin');
    const port = env.incoming.socket.localPort;
    if (host !== `127.0.0.1:${port}` && host !== `localhost:${port}`)
      refuse('forbidden', `Open the inspector at 127.0.0.1:${port}.`);
    if (origin !== undefined && origin !== `http://${host}`)
      refuse('forbidden', 'Other sites may not use the inspector.');
    const given = Buffer.from(
      (req.path === '/' ? req.query('token') : req.header('authorization')?.replace('Bearer ', '')) ?? '',
    );
    if (given.length !== token.length || !timingSafeEqual(given, Buffer.from(token))) {
      refuse(
        'forbidden',
        'The token is missing or wrong. Open the whole address that the inspector printed when it started.',
      );
    }
    return next();
  };

const count = (text: string | undefined, otherwise: number): number =>
  /^\d+$/.test(text ?? '') ? Number(text) : otherwise;

export function routes({ token, threads, changes, reports, answered }: Site): Hono<Env> {
  const html = pageHtml();
  const tooLarge = (): never => refuse('invalid_input', `A command may have at most ${MAX_BODY_BYTES} bytes.`);
  return new Hono<Env>()
    .use(secureHeaders({ xFrameOptions: 'DENY', strictTransportSecurity: false }), admit(token), (context, next) => {
      context.header('Cache-Control', 'no-store');
      return next();
    })
    .get('/', (context) => context.html(html))
    .get('/api/threads', async ({ req, json }) => {
      const version = await changes.after(req.query('seen'), PATIENCE_MS);
      const list = await threads.list(req.query('search') ?? '', count(req.query('limit'), 100));
      const listing: Listing = { ...list, version, reports: [...reports].map(([id, { title }]) => [id, title]) };
      return json(listing);
    })
    .get('/api/thread', async ({ req, body }) => {
      const { key = '', seen, edition, from, limit } = req.query();
      const version = await changes.after(seen, PATIENCE_MS);
      const view = await threads.view({ key, edition, from: count(from, 0), limit: count(limit, 20) }, version);
      return body(view, 200, { 'Content-Type': 'application/json' });
    })
    .get('/api/report', ({ req, json }) =>
      json(reports.get(req.query('id') ?? '') ?? refuse('not_found', 'There is no such report.')),
    )
    .post('/api/command', bodyLimit({ maxSize: MAX_BODY_BYTES, onError: tooLarge }), async ({ req, json }) => {
      const command = await req.json().catch(() => refuse('invalid_input', 'A command must be JSON.'));
      const stored = await deliver(threads, req.query('key') ?? '', command);
      changes.announce();
      if (stored !== undefined) answered(stored);
      return json({});
    })
    .onError((thrown, { req, json, text }) => {
      const error = asError(thrown, 'internal', 'The inspector failed');
      const status = STATUSES[error.code] ?? 400;
      return req.path === '/' ? text(error.message, status) : json(error.toJSON(), status);
    });
}
