import type { Awaitable } from '../base/awaitable.ts';
import { isObject, type Json } from '../base/json.ts';
import { type Check, checkOptions, is } from '../base/options.ts';
import type { ModelSettings, ToolDeclaration } from '../model/spec.ts';
import type { Message } from '../thread/messages.ts';
import type { RunContext } from './context.ts';
import { isTool, type Tool } from './tool.ts';

export type Instructions = string | ((ctx: RunContext) => Awaitable<string | undefined>);

export interface ToolsetConfig {
  readonly id: string;
  /** A list, or a function that computes it for each Run. */
  readonly tools: readonly Tool[] | ((ctx: RunContext) => Awaitable<readonly Tool[]>);
  readonly instructions?: Instructions;
  /** Call `tools` before every request too. Return the same array for as long as nothing has changed. */
  readonly perStep?: boolean;
}

export interface Toolset extends ToolsetConfig {
  readonly kind: 'toolset';
}

export interface Contribution {
  readonly tools?: readonly Tool[];
  readonly toolsets?: readonly Toolset[];
  readonly instructions?: Instructions;
}

/** One model request, as `prepareRequest` may change it. The Thread's history is not affected. */
export interface ModelRequest {
  instructions: string;
  messages: Message[];
  /** A tool that is taken out cannot be called in this step. */
  tools: ToolDeclaration[];
  settings: ModelSettings;
}

export interface CapabilityConfig extends Contribution {
  readonly id: string;
  /** More tools and instructions for one Run. Runs before the first request, and again before each recovery. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a hook with nothing to add need not return
  forRun?(ctx: RunContext): Awaitable<Contribution | undefined | void>;
  /** Change the request in place, or return the fields to replace. */
  // biome-ignore lint/suspicious/noConfusingVoidType: as above
  prepareRequest?(request: ModelRequest, ctx: RunContext): Awaitable<Partial<ModelRequest> | undefined | void>;
  /** The version of what the capability keeps in `ctx.deps.state` (default 1), and how to read older ones. */
  readonly state?: { readonly version: number; migrate?(value: Json, savedVersion: number): Awaitable<unknown> };
}

export interface Capability extends CapabilityConfig {
  readonly kind: 'capability';
}

export const madeBy =
  (maker: 'toolset' | 'capability' | 'plugin'): Check =>
  (value) =>
    isObject(value) && value.kind === maker ? undefined : `made by ${maker}()`;

export const isId: Check = (id) =>
  typeof id === 'string' && /^[\w.:@-]{1,128}$/.test(id) ? undefined : 'up to 128 letters, digits and . : @ _ -';

export const isToolList = is.listOf((value) => (isTool(value) ? undefined : 'made by tool()'));

export const CONTRIBUTION_SHAPE = { tools: isToolList, toolsets: is.listOf(madeBy('toolset')), instructions: is.text };

const TOOLSET_SHAPE = { id: isId, tools: is.orFunction(isToolList), instructions: is.text, perStep: is.boolean };

const CAPABILITY_SHAPE = {
  id: isId,
  ...CONTRIBUTION_SHAPE,
  forRun: is.function,
  prepareRequest: is.function,
  state: { version: is.wholeNumber(1), migrate: is.function },
};

/** A named group of tools. Their ids are `tool/<toolset id>/<name>`. */
export function toolset(config: ToolsetConfig): Toolset {
  checkOptions('invalid_definition', `toolset('${config?.id}')`, config, TOOLSET_SHAPE, ['id', 'tools']);
  return Object.freeze({ ...config, kind: 'toolset' });
}

/** Tools, instructions and hooks that belong together. Tools reach an agent only inside one. */
export function capability(config: CapabilityConfig): Capability {
  checkOptions('invalid_definition', `capability('${config?.id}')`, config, CAPABILITY_SHAPE, ['id']);
  return Object.freeze({ ...config, kind: 'capability' });
}
