import type { Changes } from './protocol.ts';
import type { SdkChat } from './sdk.ts';

/**
 * What a press of Stop holds back. Every connection that drives the turn closes at once, because that reaches the server
 * before a new request has been authorized, and no call that acts starts after it.
 */
export class Stops {
  /** Set until the server has answered the latest stop. No message is posted and no reply is followed before that. */
  underWay: Promise<void> | undefined;
  /** A message that was on its way, and which the server may or may not have. */
  inDoubt: string | undefined;
  #overtaken: string | undefined;
  #untilNext = new AbortController();
  #windingDown: Promise<unknown> | undefined;
  readonly #stopChat: () => Promise<void>;

  /** Takes over the chat's `stop`. */
  constructor(chat: SdkChat, stop: () => Promise<void>) {
    const { sendMessage } = chat;
    this.#stopChat = chat.stop.bind(chat);
    chat.stop = stop;
    // The chat has one status, which the end of the old reply would set to `ready` while the new one is awaited.
    chat.sendMessage = async (...args) => {
      if (this.#windingDown) await this.#windingDown;
      return sendMessage.apply(chat, args);
    };
  }

  /** Aborts at the next stop. */
  get signal(): AbortSignal {
    return this.#untilNext.signal;
  }

  /** `posting` is the id of the message that is on its way, and `tell` asks the server to end the turn. */
  async begin(posting: string | undefined, tell: () => Promise<void>): Promise<void> {
    this.inDoubt = posting ?? this.inDoubt;
    this.#overtaken = posting ?? this.#overtaken;
    this.#untilNext.abort();
    this.#untilNext = new AbortController();
    // Older releases do not wait for the reply to end.
    const ended = this.#stopChat().then(() => new Promise((resolve) => setTimeout(resolve)));
    const underWay = Promise.all([tell(), ended, this.underWay]).then(() => {
      if (this.underWay === underWay) this.underWay = this.#windingDown = undefined;
    });
    [this.underWay, this.#windingDown] = [underWay, ended];
    return underWay;
  }

  /** The user has asked for a reply again. */
  forget(): void {
    this.#overtaken = undefined;
  }

  /** True, once, if a stop reached the server before the message that it was for. */
  cameTooEarly({ messages, status }: Changes): boolean {
    const latest = messages.findLast(({ role }) => role === 'user');
    if (!latest || latest.id !== this.#overtaken) return false;
    this.forget();
    return status === 'running' || status === 'suspended';
  }
}
