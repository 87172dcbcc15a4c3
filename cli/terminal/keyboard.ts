import { createInterface, type Interface, type Key } from 'node:readline';
import { closeAtExit } from '../perform.ts';
import { finishLine, note } from './print.ts';

/** Whether a person is there to read a question and type its answer. */
export const hasTerminal = (): boolean => Boolean(process.stdin.isTTY && process.stderr.isTTY);

/** Has the terminal mark where a paste begins and ends, so that its line ends are not taken for Enter. */
function markPastes(on: boolean): void {
  if (hasTerminal() && process.env.TERM !== 'dumb') process.stderr.write(`\u001b[?2004${on ? 'h' : 'l'}`);
}

/**
 * What is entered on standard input: a line, or all the lines of a paste. Both methods give `undefined` at the end of
 * input, or when the signal aborts.
 */
export class Keyboard {
  readonly #lines: Interface = createInterface({
    input: process.stdin,
    ...(hasTerminal() && { output: process.stderr }),
    prompt: '',
    crlfDelay: Infinity,
  });
  #typedAhead: string[] = [];
  /** The pasted lines that wait for Enter. */
  #pasted: string[] = [];
  #isPasting = false;
  #waiting: { readonly isQuestion: boolean; settle(text?: string): void } | undefined;
  #ended = false;

  constructor() {
    this.#lines
      .on('line', (line) => (this.#isPasting ? this.#pasted.push(line) : this.#enter(line)))
      // The terminal is in raw mode, where Ctrl-C is a key like any other.
      .on('SIGINT', () => this.#interrupt())
      // After Ctrl-Z and `fg`, readline has paused, and the shell has reset the terminal.
      .on('SIGCONT', () => {
        this.#lines.resume();
        markPastes(true);
      })
      .on('close', () => {
        this.#ended = true;
        this.#waiting?.settle();
      });
    process.stdin.on('keypress', (_, { name }: Key) => {
      if (name?.startsWith('paste-')) this.#isPasting = name === 'paste-start';
    });
    markPastes(true);
    process.once('exit', () => markPastes(false));
    closeAtExit(() => this.#lines.close());
  }

  /** The next prompt, which may have been typed or piped in already. */
  async next(prompt: string, signal: AbortSignal): Promise<string | undefined> {
    return signal.aborted ? undefined : (this.#typedAhead.shift() ?? this.#wait(prompt, signal, false));
  }

  /** Only what is entered after the question is shown, so that no earlier key press can approve a call. */
  async ask(question: string, signal: AbortSignal, draft = ''): Promise<string | undefined> {
    if (this.#ended || signal.aborted) return undefined;
    finishLine();
    this.#discard();
    const answer = this.#wait(question, signal, true);
    this.#lines.write(draft);
    return answer;
  }

  #enter(line: string): void {
    const text = [...this.#pasted.splice(0), line].join('\n').replace(/\n$/, '');
    if (this.#waiting) this.#waiting.settle(text);
    else this.#typedAhead.push(text);
  }

  /** As in a shell, Ctrl-C drops all that has been typed, and does no more if that was a prompt in the making. */
  #interrupt(): void {
    const isDraft = this.#waiting?.isQuestion === false && (this.#lines.line !== '' || this.#pasted.length > 0);
    this.#discard();
    if (isDraft) this.#lines.prompt();
    else process.kill(process.pid, 'SIGINT');
  }

  #discard(): void {
    this.#typedAhead = [];
    this.#pasted = [];
    if (this.#ended || this.#lines.line === '') return;
    this.#lines.write(null, { ctrl: true, name: 'e' });
    this.#lines.write(null, { ctrl: true, name: 'u' });
  }

  async #wait(prompt: string, signal: AbortSignal, isQuestion: boolean): Promise<string | undefined> {
    if (this.#ended) return undefined;
    return new Promise((resolve) => {
      const settle = (text?: string): void => {
        signal.removeEventListener('abort', abandon);
        this.#waiting = undefined;
        this.#lines.setPrompt('');
        if (text === undefined && hasTerminal()) note();
        resolve(text);
      };
      const abandon = (): void => {
        // Half an answer must not begin the next prompt.
        this.#discard();
        settle();
      };
      signal.addEventListener('abort', abandon);
      this.#waiting = { isQuestion, settle };
      this.#lines.setPrompt(prompt);
      this.#lines.prompt(true);
    });
  }
}
