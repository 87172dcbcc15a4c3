// A scenario, told apart by tool. Each type is a narrower form of a plain one, which the explorer uses.
import type { Awaitable } from '../base/awaitable.ts';
import type { Agent } from '../define/agent.ts';
import type { Deep, Signature } from '../define/signature.ts';
import type { ByTool, Named, TypedBindings, TypedResult, TypesOf, With } from '../define/typed.ts';
import type { Frozen, Misfits } from '../define/written.ts';
import * as explorer from './explore.ts';
import type { Execution, Generated, Scenario, WalkScenario } from './explorer/scenario.ts';
import type { Reply } from './function-model.ts';
import * as walker from './walk.ts';

type ToolsOf<Given> = Deep<TypesOf<Given>['tools']>;

export type ExecutionFor<Given extends Agent<unknown>> = ByTool<Execution, Named<ToolsOf<Given>>>;

export type InvariantFor<Given extends Agent<unknown>> = (ending: {
  readonly executions: readonly ExecutionFor<Given>[];
  /** The tries of the steps inside calls, in the same form. */
  readonly steps: readonly ExecutionFor<Given>[];
  /** Of the last Run on the path, in the first Thread. */
  readonly result: TypedResult<TypesOf<Given>['output'], TypesOf<Given>['tools']>;
  /** The same for each of the scenario's `threads`. */
  readonly results: readonly TypedResult<TypesOf<Given>['output'], TypesOf<Given>['tools']>[];
}) => Awaitable<boolean>;

/** The fields that any scenario for this agent has in their typed form. */
interface Common<Given extends Agent<unknown>> {
  readonly bindings?: TypedBindings<TypesOf<Given>['tools'], TypesOf<Given>['identity']>;
  readonly invariants?: { readonly [name: string]: InvariantFor<Given> };
}

type ScriptedCall = NonNullable<Exclude<Reply, string>['calls']>[number];

type Written<Tools extends Signature> = Tools extends unknown
  ? { readonly tool: Tools['tool']; readonly args?: Frozen<Tools['written']> }
  : never;

type CallOf<Tools extends Signature> = With<ScriptedCall, Written<Tools>> | (ScriptedCall & { readonly invalid: true });

export type ReplyFor<Given extends Agent<unknown>> =
  string | With<Exclude<Reply, string>, { readonly calls?: readonly CallOf<ToolsOf<Given>>[] }>;

/** A result that is a function of the arguments is given those of its tool. */
type ForArgs<Result, Args> = Result extends (args: never) => infer Values
  ? (args: unknown extends Args ? Record<string, unknown> : Args) => Values
  : Result;

type ResultsOf<Tools extends Signature, Result> = {
  readonly [Tool in Tools as Tool['tool']]?: ForArgs<Result, Tool['args']>;
};

type ValuesOf<Tool extends Signature> = readonly (Tool['value'] | Error)[];

type RepliesFor<Given extends Agent<unknown>> =
  | readonly (readonly ReplyFor<Given>[])[]
  | With<Extract<Scenario['replies'], { calls: unknown }>, { readonly calls: readonly CallOf<ToolsOf<Given>>[] }>;

type Thread<Given extends Agent<unknown>> = With<
  NonNullable<Scenario['threads']>[number],
  Pick<Common<Given>, 'bindings'>
>;

/** A scenario that is written apart from the call that takes it. Its results are typed as well. */
export type ScenarioFor<Given extends Agent<unknown>> = With<
  Scenario,
  Common<Given> & {
    readonly replies?: RepliesFor<Given>;
    readonly threads?: readonly With<Thread<Given>, { readonly replies?: RepliesFor<Given> }>[];
    readonly results?: {
      readonly [Tool in ToolsOf<Given> as Tool['tool']]?:
        | 'real'
        | ValuesOf<Tool>
        | ForArgs<(args: never) => ValuesOf<Tool>, Tool['args']>;
    };
    readonly edits?: { readonly [Tool in ToolsOf<Given> as Tool['tool']]?: readonly Frozen<Tool['written']>[] };
    readonly subagents?: { readonly [tool: string]: { readonly replies: RepliesFor<Given> } };
  }
>;

/** The calls anywhere in some replies. */
type CallsIn<Given> = Given extends readonly (infer Each)[]
  ? CallsIn<Each>
  : Given extends Generated<infer Each>
    ? CallsIn<Each>
    : Given extends { readonly calls?: readonly (infer Call)[] | undefined }
      ? Call
      : Given extends { readonly replies: infer Replies }
        ? CallsIn<Replies>
        : never;

type EditsIn<Edits> = {
  [Name in keyof Edits]-?: {
    tool: Name;
    args: NonNullable<Edits[Name]> extends readonly (infer Args)[] ? Args : never;
  };
}[keyof Edits];

/** Nothing if every call fits its tool. Otherwise the error shows those that do not. */
type Fitting<Call, Tools extends Signature, Wrong = Misfits<Call, Tools>> = NoInfer<
  [Wrong] extends [never] ? unknown : { readonly 'these calls do not fit the arguments of their tools': Wrong }
>;

/**
 * A scenario as `explore` and `walk` take it. Its replies and edits are inferred and then checked, rather than given a
 * type, so that a plain `Scenario` and a reply from a helper function are taken too.
 */
type Checked<
  Given extends Agent<unknown>,
  Plain extends WalkScenario<never>,
  Replies,
  Edits,
  Subagents,
  Threads,
> = With<
  Plain,
  NoInfer<Common<Given>> & {
    readonly replies?: Replies & Fitting<CallsIn<Replies>, ToolsOf<Given>>;
    readonly threads?: Threads & Fitting<CallsIn<Threads>, ToolsOf<Given>>;
    readonly edits?: Edits & Fitting<EditsIn<Edits>, ToolsOf<Given>>;
    readonly subagents?: Subagents & Fitting<CallsIn<Subagents[keyof Subagents]>, ToolsOf<Given>>;
    readonly results?: NoInfer<ResultsOf<ToolsOf<Given>, NonNullable<Plain['results']>[string]>>;
  }
>;

type After<Plain> = Plain extends (agent: never, scenario: never, ...rest: infer Rest) => unknown ? Rest : never;

/** One of the explorer's functions, with its scenario checked against the agent's tools. */
type Typed<Plain extends (...args: never[]) => unknown, Form extends WalkScenario<never>> = <
  Given extends Agent<unknown>,
  const Replies extends Form['replies'] = Form['replies'],
  const Edits extends Form['edits'] = Form['edits'],
  const Subagents extends Form['subagents'] = Form['subagents'],
  const Threads extends readonly Thread<Given>[] = readonly Thread<Given>[],
>(
  agent: Given,
  ...rest: [] extends After<Plain>
    ? [scenario?: Checked<Given, Form, Replies, Edits, Subagents, Threads>, ...Partial<After<Plain>>]
    : [scenario: Checked<Given, Form, Replies, Edits, Subagents, Threads>, ...After<Plain>]
) => ReturnType<Plain>;

/**
 * Visits every state that a scenario can reach on the real runtime, and checks the invariants wherever a path ends.
 *
 * @example
 * const { failures } = await explore(agent, {
 *   replies: [[{ calls: [{ tool: 'refund', args: { amount: 101 } }] }], ['Done.']],
 *   results: { refund: ['refunded'] },
 *   invariants: { 'it is approved': ({ executions }) => executions.every(({ approved }) => approved) },
 * });
 * assert.deepEqual(failures, []);
 */
export const explore = explorer.explore as Typed<typeof explorer.explore, Scenario>;
/**
 * Named tests, for any runner, whose paths together take every transition that the search of a scenario took.
 *
 * @example
 * for (const { name, run } of await pathTests(agent, scenario)) test(name, run);
 */
export const pathTests = explorer.pathTests as Typed<typeof explorer.pathTests, Scenario>;
/**
 * Plays one path, as a failure or a path test names it, and rejects if an invariant fails on it.
 *
 * @example
 * await replay(agent, scenario, ['the model calls refund {"amount":101}']);
 */
export const replay = explorer.replay as Typed<typeof explorer.replay, Scenario>;
/**
 * Tries seeded random paths, for scenarios that are too large to explore. Replies and results may be arbitraries.
 *
 * @example
 * const { failures } = await walk(agent, { ...scenario, results: { refund: fc.jsonValue() } }, { runs: 500, seed: 1 });
 */
export const walk = walker.walk as Typed<typeof walker.walk, WalkScenario>;
