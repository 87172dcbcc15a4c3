import { hash, timingSafeEqual } from 'node:crypto';
import type { HttpBindings } from '@hono/node-server';
import { type Context, Hono, type MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { secureHeaders } from 'hono/secure-headers';
import { asError, type ErrorCode, RunchartError } from '../../src/base/errors.ts';
import type { Changes } from './changes.ts';
import { deliver, type Recipients } from './commands.ts';
import { pageHtml } from './html.ts';
import type { Listing, TitledReport } from './protocol.ts';
import { sentOf } from './sent.ts';
import { testFileOf } from './test-file.ts';
import { viewOfThread } from './thread-view.ts';

export interface Site extends Recipients {
  readonly token: string;
  readonly changes: Changes;
  readonly reports: ReadonlyMap<string, TitledReport>;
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

const count = (text: string | undefined): number | undefined =>
  /^\d{1,15}$/.test(text ?? '') ? Number(text) : undefined;

/** Answers a long poll, as `Versioned` says. */
async function feed({ req, body }: Context<Env>, changes: Changes, read: () => Promise<object>): Promise<Response> {
  const version = await changes.after(req.query('seen'), PATIENCE_MS);
  const began = performance.now();
  const text = JSON.stringify(await read());
  const workMs = Math.round(performance.now() - began);
  const digest = hash('sha256', text, 'base64url');
  const rest = digest === req.query('digest') ? '}' : `,${text.slice(1)}`;
  return body(JSON.stringify({ version, digest, workMs }).slice(0, -1) + rest, 200, {
    'Content-Type': 'application/json',
  });
}

export function routes(site: Site): Hono<Env> {
  const { token, threads, resumes, changes, reports } = site;
  const html = pageHtml();
  const tooLarge = (): never => refuse('invalid_input', `A command may have at most ${MAX_BODY_BYTES} bytes.`);
  return new Hono<Env>()
    .use(secureHeaders({ xFrameOptions: 'DENY', strictTransportSecurity: false }), admit(token), (context, next) => {
      context.header('Cache-Control', 'no-store');
      return next();
    })
    .get('/', (context) => context.html(html))
    .get('/api/threads', (context) =>
      feed(context, changes, async (): Promise<Listing> => {
        const { search = '', limit } = context.req.query();
        const list = await threads.list(search, count(limit) ?? 100);
        return { ...list, reports: [...reports].map(([id, { title }]) => [id, title]) };
      }),
    )
    .get('/api/thread', (context) =>
      feed(context, changes, async () => {
        const { key = '', at, focus, inside, item, row, cards } = context.req.query();
        const selected = focus === undefined ? undefined : { key: focus, inside: inside === 'true' };
        const query = { at: count(at), focus: selected, item: count(item), row: count(row) };
        return viewOfThread(await threads.open(key), resumes, query, count(cards) ?? 20);
      }),
    )
    .get('/api/sent', async ({ req, json }) => {
      const { key = '', of = '', from } = req.query();
      return json(sentOf(await threads.open(key), of, count(from)));
    })
    .get('/api/test', async ({ req, json }) => {
      const { history } = await threads.open(req.query('key') ?? '');
      return json({ text: testFileOf(history.latest.export()) });
    })
    .get('/api/report', ({ req, json }) =>
      json(reports.get(req.query('id') ?? '') ?? refuse('not_found', 'There is no such report.')),
    )
    .post('/api/command', bodyLimit({ maxSize: MAX_BODY_BYTES, onError: tooLarge }), async ({ req, json }) => {
      const command = await req.json().catch(() => refuse('invalid_input', 'A command must be JSON.'));
      await deliver(site, req.query('key') ?? '', command);
      changes.announce();
      return json({});
    })
    .onError((thrown, { req, json, text }) => {
      const error = asError(thrown, 'internal', 'The inspector failed');
      const status = STATUSES[error.code] ?? 400;
      return req.path === '/' ? text(error.message, status) : json(error.toJSON(), status);
    });
}
