// What a Thread keeps and what a model is sent are two things. This is where one becomes the other.
import { isObject } from '../base/json.ts';
import { textPart } from '../thread/messages.ts';
import { withCaching } from './cache.ts';
import { fitIds } from './call-ids.ts';
import { dialectOf } from './dialect.ts';
import { withoutForeign } from './foreign.ts';
import { withProviderOptions } from './options.ts';
import { fitTools } from './schemas.ts';
import type { CallSettings, Model, SpecMessage } from './spec.ts';

/** What fitting needs to know beyond the request itself. */
export interface Occasion {
  readonly threadId: string;
  /** Whether to ask the provider to cache the request. */
  readonly cache: boolean;
}

const BRIDGE: SpecMessage = { role: 'assistant', content: [textPart('I have the results.')] };

/** Mistral refuses a user message right after a result. */
const withBridges = (prompt: readonly SpecMessage[]): SpecMessage[] =>
  prompt.flatMap((message, at) =>
    message.role === 'user' && prompt[at - 1]?.role === 'tool' ? [BRIDGE, message] : message,
  );

const BINDS_THINKING = /^claude-(fable-5-[1-9]|(opus|sonnet)-5-[5-9])\b/;

/**
 * These models bind each thinking block to everything before it, and refuse it once instructions, tools or history have
 * changed, unless they are told to drop it. Where that cannot be said, the refusal is mended.
 */
function withLooseThinking(settings: CallSettings, { provider, modelId }: Model): CallSettings {
  if (provider !== 'anthropic.messages' || !BINDS_THINKING.test(modelId)) return settings;
  const given = settings.providerOptions?.anthropic?.thinking;
  // A package derives `thinking` from `reasoning` only while it is not set.
  const canBeSaid = isObject(given)
    ? given.type === 'adaptive' && !given.blockBinding
    : settings.reasoning === undefined;
  if (!canBeSaid) return settings;
  const thinking = { ...(given as object), blockBinding: { prefixMismatchBehavior: 'drop_block' } };
  return withProviderOptions(settings, 'anthropic', { thinking });
}

/** The request in the form that this model takes. Nothing that is given is changed in place. */
export function fitRequest(settings: CallSettings, model: Model, { threadId, cache }: Occasion): CallSettings {
  const dialect = dialectOf(model);
  if (dialect === undefined) return settings;
  const history = fitIds(withoutForeign(settings.prompt, dialect, settings.tools ?? []), dialect, model);
  const prompt = dialect.family === 'mistral' ? withBridges(history) : history;
  const tools = settings.tools && fitTools(settings.tools, dialect);
  const fitted = withLooseThinking({ ...settings, prompt, tools }, model);
  return cache ? withCaching(fitted, dialect, model, threadId) : fitted;
}
