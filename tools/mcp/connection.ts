import { setImmediate } from 'node:timers/promises';
import type { Client, Transport } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { mayRefuseSession, TurnedAway } from './failure.ts';
import { LIST_CHANGED } from './transport.ts';

const MAX_PAGES = 2048;

/** Each tool is checked apart, so that a bad one does not take the others with it. */
const PAGE = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

interface Ends {
  isListening(): boolean;
  /** Left out for a client that is the host's to close. */
  close?(): Promise<void>;
}

async function listTools(client: Client): Promise<unknown[]> {
  if (!client.getServerCapabilities()?.tools) return [];
  const pages: unknown[][] = [];
  const cursors = new Set<string>();
  let params = {};
  while (pages.length < MAX_PAGES) {
    const { tools, nextCursor: cursor } = await client.request({ method: 'tools/list', params }, PAGE);
    pages.push(tools);
    if (!cursor) return pages.flat();
    if (cursors.has(cursor)) break;
    cursors.add(cursor);
    params = { cursor };
  }
  throw new Error(`its list of tools does not end within ${MAX_PAGES} pages`);
}

/** A server may also answer 400 or 404 after it has acted. It has not if it turns a harmless request away too. */
async function confirmed(client: Client, error: unknown): Promise<never> {
  if (!mayRefuseSession(error)) throw error;
  const isRefused = await client.request({ method: 'tools/list' }, PAGE).then(() => false, mayRefuseSession);
  throw isRefused ? new TurnedAway(error) : error;
}

/** One client for as long as it keeps one transport: the server's list of tools, and the requests in flight. */
export class Connection {
  readonly client: Client;
  readonly #transport: Transport | undefined;
  readonly #ends: Ends;
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #stopWatching: () => void;
  #list: Promise<readonly unknown[]> | undefined;
  /** Whether a change since `#list` was asked for would have been heard. */
  #isWatched = false;
  #isRetired = false;
  #closing: Promise<void> | undefined;

  constructor(client: Client, ends: Ends) {
    const { transport } = client;
    this.client = client;
    this.#transport = transport;
    this.#ends = ends;

    // A client has room for one handler of a notification, which may be the host's, so this listens a level below.
    const deliver = transport?.onmessage;
    const watch: Transport['onmessage'] = (message, extra) => {
      if ('method' in message && message.method === LIST_CHANGED) this.#list = undefined;
      deliver?.(message, extra);
    };
    if (transport) transport.onmessage = watch;
    this.#stopWatching = () => {
      if (transport?.onmessage === watch) transport.onmessage = deliver;
    };
  }

  get isOpen(): boolean {
    return !this.#isRetired && this.#transport !== undefined && this.client.transport === this.#transport;
  }

  get hasSession(): boolean {
    return this.#transport?.sessionId !== undefined;
  }

  /** Makes a request, and keeps the connection from being retired under it. */
  async use<Value>(request: (client: Client) => Promise<Value>): Promise<Value> {
    const work = request(this.client).catch((error) => confirmed(this.client, error));
    this.#inFlight.add(work);
    try {
      return await work;
    } finally {
      this.#inFlight.delete(work);
    }
  }

  /** The same array until the server says that its tools have changed, or could have without our hearing of it. */
  async tools(): Promise<readonly unknown[]> {
    const mayChange = this.client.getServerCapabilities()?.tools?.listChanged;
    // Over HTTP, word of a change comes on another socket than the result of the call that caused it.
    if (mayChange && this.#list && this.#transport?.hasPerRequestStream) await setImmediate();
    const isListening = this.#ends.isListening();
    if (this.#list === undefined || (mayChange && !(this.#isWatched && isListening))) {
      this.#isWatched = isListening;
      this.#list = this.use(listTools);
    }
    return this.#list.catch((error) => {
      this.#list = undefined;
      throw error;
    });
  }

  /** Takes no more requests, and closes once the others have their answers, which may show that they never ran. */
  async retire(): Promise<void> {
    this.#isRetired = true;
    await Promise.allSettled(this.#inFlight);
    await this.close();
  }

  close(): Promise<void> {
    this.#isRetired = true;
    this.#stopWatching();
    this.#closing ??= Promise.resolve(this.#ends.close?.()).catch(() => {});
    return this.#closing;
  }
}
