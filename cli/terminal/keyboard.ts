import { createInterface, type Interface } from 'node:readline';
import { closeAtExit } from '../perform.ts';
import { finishLine, note } from './print.ts';

/** Whether a person is there to read a question and type its answer. */
export const hasTerminal = (): boolean => Boolean(process.stdin.isTTY && process.stderr.isTTY);

/** Lines from standard input. Both methods give `undefined` at the end of input, or when the signal aborts. */
export class Keyboard {
  readonly #lines: Interface = createInterface({
    input: process.stdin,
    ...(hasTerminal() && { output: process.stderr }),
    prompt: '',
    crlfDelay: Infinity,
  });
  readonly #typedAhead: string[] = [];
  #waiting: ((line: string | undefined) => void) | undefined;
  #ended = false;

  constructor() {
    this.#lines
      .on('line', (line) => (this.#waiting ? this.#waiting(line) : this.#typedAhead.push(line)))
      // The terminal is in raw mode, where Ctrl-C is a key like any other.
      .on('SIGINT', () => process.kill(process.pid, 'SIGINT'))
      .on('close', () => {
        this.#ended = true;
        this.#waiting?.(undefined);
      });
    closeAtExit(() => this.#lines.close());
  }

  /** The next line, which may have been typed or piped in already. */
  async next(prompt: string, signal: AbortSignal): Promise<string | undefined> {
    return signal.aborted ? undefined : (this.#typedAhead.shift() ?? this.#wait(prompt, signal));
  }

  /** A line typed after the question is shown, so that no earlier key press can approve a call. */
  ask(question: string, signal: AbortSignal): Promise<string | undefined> {
    finishLine();
    if (!this.#ended && this.#lines.line !== '') {
      this.#lines.write(null, { ctrl: true, name: 'e' });
      this.#lines.write(null, { ctrl: true, name: 'u' });
    }
    return this.#wait(question, signal);
  }

  async #wait(prompt: string, signal: AbortSignal): Promise<string | undefined> {
    if (this.#ended || signal.aborted) return undefined;
    return new Promise((resolve) => {
      const settle = (line?: string): void => {
        signal.removeEventListener('abort', abandon);
        this.#waiting = undefined;
        this.#lines.setPrompt('');
        if (line === undefined && hasTerminal()) note();
        resolve(line);
      };
      const abandon = (): void => settle();
      signal.addEventListener('abort', abandon);
      this.#waiting = settle;
      this.#lines.setPrompt(prompt);
      this.#lines.prompt(true);
    });
  }
}
