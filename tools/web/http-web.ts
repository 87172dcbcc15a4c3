import dns from 'node:dns/promises';
import { checkOptions, is, optionalPeer, ToolError, type Web, type WebResponse } from 'runchart';
import type { Response } from 'undici';
import { UNKNOWN_TYPE } from '../documents/formats.ts';
import { MAX_TIMER_MS } from '../timer.ts';
import { isHostOrRange } from './address.ts';
import { checkLiteral, guardedLookup, type Lookup, webUrl } from './guard.ts';

export interface HttpWebOptions {
  /** Host names, addresses and CIDR ranges that may be fetched although they are not public. */
  readonly allowPrivate?: readonly string[];
  /** Of one body, after decompression. Default 10 MiB. */
  readonly maxBytes?: number;
  /** For one fetch, with its redirects and its body. Default 30 seconds. */
  readonly timeoutMs?: number;
  /** Default 5. */
  readonly maxRedirects?: number;
  readonly userAgent?: string;
  /** Resolves a name in place of the system's resolver. Its answers are checked all the same. */
  readonly lookup?: Lookup;
}

const SHAPE = {
  allowPrivate: is.listOf((entry) => (isHostOrRange(entry) ? undefined : 'a host name, an address or a CIDR range')),
  maxBytes: is.wholeNumber(1),
  timeoutMs: is.wholeNumber(1),
  maxRedirects: is.wholeNumber(0),
  userAgent: (text: unknown) =>
    typeof text === 'string' && /^[ -~]+$/.test(text) ? undefined : 'printable ASCII text',
  lookup: is.function,
};

const REDIRECTS = [301, 302, 303, 307, 308];
const ACCEPT = 'text/markdown, text/html;q=0.9, */*;q=0.5';

const systemLookup: Lookup = (hostname) => dns.lookup(hostname, { all: true });

async function readBody({ body }: Response, maxBytes: number): Promise<Pick<WebResponse, 'data' | 'truncated'>> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    chunks.push(chunk);
    size += chunk.byteLength;
    if (size > maxBytes) break;
  }
  return { data: Buffer.concat(chunks, Math.min(size, maxBytes)), truncated: size > maxBytes };
}

/** The model gets only the code of a network error, whose text names addresses. */
function failure(error: unknown): ToolError {
  const { cause = error } = Object(error);
  if (cause instanceof ToolError) return cause;
  return new ToolError(`The URL could not be fetched (${cause?.code ?? 'network error'}).`, { cause });
}

/**
 * The default `bindings.web`: GET requests to public addresses, with no cookies, credentials or proxy.
 *
 * @example
 * const web = httpWeb({ allowPrivate: ['wiki.internal'], timeoutMs: 10_000 });
 * await agent.run('Summarize http://wiki.internal/holidays.', { bindings: { web } });
 */
export function httpWeb(options: HttpWebOptions = {}): Web {
  checkOptions('invalid_definition', 'httpWeb()', options, SHAPE);
  const { maxBytes = 10 * 2 ** 20, timeoutMs = 30_000, maxRedirects = 5, userAgent = 'runchart' } = options;
  const exceptions = [...(options.allowPrivate ?? [])];
  const lookup = guardedLookup(options.lookup ?? systemLookup, exceptions);
  const headers = { accept: ACCEPT, 'user-agent': userAgent };

  async function follow(
    first: URL,
    get: (url: URL) => Promise<Response>,
    mayFollow: (target: URL) => boolean,
  ): Promise<WebResponse> {
    let url = first;
    checkLiteral(url, exceptions);
    for (let redirects = 0; redirects <= maxRedirects; redirects++) {
      const response = await get(url);
      const { status } = response;
      const about = { url: url.href, status, mediaType: response.headers.get('content-type') ?? UNKNOWN_TYPE };
      const location = REDIRECTS.includes(status) && response.headers.get('location');
      if (!location) return { ...about, ...(await readBody(response, maxBytes)) };
      await response.body?.cancel();
      // A header's bytes arrive as Latin-1, and servers write paths in UTF-8.
      url = webUrl(Buffer.from(location, 'latin1').toString(), url);
      checkLiteral(url, exceptions);
      if (!mayFollow(url)) return { ...about, data: new Uint8Array(), location: url.href };
    }
    throw new ToolError(`The URL redirects more often than the limit of ${maxRedirects}.`);
  }

  return {
    async fetch(text, { signal: wanted, mayFollow = () => true } = {}) {
      const url = webUrl(text);
      const { Agent, fetch } = await optionalPeer('undici@7', 'httpWeb()', () => import('undici'));
      const late = new AbortController();
      const timer = setTimeout(() => late.abort(), Math.min(timeoutMs, MAX_TIMER_MS));
      const signal = wanted ? AbortSignal.any([wanted, late.signal]) : late.signal;
      // An agent for each fetch: no socket outlives it, and no proxy that the process has set resolves names unchecked.
      const dispatcher = new Agent({ connect: { lookup, signal } });
      try {
        return await follow(url, (to) => fetch(to, { dispatcher, headers, signal, redirect: 'manual' }), mayFollow);
      } catch (error) {
        wanted?.throwIfAborted();
        throw late.signal.aborted
          ? new ToolError(`The URL was not fetched within the limit of ${timeoutMs} ms.`)
          : failure(error);
      } finally {
        clearTimeout(timer);
        await dispatcher.destroy();
      }
    },
  };
}
