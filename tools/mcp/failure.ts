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

/**
 * Statuses that turn down a request's credentials, method, headers or size, which come before its content is read.
 * Any other, such as 408, 409, 422, 424 or 429, may tell of what the tool met after it had begun.
 */
const TURNED_DOWN = [401, 403, 405, 406, 407, 411, 413, 414, 415, 421, 426, 431];

/** How the official server reports, as if the call were at fault, that it cannot send the result of a tool that ran. */
const BAD_RESULT = /^(MCP error -32602: )?(Invalid tools\/call result|Output validation error)/;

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

export const isBadResult = (text = ''): boolean => BAD_RESULT.test(text);

/** The protocol says 404 for a session that the server does not have; many servers say 400. Neither is proof alone. */
export const mayRefuseSession = (error: unknown): boolean => [400, 404].includes(statusOf(read(error)) ?? 0);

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

/** The server has shown that it takes no request at all on a connection, so it did not take this one. */
export class TurnedAway extends Error {
  constructor(error: unknown) {
    super(describe(error));
  }
}

export const notReached = (cause: unknown): ToolError =>
  new ToolError('The MCP server could not be reached, so the call did not run.', { cause });

/** A ToolError if the tool certainly did not run. Any other error leaves the call's outcome unknown. */
export function callFailure(error: unknown, hasOutputSchema: boolean): unknown {
  const { code, message } = read(error);
  const status = statusOf(read(error));
  if (wasNeverSent(error) || error instanceof TurnedAway) return notReached(error);
  if (status !== undefined) {
    const text = `The MCP server answered the call with HTTP status ${status}.`;
    return TURNED_DOWN.includes(status) ? new ToolError(`${text} It did not run.`) : new Error(text);
  }
  // Servers also answer "invalid params" when a tool has run and its output misses its schema.
  const isRefusal = REFUSALS.includes(code) || (code === INVALID_PARAMS && !hasOutputSchema && !isBadResult(message));
  return isRefusal ? new ToolError(message, { cause: error }) : error;
}
