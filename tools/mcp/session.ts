import type { CallToolResult, Tool as ServerTool } from '@modelcontextprotocol/client';
import type { ToolContext } from 'runchart';
import { MAX_TIMER_MS } from '../timer.ts';
import type { McpConfig } from './config.ts';
import { type Caller, connect } from './connect.ts';
import type { Connection } from './connection.ts';
import { callFailure, notReached, TurnedAway, wasNeverSent } from './failure.ts';

/** Talks to one server for one Run, or for all that share it, and connects again when the connection is lost. */
export class Session {
  readonly #config: McpConfig;
  readonly #caller: Caller;
  readonly #closed = new AbortController();
  readonly #retiring = new Set<Connection>();
  #current: Connection | undefined;
  #connecting: Promise<Connection> | undefined;

  constructor(config: McpConfig, caller: Caller) {
    this.#config = config;
    this.#caller = caller;
  }

  async tools(): Promise<readonly unknown[]> {
    return this.#send(await this.#connection(), (connection) => connection.tools());
  }

  async call(tool: ServerTool, args: Record<string, unknown>, ctx: ToolContext): Promise<CallToolResult> {
    const { name, inputSchema, outputSchema } = tool;
    const connection = await this.#connection().catch((error) => Promise.reject(notReached(error)));
    const request = ({ client }: Connection): Promise<CallToolResult> =>
      client.callTool(
        { name, arguments: args },
        {
          signal: ctx.signal,
          // The call's own `timeoutMs` is what limits it, not the client's 60 seconds.
          timeout: MAX_TIMER_MS,
          onprogress: ({ progress, total, message }) => ctx.progress({ done: progress, total, message }),
          // With the output schema, the client would throw away the result of a tool that has run.
          toolDefinition: { name, inputSchema },
        },
      );
    return this.#send(connection, (open) => open.use(() => request(open))).catch((error) => {
      throw callFailure(error, outputSchema !== undefined);
    });
  }

  async close(): Promise<void> {
    this.#closed.abort(new Error('it has been closed'));
    await this.#connecting?.catch(() => {});
    await Promise.all([this.#current, ...this.#retiring].map((connection) => connection?.close()));
  }

  /** Sends once more, on a new connection, only what the server cannot have acted on. */
  async #send<Value>(connection: Connection, request: (connection: Connection) => Promise<Value>): Promise<Value> {
    const { hasSession } = connection;
    try {
      return await request(connection);
    } catch (error) {
      const isLost = wasNeverSent(error) || (hasSession && error instanceof TurnedAway);
      if (!isLost || 'client' in this.#config) throw error;
      this.#retire(connection);
      return request(await this.#connection().catch(() => Promise.reject(error)));
    }
  }

  async #connection(): Promise<Connection> {
    const { signal } = this.#closed;
    signal.throwIfAborted();
    if (this.#current?.isOpen) return this.#current;
    if (this.#current) this.#retire(this.#current);
    this.#connecting ??= connect(this.#config, this.#caller, signal)
      .then((connection) => {
        this.#current = connection;
        return connection;
      })
      .finally(() => {
        this.#connecting = undefined;
      });
    return this.#connecting;
  }

  #retire(connection: Connection): void {
    if (this.#current === connection) this.#current = undefined;
    this.#retiring.add(connection);
    connection.retire().then(() => this.#retiring.delete(connection));
  }
}
