import { checkOptions, is } from '../base/options.ts';
import type { AnyCalls } from './explorer/scenario.ts';
import type { ScriptedCall } from './function-model.ts';

export interface AnyCallsOptions {
  /** How many replies may make calls. Default 3. */
  readonly steps?: number;
  /** How many calls one reply may make. Default 1. */
  readonly parallel?: number;
}

/**
 * The `replies` of a model that has been talked into anything: any sequence of these calls, with repeats, and then an
 * answer.
 *
 * @example
 * await explore(agent, { replies: anyCalls([refund(60), refund(101)], { steps: 3, parallel: 2 }), results, invariants });
 */
export function anyCalls<const Calls extends readonly ScriptedCall[]>(
  calls: Calls,
  options: AnyCallsOptions = {},
): AnyCalls<Calls[number]> {
  const count = (value: unknown) => is.wholeNumber(1)(value === Infinity ? 0 : value);
  const isCall = (value: unknown) =>
    typeof (value as ScriptedCall | undefined)?.tool === 'string' ? undefined : '{ tool, args }';
  const some = (value: unknown) =>
    Array.isArray(value) && value.length === 0 ? 'a list that is not empty' : is.listOf(isCall)(value);
  checkOptions('invalid_input', 'anyCalls()', { calls, ...options }, { calls: some, steps: count, parallel: count }, [
    'calls',
  ]);
  return { calls, steps: options.steps ?? 3, parallel: options.parallel ?? 1 };
}
