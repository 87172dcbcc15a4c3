import type { Prompt } from '../../machines/domain.ts';
import type { Awaitable } from '../base/awaitable.ts';
import { isObject, type Json } from '../base/json.ts';
import { type Check, checkOptions, is } from '../base/options.ts';
import type { Generation, Model, ModelSettings, ToolDeclaration } from '../model/spec.ts';
import type { Message } from '../thread/messages.ts';
import type { PolicyRequest } from './check.ts';
import type { RunContext, ToolContext } from './context.ts';
import type { OnlyKeysOf, Signature, SignaturesOf, Signed } from './signature.ts';
import { isTool, type Tool } from './tool.ts';

export type Instructions = string | ((ctx: RunContext) => Awaitable<string | undefined>);

export interface ToolsetConfig {
  readonly id: string;
  /** A list, or a function that computes it for each Run. */
  readonly tools: readonly Tool[] | ((ctx: RunContext) => Awaitable<readonly Tool[]>);
  readonly instructions?: Instructions;
  /** Call `tools` before every request too. Return the same array for as long as nothing has changed. */
  readonly perStep?: boolean;
  /** Its tools are not shown to the model, which finds them with `search_tools`. */
  readonly deferred?: boolean;
}

export interface Toolset<Tools extends Signature = Signature> extends ToolsetConfig, Signed<Tools> {
  readonly kind: 'toolset';
}

export interface Contribution {
  readonly tools?: readonly Tool[];
  readonly toolsets?: readonly Toolset[];
  readonly instructions?: Instructions;
}

/** One model request, as `prepareRequest` and `wrapRequest` may change it. The Thread's history is not affected. */
export interface ModelRequest {
  model: Model;
  /** Set on a request that a hook makes for itself, such as `'summary'`. It is quiet, and asks for no output format. */
  purpose?: string | undefined;
  instructions: string;
  messages: Message[];
  /** A tool that is taken out cannot be called in this step. */
  tools: ToolDeclaration[];
  /** Tools that can be called, and that the provider is not sent. */
  deferred: ToolDeclaration[];
  settings: ModelSettings;
}

/** A model's whole reply, in the form of the provider spec. */
export type ModelReply = Pick<Generation, 'content'> & Partial<Generation>;

/** Sends a request on. With `quiet`, its deltas are not shown to the Run's readers as they come. */
export type NextRequest = (request: ModelRequest, options?: { readonly quiet?: boolean }) => Promise<ModelReply>;

/** How full the next request is. */
export interface Load {
  readonly model: Model;
  /** An estimate of its input, scaled by what the provider reported for the last one. */
  readonly tokens: number;
  /** That factor, which is 1 until a provider has reported more than was estimated. */
  readonly scale: number;
  /** The provider has just `refused` it as too long, or `agent.compact` has `asked`. */
  readonly urge: 'refused' | 'asked' | undefined;
  /** Which try of the request this is, from 1. */
  readonly attempt: number;
  /** The window that such a refusal named. */
  readonly namedWindow: number | undefined;
  /** Its first message is the one that stands in for compacted history. */
  readonly hasHead: boolean;
  /** At least the size of the Thread's state, and whether that is near its limit. */
  readonly stateBytes: number;
  readonly isNearlyFull: boolean;
}

/** Counts are of the request's messages as runchart made them, from the first. */
export interface Compacting {
  /** How many lose their large results. */
  readonly clear?: number | undefined;
  /** How many are left out, for `summary` and for what runchart carries across. */
  readonly replace?: number | undefined;
  readonly summary?: string | undefined;
  /** The tokens that earlier prompts may take, and the ledger of actions as well. Default 8,000. */
  readonly budget?: number | undefined;
}

export interface RequestContext extends RunContext {
  readonly load: Load;
  /** Makes this request's history smaller, and every later one's. It gives the messages that are left. */
  compact(change: Compacting): Promise<Message[]>;
}

/** A call that has passed its checks and is about to run. */
export interface CallRequest extends PolicyRequest {
  readonly id: string;
}

export interface CapabilityConfig extends Contribution {
  readonly id: string;
  /** Its tools, and its toolsets' unless they say otherwise, are not shown to the model, which finds them with `search_tools`. */
  readonly deferred?: boolean;
  /** Text that the model must still have after a compaction. It is asked for at each one. */
  carry?(ctx: RunContext): Awaitable<string | undefined>;
  /** More tools and instructions for one Run. Runs before the first request, and again before each recovery. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a hook with nothing to add need not return
  forRun?(ctx: RunContext): Awaitable<Contribution | undefined | void>;
  /** Change the request in place, or return the fields to replace. */
  // biome-ignore lint/suspicious/noConfusingVoidType: as above
  prepareRequest?(request: ModelRequest, ctx: RunContext): Awaitable<Partial<ModelRequest> | undefined | void>;
  /** Sees a prompt before anything of it is kept. It may return another in its place, or throw to refuse it. */
  // biome-ignore lint/suspicious/noConfusingVoidType: as above
  preparePrompt?(prompt: Prompt, ctx: RunContext): Awaitable<Prompt | undefined | void>;
  /**
   * Runs around each try of a model request, and may change both the request and the reply.
   *
   * @example
   * wrapRequest: (request, next) => next({ ...request, model: request.messages.length < 4 ? small : large }),
   */
  wrapRequest?(request: ModelRequest, next: NextRequest, ctx: RequestContext): Awaitable<ModelReply>;
  /** With this, `wrapRequest` is skipped when it gives false. A request that no hook wants is sent without being copied. */
  onlyIf?(load: Load): boolean;
  /**
   * Runs around each try of any of the agent's tools that this process executes, after its checks and its intent.
   *
   * @example
   * wrapCall: async (call, next) => withoutCardNumbers(await next()),
   */
  wrapCall?(call: CallRequest, next: () => Promise<unknown>, ctx: ToolContext): unknown;
  /** The version of what the capability keeps in `ctx.deps.state` (default 1), and how to read older ones. */
  readonly state?: { readonly version: number; migrate?(value: Json, savedVersion: number): Awaitable<unknown> };
}

export interface Capability<Tools extends Signature = Signature> extends CapabilityConfig, Signed<Tools> {
  readonly kind: 'capability';
}

export const madeBy =
  (maker: 'toolset' | 'capability' | 'plugin'): Check =>
  (value) =>
    isObject(value) && value.kind === maker ? undefined : `made by ${maker}()`;

export const isId: Check = (id) =>
  typeof id === 'string' && /^[\w.:@-]{1,128}$/.test(id) ? undefined : 'up to 128 letters, digits and . : @ _ -';

const isAiTool = (value: unknown): boolean => isObject(value) && 'inputSchema' in value;
const areTools = is.listOf((value) => (isTool(value) ? undefined : 'made by tool()'));

export const isToolList: Check = (tools) => {
  const wanted = areTools(tools);
  return wanted && [tools, ...Object.values(tools ?? {})].some(isAiTool)
    ? "an array of runchart's tools, which fromAiTools() of 'runchart/ai-sdk' makes from those of the AI SDK"
    : wanted;
};

export const CONTRIBUTION_SHAPE = { tools: isToolList, toolsets: is.listOf(madeBy('toolset')), instructions: is.text };

const TOOLSET_SHAPE = {
  id: isId,
  tools: is.orFunction(isToolList),
  instructions: is.text,
  perStep: is.boolean,
  deferred: is.boolean,
};

const CAPABILITY_SHAPE = {
  id: isId,
  ...CONTRIBUTION_SHAPE,
  deferred: is.boolean,
  carry: is.function,
  forRun: is.function,
  preparePrompt: is.function,
  prepareRequest: is.function,
  wrapRequest: is.function,
  onlyIf: is.function,
  wrapCall: is.function,
  state: { version: is.wholeNumber(1), migrate: is.function },
};

/**
 * A named group of tools. Their ids are `tool/<toolset id>/<name>`.
 *
 * @example
 * const billing = toolset({ id: 'billing', tools: (ctx) => (ctx.deps.owner === 'acme' ? [refund] : []) });
 * const shop = capability({ id: 'shop', toolsets: [billing] });
 */
export function toolset<const Config extends ToolsetConfig>(
  config: Config & OnlyKeysOf<Config, ToolsetConfig>,
): Toolset<SignaturesOf<Config>>;
export function toolset(config: ToolsetConfig): Toolset {
  checkOptions('invalid_definition', `toolset('${config?.id}')`, config, TOOLSET_SHAPE, ['id', 'tools']);
  return Object.freeze({ ...config, kind: 'toolset' });
}

/**
 * Tools, instructions and hooks that belong together. Tools reach an agent only inside one.
 *
 * @example
 * const billing = capability({ id: 'billing', instructions: 'Amounts are in euros.', tools: [refund] });
 */
export function capability<const Config extends CapabilityConfig>(
  config: Config & OnlyKeysOf<Config, CapabilityConfig>,
): Capability<SignaturesOf<Config>>;
export function capability(config: CapabilityConfig): Capability {
  checkOptions('invalid_definition', `capability('${config?.id}')`, config, CAPABILITY_SHAPE, ['id']);
  return Object.freeze({ ...config, kind: 'capability' });
}
