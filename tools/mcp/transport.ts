import type { FetchLike, Transport } from '@modelcontextprotocol/client';
import { optionalPeer } from 'runchart';
import type { HttpConfig, StdioConfig, Strings } from './config.ts';

/** As much as a whole Thread may hold. The client's own limit of 10 MiB for stdio is less than three images. */
const MAX_MESSAGE_BYTES = 64 * 2 ** 20;
const GOODBYE_MS = 2000;
const CONNECTION_CLOSED = -32000;

const peer = <Module>(load: () => Promise<Module>): Promise<Module> =>
  optionalPeer('@modelcontextprotocol/client', 'mcp()', load);

export const loadClient = () => peer(() => import('@modelcontextprotocol/client'));

export interface Wire {
  readonly transport: Transport;
  /** Whether the server can reach us between calls, and so can say that its tools have changed. */
  isListening(): boolean;
  /** Tells the server that the session is over. */
  leave?(): Promise<unknown>;
}

export async function stdioWire({ command, args = [], env, cwd, stderr }: StdioConfig): Promise<Wire> {
  const { StdioClientTransport } = await peer(() => import('@modelcontextprotocol/client/stdio'));
  const options = { command, args: [...args], env, cwd, stderr, maxBufferSize: MAX_MESSAGE_BYTES };
  return { transport: new StdioClientTransport(options), isListening: () => true };
}

/** Passes a response on, and fails its body once that has gone past the limit. */
function bounded(response: Response): Response {
  if (response.body === null) return response;
  let bytes = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      bytes += chunk.byteLength;
      if (bytes > MAX_MESSAGE_BYTES) throw new Error('The response is over the limit of 64 MiB.');
      controller.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(counter), response);
}

export async function httpWire({ url }: HttpConfig, headers: Strings | undefined): Promise<Wire> {
  const { StreamableHTTPClientTransport } = await loadClient();
  let hasStream = false;
  const watchedFetch: FetchLike = async (target, init) => {
    if (init?.method !== 'GET') return bounded(await fetch(target, init));
    hasStream = false;
    const response = await fetch(target, init);
    hasStream = response.ok;
    return bounded(response);
  };
  const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers }, fetch: watchedFetch });

  // The client leaves a request waiting when its response stream ends with no answer and cannot be resumed.
  // The end of an answered request's stream is reported too, and the client ignores that second answer.
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (!('method' in message && 'id' in message) || options?.onRequestStreamEnd) return send(message, options);
    const error = { code: CONNECTION_CLOSED, message: 'The connection closed before the server answered.' };
    const onRequestStreamEnd = (): void => transport.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return send(message, { ...options, onRequestStreamEnd });
  };

  return {
    transport,
    // A server with no sessions may accept the stream, but has no way to tell whom to write to.
    isListening: () => hasStream && transport.sessionId !== undefined,
    async leave() {
      const giveUp = setTimeout(() => transport.close(), GOODBYE_MS);
      await transport.terminateSession().catch(() => {});
      clearTimeout(giveUp);
    },
  };
}
