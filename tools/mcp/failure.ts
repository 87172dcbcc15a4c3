import { RunchartError, ToolError } from 'runchart';

/** The client's errors, read by their fields: a host's client may come from another copy of the package. */
interface ClientError {
  readonly message?: string;
  readonly code?: number | string;
  readonly data?: { readonly status?: number; readonly text?: unknown };
  readonly cause?: { readonly code?: string };
}

const INVALID_PARAMS = -32602;
const UNSUPPORTED_VERSION = -32022;

/** Parse error, invalid request, no such method, missing client capability, and a URL to visit first. */
const REFUSALS: readonly unknown[] = [-32700, -32600, -32601, -32021, -32042];

/** Failures that come before the first byte of a request. */
const NEVER_SENT: readonly unknown[] = [
  'NOT_CONNECTED',
  'ECONNREFUSED',
  'ENOTFOUND',
  'EAI_AGAIN',
  'UND_ERR_CONNECT_TIMEOUT',
];

const read = (error: unknown): ClientError => Object(error);

/** A JSON-RPC error has a numeric code, and its `data` is the server's own, which says nothing about HTTP. */
const statusOf = ({ code, data }: ClientError): number | undefined =>
  typeof code === 'string' ? data?.status : undefined;

export function wasNeverSent(error: unknown): boolean {
  const { code, cause } = read(error);
  return NEVER_SENT.includes(code) || NEVER_SENT.includes(cause?.code);
}

/** The protocol says 404 for a session that the server does not have; many servers say 400. */
export const refusesSession = (error: unknown): boolean => [400, 404].includes(statusOf(read(error)) ?? 0);

/** How a server that speaks only 2026-07-28 or later turns `initialize` down. */
export const refusesHandshake = (error: unknown): boolean =>
  read(error).code === UNSUPPORTED_VERSION || statusOf(read(error)) === 400;

/** An HTTP error's body is left out, because it may repeat the request's credentials. */
function describe(error: unknown): string {
  const { message = String(error), cause } = read(error);
  const status = statusOf(read(error));
  if (status !== undefined) return `it answered with HTTP status ${status}`;
  return `${message.slice(0, 1000).replace(/\.$/, '')}${cause?.code ? ` (${cause.code})` : ''}`;
}

export function unavailable(id: string, error: unknown): RunchartError {
  if (error instanceof RunchartError) return error;
  const message = `The MCP server '${id}' cannot be used: ${describe(error)}. Check how it is started or reached.`;
  return new RunchartError('callback_failed', message);
}

export const notReached = (cause: unknown): ToolError =>
  new ToolError('The MCP server could not be reached, so the call did not run.', { cause });

/** A ToolError if the tool certainly did not run. Any other error leaves the call's outcome unknown. */
export function callFailure(error: unknown, hasOutputSchema: boolean): unknown {
  const { code, message } = read(error);
  const status = statusOf(read(error));
  if (wasNeverSent(error)) return notReached(error);
  if (status !== undefined) {
    const text = `The MCP server answered the call with HTTP status ${status}.`;
    return status < 500 ? new ToolError(`${text} It did not run.`) : new Error(text);
  }
  // Servers also answer "invalid params" when a tool has run and its output misses its schema.
  const isRefusal = REFUSALS.includes(code) || (code === INVALID_PARAMS && !hasOutputSchema);
  return isRefusal ? new ToolError(message, { cause: error }) : error;
}
