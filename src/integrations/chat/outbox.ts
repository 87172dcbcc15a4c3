import type { Message } from './protocol.ts';

/** A message that the server is not known to have. */
export interface Unsent {
  readonly id: string;
  readonly text: string;
  readonly parts: Message['parts'];
  /** The server's words, if it refused the message. */
  readonly reason?: string | undefined;
}

/** As much of the Web Storage API as is used. */
export interface TextStorage {
  getItem(key: string): string | null;
  setItem(key: string, value: string): void;
  removeItem(key: string): void;
}

/** Keeps each message from before it is sent until the server has it, so that a reload in between loses nothing. */
export class Outbox {
  #messages: readonly Unsent[] = [];
  readonly #storage: () => TextStorage | null | undefined;
  readonly #key: string;

  constructor(storage: () => TextStorage | null | undefined, key: string) {
    this.#storage = storage;
    this.#key = key;
    this.#withStorage((storage) => {
      this.#messages = [...JSON.parse(storage.getItem(key) ?? '[]')];
    });
  }

  get messages(): readonly Unsent[] {
    return this.#messages;
  }

  put({ id, parts }: Message<{ readonly type: string; readonly text?: string }>, reason?: string): void {
    const text = parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
    this.#save([...this.#messages.filter((each) => each.id !== id), { id, text, parts, reason }]);
  }

  remove(isGone: (id: string) => boolean): void {
    if (this.#messages.some(({ id }) => isGone(id))) this.#save(this.#messages.filter(({ id }) => !isGone(id)));
  }

  #save(messages: readonly Unsent[]): void {
    this.#messages = messages;
    this.#withStorage((storage) => {
      storage.removeItem(this.#key);
      if (messages.length > 0) storage.setItem(this.#key, JSON.stringify(messages));
    });
  }

  #withStorage(use: (storage: TextStorage) => void): void {
    try {
      const storage = this.#storage();
      if (storage) use(storage);
    } catch {
      // A browser may forbid storage, or have no room for a file. The message is then kept until the page closes.
    }
  }
}
