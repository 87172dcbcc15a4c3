import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { runOf } from '../../machines/effects.ts';
import { messageOf, RunchartError } from '../../src/base/errors.ts';
import { checkOptions, is } from '../../src/base/options.ts';
import type { Agent } from '../../src/define/agent.ts';
import { type Plugin, plugin } from '../../src/define/plugin.ts';
import { type LiveRun, rootOf } from '../../src/runtime/live/live.ts';
import { REAL_WORLD } from '../../src/runtime/live/real-world.ts';
import type { Store } from '../../src/store/store.ts';
import { Changes } from './changes.ts';
import { checkReport } from './charts.ts';
import { REPORT_TITLE } from './html.ts';
import type { PathReport, TitledReport } from './protocol.ts';
import { type Listener, record } from './record.ts';
import { Recordings } from './recordings.ts';
import { Resumes } from './resumes.ts';
import { routes, type Site } from './routes.ts';
import { Threads } from './threads.ts';

export interface InspectorOptions {
  /** The store whose Threads are listed. Default: that of `agent`, or of the first agent that runs with the plugin. */
  readonly store?: Store | undefined;
  /** An edit or a result for one of its Threads is checked against its tools at once, before any Run has been seen. */
  readonly agent?: Agent<unknown> | undefined;
  /** On 127.0.0.1. Default: any free port. */
  readonly port?: number | undefined;
  /** The memory for recorded Runs. Default 64 MiB. */
  readonly maxBytes?: number | undefined;
  /** Gets the page's address, token included. By default that is printed to stderr. */
  onListen?(url: string): void;
  /**
   * Called when the page has recorded an answer in the store: resume the Thread here. It is not called for a Thread
   * that was cancelled, or for one that crashed if there is a Resume button.
   */
  onAnswer?(threadId: string): unknown;
  /** Gives the page a Resume button, and is called when that is pressed. The page shows what either callback throws. */
  onResume?(threadId: string): unknown;
}

export interface Inspector extends Plugin<unknown, never> {
  /** Starts the server, as the first Run would, and gives the address of the page, open on a Thread if one is named. */
  listen(threadId?: string): Promise<string>;
  /** Lists a report of `explore` or `walk` in the page. */
  showReport(report: PathReport, title?: string): void;
  /** Closes the server, which keeps the process alive until then. Later Runs are not recorded. */
  stop(): Promise<void>;
}

const SHAPE = {
  store: is.object,
  agent: is.object,
  port: (port: unknown) =>
    is.wholeNumber(0)(port) || Number(port) > 65_535 ? 'a port number from 0 to 65535' : undefined,
  maxBytes: is.wholeNumber(65_536),
  onListen: is.function,
  onAnswer: is.function,
  onResume: is.function,
};

const MAX_REPORTS = 20;

const print = (text: string): void => console.error(`runchart inspector: ${text}`);

async function serve(site: Site, port: number): Promise<{ server: Server; url: string }> {
  const server = createServer(getRequestListener(routes(site).fetch, { overrideGlobalObjects: false }));
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((cause) => {
    const message = `The inspector cannot listen on port ${port} (${cause.code}). Choose another, or leave the port out.`;
    throw new RunchartError('invalid_input', message, { cause });
  });
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${site.token}` };
}

/**
 * Serves a local page on which to read, answer and resume Threads. As a plugin it shows an agent's Runs as they happen,
 * and given a store it shows every Thread in it, whichever process wrote that.
 *
 * @example
 * const page = inspector();
 * const agent = createAgent({ model, capabilities: [billing], plugins: [page] });
 * await agent.start('Refund order A-1042.').result; // The address is printed: approve the refund there.
 * await page.stop();
 *
 * @example
 * const resume = (threadId: string) => agent.run({ answers: [] }, { threadId });
 * await inspector({ agent, onAnswer: resume, onResume: resume }).listen(); // The agent has a store.
 */
export function inspector(options: InspectorOptions = {}): Inspector {
  checkOptions('invalid_definition', 'inspector()', options, SHAPE);
  const { port = 0, maxBytes = 64 * 1024 * 1024, onListen = print, agent } = options;
  const threads = new Threads(new Recordings(maxBytes));
  threads.adopt(options.store ?? agent?.config.store);
  const changes = new Changes();
  const reports = new Map<string, TitledReport>();
  let reportCount = 0;
  let serving: ReturnType<typeof serve> | undefined;
  let announced = false;
  let stopped = false;

  const resumes = new Resumes(options, changes.announce);
  const audience = { changed: changes.announce, admitted: resumes.note.bind(resumes) };
  /** A Thread is recorded once, however many of its Run's sub-agents have the plugin too. */
  const recorded = new WeakSet<LiveRun>();

  async function listen(threadId?: string): Promise<string> {
    if (stopped) throw new RunchartError('invalid_input', 'This inspector has been stopped. Make a new one.');
    serving ??= serve({ token: randomBytes(24).toString('hex'), threads, resumes, agent, changes, reports }, port);
    const { url } = await serving;
    if (!announced) {
      announced = true;
      onListen(url);
    }
    return threadId === undefined ? url : `${url}#${new URLSearchParams({ thread: threadId })}`;
  }

  const self: Inspector = Object.freeze({
    ...plugin<Listener | undefined>({
      id: 'inspector',
      forRun(_, run) {
        const live = runOf(run.actor.system) as LiveRun;
        // The replays of `explore` are not real, and a sub-agent's events come through the Run above it.
        if (stopped || live.setup.world !== REAL_WORLD || recorded.has(rootOf(live))) return undefined;
        recorded.add(rootOf(live));
        // Watching must never fail the Run.
        if (!serving) listen().catch((error) => print(messageOf(error)));
        threads.adopt(live.setup.store);
        return record(threads.recordings, live, audience);
      },
      onEvent: (event, listener) => listener?.(event),
    }),
    listen,
    showReport(report: PathReport, title: string = REPORT_TITLE): void {
      checkReport('showReport()', report);
      reports.set(String(++reportCount), { title, report });
      reports.delete(String(reportCount - MAX_REPORTS));
      changes.announce();
    },
    async stop(): Promise<void> {
      stopped = true;
      changes.announce();
      const server = (await serving?.catch(() => undefined))?.server;
      if (!server?.listening) return;
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  });
  return self;
}
