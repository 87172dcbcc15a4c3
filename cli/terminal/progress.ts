import { note } from './print.ts';

/** One line on standard error that a terminal redraws. A log gets a new line now and then. */
export function progressLine(): { update(text: () => string): void; clear(): void } {
  const { stderr } = process;
  const intervalMs = stderr.isTTY ? 100 : 5000;
  let shownAt = -Infinity;
  const clear = (): void => void (stderr.isTTY && stderr.cursorTo(0) && stderr.clearLine(0));
  return {
    clear,
    update(text) {
      if (performance.now() - shownAt < intervalMs) return;
      shownAt = performance.now();
      clear();
      if (stderr.isTTY) stderr.write(text());
      else note(text());
    },
  };
}
