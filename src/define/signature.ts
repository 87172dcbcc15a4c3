// What the type checker knows of an agent's tools. Nothing here exists at run time.
import type { ToolContent } from './content.ts';

/** One tool's types. With `string` as its name, it stands for tools that are known only at run time. */
export interface Signature<
  Name extends string = string,
  Args = unknown,
  Value = unknown,
  Written = unknown,
  Id = unknown,
  Inner = unknown,
> {
  readonly tool: Name;
  /** As validated. */
  readonly args: Args;
  readonly value: Value;
  /** As the model or an approver writes them, before defaults and transforms. */
  readonly written: Written;
  /** The identity that the tool needs, or `unknown`. */
  readonly identity: Id;
  /** For a sub-agent, the signatures of its tools and of those below it. */
  readonly inner: Inner;
}

/** A tool, or something that holds tools. */
export interface Signed<Tools = Signature> {
  /** For the type checker. It is never set. */
  readonly '~tools'?: Tools;
}

/** The signatures in a tool, a group or a list of either, or in what a function gives. */
export type SignaturesIn<Given> = Given extends readonly (infer Each)[]
  ? SignatureOf<Each>
  : Given extends (...args: never[]) => infer Result
    ? SignaturesIn<Awaited<Result>>
    : SignatureOf<Given>;

type SignatureOf<Given> = Given extends unknown
  ? '~tools' extends keyof Given
    ? Extract<Required<Given>['~tools'], Signature>
    : never
  : never;

/** A property of those members of a union that have it. */
type At<Given, Key> = Given extends unknown ? (Key extends keyof Given ? Given[Key] : never) : never;

type Search = Signature<'search_tools', { query: string }, unknown, { query: string }, unknown, never>;

type Contributed<Given> =
  | SignaturesIn<At<Given, 'tools'>>
  | SignaturesIn<At<Given, 'toolsets'>>
  | (true extends At<Given, 'deferred'> ? Search : never);

type Returned<Hook> = Hook extends (...args: never[]) => infer Result ? Awaited<Result> : never;

/** The signatures in the configuration of a toolset or a capability. */
export type SignaturesOf<Config> = Contributed<Config | Returned<At<Config, 'forRun'>>>;

/** A configuration whose type is inferred is not checked for misspelt keys without this. */
export type OnlyKeysOf<Config, Allowed> = NoInfer<{ readonly [Key in Exclude<keyof Config, keyof Allowed>]: never }>;

/** The tools of the sub-agents among these. */
export type Below<Tools extends Signature> = Tools extends unknown ? Extract<Tools['inner'], Signature> : never;

export type Deep<Tools extends Signature> = Tools | Below<Tools>;

/** An identity that does for all of these tools. */
export type IdentityFor<Tools extends Signature> = [Tools] extends [never]
  ? unknown
  : (Tools extends unknown ? (identity: Tools['identity']) => void : never) extends (identity: infer All) => void
    ? All
    : unknown;

/** What `result.calls` holds for a tool whose `execute` gives this. */
export type ValueOf<Output> = Output extends ToolContent
  ? unknown
  : Output extends AsyncGenerator<infer Yielded, infer Last, never> | Generator<infer Yielded, infer Last, never>
    ? Yielded | Exclude<Last, void>
    : Output extends AsyncIterable<unknown>
      ? unknown
      : Output;
