import { setImmediate } from 'node:timers/promises';
import type { Client, Transport } from '@modelcontextprotocol/client';
import { mayRefuseSession, suggestsStaleList, TurnedAway } from './failure.ts';
import { type Listing, listTools, PAGE } from './list.ts';
import { LIST_CHANGED } from './transport.ts';

interface Ends {
  isListening(): boolean;
  /** Left out for a client that is the host's to close. */
  close?(): Promise<void>;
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
  #list: Promise<Listing> | undefined;
  /** When `#list` goes stale, if it has arrived and says so. */
  #staleAt: number | undefined;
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
    } catch (error) {
      if (suggestsStaleList(error)) this.#list = undefined;
      throw error;
    } finally {
      this.#inFlight.delete(work);
    }
  }

  /**
   * The same array until the server says that its tools have changed, or the time that it gave the list is over. A
   * list with no such time is read again if it could have changed without our hearing of it.
   */
  async tools(): Promise<readonly unknown[]> {
    const mayChange = this.client.getServerCapabilities()?.tools?.listChanged;
    // Over HTTP, word of a change comes on another socket than the result of the call that caused it.
    if (mayChange && this.#list && this.#transport?.hasPerRequestStream) await setImmediate();
    const isListening = this.#ends.isListening();
    const mayBeUnheard = mayChange && !(this.#isWatched && isListening);
    const isStale = this.#staleAt === undefined ? mayBeUnheard : performance.now() >= this.#staleAt;
    if (this.#list === undefined || isStale) {
      this.#isWatched = isListening;
      this.#staleAt = undefined;
      this.#list = this.use(listTools);
    }
    const list = this.#list;
    const { tools, staleAt } = await list.catch((error) => {
      this.#list = undefined;
      throw error;
    });
    if (list === this.#list) this.#staleAt = staleAt;
    return tools;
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
