import { useEffect, useRef } from 'preact/hooks';

const TYPING = 'textarea, input:not([type=range], [type=radio], [type=checkbox])';

/** Shortcuts for the whole page, except while someone types. None of them answers a call. */
export function useKeys(actions: Record<string, () => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const action = latest.current[event.key];
      // Many layouts need AltGr, which reports Ctrl and Alt, for the brackets.
      if (!action || event.metaKey || (event.ctrlKey && !event.altKey) || (event.target as Element).matches(TYPING))
        return;
      event.preventDefault();
      action();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
}

/** Where an arrow key, Home or End leads in a list; `undefined` for any other key. */
export function moveBy(event: KeyboardEvent, index: number, length: number): number | undefined {
  const to = { ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: length - 1 }[event.key];
  if (to === undefined) return undefined;
  event.preventDefault();
  return Math.max(0, Math.min(length - 1, to));
}
