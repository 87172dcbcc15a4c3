import type { Model } from './spec.ts';

/** The API that a request ends up at. */
export type Api = 'anthropic' | 'responses' | 'google' | 'bedrock' | 'chat';

/** What is known about the requests that a model takes. */
export interface Dialect {
  readonly api: Api;
  /** Models whose template has rules of its own, whoever serves them. */
  readonly family: 'mistral' | 'kimi' | undefined;
  /** Whether OpenAI's own rules apply, and not only its format. */
  readonly isOpenAi: boolean;
}

const APIS: readonly [RegExp, Api][] = [
  [/\.messages$/, 'anthropic'],
  [/\.responses$/, 'responses'],
  [/^google\.(generative-ai|vertex)/, 'google'],
  [/^amazon-bedrock$/, 'bedrock'],
  [/\.chat$|^openrouter$/, 'chat'],
];

const GATEWAY_APIS: Readonly<Record<string, Api>> = { anthropic: 'anthropic', openai: 'responses', google: 'google' };

export const KIMI = /kimi/i;
const MISTRAL = /(mi[sx]|code?s|devs|magis|minis|pix|vox)tral/i;

function recognise({ provider, modelId }: Model): Dialect | undefined {
  const maker = provider === 'gateway' ? modelId.split('/')[0] : undefined;
  const api = maker ? (GATEWAY_APIS[maker] ?? 'chat') : APIS.find(([pattern]) => pattern.test(provider))?.[1];
  if (api === undefined) return undefined;
  const isMistral = provider === 'mistral.chat' || MISTRAL.test(modelId);
  const isKimi = api === 'chat' && KIMI.test(modelId);
  const isOpenAi = maker === 'openai' || /^(openai|azure)\./.test(provider);
  return { api, family: isMistral ? 'mistral' : isKimi ? 'kimi' : undefined, isOpenAi };
}

const dialects = new WeakMap<Model, Dialect | undefined>();

/** `undefined` for a scripted model, or a provider of which nothing is known. */
export function dialectOf(model: Model): Dialect | undefined {
  if (!dialects.has(model)) dialects.set(model, recognise(model));
  return dialects.get(model);
}
