import type { Awaitable } from '../../base/awaitable.ts';
import type { Changes, PageAnswer } from './protocol.ts';

export interface ServerOptions {
  /** The chat's id, which is the caller's own to choose. */
  readonly id: string;
  /** Where `chatHandler` is mounted. The default is `/api/chat`. */
  readonly api?: string | undefined;
  readonly headers?: Record<string, string> | (() => Awaitable<Record<string, string>>) | undefined;
  readonly fetch?: typeof fetch | undefined;
}

/** The handler turned a request away, in words that are meant for the user. Any other error is the network's. */
export class Refused extends Error {}

/** The handler writes at least every 15 seconds, so a connection that is silent for this long is dead. */
const SILENCE_MS = 40_000;
/** For the start of a response, which comes only after a message's files have gone up. */
const RESPONSE_MS = 120_000;

/** One reply's chunks. A lost connection ends them like a whole reply does, since the next sync tells which it was. */
export interface ReplyStream {
  /** They are the AI SDK's `UIMessageChunk`s, of whichever release reads them. */
  readonly chunks: ReadableStream<never>;
  /** Resolves when the last chunk has been read. */
  readonly ended: Promise<void>;
  close(): void;
}

function replyIn({ body }: Response): ReplyStream {
  const reader = (body as ReadableStream<Uint8Array>).getReader();
  const close = (): void => void reader.cancel().catch(() => {});
  const decoder = new TextDecoder();
  let rest = '';
  let end = (): void => {};
  const ended = new Promise<void>((resolve) => {
    end = resolve;
  });

  /** The data of the next events, of which there is at least one until the reply is over. */
  async function next(): Promise<string[]> {
    for (;;) {
      const silence = setTimeout(close, SILENCE_MS);
      const { value } = await reader.read().catch(() => ({ value: undefined }));
      clearTimeout(silence);
      if (value === undefined) return [];
      const lines = decoder.decode(value, { stream: true }).split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() as string;
      const data = lines.filter((line) => line.startsWith('data: {')).map((line) => line.slice('data: '.length));
      if (data.length > 0) return data;
    }
  }

  const chunks = new ReadableStream<never>({
    async pull(controller) {
      const data = await next();
      for (const each of data) controller.enqueue(JSON.parse(each) as never);
      if (data.length > 0) return;
      end();
      controller.close();
    },
    cancel() {
      close();
      end();
    },
  });
  return { chunks, ended, close };
}

interface Extras {
  readonly body?: object;
  readonly headers?: RequestInit['headers'];
  /** Gives the request up, until its response has begun. */
  readonly signal?: AbortSignal;
}

/** The routes of one chat. */
export function serverOf({ id, api = '/api/chat', headers, fetch: given }: ServerOptions) {
  const below = (resource: string): string => `${api}/${encodeURIComponent(id)}/${resource}`;

  async function call(method: string, url: string, { body, headers: more, signal }: Extras = {}): Promise<Response> {
    const all = new Headers(typeof headers === 'function' ? await headers() : headers);
    for (const [name, value] of new Headers(more)) all.set(name, value);
    if (body) all.set('content-type', 'application/json');
    const waiting = new AbortController();
    const abort = (): void => waiting.abort();
    signal?.throwIfAborted();
    const timer = setTimeout(abort, RESPONSE_MS);
    signal?.addEventListener('abort', abort);
    const init = { method, headers: all, body: body && JSON.stringify(body), signal: waiting.signal };
    const response = await (given ?? fetch)(url, init).finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    });
    if (response.ok) return response;
    if (response.headers.has('runchart-error')) throw new Refused(await response.text());
    throw new Error(`${method} ${url} gave the status ${response.status}.`);
  }

  return {
    async changes<Shown>(since = ''): Promise<Changes<Shown> | undefined> {
      const response = await call('GET', `${below('changes')}?since=${since}`);
      return response.status === 204 ? undefined : ((await response.json()) as Changes<Shown>);
    },
    submit: ({ body, ...extras }: Extras): Promise<ReplyStream> =>
      call('POST', api, { ...extras, body: { ...body, id } }).then(replyIn),
    async follow(signal: AbortSignal): Promise<ReplyStream | undefined> {
      const response = await call('GET', below('stream'), { signal });
      return response.status === 204 ? undefined : replyIn(response);
    },
    answer: (answers: readonly PageAnswer[]): Promise<unknown> => call('POST', below('answers'), { body: { answers } }),
    stop: (): Promise<unknown> => call('DELETE', below('stream')),
  };
}
