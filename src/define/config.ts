import type { Awaitable } from '../base/awaitable.ts';
import { isObject } from '../base/json.ts';
import { LIMITS_SHAPE, type Limits } from '../base/limits.ts';
import { type Check, is, type Shape } from '../base/options.ts';
import type { PricedRequest } from '../model/prices.ts';
import type { Model, ModelSettings } from '../model/spec.ts';
import type { Claim } from '../store/claim.ts';
import type { Store } from '../store/store.ts';
import { type Capability, type Instructions, madeBy } from './capability.ts';
import type { RunContext } from './context.ts';
import type { Permissions } from './permissions.ts';
import type { Plugin } from './plugin.ts';
import type { Schema } from './schema.ts';

export interface ContextOptions {
  /** The model's window in tokens. By default it comes from the price list, or from the provider's refusal. */
  readonly window?: number;
  /** The share of the window at which history is compacted. Default 0.85. */
  readonly compactAt?: number;
  /** Writes the summaries, in place of the agent's own model. */
  readonly model?: Model;
  /** What else a summary should hold. */
  readonly instructions?: string;
}

export interface AgentConfig<Output = unknown, OutputSchema extends Schema | undefined = Schema | undefined> {
  readonly name?: string;
  readonly instructions?: Instructions;
  /** With a list, each model takes over when the one before it has used up its tries. */
  readonly model: Model | readonly Model[];
  /** How history is kept within the model's window. `false` turns compaction off. */
  readonly context?: ContextOptions | false;
  /**
   * Adds `cost` to `usage`. `limits.cost` implies `'list'`.
   *
   * @example
   * prices: ({ usage }) => (usage.inputTokens * 3 + usage.outputTokens * 15) / 1e6,
   */
  readonly prices?: 'list' | ((request: PricedRequest) => number);
  readonly modelSettings?: ModelSettings;
  /** `false` stops runchart from asking providers to cache its requests. */
  readonly cache?: boolean;
  /** Left out, the output is the model's text. */
  readonly output?: OutputSchema;
  /** `'tool'`, the default, works with every provider. `'native'` uses the provider's own JSON mode. */
  readonly outputMode?: 'tool' | 'native';
  /** Returns the output, changed or not, or throws `ModelRetry` to ask for a correction. */
  validateOutput?(output: NoInfer<Output>, ctx: RunContext): Awaitable<NoInfer<Output>>;
  readonly capabilities?: readonly Capability[];
  readonly plugins?: readonly Plugin[];
  readonly permissions?: Permissions;
  /** Every tool must be managed, and every Run must bind a policy. */
  readonly strict?: boolean;
  /** Failing steps in a row that the model may correct: 5 for tools and 3 for output by default. */
  readonly retries?: { readonly tools?: number; readonly output?: number };
  /**
   * Tries of one model request, the first included, and the first wait between them (default 500). By default a
   * request is tried 8 times if the provider is busy, and 3 times for any other passing trouble.
   */
  readonly recovery?: { readonly attempts?: number; readonly baseDelayMs?: number };
  readonly limits?: Partial<Limits>;
  readonly store?: Store | undefined;
  /**
   * For an agent without a store whose pauses may be resumed by any process. It must give true the first time that
   * anyone claims a key, and false ever after: one atomic insert in your own database.
   *
   * @example
   * claim: async (key) => (await db.query('INSERT INTO claims VALUES ($1) ON CONFLICT DO NOTHING', [key])).rowCount === 1,
   */
  readonly claim?: Claim | undefined;
}

export const isModel: Check = (model) =>
  isObject(model) &&
  ['v3', 'v4'].includes(model.specificationVersion as string) &&
  typeof (model.doGenerate ?? model.doStream) === 'function'
    ? undefined
    : "a language model from an AI SDK provider package of spec v3 or v4, such as openai('gpt-5')";

const isNumber: Check = (value) => (Number.isFinite(value) ? undefined : 'a number');

export const CONTEXT_SHAPE: Shape = {
  window: is.wholeNumber(1),
  compactAt: (share) => (typeof share === 'number' && share > 0 && share <= 1 ? undefined : 'above 0 and at most 1'),
  model: isModel,
  instructions: is.string,
};

export const CONFIG_SHAPE: Shape = {
  name: is.name,
  instructions: is.text,
  model: (model) => (Array.isArray(model) && model.length > 0 ? is.listOf(isModel)(model) : isModel(model)),
  context: (context) => (context === false || isObject(context) ? undefined : 'an object, or false'),
  prices: is.orFunction(is.oneOf('list')),
  modelSettings: {
    temperature: isNumber,
    maxOutputTokens: is.wholeNumber(1),
    topP: isNumber,
    topK: isNumber,
    presencePenalty: isNumber,
    frequencyPenalty: isNumber,
    stopSequences: is.listOf(is.string),
    seed: isNumber,
    toolChoice: (choice) => (isObject(choice) ? undefined : is.oneOf('auto', 'none', 'required')(choice)),
    reasoning: is.string,
    headers: is.object,
    providerOptions: is.object,
  },
  cache: is.boolean,
  output: is.anything,
  outputMode: is.oneOf('tool', 'native'),
  validateOutput: is.function,
  capabilities: is.listOf(madeBy('capability')),
  plugins: is.listOf(madeBy('plugin')),
  permissions: is.object,
  strict: is.boolean,
  retries: { tools: is.wholeNumber(0), output: is.wholeNumber(0) },
  recovery: { attempts: is.wholeNumber(1), baseDelayMs: is.wholeNumber(0) },
  limits: LIMITS_SHAPE,
  claim: is.function,
  store: (store) => (isObject(store) && 'backend' in store ? undefined : 'a store, such as sqliteStore(path)'),
};
