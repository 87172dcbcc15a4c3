export type Awaitable<Value> = Value | PromiseLike<Value>;

export const isThenable = <Value>(value: Awaitable<Value>): value is PromiseLike<Value> =>
  typeof (value as PromiseLike<Value> | undefined)?.then === 'function';

const NOW = Promise.resolve();

/**
 * Runs `work` and reports its result: at once if it is synchronous. `slow` is called if the result is not there on
 * the next microtask, so that work which is async in name only costs no timer.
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
      pending = false;
      done(value);
    },
    (error) => {
      pending = false;
      failed(error);
    },
  );
  if (slow) NOW.then(() => pending && slow());
}
