// When history is made smaller, and by how much. It is ordinary middleware; `ctx.compact` sees to what must outlive it.
import { asError, isA, messageOf, RunchartError } from '../base/errors.ts';
import { type Capability, capability, type Load, type ModelRequest, type NextRequest } from '../define/capability.ts';
import type { ContextOptions } from '../define/config.ts';
import type { RunContext } from '../define/context.ts';
import { kindOf } from '../model/failure.ts';
import { loadPriceList } from '../model/prices.ts';
import type { Model } from '../model/spec.ts';
import { sum, tokensIn } from '../model/tokens.ts';
import { withResultsCleared } from '../thread/compacted.ts';
import { type Message, textOf } from '../thread/messages.ts';
import { ends } from '../thread/results.ts';
import { flattening, summaryRequest } from './summary.ts';

// Shares of the room that a request may take. Each compaction costs the provider's cache, so they are rare and large.
const AIM = 0.5;
const RECENT = 0.2;
const CARRIED = 0.12;
/** Less than this is not worth a compaction, and would set one off at every step. */
const WORTHWHILE = 0.1;

/** A smaller Thread fits a window of 32,000 tokens, so the list is not loaded for it. A smaller model will refuse once. */
const SMALL_STATE_BYTES = 100_000;
const CHARACTERS_PER_TOKEN = 3;
/** The last try that any passing failure gets by default. */
const LAST_ATTEMPT = 3;

/** From the price list or a refusal, and `Infinity` for a model that neither knows. */
const windows = new WeakMap<Model, number>();

/** Loading the list is real I/O, which a test on a fake clock would not wait for. */
const isScripted = ({ provider }: Model): boolean => String(provider).startsWith('runchart.');

const listedWindow = async (model: Model): Promise<number> =>
  (isScripted(model) ? undefined : (await loadPriceList()).windowOf(model)) ?? Infinity;

/** The index of the first message that is kept as it is. The latest reply's results may take more than their share. */
function recentFrom(messages: readonly Message[], room: number): number {
  let [from, tokens, hasReply] = [messages.findLastIndex(({ role }) => role !== 'tool'), 0, false];
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index] as Message;
    tokens += tokensIn(message);
    if (tokens > room * (hasReply ? RECENT : AIM)) break;
    if (message.role !== 'tool') from = index;
    hasReply ||= message.role === 'assistant';
  }
  return from;
}

interface Plan {
  readonly clear: number;
  readonly replace: number;
}

/** `room` is what the whole request may take, and `tokens` what it does. */
function planFor(messages: readonly Message[], load: Load, tokens: number, room: number): Plan | undefined {
  const from = recentFrom(messages, room);
  const [old, recent] = [messages.slice(Number(load.hasHead), from), messages.slice(from)];
  const gainIn = (some: readonly Message[]): number =>
    sum(some, (each) => tokensIn(each) - tokensIn(withResultsCleared(each)));
  const [oldTokens, isRefused] = [sum(old, tokensIn), load.urge === 'refused'];
  const mustSummarise = load.urge === 'asked' || (load.isNearlyFull && JSON.stringify(old).length > 1024 * 1024);
  if (!mustSummarise && gainIn(old) > 0 && tokens - gainIn(old) <= room * AIM) return { clear: from, replace: 0 };

  // With nothing old, what was carried across the last compaction is still written afresh, and may now take less.
  const isWanted =
    old.length > 0 ? mustSummarise || isRefused || oldTokens > room * WORTHWHILE : load.hasHead && load.urge;
  const replace = isWanted ? Math.max(from, 1) : 0;
  // The model has not seen the latest results, so they go only when the provider has shown that they must.
  const clearsAll = isRefused && gainIn(recent) > 0 && (old.length === 0 || tokens - oldTokens > room * AIM);
  return replace > 0 || clearsAll ? { clear: clearsAll ? messages.length : from, replace } : undefined;
}

/** The outermost hook, which compacts, and the innermost, which sends its summary's request as text. */
export function compaction(options: ContextOptions = {}): readonly [Capability, Capability] {
  const { compactAt = 0.85 } = options;
  /** How many characters each Run's summary may read, while that is being made. */
  const readable = new Map<string, number>();
  const windowOf = (model: Model): number | undefined =>
    options.window === undefined ? windows.get(model) : Math.min(options.window, windows.get(model) ?? Infinity);

  async function summarise(request: ModelRequest, count: number, room: number, next: NextRequest, ctx: RunContext) {
    const model = options.model ?? request.model;
    const own = model === request.model ? Infinity : await listedWindow(model);
    readable.set(ctx.deps.runId, Math.max(2000, Math.min(room, own) * AIM * CHARACTERS_PER_TOKEN));
    const asked = summaryRequest({ ...request, model }, request.messages.slice(0, count), options.instructions);
    const { content, finishReason } = await next(asked).finally(() => readable.delete(ctx.deps.runId));
    const text = textOf(content).trim();
    if (text === '' || finishReason?.unified === 'content-filter') throw new Error('the reply had no usable text');
    return ends(text, Math.max(400, room * CARRIED * CHARACTERS_PER_TOKEN));
  }

  const outer = capability({
    id: 'runchart:compaction',
    onlyIf(load) {
      if (load.urge || load.isNearlyFull) return true;
      const window = windowOf(load.model);
      if (window === undefined) return !isScripted(load.model) && load.stateBytes > SMALL_STATE_BYTES;
      return window < Infinity && load.tokens > window * compactAt;
    },
    async wrapRequest(request, next, ctx) {
      const { load } = ctx;
      const { model, scale, namedWindow, urge } = load;
      if (namedWindow !== undefined) windows.set(model, namedWindow);
      if (windowOf(model) === undefined) windows.set(model, await listedWindow(model));
      // From here on, tokens are as `tokensIn` counts them.
      const [tokens, limit] = [load.tokens / scale, ((windowOf(model) as number) * compactAt) / scale];
      if (tokens <= limit && !urge && !load.isNearlyFull) return next(request);

      const room = Math.min(limit, tokens);
      const plan = planFor(request.messages, load, tokens, room);
      if (plan === undefined && urge === 'refused') {
        throw new RunchartError(
          'context_overflow',
          `The request is too long for the model '${model.modelId}', and none of it can be left out. Send a shorter prompt, or use fewer tools or a larger model.`,
        );
      }
      if (plan === undefined) return next(request);
      const budget = Math.ceil((urge === 'refused' || limit === Infinity ? Math.max(room, 2000) : limit) * CARRIED);
      let summary: string | undefined;
      try {
        const readableRoom = urge === 'asked' ? Math.min(limit, 200_000) : room;
        if (plan.replace > Number(load.hasHead))
          summary = await summarise(request, plan.replace, readableRoom, next, ctx);
      } catch (error) {
        // History is given up without a summary only when the work could not go on otherwise.
        const mustShrink = urge === 'refused' || load.isNearlyFull || tokens * compactAt > limit;
        const mayPass = kindOf(error) !== 'permanent' && load.attempt < LAST_ATTEMPT;
        if (isA(error, RunchartError) || (mustShrink && mayPass && urge !== 'asked')) throw error;
        if (urge === 'asked') throw asError(error, 'provider_error', 'The summary failed, so nothing was changed');
        ctx.warn(
          `A summary failed, ${mustShrink ? 'so history was compacted without it' : 'and will be tried again'}: ${messageOf(error)}`,
        );
        if (!mustShrink) return next(request);
      }
      return next({ ...request, messages: await ctx.compact({ ...plan, summary, budget }) });
    },
  });
  return [outer, flattening((runId) => readable.get(runId) ?? Infinity)];
}
