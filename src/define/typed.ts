// The public types of an agent, told apart by tool. Each is a narrower form of a plain type, which the runtime uses.
import type { Answer, Command, Prompt } from '../../machines/domain.ts';
import type { Awaitable } from '../base/awaitable.ts';
import type { Json } from '../base/json.ts';
import type { Pending, UnknownCall } from '../thread/view.ts';
import type { Agent, AnswerOptions } from './agent.ts';
import type { Bindings } from './bindings.ts';
import type { Capability } from './capability.ts';
import type { PolicyAnswer, PolicyRequest } from './check.ts';
import type { Identity, ToolContext } from './context.ts';
import type { RunEvent } from './events.ts';
import type { Plugin } from './plugin.ts';
import type { CallResult, RunResult } from './result.ts';
import type { Run, RunOptions } from './run.ts';
import type { At, Below, Deep, IdentityFor, Signature, SignaturesIn } from './signature.ts';
import type { Misfits } from './written.ts';

/** Each member of `Plain`, with some properties replaced. */
export type With<Plain, Own> = Plain extends unknown ? Omit<Plain, keyof Own> & Own : never;

type Flat<Value> = { [Key in keyof Value]: Value[Key] };

/** A value as JSON gives it back. */
type AsJson<Value> = Value extends Json | undefined
  ? Value
  : unknown extends Value
    ? Json | undefined
    : Value extends { toJSON(): infer Given extends Json }
      ? Given
      : Value extends ReadonlyMap<unknown, unknown> | ReadonlySet<unknown> | bigint | ((...args: never[]) => unknown)
        ? Json
        : { [Key in keyof Value]: AsJson<Value[Key]> };

/** The arguments of each tool that is known. */
type KnownArgs<Tools extends Signature, Form extends 'args' | 'written'> = Tools extends unknown
  ? unknown extends Tools[Form]
    ? never
    : string extends keyof Tools[Form]
      ? never
      : Tools[Form]
  : never;

type KeysIn<Args> = Args extends unknown ? keyof Args : never;

/**
 * Every argument that any of the tools has, so that one can be read without naming its tool first. It is one type for
 * them all, since one for each would make the checker's work grow with the square of their number.
 */
type AnyOf<Args> = { readonly [Key in KeysIn<Args>]?: At<Args, Key> };

/**
 * The arguments of a tool that is known only at run time. Its name could be any, so no comparison rules it out. It
 * therefore says nothing of the arguments that known tools have, which leaves those their types.
 */
type Other<All, Value> = Record<string, Value> & { readonly [Key in keyof All]-?: never };

/** `tool` and `args` for each tool. With `unknown` as `Also`, an argument can be read only once its tool is named. */
export type Named<
  Tools extends Signature,
  Also = AnyOf<KnownArgs<Tools, 'args'>>,
  All = AnyOf<KnownArgs<Tools, 'args'>>,
> = Tools extends unknown
  ? {
      readonly tool: Tools['tool'];
      readonly args: unknown extends Tools['args'] ? Other<All, unknown> : Flat<Tools['args']> & Also;
    }
  : never;

type NamedJson<
  Tools extends Signature,
  Form extends 'args' | 'written' = 'args',
  All = AnyOf<AsJson<KnownArgs<Tools, Form>>>,
> = Tools extends unknown
  ? {
      readonly tool: Tools['tool'];
      readonly args: unknown extends Tools[Form] ? Other<All, Json | undefined> : Flat<AsJson<Tools[Form]>> & All;
    }
  : never;

/** An id that remembers its tool, so that an edit which names it is held to that tool's arguments. */
export type CallId<Name extends string> = string & { readonly '~tool'?: Name };

type WithId<Call> = Call extends { readonly tool: infer Name extends string }
  ? Call & { readonly id: CallId<Name> }
  : never;

export type TypedPending<Tools extends Signature> = With<Pending, WithId<NamedJson<Deep<Tools>>>>;

type Ended<Tools extends Signature, All = AnyOf<KnownArgs<Tools, 'args'>>> = Tools extends unknown
  ? Named<Tools, unknown, All> & { readonly value?: Tools['value'] }
  : never;

export type TypedCall<Tools extends Signature> = With<CallResult, Ended<Tools>>;

export type TypedResult<Output, Tools extends Signature> = With<
  RunResult<Output>,
  {
    readonly calls: readonly TypedCall<Tools>[];
    readonly pending: readonly TypedPending<Tools>[];
    readonly unknown: readonly With<UnknownCall, NamedJson<Deep<Tools>, 'written'>>[];
  }
>;

interface EventFields<Output, Tools extends Signature> {
  'call-start': NamedJson<Tools, 'written'>;
  'call-waiting': { readonly pending: TypedPending<Tools> };
  'call-end': { readonly call: TypedCall<Tools> };
  paused: { readonly pending: readonly TypedPending<Tools>[] };
  subagent: { readonly event: TypedEvent<unknown, OrAny<Below<Tools>>> };
  finish: { readonly result: TypedResult<Output, Tools> };
}

type Retyped<Event extends { readonly type: string }, Fields> = Event extends unknown
  ? Event['type'] extends keyof Fields
    ? With<Event, Fields[Event['type']]>
    : Event
  : never;

export type TypedEvent<Output, Tools extends Signature> = Retyped<RunEvent<Output>, EventFields<Output, Tools>>;

/** With no tool to tell apart, the types are the plain ones. */
export type OrAny<Tools extends Signature> = [Tools] extends [never] ? Signature : Tools;

type EditIn<Given> = Given extends { readonly type: 'approve'; readonly id: infer Id; readonly args?: infer Args }
  ? { tool: '~tool' extends keyof Id ? NonNullable<Id['~tool' & keyof Id]> : string; args: Args }
  : never;

type Edit<Tools extends Signature> = Tools extends unknown
  ? { readonly type: 'approve'; readonly id: CallId<Tools['tool']>; readonly args: Tools['written'] }
  : never;

/** Nothing if every edit fits its tool. Otherwise the type that they should have, for the error to show. */
type Edits<Given, Tools extends Signature> = [Misfits<EditIn<Given>, Deep<Tools>>] extends [never]
  ? unknown
  : { readonly 'an edit does not fit the arguments of its tool': Edit<Deep<Tools>> };

type Answers<Given extends readonly Answer[], Tools extends Signature> = Given & NoInfer<Edits<Given[number], Tools>>;

type Context<Id> = ToolContext<unknown extends Id ? Identity : Id>;

/** A method, so that a policy for some tools also does wherever a plain `Policy` is asked for. */
type Check<Call, Id> = { check(call: With<PolicyRequest, Call>, ctx: Context<Id>): Awaitable<PolicyAnswer> }['check'];

export type TypedBindings<Tools extends Signature, Id> = Omit<Bindings, 'identity' | 'policy' | 'reviewer'> & {
  readonly policy?: Check<Named<Deep<Tools>>, Id> | undefined;
  /** Consulted after the policy, so it can only restrict. */
  readonly reviewer?: Check<Named<Deep<Tools>>, Id> | undefined;
} & (unknown extends Id ? Pick<Bindings, 'identity'> : { readonly identity: Id });

/** The tools of one Run: the agent's, and those that are bound to it. */
type Bound<Tools extends Signature, Client, Servers> = Tools | SignaturesIn<Client> | SignaturesIn<Servers>;

type Binding<Tools extends Signature, Id, Client, Servers> = Omit<
  TypedBindings<Bound<Tools, Client, Servers>, Id>,
  'clientTools' | 'mcp'
> & { readonly clientTools?: Client; readonly mcp?: Servers };

type Options<Given, Id> = unknown extends Id
  ? [options?: Omit<RunOptions, 'bindings'> & { readonly bindings?: Given | undefined }]
  : [options: Omit<RunOptions, 'bindings'> & { readonly bindings: Given }];

export interface TypedRun<Output, Tools extends Signature>
  extends Omit<Run<Output>, 'result' | 'send' | typeof Symbol.asyncIterator>,
    AsyncIterable<TypedEvent<Output, Tools>> {
  readonly result: Promise<TypedResult<Output, Tools>>;
  /** For an answer or a prompt, the promise resolves once it has been accepted and rejects if it is refused. */
  send<const Given extends Command>(command: Given & NoInfer<Edits<Given, Tools>>): Promise<void>;
}

interface Launched<Output, Tools extends Signature> {
  result: Promise<TypedResult<Output, Tools>>;
  run: TypedRun<Output, Tools>;
}

type Launch<Output, Tools extends Signature, Id, Gives extends 'result' | 'run'> = <
  const Given extends readonly Answer[],
  Client extends Bindings['clientTools'] = undefined,
  Servers extends Bindings['mcp'] = undefined,
>(
  input: Prompt | { readonly answers: Answers<Given, Tools>; readonly prompt?: Prompt | undefined },
  ...options: Options<Binding<Tools, Id, Client, Servers>, Id>
) => Launched<Output, Bound<Tools, Client, Servers>>[Gives];

type Changes = Parameters<Agent['with']>[0];

/** What `createAgent` returns: an `Agent` whose calls are typed by tool. `Id` is the identity that its Runs need. */
export interface TypedAgent<Output = string, Tools extends Signature = Signature, Id = unknown>
  extends Omit<Agent<Output>, 'run' | 'stream' | 'start' | 'answer' | 'with'> {
  /** For the type checker. It is never set. */
  readonly '~types'?: { readonly output: Output; readonly tools: Tools; readonly identity: Id };
  /** Runs without streaming, until the Run ends or nothing can go on without an answer. */
  readonly run: Launch<Output, Tools, Id, 'result'>;
  /** Like `run`, with events as they happen. */
  readonly stream: Launch<Output, Tools, Id, 'run'>;
  /** Like `stream`, but the Run stays alive while calls wait, and takes their answers through `send`. */
  readonly start: Launch<Output, Tools, Id, 'run'>;
  /** Records answers in the store and runs nothing. `run({ answers: [] }, { threadId })` acts on them. */
  answer<const Given extends readonly Answer[]>(
    threadId: string,
    answers: Answers<Given, Tools>,
    options?: AnswerOptions,
  ): Promise<{ pending: TypedPending<Tools>[] }>;
  /** A new agent with some of the configuration replaced. Its type has the new tools beside the old. */
  with<const Capabilities extends readonly Capability[] = [], const Plugins extends readonly Plugin[] = []>(
    changes: Omit<Changes, 'capabilities' | 'plugins'> & {
      readonly capabilities?: Capabilities;
      readonly plugins?: Plugins;
    },
  ): AgentWith<Output, Tools | SignaturesIn<Capabilities> | SignaturesIn<Plugins>, Id>;
}

export type AgentWith<Output, Tools extends Signature, Id> = TypedAgent<Output, OrAny<Tools>, Id & IdentityFor<Tools>>;

/** The output, the tools and the identity of an agent. A plain `Agent` has only the first. */
export type TypesOf<Given> = '~types' extends keyof Given
  ? NonNullable<Given['~types' & keyof Given]> extends {
      readonly output: infer Output;
      readonly tools: infer Tools extends Signature;
      readonly identity: infer Id;
    }
    ? { output: Output; tools: Tools; identity: Id }
    : never
  : { output: Given extends Agent<infer Output> ? Output : never; tools: Signature; identity: unknown };

type ToolsOf<Given> = TypesOf<Given>['tools'];

/**
 * A policy or a reviewer for this agent and its sub-agents. Comparing `call.tool` with a name types `call.args`.
 *
 * @example
 * const policy: PolicyFor<typeof agent> = (call) => (call.tool === 'refund' && call.args.amount <= 100 ? 'allow' : 'ask');
 */
export type PolicyFor<Given extends Agent<unknown>> = Check<
  Named<Deep<ToolsOf<Given>>, unknown>,
  TypesOf<Given>['identity']
>;
export type BindingsFor<Given extends Agent<unknown>> = TypedBindings<ToolsOf<Given>, TypesOf<Given>['identity']>;
export type ResultFor<Given extends Agent<unknown>> = TypedResult<TypesOf<Given>['output'], ToolsOf<Given>>;
export type EventFor<Given extends Agent<unknown>> = TypedEvent<TypesOf<Given>['output'], ToolsOf<Given>>;
export type CallFor<Given extends Agent<unknown>> = TypedCall<ToolsOf<Given>>;
export type PendingFor<Given extends Agent<unknown>> = TypedPending<ToolsOf<Given>>;
