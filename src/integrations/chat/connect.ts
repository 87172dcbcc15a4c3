import { Answers } from './answers.ts';
import { clientCallsIn, hasOpenCall, updated, withoutLatestReply, withSources } from './messages.ts';
import { Outbox, type TextStorage, type Unsent } from './outbox.ts';
import type { Changes, Message } from './protocol.ts';
import type { ChatInit, Decision, SdkChat, Sending } from './sdk.ts';
import { Refused, type ReplyStream, type ServerOptions, serverOf } from './server.ts';
import { Stops } from './stops.ts';

export interface ChatLinkOptions extends ServerOptions {
  /** How often a page that is visible asks what has changed. The default is 1,000. */
  readonly pollMs?: number | undefined;
  /** Where unsent messages outlive a reload. The default is `sessionStorage`, and `null` is nowhere. */
  readonly storage?: TextStorage | null | undefined;
}

export interface ChatLinkState {
  readonly connection: 'connecting' | 'online' | 'offline';
  /** Messages that did not reach the chat. They are not among its messages. */
  readonly unsent: readonly Unsent[];
  /** The latest turn failed. `regenerate` goes on from where it stopped. */
  readonly hasFailed: boolean;
  /** Why the chat cannot be read, or why the latest answer or stop did not count. */
  readonly problem: string | undefined;
}

/** What is used of a browser. Elsewhere, as in a test, these are missing. */
const page = globalThis as {
  sessionStorage?: TextStorage;
  document?: EventTarget & { readonly hidden: boolean };
  window?: EventTarget;
};

const BUSY = 'The agent is still working in this chat. Send this again when it has finished.';

/** Keeps one `Chat` of the AI SDK the same as the chat on the server. */
export class ChatLink<Chat extends SdkChat> {
  /** Pass it to `useChat({ chat })`. Its `stop` ends the turn on the server too. */
  readonly chat: Chat;
  readonly #server: ReturnType<typeof serverOf>;
  readonly #outbox: Outbox;
  readonly #answers: Answers;
  readonly #stops: Stops;
  readonly #pollMs: number;
  readonly #listeners = new Set<() => void>();
  readonly #closed = new AbortController();
  #state: ChatLinkState = { connection: 'connecting', unsent: [], hasFailed: false, problem: undefined };
  #readProblem: string | undefined;
  #actProblem: string | undefined;

  /** What the server said last. */
  #stored: Changes | undefined;
  /** The page's messages may differ from those. */
  #isStale = false;
  /** Goes up when a reply begins or ends, which outdates whatever was being fetched. */
  #epoch = 0;
  #posting: { readonly id: string | undefined } | undefined;
  #reply: ReplyStream | undefined;
  /** A reply that has been opened for `resumeStream` to read. */
  #opened: ReplyStream | undefined;
  #followedAt = 0;
  readonly #seenClientCalls = new Set<string>();
  #isDue = false;
  #wake = (): void => {};

  constructor(options: ChatLinkOptions, create: (init: ChatInit) => Chat) {
    const { id, api = '', pollMs = 1000, storage } = options;
    if (typeof id !== 'string' || typeof create !== 'function')
      throw new TypeError('connectChat() takes options with an `id`, and then a function: (init) => new Chat(init).');
    this.#server = serverOf(options);
    this.#outbox = new Outbox(() => (storage === undefined ? page.sessionStorage : storage), `runchart ${api} ${id}`);
    this.#pollMs = pollMs;
    this.chat = create({
      id,
      transport: {
        resumeStreamIsReplay: true,
        sendMessages: (sending) => this.#send(sending),
        reconnectToStream: async () => this.#takeOpened(),
      },
      sendAutomaticallyWhen: () => {
        this.#syncSoon();
        return false;
      },
    });
    this.#answers = new Answers(this.chat, this.#server.answer);
    this.#stops = new Stops(this.chat, () => this.#stop());
    const { signal } = this.#closed;
    page.window?.addEventListener('online', this.#syncSoon, { signal });
    page.window?.addEventListener('offline', () => this.#reply?.close(), { signal });
    page.document?.addEventListener('visibilitychange', this.#syncSoon, { signal });
    void this.#keepInSync();
  }

  /** With `getState`, this is what React's `useSyncExternalStore` takes. */
  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  readonly getState = (): ChatLinkState => this.#state;

  /** Like `addToolApprovalResponse`. With `remember`, the chat's later calls of the same kind are approved too. */
  readonly answer = async ({ remember, ...decision }: Decision & { readonly remember?: boolean }): Promise<void> => {
    await this.#answers.give(decision, remember);
    this.#syncSoon();
  };

  /** Sends an unsent message under the id that it had, so it counts once even if the first try did arrive. */
  readonly resend = async (id: string): Promise<void> => {
    const unsent = this.#state.unsent.find((each) => each.id === id);
    if (unsent) await this.chat.sendMessage({ id, role: 'user', parts: unsent.parts } as never);
  };

  readonly discard = (id: string): void => {
    this.#outbox.remove((each) => each === id);
    this.#publish();
  };

  /** Stops following the chat. To the server, the browser has gone. */
  readonly close = (): void => {
    this.#closed.abort();
    this.#reply?.close();
    this.#wake();
  };

  #publish(connection = this.#state.connection): void {
    const isBusy = this.#posting !== undefined || this.#reply !== undefined;
    const onTheirWay = [this.#posting?.id, connection === 'online' ? this.#stops.inDoubt : undefined];
    const state = {
      connection,
      // Until the chat has been read, a message from before a reload may well be in it.
      unsent: this.#outbox.messages.filter(({ id }) => connection !== 'connecting' && !onTheirWay.includes(id)),
      hasFailed: ['failed', 'stuck'].includes(this.#stored?.status ?? '') && !isBusy && !this.#isStale,
      problem: this.#readProblem ?? this.#actProblem,
    };
    const before = this.#state;
    const isSame = (key: keyof ChatLinkState): boolean => before[key] === state[key];
    const hasSameUnsent =
      before.unsent.length === state.unsent.length && before.unsent.every((each) => state.unsent.includes(each));
    if (hasSameUnsent && isSame('connection') && isSame('hasFailed') && isSame('problem')) return;
    this.#state = state;
    for (const listener of this.#listeners) listener();
  }

  get #isBusy(): boolean {
    return (
      this.#posting !== undefined || this.#reply !== undefined || ['submitted', 'streaming'].includes(this.chat.status)
    );
  }

  async #send({ messages, trigger, messageId, headers, body }: Sending): Promise<ReadableStream<never>> {
    const last = messages.at(-1);
    const fresh = trigger === 'submit-message' && !messageId && last?.role === 'user' ? last : undefined;
    if (fresh) this.#outbox.put(fresh);
    this.#isStale = true;
    this.#epoch++;
    this.#actProblem = undefined;
    this.#stops.forget();
    const { signal, underWay } = this.#stops;
    try {
      if (this.#posting || this.#reply) throw new Refused(BUSY);
      // The server has the history. The reply before a message may hold a client call's output.
      const sent = { body: { ...body, trigger, messageId, messages: messages.slice(-2) }, headers, signal };
      const done = underWay ? underWay.then(() => this.#server.submit(sent)) : this.#server.submit(sent);
      this.#posting = { id: fresh?.id };
      this.#publish();
      const reply = await done.finally(() => {
        this.#posting = undefined;
      });
      this.#outbox.remove((id) => id === fresh?.id);
      if (signal.aborted) reply.close();
      return this.#read(reply);
    } catch (error) {
      this.#epoch++;
      this.#syncSoon();
      if (!fresh || signal.aborted) throw error;
      this.#outbox.put(fresh, error instanceof Refused ? error.message : undefined);
      this.chat.messages = this.chat.messages.filter(({ id }) => id !== fresh.id);
      // This is how to tell the chat that there is no reply and no error of its own to show.
      throw new DOMException('The message was not sent.', 'AbortError');
    } finally {
      this.#publish(this.#state.connection === 'connecting' ? 'online' : undefined);
    }
  }

  #read(reply: ReplyStream): ReadableStream<never> {
    this.#reply = reply;
    this.#isStale = true;
    this.#epoch++;
    if (this.#closed.signal.aborted) reply.close();
    void reply.ended.then(() => {
      this.#reply = undefined;
      this.#epoch++;
      // By then the chat has taken in the last chunks.
      setTimeout(this.#syncSoon);
    });
    return reply.chunks;
  }

  /** A call of `resumeStream` that is the page's own only asks for a sync. */
  #takeOpened(): ReadableStream<never> | null {
    const chunks = this.#opened?.chunks ?? null;
    this.#opened = undefined;
    if (!chunks) this.#syncSoon();
    return chunks;
  }

  async #stop(): Promise<void> {
    this.#actProblem = undefined;
    this.#epoch++;
    this.#reply?.close();
    await this.#stops.begin(this.#posting?.id, async () => {
      await this.#server.stop().catch((error) => {
        this.#actProblem = error instanceof Refused ? error.message : 'The agent could not be reached to stop it.';
      });
    });
    this.#publish();
    this.#syncSoon();
  }

  readonly #syncSoon = (): void => {
    this.#isDue = true;
    this.#wake();
  };

  async #keepInSync(): Promise<void> {
    this.#isDue = true;
    while (!this.#closed.signal.aborted) {
      if (this.#isDue || !page.document?.hidden) await this.#syncAndPublish();
      if (this.#isDue || this.#closed.signal.aborted) continue;
      let timer: ReturnType<typeof setTimeout> | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = setTimeout(resolve, this.#pollMs);
      });
      clearTimeout(timer);
    }
  }

  async #syncAndPublish(): Promise<void> {
    this.#isDue = false;
    if (this.#stops.underWay) return;
    try {
      await this.#postAnswers();
      await this.#sync();
      this.#readProblem = undefined;
      this.#publish('online');
    } catch (error) {
      this.#readProblem = error instanceof Refused ? error.message : undefined;
      this.#publish(error instanceof Refused ? 'online' : 'offline');
    }
  }

  async #postAnswers(): Promise<void> {
    if (!this.#answers.areDue) return;
    this.#isStale = true;
    this.#actProblem = await this.#answers.post(this.#isBusy);
  }

  async #sync(): Promise<void> {
    const { chat } = this;
    if (this.#stops.underWay) return;
    // A reply brings its own news, but none of a call in an earlier message.
    if (this.#isBusy && !chat.messages.slice(0, -1).some(hasOpenCall)) return;
    const epoch = this.#epoch;
    const isCurrent = (): boolean => epoch === this.#epoch && !this.#answers.areDue && !this.#closed.signal.aborted;
    const changes = await this.#server.changes<Message>(this.#stored?.version);
    if (!isCurrent()) return;
    const stored = changes ?? (this.#stored as Changes);
    this.#stored = stored;
    this.#outbox.remove((id) => stored.messages.some((message) => message.id === id));
    if (this.#isBusy) {
      this.#isStale = true;
      if (changes)
        chat.messages = [...updated(chat.messages.slice(0, -1), stored.messages), ...chat.messages.slice(-1)];
      return;
    }

    this.#stops.inDoubt = undefined;
    if (this.#stops.cameTooEarly(stored)) return this.#stop();
    if (this.#isStale) for (const id of clientCallsIn(chat.messages)) this.#seenClientCalls.add(id);
    // Only a stream hands a client call to `onToolCall`.
    const hasNewCall = clientCallsIn(stored.messages).some((id) => !this.#seenClientCalls.has(id));
    if (!stored.goesOn && !hasNewCall) return changes || this.#isStale ? this.#show(stored.messages) : undefined;
    // What the page has of an unfinished reply is more than the store has, and stays until the stream replaces it.
    if (chat.messages.length === 0) this.#show(stored.messages);
    // A stream that ends at once and changes nothing must not be opened again without a pause.
    if (changes || Date.now() >= this.#followedAt + this.#pollMs) await this.#follow(stored, isCurrent);
  }

  async #follow({ messages }: Changes, isCurrent: () => boolean): Promise<void> {
    this.#followedAt = Date.now();
    const { signal } = this.#stops;
    const reply = await this.#server.follow(signal).catch((error) => {
      if (!signal.aborted) throw error;
    });
    if (!reply || !isCurrent() || this.#isBusy) return reply?.close();
    for (const id of clientCallsIn(messages)) this.#seenClientCalls.add(id);
    // The stream has the latest reply from its start, and older clients would add that to what they have.
    this.#show(withoutLatestReply(messages));
    this.#read(reply);
    this.#opened = reply;
    void this.chat.resumeStream();
  }

  #show(messages: readonly Message[]): void {
    this.chat.messages = withSources(structuredClone(messages), this.chat.messages);
    this.#isStale = false;
    this.#answers.forget();
  }
}

/**
 * Ties the AI SDK's `Chat` to a `chatHandler`: it loads the chat, follows what other tabs, approvers and workers do to
 * it, goes on after a lost connection, and keeps the messages that did not arrive. Call it in the browser, once a chat.
 *
 * @example
 * const link = connectChat({ id: 'support' }, (init) => new Chat(init));
 *
 * function Support() {
 *   const { messages, sendMessage, stop } = useChat({ chat: link.chat });
 *   const { connection, unsent } = useSyncExternalStore(link.subscribe, link.getState);
 * }
 */
export const connectChat = <Chat extends SdkChat>(
  options: ChatLinkOptions,
  create: (init: ChatInit) => Chat,
): ChatLink<Chat> => new ChatLink(options, create);
