import type { Awaitable } from '../base/awaitable.ts';
import { RunchartError } from '../base/errors.ts';
import { isObject, type JsonObject, toJsonText } from '../base/json.ts';
import { is } from '../base/options.ts';
import { hasFixedResult } from '../model/native-results.ts';
import { ToolContent } from './content.ts';
import type { ToolContext } from './context.ts';
import { type Validator, validateOnly, validateWithSdk } from './schema.ts';
import type { Signature } from './signature.ts';
import { checkTool, EXECUTE_SHAPE, type ExecuteOptions, type Tool, type TypedTool } from './tool.ts';

/** What a provider package's tool factory returns, such as `anthropic.tools.webSearch_20250305()`. */
export interface ProviderToolDefinition {
  readonly type?: string | undefined;
  readonly id?: string | undefined;
  readonly args?: Record<string, unknown> | undefined;
  readonly inputSchema?: unknown;
  readonly outputSchema?: unknown;
  /** From spec v4 packages. */
  readonly isProviderExecuted?: boolean | undefined;
}

/** A definition names its types only in the parameters of its optional callbacks. */
type Parameter<Definition, Key extends string> = Definition extends {
  readonly [_ in Key]?: ((options: infer Options) => unknown) | undefined;
}
  ? Options
  : unknown;

type InputOf<Definition> =
  Parameter<Definition, 'onInputAvailable'> extends { input: infer Args } ? Args : Record<string, unknown>;

/** Only OpenAI's tools fix the shape of their result. Other output types describe a package's own default `execute`. */
type OutputOf<Definition> =
  Parameter<Definition, 'toModelOutput'> extends {
    output: infer Output extends { status: string } | { output: unknown };
  }
    ? Output
    : unknown;

export interface ProviderToolConfig<Args, Output = unknown> extends ExecuteOptions<Args> {
  readonly name: string;
  /** For a tool that the provider defines and this process runs. Left out, the provider runs it. */
  execute?(args: Args, ctx: ToolContext): Awaitable<Output>;
}

/** Provider packages wrap their schemas in a lazy form of their own. */
function validateOf(given: unknown, what: string): Validator['validate'] {
  if (isObject(given) && '~standard' in given) return validateOnly(given, what);
  return validateWithSdk(typeof given === 'function' ? given() : given);
}

const RUN_BY_PROVIDER =
  /^google\.|^anthropic\.(web_|code_execution|tool_search|advisor)|^openai\.(web_search|file_search|code_interpreter|image_generation|mcp)/;
const RUN_HERE = /^anthropic\.(bash|text_editor|computer|memory)|^openai\.(apply_patch|local_shell|computer)/;

/** The packages translate the names of other tools both ways, and of these only one way. */
const FIXED_NAMES: readonly (readonly [ids: RegExp, name: string])[] = [
  [/^openai\.apply_patch$/, 'apply_patch'],
  [/^anthropic\.bash_/, 'bash'],
  [/^anthropic\.memory_/, 'memory'],
  [/^anthropic\.computer_\d/, 'computer'],
  [/^anthropic\.text_editor_(20241022|20250124)$/, 'str_replace_editor'],
  [/^anthropic\.text_editor_(20250429|20250728)$/, 'str_replace_based_edit_tool'],
];

/** `undefined` when nothing says: spec v3 definitions have no flag, so the known ones go by their ids. */
function isRunByProvider({ id = '', args, isProviderExecuted }: ProviderToolDefinition): boolean | undefined {
  if (id === 'openai.shell') return isObject(args?.environment) && /^container/.test(String(args.environment.type));
  if (id === 'openai.tool_search') return args?.execution !== 'client';
  if (isProviderExecuted || RUN_BY_PROVIDER.test(id)) return true;
  return RUN_HERE.test(id) ? false : undefined;
}

function problemOf(definition: ProviderToolDefinition, config: ProviderToolConfig<never>): string | undefined {
  if (definition?.type !== 'provider' || typeof definition.id !== 'string') {
    return "needs what a provider's tool factory returns, such as anthropic.tools.webSearch_20250305()";
  }
  const ignored = ['needsApproval', 'toModelOutput'].find((key) => Reflect.get(definition, key));
  if (ignored) return `would ignore the definition's ${ignored}. Give providerTool permission and execute`;
  if (definition.id === 'openai.custom') return 'takes free text, and arguments must be an object. Use tool()';
  const { id } = definition;
  const name = FIXED_NAMES.find(([ids]) => ids.test(id))?.[1] ?? config.name;
  if (name !== config.name) return `must be named '${name}', the only name that the provider's package knows it by`;
  const byProvider = isRunByProvider(definition);
  if (config.execute)
    return byProvider ? 'is run by the provider, which would never call its execute. Remove it' : undefined;
  if (byProvider === false || Reflect.get(definition, 'execute'))
    return 'runs in this process. Give execute to providerTool, beside its name';
  const unenforced = Object.entries(config).find(([key, value]) => key !== 'name' && value !== undefined);
  return unenforced && `is run by the provider, so its ${unenforced[0]} cannot be enforced`;
}

/**
 * The package throws on every request whose history holds JSON of the wrong shape for this tool. The work is done by
 * then, so such a result goes to the model as text.
 */
function checkedResult(name: string, outputSchema: unknown): Tool['toResult'] {
  const validate = validateOf(outputSchema, `The output of tool '${name}'`);
  return async (value) => {
    if (value instanceof ToolContent || !(await validate(value)).issues) return value;
    return new ToolContent([{ type: 'text', text: typeof value === 'string' ? value : toJsonText(value) }], value);
  };
}

const SHAPE = { ...EXECUTE_SHAPE, name: is.string };

/**
 * A tool that a provider defines.
 *
 * @example
 * const search = providerTool(anthropic.tools.webSearch_20250305({ maxUses: 3 }), { name: 'web_search' });
 */
export function providerTool<Definition extends ProviderToolDefinition, Name extends string = string>(
  definition: Definition,
  config: ProviderToolConfig<InputOf<Definition>, OutputOf<Definition>> & { readonly name: Name },
): NoInfer<TypedTool<Signature<Name, InputOf<Definition>, unknown, InputOf<Definition>, unknown, never>>>;
export function providerTool(definition: ProviderToolDefinition, config: ProviderToolConfig<unknown>): Tool {
  checkTool('providerTool', config, SHAPE, []);
  const { name } = config;
  const problem = problemOf(definition, config);
  if (problem) throw new RunchartError('invalid_definition', `providerTool('${name}') ${problem}.`);
  const id = definition.id as string;
  return Object.freeze({
    ...config,
    ...(config.execute && hasFixedResult(id) && { toResult: checkedResult(name, definition.outputSchema) }),
    kind: config.execute ? 'function' : 'provider',
    declaration: { type: 'provider', id, name, args: (definition.args ?? {}) as JsonObject } as const,
    validate: validateOf(definition.inputSchema, `The input of tool '${name}'`),
  });
}
