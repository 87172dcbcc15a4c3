const HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-store, no-transform',
  // Or nginx holds the events back.
  'x-accel-buffering': 'no',
};

/** Proxies close a connection that has been silent for a minute, as one is during a slow call. */
const KEEP_ALIVE_MS = 15_000;

/** A response of server-sent events. Events of one turn of the event loop go out as one write. */
export class Connection {
  readonly response: Response;
  /** The browser has gone, or all has been sent. */
  closed = false;
  onDisconnect: (() => void) | undefined;
  readonly #request: Request;
  readonly #keepAlive = setInterval(() => this.#queue(':\n\n'), KEEP_ALIVE_MS).unref();
  #controller!: ReadableStreamDefaultController<Uint8Array>;
  #cancelled = false;
  #text = '';

  /** Takes the request and not its signal, which stops following the socket once the request is collected. */
  constructor(request: Request, headers?: Record<string, string>) {
    const body = new ReadableStream<Uint8Array>({
      start: (controller) => {
        this.#controller = controller;
      },
      cancel: () => {
        this.#cancelled = true;
        this.#disconnect();
      },
    });
    this.response = new Response(body, { headers: { ...HEADERS, ...headers } });
    this.#request = request;
    if (request.signal.aborted) this.#disconnect();
    else request.signal.addEventListener('abort', this.#disconnect);
  }

  send(event: object): void {
    this.#queue(`data: ${JSON.stringify(event)}\n\n`);
  }

  /** `mark` is the data of a last event, for a protocol that has one. */
  end(mark?: string): void {
    if (mark !== undefined) this.#queue(`data: ${mark}\n\n`);
    this.#flush();
    this.#close();
  }

  #queue(text: string): void {
    if (this.closed) return;
    if (this.#text === '') setImmediate(() => this.#flush());
    this.#text += text;
  }

  #flush(): void {
    if (this.#text !== '' && !this.closed) this.#controller.enqueue(Buffer.from(this.#text));
    this.#text = '';
  }

  #close(): void {
    if (this.closed) return;
    this.closed = true;
    clearInterval(this.#keepAlive);
    this.#request.signal.removeEventListener('abort', this.#disconnect);
    if (!this.#cancelled) this.#controller.close();
  }

  readonly #disconnect = (): void => {
    if (this.closed) return;
    this.#close();
    this.onDisconnect?.();
  };
}
