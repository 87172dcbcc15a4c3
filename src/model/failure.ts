import { messageOf } from '../base/errors.ts';
import { isObject } from '../base/json.ts';

/** A reply that stopped without the provider saying that it was finished. */
export class UnfinishedReply extends Error {
  readonly isRetryable = true;
}

const TRANSIENT_TYPE =
  /overloaded|rate.?limit|server.?error|^api_error$|unavailable|timeout|^internal$|resource.exhausted|^E(CONNRESET|CONNREFUSED|PIPE|TIMEDOUT|AI_AGAIN)$|^UND_ERR_/i;

const BUSY_TYPE = /overloaded|rate.?limit|unavailable|resource.exhausted/i;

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
function isTransient(error: unknown): boolean {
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

/** A rate limit or an overload passes too, but takes longer to. */
export function kindOf(error: unknown): 'busy' | 'transient' | 'permanent' {
  if (!isTransient(error)) return 'permanent';
  const saysBusy = [...layersOf(error)].some(({ type, code, status }) => BUSY_TYPE.test(`${type} ${code} ${status}`));
  return saysBusy || [429, 503, 529].includes(statusOf(error) ?? 0) ? 'busy' : 'transient';
}

const ABOUT_A_FILE =
  /\b(files?|images?|pdfs?|documents?|media|mime|audio|video|attachments?)\b|\b(file|image|media|mime|inline)_?(data|url|type|id)|input_(file|image)/i;

/** Google answers a bad key with a 400, and Anthropic an account without credit. */
const ABOUT_SOMETHING_ELSE =
  /api.?key|credit|billing|usage limit|temperature|top_?[pk]|penalty|token|thinking|reasoning|parameter|header|tool|function|schema|model|context/i;

const isRefusal = (error: unknown, ...statuses: number[]): boolean =>
  [400, 422, ...statuses].includes(statusOf(error) ?? 0) ||
  (error instanceof Error && /UnsupportedFunctionality|InvalidPrompt|InvalidDataContent/.test(error.name));

/** Whether the provider, or its package, refused a request because of a file in it: `perhaps` if it does not say why. */
export function refusedFile(error: unknown): 'yes' | 'perhaps' | 'no' {
  const status = statusOf(error);
  const message = messageOf(error);
  if (status === 413 || status === 415 || (isRefusal(error) && ABOUT_A_FILE.test(message)) || refusedUrl(error))
    return 'yes';
  return isRefusal(error) && !ABOUT_SOMETHING_ELSE.test(message) ? 'perhaps' : 'no';
}

const ABOUT_A_URL =
  /download|(fetch|retriev|access|load|expired|invalid)\w*\b.{0,60}\b(url|uri)\b|\b(file|image)[ _]?(url|uri)\b.{0,60}(expired|not supported|not found)|access the file/i;

/** Whether a file could not be fetched. Google answers an upload that has expired with a 403. */
export const refusedUrl = (error: unknown): boolean => isRefusal(error, 403) && ABOUT_A_URL.test(messageOf(error));

/** A tool's schema may have a property named `file`, and a refusal of that is not about history. */
export const refusedDeclaration = (error: unknown): boolean => /schema|\btools[.[]\d/i.test(messageOf(error));

const ABOUT_AN_ITEM = /\bitem\b.{0,160}(not found|without its required)|encrypted content/i;

/** Whether a Responses API no longer has, or cannot read, an item of an earlier reply. */
export const refusedItem = (error: unknown): boolean => isRefusal(error, 404) && ABOUT_AN_ITEM.test(messageOf(error));

const ABOUT_OLD_REASONING =
  /bound to a different conversation|(signature|data).{0,20}thinking.{0,3} block|thinking.{0,40}cannot be modified|(thinking|reasoning).?(content|chunk|block)s?\b.{0,60}(unsupported|not (supported|allowed|permitted))|(support|unexpected).{0,30}(thinking|reasoning).?(content|chunk|block)/i;

/** Whether the reasoning of earlier replies was refused, as opposed to a setting that asks for reasoning. */
export const refusedReasoning = (error: unknown): boolean =>
  isRefusal(error) && ABOUT_OLD_REASONING.test(messageOf(error));

/** Whether Node's `fetch` gave up waiting for a reply, which it does after 300 seconds without a byte. */
export const fetchTimedOut = (error: unknown): boolean =>
  [...layersOf(error)].some(({ code }) => code === 'UND_ERR_HEADERS_TIMEOUT' || code === 'UND_ERR_BODY_TIMEOUT');
