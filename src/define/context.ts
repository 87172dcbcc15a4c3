import type { Awaitable } from '../base/awaitable.ts';
import type { Json, JsonObject } from '../base/json.ts';
import type { Limits } from '../base/limits.ts';
import type { ToolDeclaration } from '../model/spec.ts';
import type { Usage } from '../thread/format.ts';
import type { Message } from '../thread/messages.ts';
import type { DocumentConverter } from './document-converter.ts';
import type { Environment } from './environment.ts';
import type { Steps } from './steps.ts';
import type { Web } from './web.ts';

/**
 * Type `identity` once, for the whole program:
 *
 * ```ts
 * declare module 'runchart' {
 *   interface Register { identity: { tenant: string } }
 * }
 * ```
 */
// biome-ignore lint/suspicious/noEmptyInterface: users fill it in by declaration merging
export interface Register {}

export type Identity = Register extends { identity: infer Given } ? Given : unknown;

/** What a function that takes a context with this identity asks of a Run: nothing, if it is the program's own. */
export type Needed<Id> = [Identity] extends [Id] ? unknown : Id;

/** A string, unless `Register` has a `credential` type. */
export type CredentialValue = Register extends { credential: infer Given } ? Given : string;

/** A capability's own JSON, saved with the Thread. */
export interface StateNamespace {
  /** A copy of the saved value; `undefined` until one is set. */
  get<Value = Json>(): Value | undefined;
  /** Copies the value, which must be plain JSON. */
  set(value: unknown): void;
}

export interface Plugins {
  /** This Run's instance of a plugin that the agent has. */
  require<Instance>(plugin: { readonly id: string; forRun(...args: never[]): Awaitable<Instance> }): Instance;
}

/** What one Run depends on. The model never sees any of it. */
export interface Deps<Id = Identity> {
  readonly identity: Id;
  readonly agent: { readonly name: string };
  readonly threadId: string;
  /** The Thread's owner, if it has one. */
  readonly owner: string | undefined;
  readonly runId: string;
  /** A frozen copy of `bindings.metadata`. It authorizes nothing. */
  readonly metadata: JsonObject;
  readonly state: StateNamespace;
  readonly plugins: Plugins;
  /** The agent's deferred tools. It is the same array for as long as they are the same. */
  deferredTools(): readonly ToolDeclaration[];
  readonly environment: Environment | undefined;
  readonly web: Web | undefined;
  readonly documentConverter: DocumentConverter | undefined;
}

export interface RunContext<Id = Identity> {
  /** The history so far. */
  readonly messages: readonly Message[];
  /** What has counted against `limits` since the prompt. */
  readonly usage: Usage;
  readonly limits: Limits;
  /** Aborts when the work that was given this context is no longer wanted. */
  readonly signal: AbortSignal;
  readonly deps: Deps<Id>;
  /** Tells the host, in `result.warnings` and a `warning` event. The model does not see it. */
  warn(message: string): void;
  /** Runs `cleanup` once when the Run ends, after its calls have stopped; at once if it has ended already. */
  onEnd(cleanup: () => unknown): void;
}

export interface Progress {
  readonly message?: string | undefined;
  readonly done?: number | undefined;
  readonly total?: number | undefined;
  /** What a tool that is a generator has yielded. */
  readonly value?: unknown;
}

/** A tool whose `execute` takes a `ToolContext<Id>` makes every Run of its agent bind an identity of that type. */
export interface ToolContext<Id = Identity> extends RunContext<Id>, Steps {
  readonly callId: string;
  /** The provider's id for the call, as in `messages`. It is unique only within one conversation. */
  readonly toolCallId: string;
  /** The same for every try of this call, and for a repeat of a call whose outcome is unknown. */
  readonly idempotencyKey: string;
  /** Set when a person approved this call. */
  readonly approval: { readonly by: string | undefined } | undefined;
  /** What `managed.resources` gave, and so what the policy saw. Empty until then. */
  readonly resources: readonly string[];
  /** The values for `managed.credentials`, by audience. Empty until the checks have passed. */
  readonly credentials: { readonly [audience: string]: CredentialValue };
  /** Sends the host a `call-progress` event. */
  progress(progress: Progress): void;
  /**
   * Ends the turn after this step, with this output and no further request. It counts only if the call ends `ok`, and
   * is validated like an output of the model's.
   *
   * @example
   * execute({ team }, ctx) {
   *   ctx.finish(`I have passed this on to ${team}.`);
   *   return 'Handed over.';
   * }
   */
  finish(output: unknown): void;
}
