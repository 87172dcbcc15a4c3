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
import type { Below, Deep, IdentityFor, Signature, SignaturesIn } from './signature.ts';
import type { Misfits } from './written.ts';

/** Each member of `Plain`, with some properties replaced. */
export type With<Plain, Own> = Plain extends unknown ? Omit<Plain, keyof Own> & Own : never;

/** The same for a union with a member for each tool, whose keys are costly to work out. */
export type ByTool<Plain, Calls, Also extends string = never> = Omit<Plain, 'tool' | 'args' | Also> & Calls;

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

type KeysIn<Args> = Args extends unknown ? (string extends keyof Args ? never : keyof Args) : never;

/** The name of every argument that any of the tools has. */
type ArgKeys<Tools extends Signature, Form extends 'args' | 'written' = 'args'> = Tools extends unknown
  ? KeysIn<Tools[Form]>
  : never;

/**
 * The arguments of a tool that is known only at run time. Its name could be any, so no comparison rules it out. It
 * therefore says nothing of the arguments that known tools have, which leaves those their types.
 */
type Other<Keys extends PropertyKey, Value> = Record<string, Value> & { readonly [Key in Keys]: never };

/** So that any tool's argument can be read without naming that tool first. */
type Beside<Args, Keys extends PropertyKey> = [Keys] extends [never]
  ? Flat<Args>
  : Flat<Args> & { readonly [Key in Keys]?: unknown };

/** The same for arguments that must stay JSON, which `unknown` is not. It costs the checker a type for each tool. */
type BesideJson<Args, Keys extends PropertyKey> = Args extends unknown
  ? Flat<Args> & Absent<Exclude<Keys, keyof Args>>
  : never;

type Absent<Keys extends PropertyKey> = { readonly [Key in Keys]?: never };

export interface CallTo<Name, Args> {
  readonly tool: Name;
  readonly args: Args;
}

/** `tool` and `args` for each tool. `Also` is the arguments that can be read without naming their tool. */
export type Named<
  Tools extends Signature,
  Also extends PropertyKey = ArgKeys<Tools>,
  Keys extends PropertyKey = ArgKeys<Tools>,
> = Tools extends unknown
  ? CallTo<Tools['tool'], unknown extends Tools['args'] ? Other<Keys, unknown> : Beside<Tools['args'], Also>>
  : never;

type NamedJson<
  Tools extends Signature,
  Form extends 'args' | 'written' = 'args',
  Keys extends PropertyKey = ArgKeys<Tools, Form>,
> = Tools extends unknown
  ? CallTo<
      Tools['tool'],
      unknown extends Tools[Form] ? Other<Keys, Json | undefined> : BesideJson<AsJson<Tools[Form]>, Keys>
    >
  : never;

/** An id that remembers its tool, so that an edit which names it is held to that tool's arguments. */
export type CallId<Name extends string> = string & { readonly '~tool'?: Name };

type Waiting<Tools extends Signature, Keys extends PropertyKey = ArgKeys<Tools>> = Tools extends unknown
  ? NamedJson<Tools, 'args', Keys> & { readonly id: CallId<Tools['tool']> }
  : never;

export type TypedPending<Tools extends Signature> = ByTool<Pending, Waiting<Deep<Tools>>, 'id'>;

type Ended<Tools extends Signature, Keys extends PropertyKey = ArgKeys<Tools>> = Tools extends unknown
  ? Named<Tools, never, Keys> & { readonly value?: Tools['value'] }
  : never;

export type TypedCall<Tools extends Signature> = ByTool<CallResult, Ended<Tools>, 'value'>;

export type TypedResult<Output, Tools extends Signature> = With<
  RunResult<Output>,
  {
    readonly calls: readonly TypedCall<Tools>[];
    readonly pending: readonly TypedPending<Tools>[];
    readonly unknown: readonly ByTool<UnknownCall, NamedJson<Deep<Tools>, 'written'>>[];
  }
>;

interface EventFields<Output, Tools extends Signature> {
  'call-start': NamedJson<Tools, 'written'>;
  'call-waiting': { readonly pending: TypedPending<Tools> };
  'call-end': { readonly call: TypedCall<Tools> };
  paused: { readonly pending: readonly TypedPending<Tools>[] };
  subagent: { readonly event: [Below<Tools>] extends [never] ? RunEvent : TypedEvent<unknown, Below<Tools>> };
  finish: { readonly result: TypedResult<Output, Tools> };
}

type Retyped<Event extends { readonly type: string }, Fields> = Event extends unknown
  ? Event['type'] extends keyof Fields
    ? ByTool<Event, Fields[Event['type']], 'pending' | 'call' | 'event' | 'result'>
    : Event
  : never;

export type TypedEvent<Output, Tools extends Signature> = Retyped<RunEvent<Output>, EventFields<Output, Tools>>;

/** With no tool to tell apart, the types are the plain ones. */
type OrAny<Tools extends Signature> = [Tools] extends [never] ? Signature : Tools;

type EditIn<Given> = Given extends { readonly type: 'approve'; readonly id: infer Id; readonly args?: infer Args }
  ? {
      tool: unknown extends Id ? string : '~tool' extends keyof Id ? NonNullable<Id['~tool' & keyof Id]> : string;
      args: Args;
    }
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
type Check<Call, Id> = { check(call: ByTool<PolicyRequest, Call>, ctx: Context<Id>): Awaitable<PolicyAnswer> }['check'];

export type TypedBindings<Tools extends Signature, Id> = Omit<Bindings, 'identity' | 'policy' | 'reviewer'> & {
  readonly policy?: Check<Named<Deep<Tools>>, Id> | undefined;
  /** Consulted after the policy, so it can only restrict. */
  readonly reviewer?: Check<Named<Deep<Tools>>, Id> | undefined;
} & (unknown extends Id ? Pick<Bindings, 'identity'> : { readonly identity: Id });

/**
 * The tools of one Run: the agent's, and those that are bound to it. The condition keeps the checker from working out
 * every tool's types before it knows the bindings, and then again after.
 */
type Bound<Tools extends Signature, Client, Servers> = [Client | Servers] extends [undefined]
  ? Tools
  : Tools | SignaturesIn<Client> | SignaturesIn<Servers>;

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
  Named<Deep<ToolsOf<Given>>, never>,
  TypesOf<Given>['identity']
>;
export type BindingsFor<Given extends Agent<unknown>> = TypedBindings<ToolsOf<Given>, TypesOf<Given>['identity']>;
export type ResultFor<Given extends Agent<unknown>> = TypedResult<TypesOf<Given>['output'], ToolsOf<Given>>;
export type EventFor<Given extends Agent<unknown>> = TypedEvent<TypesOf<Given>['output'], ToolsOf<Given>>;
export type CallFor<Given extends Agent<unknown>> = TypedCall<ToolsOf<Given>>;
export type PendingFor<Given extends Agent<unknown>> = TypedPending<ToolsOf<Given>>;
