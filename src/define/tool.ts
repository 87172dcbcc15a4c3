import type { Decision } from '../../machines/domain.ts';
import type { Awaitable } from '../base/awaitable.ts';
import { RunchartError } from '../base/errors.ts';
import { isObject, type JsonObject } from '../base/json.ts';
import { checkOptions, is, type Shape } from '../base/options.ts';
import { withoutStrayNulls } from '../model/nulls.ts';
import type { ToolDeclaration } from '../model/spec.ts';
import type { Idempotency } from '../thread/format.ts';
import { LEGAL_NAME, type ProviderOptions } from '../thread/messages.ts';
import type { Effect, PolicyAnswer } from './check.ts';
import type { Identity, Needed, ToolContext } from './context.ts';
import { type Infer, type InferInput, type Schema, type Validator, validateOnly, validatorOf } from './schema.ts';
import type { Signature, Signed, ValueOf } from './signature.ts';
import type { Reconciled } from './steps.ts';
import type { Validation } from './validation.ts';

export interface Managed<Args = unknown> {
  /** The stable id that `permissions` and policies know the tool by. */
  readonly id: string;
  readonly effects: Effect | readonly Effect[];
  /** What the call would touch, resolved: the policy sees these rather than guessing from arguments. */
  resources?(args: Args, ctx: ToolContext): Awaitable<readonly string[]>;
  /** Audiences to acquire from `bindings.credentials`, for the length of one call. */
  readonly credentials?: readonly string[];
}

export interface ResultOptions {
  readonly maxBytes?: number;
  readonly overflow?: 'truncate' | 'fail' | 'spill';
}

/** What every kind of tool that runchart dispatches can be given. */
export interface CallOptions<Args = unknown> {
  readonly permission?: Decision | { check(args: Args, ctx: ToolContext): Awaitable<PolicyAnswer> }['check'];
  /** Runs alone, in the order that the model gave. */
  readonly exclusive?: boolean;
  /**
   * How often a failing call may be tried again: by the model after a correctable error (default `retries.tools`),
   * and automatically if the tool is idempotent (default 2).
   */
  readonly retries?: number;
  readonly result?: ResultOptions;
}

/** What runchart may assume when a call's outcome is unknown. Left out, it assumes the worst. */
export interface RepeatOptions<Args = unknown> {
  /**
   * `'read-only'` and `'key'` let runchart dispatch a call again when a try gave no answer. With `'steps'`, `execute`
   * does everything through `ctx.step`, may wait, and is run again from the top.
   */
  readonly idempotency?: Idempotency;
  /** Two calls with one key are the same action. While one of them is unknown, the other asks first. */
  effectKey?(args: Args): string;
}

export interface ExecuteOptions<Args = unknown> extends CallOptions<Args>, RepeatOptions<Args> {
  readonly timeoutMs?: number;
  readonly managed?: Managed<Args>;
  /**
   * Looks up whether a lost try took effect, before the call is left unknown and on each resume while it is.
   *
   * @example
   * async reconcile(_, ctx) {
   *   const payment = await bank.findByKey(ctx.idempotencyKey);
   *   return payment ? { happened: true, value: payment } : { happened: false };
   * }
   */
  reconcile?(args: Args, ctx: ToolContext): Awaitable<Reconciled>;
}

interface Described<Input, Name = string> {
  readonly name: Name;
  readonly description: string;
  readonly input: Input;
  /** Sent with the tool's declaration, for example Anthropic's `cacheControl`. */
  readonly providerOptions?: ProviderOptions;
  /** Asks the provider to hold the model to the schema. The arguments are validated either way. */
  readonly strict?: boolean;
}

type ArgsOf<Input> = Infer<Input, Record<string, unknown>>;

export interface ToolConfig<Input extends Schema, Output, Name extends string = string, Id = Identity>
  extends Described<Input, Name>,
    ExecuteOptions<ArgsOf<Input>> {
  /** It may be a generator: what it yields is progress, and the last value is the result. */
  execute(args: ArgsOf<Input>, ctx: ToolContext<Id>): Awaitable<Output>;
}

export interface ClientToolConfig<Input extends Schema, Name extends string = string, Output extends Schema = Schema>
  extends Described<Input, Name>,
    CallOptions<ArgsOf<Input>>,
    RepeatOptions<ArgsOf<Input>> {
  /** What a `resolve` answer must look like. */
  readonly output?: Output;
}

export interface Tool<Args = unknown, Output = unknown> extends ExecuteOptions<Args>, Signed {
  /** Who executes it: this process, the host's client, the provider, or a Run of another agent. */
  readonly kind: 'function' | 'client' | 'provider' | 'subagent';
  readonly name: string;
  /** What the model is shown. */
  readonly declaration: ToolDeclaration;
  readonly validate: Validator['validate'];
  /** Is given what `execute` comes to, a generator's last value included, and gives the result. */
  readonly toResult?: ((value: unknown) => unknown) | undefined;
  /** Checks a client's answer to a call with these arguments. */
  validateResult?(value: unknown, args: Args): Awaitable<Validation>;
  execute?(args: Args, ctx: ToolContext): Awaitable<Output>;
}

/** A tool whose name and types an agent can infer. */
export interface TypedTool<Types extends Signature, Output = unknown> extends Tool<Types['args'], Output> {
  readonly '~tools'?: Types;
  readonly name: Types['tool'];
}

type SignatureFor<Name extends string, Input, Value, Id = unknown> = Signature<
  Name,
  ArgsOf<Input>,
  Value,
  InferInput<Input, Record<string, unknown>>,
  Id,
  never
>;

export const CALL_SHAPE: Shape = {
  permission: is.orFunction(is.oneOf('allow', 'ask', 'deny')),
  exclusive: is.boolean,
  retries: is.wholeNumber(0),
  result: { maxBytes: is.wholeNumber(1), overflow: is.oneOf('truncate', 'fail', 'spill') },
};

const effect = is.oneOf('read', 'write', 'delete', 'execute', 'external');

const REPEAT_SHAPE: Shape = { idempotency: is.oneOf('none', 'read-only', 'key'), effectKey: is.function };

export const EXECUTE_SHAPE: Shape = {
  ...CALL_SHAPE,
  ...REPEAT_SHAPE,
  idempotency: is.oneOf('none', 'read-only', 'key', 'steps'),
  reconcile: is.function,
  execute: is.function,
  timeoutMs: is.wholeNumber(1),
  managed: is.object,
};

const MANAGED_SHAPE: Shape = {
  id: (id) => is.name(id) ?? ((id as string).includes('*') ? 'an id without *' : undefined),
  effects: (effects) => (Array.isArray(effects) && effects.length > 0 ? is.listOf(effect)(effects) : effect(effects)),
  resources: is.function,
  credentials: is.listOf(is.name),
};

const DESCRIBED: Shape = {
  name: is.string,
  description: is.string,
  input: is.anything,
  providerOptions: is.object,
  strict: is.boolean,
};
const TOOL_SHAPE: Shape = { ...DESCRIBED, ...EXECUTE_SHAPE };
const CLIENT_SHAPE: Shape = { ...DESCRIBED, ...CALL_SHAPE, ...REPEAT_SHAPE, output: is.anything };

/** Checks what all tool definitions share. */
export function checkTool(maker: string, config: { name: string }, shape: Shape, required: readonly string[]): void {
  const path = `${maker}('${config?.name}')`;
  checkOptions('invalid_definition', path, config, shape, ['name', ...required]);
  if (!LEGAL_NAME.test(config.name)) {
    throw new RunchartError(
      'invalid_definition',
      `The tool name '${config.name}' is not legal. Use up to 64 letters, digits, _ and -, starting with a letter or _.`,
    );
  }
  if ('managed' in config && config.managed !== undefined) {
    checkOptions('invalid_definition', `${path}.managed`, config.managed, MANAGED_SHAPE, ['id', 'effects']);
  }
}

/** Providers take only an object at the root of a tool's schema. */
function objectSchema(schema: JsonObject, what: string): JsonObject {
  if (schema.type === 'object') return schema;
  const variants = schema.anyOf ?? schema.oneOf ?? schema.allOf ?? [];
  if (
    schema.type === undefined &&
    Array.isArray(variants) &&
    variants.every((variant) => (variant.type ?? 'object') === 'object')
  ) {
    return { ...schema, type: 'object' };
  }
  throw new RunchartError(
    'invalid_definition',
    `${what} must describe an object. Wrap it, as in z.object({ value: ... }).`,
  );
}

export function described({ name, description, input, providerOptions, strict }: Described<unknown>) {
  const what = `The input of tool '${name}'`;
  const { jsonSchema, validate } = validatorOf(input, what);
  const inputSchema = objectSchema(jsonSchema, what);
  const declaration: ToolDeclaration = {
    type: 'function',
    name,
    description,
    inputSchema,
    ...(providerOptions && { providerOptions }),
    ...(strict !== undefined && { strict }),
  };
  return { declaration, validate: (args: unknown) => validate(withoutStrayNulls(args, inputSchema)) };
}

/**
 * A function that the model may call.
 *
 * @example
 * const refund = tool({
 *   name: 'refund',
 *   description: 'Refund an order.',
 *   input: z.object({ order: z.string(), amount: z.int().positive() }),
 *   permission: ({ amount }) => (amount > 100 ? 'ask' : 'allow'),
 *   execute: ({ order, amount }) => bank.refund(order, amount),
 * });
 */
export function tool<const Input extends Schema, Output, Name extends string = string, Id = Identity>(
  config: ToolConfig<Input, Output, Name, Id>,
): NoInfer<TypedTool<SignatureFor<Name, Input, ValueOf<Output>, Needed<Id>>, Output>>;
export function tool(config: ToolConfig<Schema, unknown>): Tool {
  checkTool('tool', config, TOOL_SHAPE, ['description', 'input', 'execute']);
  if (config.idempotency === 'steps' && config.reconcile) {
    throw new RunchartError(
      'invalid_definition',
      `The tool '${config.name}' has steps, so it cannot have a \`reconcile\` of its own. Give one to each ctx.step() that needs it.`,
    );
  }
  return Object.freeze({ ...config, kind: 'function', ...described(config) });
}

/**
 * A tool that the host or a browser executes. Its calls are pending until a `resolve` or `reject` answers them.
 *
 * @example
 * const locate = clientTool({
 *   name: 'locate',
 *   description: "Read the device's position.",
 *   idempotency: 'read-only',
 *   input: z.object({}),
 *   output: z.object({ latitude: z.number(), longitude: z.number() }),
 * });
 */
export function clientTool<const Input extends Schema, Name extends string = string, Output extends Schema = Schema>(
  config: ClientToolConfig<Input, Name, Output>,
): NoInfer<TypedTool<SignatureFor<Name, Input, Infer<Output>>>>;
export function clientTool(config: ClientToolConfig<Schema>): Tool {
  checkTool('clientTool', config, CLIENT_SHAPE, ['description', 'input']);
  const validateResult = config.output && validateOnly(config.output, `The output of tool '${config.name}'`);
  return Object.freeze({ ...config, kind: 'client', ...described(config), validateResult });
}

export const isTool = (value: unknown): value is Tool => isObject(value) && 'declaration' in value && 'kind' in value;
