import { RunchartError, ToolError, UncertainError } from 'runchart';
import type { McpToolOptions } from './config.ts';

/** The client's errors, read by their fields: a host's client may come from another copy of the package. */
interface ClientError {
  readonly message?: string;
  readonly code?: number | string;
  readonly data?: { readonly status?: number; readonly text?: unknown };
  readonly cause?: { readonly code?: string };
}

const INVALID_PARAMS = -32602;
const METHOD_NOT_FOUND = -32601;
const HEADER_MISMATCH = -32020;
const UNSUPPORTED_VERSION = -32022;

/** Parse error, invalid request, missing client capability and a URL to visit first, and those named above. */
const REFUSALS: readonly unknown[] = [
  -32700,
  -32600,
  -32021,
  -32042,
  METHOD_NOT_FOUND,
  HEADER_MISMATCH,
  UNSUPPORTED_VERSION,
];

/**
 * Statuses that turn down a request's credentials, method, headers or size, which come before its content is read.
 * Any other, such as 408, 409, 422, 424 or 429, may tell of what the tool met after it had begun.
 */
const TURNED_DOWN = [401, 403, 405, 406, 407, 411, 413, 414, 415, 421, 426, 431];

/** How the official server reports, as if the call were at fault, that it cannot send the result of a tool that ran. */
const BAD_RESULT = /^(MCP error -32602: )?(Invalid tools\/call result|Output validation error)/;

/** How the official server reports, as a tool's own error, that it did not start the tool. */
const NOT_STARTED =
  /^(MCP error -32602: )?(Input validation error: Invalid arguments for tool|Tool \S+ (not found|disabled)$)/;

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

const isBadResult = (text = ''): boolean => BAD_RESULT.test(text);

/** A refusal that a change to the tool would explain. */
export const suggestsStaleList = (error: unknown): boolean =>
  [METHOD_NOT_FOUND, INVALID_PARAMS, HEADER_MISMATCH].includes(read(error).code as number);

/**
 * For a result with `isError`. The protocol does not say that such a call had no effect, and the official server sends
 * it for any exception, such as a socket that closed after a payment. Only the host can vouch for a tool's errors.
 */
export function reportedError(text: string, { idempotency, errors }: McpToolOptions): Error {
  const changedNothing =
    idempotency === 'read-only' || NOT_STARTED.test(text) || (errors === 'failed' && !isBadResult(text));
  return changedNothing ? new ToolError(text) : new UncertainError(`The server reported an error: ${text}\n`);
}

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
