import type { Prompt } from '../../../machines/domain.ts';
import type { Awaitable } from '../../base/awaitable.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import type { Bindings } from '../../define/bindings.ts';
import type { RunResult } from '../../define/result.ts';
import type { ThreadState } from '../../thread/format.ts';
import type { Reply, ScriptedCall } from '../function-model.ts';

export const FAULTS = [
  'cancel',
  'crash',
  'timeout',
  'tool-error',
  'model-error',
  'double-resume',
  'steer',
  'cancel-call',
  'write-error',
  'cut-stream',
] as const;

/** Each further fault multiplies the states by about five, and two are enough to fail during a recovery. */
export const DEFAULT_MAX_FAULTS = 2;

export const RARE_FAULTS: readonly Fault[] = ['steer', 'cancel-call', 'write-error', 'cut-stream'];

export type Fault = (typeof FAULTS)[number];

/** One dispatch of a call to its tool. A retry is another execution, with the same `callId`. */
export interface Execution {
  readonly tool: string;
  /** Validated, as the tool got them. */
  readonly args: Record<string, unknown>;
  /** Whether the explorer, acting as the person, approved this call. It is not taken from the runtime. */
  readonly approved: boolean;
  /** The names that it approved under. */
  readonly approvedBy: readonly string[];
  readonly callId: string;
  readonly idempotencyKey: string;
  /** Which of the scenario's `threads` it is in, from 0. */
  readonly thread: number;
  /** For a step inside a call: its name, or `undo <name>`. */
  readonly step?: string;
}

/** Checked whenever a path ends. Returning false or throwing is a failure. */
export type Invariant<Output = unknown> = (ending: {
  readonly executions: readonly Execution[];
  /** The tries of the steps inside calls, in the same form. */
  readonly steps: readonly Execution[];
  /** Of the last Run on the path, in the first Thread. */
  readonly result: RunResult<Output>;
  /** The same for each of the scenario's `threads`. */
  readonly results: readonly RunResult<Output>[];
}) => Awaitable<boolean>;

/** The part of a fast-check arbitrary by which it is recognised. */
export interface Generated<Value> {
  generate(...args: never[]): { readonly value: Value };
}

/** A model that may make any of some calls, in any order. `anyCalls` makes it. */
export interface AnyCalls<Call extends ScriptedCall = ScriptedCall> {
  readonly calls: readonly Call[];
  readonly steps: number;
  readonly parallel: number;
}

type ResultsFor = { given(args: Record<string, unknown>): readonly unknown[] }['given'];

/** One conversation. */
export interface ThreadScenario<Replies = readonly Reply[]> {
  readonly prompt?: Prompt;
  /** Later prompts. Each is sent when the turn before it has completed. */
  readonly followUps?: readonly Prompt[];
  /** The Thread to start from. With no `prompt`, it is resumed. */
  readonly state?: ThreadState;
  /** `credentials` is replaced by one that hands out placeholders. */
  readonly bindings?: Bindings;
  /** What the model may say at step 0, 1, ...; the last entry repeats. Left out, it is derived from the schemas. */
  readonly replies?: readonly Replies[] | AnyCalls;
}

/** The possibilities at each point are given as a list, or for `walk` also as an arbitrary. */
interface ScenarioOf<Output, Replies, Results> extends ThreadScenario<Replies> {
  /** Several Threads side by side, each in a process of its own. What one leaves out, it takes from the scenario. */
  readonly threads?: readonly ThreadScenario<Replies>[];
  /** The state of the fakes, as JSON. Paths that lead to the same one can then count as one, whatever their order. */
  readonly world?: () => unknown;
  /** The values that each signal may bring, by name. Default: `null`. */
  readonly signals?: { readonly [name: string]: readonly unknown[] };
  /** What each tool may return (an Error is thrown), or `'real'` to run its body. */
  readonly results?: { readonly [tool: string]: Results | 'real' | ResultsFor };
  /** Arguments that a person may approve instead of the model's, by tool. */
  readonly edits?: { readonly [tool: string]: readonly Record<string, unknown>[] };
  /** The replies of each sub-agent whose result is `'real'`, by the name of its tool. */
  readonly subagents?: { readonly [tool: string]: { readonly replies: readonly Replies[] | AnyCalls } };
  /** Runs before each replay, to reset the application's fakes. */
  readonly setup?: () => unknown;
  /** Default: all, with `steer`, `cancel-call`, `write-error` and `cut-stream` each counting as two. */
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

export const isAnyCalls = (value: unknown): value is AnyCalls => Array.isArray((value as AnyCalls | undefined)?.calls);

export const isGenerated = (value: unknown): value is Generated<unknown> =>
  typeof (value as Generated<unknown> | undefined)?.generate === 'function';

/** A mistake in a scenario must not pass for a search that found nothing. */
export function checkScenario(scenario: WalkScenario<never>, walking: boolean): void {
  const options = (value: unknown): string | undefined => {
    if ((Array.isArray(value) && value.length > 0) || (walking && isGenerated(value))) return undefined;
    return `a list that is not empty${walking ? ', or an arbitrary' : ' (only walk() takes an arbitrary)'}`;
  };
  const replies = (value: unknown) =>
    isAnyCalls(value)
      ? undefined
      : Array.isArray(value) && value.length === 0
        ? 'a list of steps'
        : is.listOf(options)(value);
  const each = (given: object | undefined, rule: Shape[string]): Shape =>
    Object.fromEntries(Object.keys(given ?? {}).map((key) => [key, rule]));
  const thread = { prompt: is.anything, followUps: is.list, state: is.object, bindings: is.object, replies };
  checkOptions('invalid_input', 'scenario', scenario, {
    ...thread,
    threads: (value) => (Array.isArray(value) && value.length > 0 ? undefined : 'a list that is not empty'),
    world: is.function,
    signals: each(scenario?.signals, (value) =>
      Array.isArray(value) && value.length > 0 ? undefined : 'a list that is not empty',
    ),
    results: each(scenario?.results, (value) =>
      value === 'real' || typeof value === 'function'
        ? undefined
        : options(value) && `'real', a function or ${options(value)}`,
    ),
    edits: each(scenario?.edits, is.listOf(is.object)),
    subagents: each(scenario?.subagents, { replies }),
    setup: is.function,
    faults: is.listOf(is.oneOf(...FAULTS)),
    maxFaults: is.wholeNumber(0),
    invariants: each(scenario?.invariants, is.function),
  });
  for (const [index, each] of scenario.threads?.entries() ?? [])
    checkOptions('invalid_input', `scenario.threads[${index}]`, each, thread);
}

export type AnyThread = NonNullable<WalkScenario['threads']>[number];

export function threadsOf({
  threads = [{}],
  prompt,
  followUps,
  state,
  bindings,
  replies,
}: WalkScenario<never>): AnyThread[] {
  return threads.map((own) => ({ prompt, followUps, state, bindings, replies, ...own }) as AnyThread);
}
