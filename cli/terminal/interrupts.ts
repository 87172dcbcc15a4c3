import { EXIT } from '../exit.ts';

let current: AbortController | undefined;
let terminating = false;

function interrupt(signal: NodeJS.Signals): void {
  terminating ||= signal !== 'SIGINT';
  // A wrapper such as npm passes on the signal that the terminal has also sent, so a quick repeat is the same key press.
  if (current?.signal.aborted && Date.now() - current.signal.reason > 500) process.exit(EXIT.cancelled);
  current?.abort(Date.now());
}

/**
 * Aborts at the next Ctrl-C, which from now on no longer ends the process by itself; a second one does. After SIGTERM
 * or SIGHUP it is aborted from the start.
 */
export function nextInterrupt(): AbortSignal {
  if (current === undefined) for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, interrupt);
  current = new AbortController();
  if (terminating) current.abort(Date.now());
  return current.signal;
}

export function interrupted(): Promise<unknown> {
  const signal = nextInterrupt();
  return new Promise((resolve) => (signal.aborted ? resolve(undefined) : signal.addEventListener('abort', resolve)));
}
