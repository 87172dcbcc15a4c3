import { messageOf } from '../base/errors.ts';
import { isObject } from '../base/json.ts';

/** A reply that stopped without the provider saying that it was finished. */
export class UnfinishedReply extends Error {
  readonly isRetryable = true;
}

const TRANSIENT_TYPE =
  /overloaded|rate.?limit|server.?error|^api_error$|unavailable|timeout|^internal$|resource.exhausted|^E(CONNRESET|CONNREFUSED|PIPE|TIMEDOUT|AI_AGAIN)$|^UND_ERR_/i;

/** What the packages throw for a body or a stream that ended early. */
const BROKEN_REPLY = /^AI_(JSONParse|InvalidResponseData|EmptyResponseBody)Error$/;

/** Providers nest what went wrong under `error`, `data` or `cause`. */
function* layersOf(error: unknown, depth = 0): Generator<Record<string, unknown>> {
  if (!isObject(error) || depth > 4) return;
  yield error;
  for (const key of ['error', 'data', 'cause']) yield* layersOf(error[key], depth + 1);
}

export function statusOf(error: unknown): number | undefined {
  for (const layer of layersOf(error)) {
    const status = [layer.statusCode, layer.status, layer.code].find(
      (value) => typeof value === 'number' && value >= 400 && value < 600,
    );
    if (status !== undefined) return status as number;
  }
  return undefined;
}

/**
 * By the provider's flag, else the HTTP status, else the error's type. A failure after HTTP 200 carries that status
 * and a flag derived from it, which say nothing about the failure.
 */
export function isTransient(error: unknown): boolean {
  const layers = [...layersOf(error)];
  // OpenAI reports an account without credit as a 429, which its package flags as retryable.
  if (layers.some(({ code }) => code === 'insufficient_quota')) return false;
  const flagged = layers.find(
    (layer) => typeof layer.isRetryable === 'boolean' && (layer.isRetryable || layer.statusCode !== 200),
  );
  if (flagged) return flagged.isRetryable as boolean;
  const status = statusOf(error);
  if (status !== undefined) return status === 408 || status === 409 || status === 429 || status >= 500;
  if (layers.some(({ name }) => BROKEN_REPLY.test(String(name)))) return true;
  return layers.some((layer) =>
    [layer.type, layer.code, layer.status].some((type) => typeof type === 'string' && TRANSIENT_TYPE.test(type)),
  );
}

/** Google sends no header, and gives a duration such as `34.5s` among the error's details. */
function retryDelayOf(error: unknown): string | undefined {
  const body = isObject(error) && typeof error.responseBody === 'string' ? error.responseBody : '';
  return /"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1];
}

export function retryAfterMs(error: unknown, now: number): number {
  const headers = isObject(error) && isObject(error.responseHeaders) ? error.responseHeaders : {};
  const after = String(headers['retry-after'] ?? retryDelayOf(error));
  const waits = [Number.parseFloat(String(headers['retry-after-ms'])), Number(after) * 1000, Date.parse(after) - now];
  return Math.max(0, waits.find((wait) => !Number.isNaN(wait)) ?? 0);
}

/** Google answers a bad key with a 400, and Anthropic an account without credit. */
const ABOUT_THE_ACCOUNT = /api.?key|credit balance|billing|usage limit/i;

/** The provider, or its package, refused what was in the request rather than failing to answer it. */
export const refusedContent = (error: unknown): boolean =>
  ([400, 413, 415, 422].includes(statusOf(error) ?? 0) && !ABOUT_THE_ACCOUNT.test(messageOf(error))) ||
  (error instanceof Error && /UnsupportedFunctionality|InvalidPrompt|InvalidDataContent/.test(error.name));
