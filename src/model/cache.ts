// Asks for prompt caching, wherever a provider must be asked.
import { hash } from 'node:crypto';
import type { JsonObject } from '../base/json.ts';
import type { Dialect } from './dialect.ts';
import { type HasOptions, setsOption, withProviderOptions } from './options.ts';
import type { CallSettings, Model, SpecMessage } from './spec.ts';

/** Anthropic and Bedrock take this many marks in a request. */
const MAX_MARKS = 4;
/** From a mark, they look for an earlier request's end among this many blocks. */
const LOOK_BACK = 20;

const ANTHROPIC_MARK = { cacheControl: { type: 'ephemeral' } };
const BEDROCK_MARK = { cachePoint: { type: 'default' } };

/** Bedrock refuses a mark for a model that cannot cache. */
const CACHES_ON_BEDROCK = /claude-(3-5-haiku|3-7|(?!instant)[a-z]+-\d)|nova-(\d-)?(micro|lite|pro|premier)/;
/** Other servers that are reached through OpenAI's package may refuse a key that they do not know. */
const MADE_BY_OPENAI = /^(openai\/|ft:)?(gpt-(?!oss)|o\d|chatgpt|codex)/;

const isMarked = (holder: object): boolean =>
  setsOption(holder as HasOptions, 'cacheControl', 'cache_control', 'cachePoint');

const holdsMark = (message: SpecMessage): boolean =>
  isMarked(message) || (typeof message.content !== 'string' && message.content.some(isMarked));

/** The number of the message that the request before this one ended with, if a mark at the end is too far from it. */
function endOutOfReach(prompt: readonly SpecMessage[]): number | undefined {
  const reply = prompt.findLastIndex(({ role }) => role === 'assistant');
  if (reply < 1) return undefined;
  const blocks = prompt.slice(reply).reduce((sum, { content }) => sum + content.length, 0);
  return blocks < LOOK_BACK ? undefined : reply - 1;
}

interface Marking {
  readonly provider: string;
  readonly mark: JsonObject;
  /** The provider puts a mark that is on the request at its end, so that no message differs between requests. */
  readonly onRequest?: boolean;
  readonly notOnResults?: boolean;
}

/** Marks the request's end, the end of the request before, and the part that all of an agent's Threads share. */
function withMarks(settings: CallSettings, { provider, mark, onRequest, notOnResults }: Marking): CallSettings {
  // Marks of ours could come before one of the user's that lives longer, which is refused.
  if (isMarked(settings) || settings.prompt.some(holdsMark)) return settings;
  const { tools = [] } = settings;
  const prompt = settings.prompt.slice();
  let result = { ...settings, prompt };
  const ownMarks = tools.filter(isMarked).length;
  const last = prompt.length - 1;
  const places = [last, endOutOfReach(prompt), prompt[0]?.role === 'system' ? 0 : undefined]
    .filter((at) => at !== undefined)
    .slice(0, Math.max(0, MAX_MARKS - ownMarks));
  for (const at of places) {
    const message = prompt[at] as SpecMessage;
    if (at === last && onRequest) result = withProviderOptions(result, provider, mark);
    else if (!(notOnResults && message.role === 'tool')) prompt[at] = withProviderOptions(message, provider, mark);
  }
  const tool = tools.at(-1);
  const sharesOnlyTools = provider === 'anthropic' && prompt[0]?.role !== 'system' && ownMarks === 0;
  if (sharesOnlyTools && tool?.type === 'function' && !tool.providerOptions)
    result.tools = tools.with(-1, withProviderOptions(tool, provider, mark));
  return result;
}

export function withCaching(settings: CallSettings, dialect: Dialect, model: Model, threadId: string): CallSettings {
  // A lone question is not asked again, and writing to the cache costs more than not caching.
  if (!settings.tools?.length && !settings.prompt.some(({ role }) => role === 'assistant')) return settings;
  const { provider, modelId } = model;
  if (provider === 'gateway' && setsOption(settings, 'caching')) return settings;
  const cannotCache = provider.includes('bedrock') && !CACHES_ON_BEDROCK.test(modelId);
  if (cannotCache) return settings;
  if (dialect.api === 'anthropic')
    return withMarks(settings, {
      provider: 'anthropic',
      mark: ANTHROPIC_MARK,
      onRequest: provider === 'anthropic.messages',
    });
  if (dialect.api === 'bedrock')
    return withMarks(settings, { provider: 'bedrock', mark: BEDROCK_MARK, notOnResults: modelId.includes('nova') });
  if (dialect.isOpenAi && MADE_BY_OPENAI.test(modelId)) {
    if (setsOption(settings, 'promptCacheKey')) return settings;
    const promptCacheKey = hash('sha256', `runchart prompt cache\n${threadId}`, 'hex').slice(0, 32);
    return withProviderOptions(
      settings,
      provider === 'azure.responses' && settings.providerOptions?.azure ? 'azure' : 'openai',
      { promptCacheKey },
    );
  }
  return provider === 'gateway' ? withProviderOptions(settings, 'gateway', { caching: 'auto' }) : settings;
}
