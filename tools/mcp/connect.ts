import type { Client, ClientOptions } from '@modelcontextprotocol/client';
import type { Deps } from 'runchart';
import type { HttpConfig, McpConfig, StdioConfig, Strings } from './config.ts';
import { Connection } from './connection.ts';
import { refusesHandshake } from './failure.ts';
import { httpWire, loadClient, stdioWire } from './transport.ts';

/** What a connection takes from the Run that it belongs to. A shared one has neither. */
export interface Caller {
  readonly deps?: Deps;
  readonly headers?: Strings | undefined;
}

type Mode = NonNullable<ClientOptions['versionNegotiation']>['mode'];

/** Written out, because a bundle has no package.json to read. A test keeps the two the same. */
const CLIENT = { name: 'runchart', version: '0.2.0' };

async function newClient({ onElicit }: StdioConfig | HttpConfig, { deps }: Caller, mode: Mode): Promise<Client> {
  const { Client } = await loadClient();
  const client = new Client(CLIENT, {
    versionNegotiation: { mode },
    capabilities: onElicit ? { elicitation: { form: { applyDefaults: true }, url: {} } } : {},
    // From 2026-07-28 on, a server tells of changes only when asked to. The Connection is what hears of them.
    listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged() {} } },
  });
  // Or the client would check the whole list itself, and refuse all of it for one bad tool.
  client.acceptResultType('tools/list', 'complete');
  if (onElicit && deps) {
    client.setRequestHandler('elicitation/create', async ({ params }, { mcpReq: { signal } }) => {
      try {
        return await onElicit(params, { deps, signal });
      } catch (cause) {
        // The client sends an error's message to the server, and the host's may hold a secret.
        throw new Error('The host could not answer.', { cause });
      }
    });
  }
  return client;
}

async function dial(config: StdioConfig | HttpConfig, caller: Caller, mode: Mode, signal: AbortSignal) {
  const client = await newClient(config, caller, mode);
  const wire = await ('url' in config ? httpWire(config, caller.headers) : stdioWire(config));
  // The client closes the transport of a failed handshake without waiting, and a second close would not wait either.
  const closeTransport = wire.transport.close.bind(wire.transport);
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closing ??= Promise.resolve().then(closeTransport);
    return closing;
  };
  wire.transport.close = close;

  signal.throwIfAborted();
  signal.addEventListener('abort', close);
  try {
    await client.connect(wire.transport, { signal });
  } catch (error) {
    await close();
    throw error;
  } finally {
    signal.removeEventListener('abort', close);
  }
  return new Connection(client, {
    isListening: () => wire.isListening() || client.autoOpenedSubscription !== undefined,
    async close() {
      await wire.leave?.();
      await client.close();
    },
  });
}

/** Opens a connection. It rejects only once whatever it started has stopped. */
export async function connect(config: McpConfig, caller: Caller, signal: AbortSignal): Promise<Connection> {
  if ('client' in config) {
    const { client } = config;
    if (client.transport === undefined) throw new Error('its client is not connected');
    const hearsUnasked = client.getProtocolEra() !== 'modern' && !client.transport.hasPerRequestStream;
    return new Connection(client, { isListening: () => hearsUnasked });
  }
  if (config.protocolVersion) return dial(config, caller, { pin: config.protocolVersion }, signal);
  // The handshake comes first: probing for a later revision starts a command twice, and some servers never answer it.
  return dial(config, caller, 'legacy', signal).catch((error) => {
    if (refusesHandshake(error)) return dial(config, caller, 'auto', signal);
    throw error;
  });
}
