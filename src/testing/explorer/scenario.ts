import type { Prompt } from '../../../machines/domain.ts';
import type { Awaitable } from '../../base/awaitable.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import type { Bindings } from '../../define/bindings.ts';
import type { RunResult } from '../../define/result.ts';
import type { Reply } from '../function-model.ts';

export const FAULTS = ['cancel', 'crash', 'timeout', 'tool-error', 'model-error', 'double-resume'] as const;

export type Fault = (typeof FAULTS)[number];

/** One dispatch of a call to its tool. A retry is another execution, with the same `callId`. */
export interface Execution {
  readonly tool: string;
  /** Validated, as the tool got them. */
  readonly args: Record<string, unknown>;
  /** Whether the explorer, acting as the person, approved this call. It is not taken from the runtime. */
  readonly approved: boolean;
  readonly callId: string;
  readonly idempotencyKey: string;
}

/** Checked whenever a path ends. Returning false or throwing is a failure. */
export type Invariant<Output = unknown> = (ending: {
  readonly executions: readonly Execution[];
  /** Of the last Run on the path. */
  readonly result: RunResult<Output>;
}) => Awaitable<boolean>;

/** The part of a fast-check arbitrary by which it is recognised. */
export interface Generated<Value> {
  generate(...args: never[]): { readonly value: Value };
}

/** The possibilities at each point are given as a list, or for `walk` also as an arbitrary. */
interface ScenarioOf<Output, Replies, Results> {
  readonly prompt?: Prompt;
  /** `credentials` is replaced by one that hands out placeholders. */
  readonly bindings?: Bindings;
  /** What the model may say at step 0, 1, ...; the last entry repeats. Left out, it is derived from the schemas. */
  readonly replies?: readonly Replies[];
  /** What each tool may return (an Error is thrown), or `'real'` to run its body. */
  readonly results?: { readonly [tool: string]: Results | 'real' };
  /** Arguments that a person may approve instead of the model's, by tool. */
  readonly edits?: { readonly [tool: string]: readonly Record<string, unknown>[] };
  /** The replies of each sub-agent whose result is `'real'`, by the name of its tool. */
  readonly subagents?: { readonly [tool: string]: { readonly replies: readonly Replies[] } };
  /** Runs before each replay, to reset the application's fakes. */
  readonly setup?: () => unknown;
  /** Default: all six. */
  readonly faults?: readonly Fault[];
  /** How many faults may strike on one path, a final cancel aside. Default 2, and any number in a `walk`. */
  readonly maxFaults?: number;
  readonly invariants?: { readonly [name: string]: Invariant<Output> };
}

export type Scenario<Output = unknown> = ScenarioOf<Output, readonly Reply[], readonly unknown[]>;

export type WalkScenario<Output = unknown> = ScenarioOf<
  Output,
  readonly Reply[] | Generated<Reply>,
  readonly unknown[] | Generated<unknown>
>;

export const isGenerated = (value: unknown): value is Generated<unknown> =>
  typeof (value as Generated<unknown> | undefined)?.generate === 'function';

/** A mistake in a scenario must not pass for a search that found nothing. */
export function checkScenario(scenario: WalkScenario<never>, walking: boolean): void {
  const options = (value: unknown): string | undefined => {
    if ((Array.isArray(value) && value.length > 0) || (walking && isGenerated(value))) return undefined;
    return `a list that is not empty${walking ? ', or an arbitrary' : ' (only walk() takes an arbitrary)'}`;
  };
  const replies = (value: unknown) =>
    Array.isArray(value) && value.length === 0 ? 'a list of steps' : is.listOf(options)(value);
  const each = (given: object | undefined, rule: Shape[string]): Shape =>
    Object.fromEntries(Object.keys(given ?? {}).map((key) => [key, rule]));
  checkOptions('invalid_input', 'scenario', scenario, {
    prompt: is.anything,
    bindings: is.object,
    replies,
    results: each(scenario?.results, (value) =>
      value === 'real' ? undefined : options(value) && `'real' or ${options(value)}`,
    ),
    edits: each(scenario?.edits, is.listOf(is.object)),
    subagents: each(scenario?.subagents, { replies }),
    setup: is.function,
    faults: is.listOf(is.oneOf(...FAULTS)),
    maxFaults: is.wholeNumber(0),
    invariants: each(scenario?.invariants, is.function),
  });
}
