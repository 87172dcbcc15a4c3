import { afterEach, beforeEach, expect, vi } from 'vitest';

/** Gives each test of a file a clock that moves only when told to, and fails a test that leaves a timer behind. */
export function useTestClock(): void {
  beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'Date'] }));
  afterEach(async () => {
    await idle();
    const timers = vi.getTimerCount();
    vi.useRealTimers();
    expect(timers, 'timers left behind').toBe(0);
  });
}

/** Resolves once every promise that can settle has. Scripted models do no I/O, so a Run is then at rest. */
export const idle = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

export async function advance(ms: number): Promise<void> {
  await idle();
  await vi.advanceTimersByTimeAsync(ms);
  await idle();
}

/** Work that ignores its signal and never answers. */
export const never = (): Promise<never> => new Promise(() => {});

/** A promise that the test settles. */
export function gate<Value = unknown>(): { opened: Promise<Value>; open(value?: Value): void } {
  let open: (value?: Value) => void = () => {};
  const opened = new Promise<Value>((resolve) => {
    open = resolve as typeof open;
  });
  return { opened, open };
}
