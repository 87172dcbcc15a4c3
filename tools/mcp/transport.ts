import type { FetchLike, Transport } from '@modelcontextprotocol/client';
import { optionalPeer } from 'runchart';
import type { HttpConfig, StdioConfig, Strings } from './config.ts';

/** As much as a whole Thread may hold. The client's own limit of 10 MiB for stdio is less than three images. */
const MAX_MESSAGE_BYTES = 64 * 2 ** 20;
const GOODBYE_MS = 2000;
const CONNECTION_CLOSED = -32000;

export const LIST_CHANGED = 'notifications/tools/list_changed';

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
  const { headers } = response;
  // A second stream is the largest cost that a call has here, and a body of a stated size needs none.
  const statedBytes = headers.has('content-encoding') ? null : headers.get('content-length');
  if (response.body === null || Number(statedBytes ?? Infinity) <= MAX_MESSAGE_BYTES) return response;
  const reader = response.body.getReader();
  let bytes = 0;
  // Pulled by hand, because a pipe through a TransformStream costs more for each response.
  const body = new ReadableStream({
    async pull(controller) {
      const { done, value } = await reader.read();
      if (done) return controller.close();
      bytes += value.byteLength;
      if (bytes <= MAX_MESSAGE_BYTES) return controller.enqueue(value);
      await reader.cancel();
      throw new Error('The response is over the limit of 64 MiB.');
    },
    cancel: (reason) => reader.cancel(reason),
  });
  return new Response(body, response);
}

/** The client would leave a request waiting when its response stream ends with no answer and cannot be resumed. */
function failUnanswered(transport: Transport): void {
  const waiting = new Set<unknown>();
  const error = { code: CONNECTION_CLOSED, message: 'The connection closed before the server answered.' };
  const send = transport.send.bind(transport);
  // The client keeps a handler that it finds, and calls it before its own.
  transport.onmessage = (message) => void ('method' in message || waiting.delete(message.id));
  transport.send = async (message, options) => {
    if (!('method' in message && 'id' in message) || options?.onRequestStreamEnd) return send(message, options);
    const { id } = message;
    const onRequestStreamEnd = (): unknown => waiting.has(id) && transport.onmessage?.({ jsonrpc: '2.0', id, error });
    waiting.add(id);
    return send(message, { ...options, onRequestStreamEnd }).catch((failure) => {
      waiting.delete(id);
      throw failure;
    });
  };
}

export async function httpWire({ url }: HttpConfig, headers: Strings | undefined): Promise<Wire> {
  const { StreamableHTTPClientTransport } = await loadClient();
  let hasStream = false;
  let streams = 0;
  const watchedFetch: FetchLike = async (target, init) => {
    if (init?.method !== 'GET') return bounded(await fetch(target, init));
    const resumes = new Headers(init.headers).has('last-event-id');
    const hadStream = hasStream;
    hasStream = false;
    const response = await fetch(target, init);
    hasStream = response.ok && (hadStream || !resumes);
    // What the server said while the stream was down is lost, so the list may have changed.
    if (response.ok && !resumes && streams++ > 0) transport.onmessage?.({ jsonrpc: '2.0', method: LIST_CHANGED });
    return bounded(response);
  };
  const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers }, fetch: watchedFetch });

  failUnanswered(transport);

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
