export type Awaitable<Value> = Value | PromiseLike<Value>;

export const isThenable = <Value>(value: Awaitable<Value>): value is PromiseLike<Value> =>
  typeof (value as PromiseLike<Value> | undefined)?.then === 'function';

/** Runs `work` and reports its result: at once if it is synchronous. */
export function settle<Value>(
  work: () => Awaitable<Value>,
  done: (value: Value) => void,
  failed: (error: unknown) => void,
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
  if (pending) Promise.resolve(result).then(done, failed);
  else done(result as Value);
}

/** `then` for a value that may be there already, in which case it costs no promise. */
export const andThen = <Value, Next>(
  value: Awaitable<Value>,
  next: (value: Value) => Awaitable<Next>,
): Awaitable<Next> => (isThenable(value) ? value.then(next) : next(value));
