import type { Awaitable } from '../awaitable.ts';
import { messageOf, RunchartError } from '../errors.ts';
import { isObject, type JsonObject } from '../json.ts';
import { is } from '../options.ts';
import type { ToolContext } from './context.ts';
import { type Validator, validateOnly } from './schema.ts';
import { checkTool, EXECUTE_SHAPE, type ExecuteOptions, type Tool } from './tool.ts';

/** What a provider package's tool factory returns, such as `anthropic.tools.webSearch_20250305()`. */
export interface ProviderToolDefinition<Args = unknown> {
  readonly type?: string | undefined;
  readonly id?: string;
  readonly args?: Record<string, unknown>;
  readonly inputSchema?: unknown;
  /** Only the type of its input is used. */
  readonly onInputAvailable?: ((options: { input: Args } & never) => unknown) | undefined;
}

type InputOf<Definition> = Definition extends { onInputAvailable?: ((options: infer Options) => unknown) | undefined }
  ? Options extends { input: infer Args }
    ? Args
    : Record<string, unknown>
  : Record<string, unknown>;

export interface ProviderToolConfig<Args> extends ExecuteOptions<Args> {
  readonly name: string;
  /** For a tool that the provider defines and this process runs. Left out, the provider runs it. */
  execute?(args: Args, ctx: ToolContext): Awaitable<unknown>;
}

interface SdkSchema {
  validate?(value: unknown): Awaitable<{ success: true; value: unknown } | { success: false; error: unknown }>;
}

/** Provider packages wrap their schemas in a lazy form of their own. */
function validateOf({ inputSchema }: ProviderToolDefinition, name: string): Validator['validate'] {
  if (isObject(inputSchema) && '~standard' in inputSchema)
    return validateOnly(inputSchema, `The input of tool '${name}'`);
  const schema: SdkSchema | undefined = typeof inputSchema === 'function' ? inputSchema() : inputSchema;
  return async (value) => {
    const result = (await schema?.validate?.(value)) ?? { success: true, value };
    return result.success ? { value: result.value } : { issues: [{ message: messageOf(result.error) }] };
  };
}

const SHAPE = { ...EXECUTE_SHAPE, name: is.string };

/** A tool that a provider defines. */
export function providerTool<Definition extends ProviderToolDefinition>(
  definition: Definition,
  config: ProviderToolConfig<InputOf<Definition>>,
): Tool<InputOf<Definition>> {
  checkTool('providerTool', config, SHAPE, []);
  const { name } = config;
  const refuse = (problem: string): never => {
    throw new RunchartError('invalid_definition', `providerTool('${name}') ${problem}.`);
  };
  if (definition?.type !== 'provider' || typeof definition.id !== 'string') {
    refuse("needs what a provider's tool factory returns, such as anthropic.tools.webSearch_20250305()");
  }
  for (const key of ['execute', 'needsApproval']) {
    if (Reflect.get(definition, key))
      refuse(`would ignore the definition's ${key}. Give providerTool execute and permission`);
  }
  const unenforced = Object.entries(config).find(([key, value]) => key !== 'name' && value !== undefined);
  if (config.execute === undefined && unenforced)
    refuse(`is run by the provider, so its ${unenforced[0]} cannot be enforced`);
  return Object.freeze({
    ...config,
    kind: config.execute ? 'function' : 'provider',
    declaration: {
      type: 'provider',
      id: definition.id as string,
      name,
      args: (definition.args ?? {}) as JsonObject,
    } as const,
    validate: validateOf(definition, name),
  });
}
