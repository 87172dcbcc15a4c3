export type Awaitable<Value> = Value | PromiseLike<Value>;

export const isThenable = <Value>(value: Awaitable<Value>): value is PromiseLike<Value> =>
  typeof (value as PromiseLike<Value> | undefined)?.then === 'function';

/** The `slow` callbacks of work that is pending and has not been called slow yet. */
const watched = new Set<() => void>();
let isScheduled = false;

function callSlow(): void {
  isScheduled = false;
  for (const slow of watched) {
    watched.delete(slow);
    slow();
  }
}

/**
 * Runs `work` and reports its result: at once if it is synchronous. `slow` is called if the result is still not there
 * when the microtasks run out, so that work which is async in name only costs no timer.
 */
export function settle<Value>(
  work: () => Awaitable<Value>,
  done: (value: Value) => void,
  failed: (error: unknown) => void,
  slow?: () => void,
): void {
  let result: Awaitable<Value>;
  let pending: boolean;
  try {
    result = work();
    pending = isThenable(result);
  } catch (error) {
    failed(error);
    return;
  }
  if (!pending) {
    done(result as Value);
    return;
  }
  Promise.resolve(result).then(
    (value) => {
      if (slow) watched.delete(slow);
      done(value);
    },
    (error) => {
      if (slow) watched.delete(slow);
      failed(error);
    },
  );
  if (slow === undefined) return;
  watched.add(slow);
  if (!isScheduled) process.nextTick(callSlow);
  isScheduled = true;
}
