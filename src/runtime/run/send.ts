// One call to a provider, and its entry in the journal.
import { settle } from '../../base/awaitable.ts';
import { fitRequest } from '../../model/fit.ts';
import { letsProviderAct } from '../../model/provider-calls.ts';
import type { CallSettings, Generation, Model, ModelSettings, SpecMessage, ToolDeclaration } from '../../model/spec.ts';
import type { Usage } from '../../thread/format.ts';
import type { Writable } from '../../thread/thread.ts';
import { Exchange } from '../live/exchange.ts';
import { around, type LiveRun, rootOf } from '../live/live.ts';
import { ReplyWatcher } from './watch-reply.ts';

export function callSettings(
  run: LiveRun,
  prompt: SpecMessage[],
  instructions: string,
  tools: readonly ToolDeclaration[],
  settings?: ModelSettings,
): CallSettings {
  const toolChoice = settings?.toolChoice ?? 'auto';
  const hasTools = tools.length > 0;
  const options: CallSettings = {
    prompt: instructions ? [{ role: 'system', content: instructions } as SpecMessage].concat(prompt) : prompt.slice(),
    tools: hasTools ? tools : undefined,
    toolChoice: undefined,
    responseFormat: run.setup.blueprint.output?.responseFormat,
    abortSignal: undefined,
  };
  if (settings) Object.assign(options, settings);
  options.toolChoice = !hasTools ? undefined : typeof toolChoice === 'string' ? { type: toolChoice } : toolChoice;
  return options;
}

/** Anything but a plausible count is a provider's mistake, and would spoil the saved totals. */
const tokens = (count = 0): number => (count > 0 && count < 2 ** 32 ? Math.round(count) : 0);

function addCost({ workspace, reporter, link }: LiveRun, { provider, modelId }: Model, usage: Writable<Usage>): void {
  try {
    const cost = workspace.priceOf?.({ provider, model: modelId, usage: { ...usage } });
    if (cost !== undefined) usage.cost = cost;
    else reporter.warn(`No price is known for the model '${modelId}', so usage.cost leaves its requests out.`);
  } catch (error) {
    link.fault(error);
  }
}

function recordExchange(run: LiveRun, exchange: Exchange, isAnswered: boolean): Usage {
  const { requests, workspace, setup } = run;
  const { model, generation, startedAt, isExtra } = exchange;
  requests.exchanges = requests.exchanges.filter((each) => each !== exchange);
  const { inputTokens: input, outputTokens: output } = generation?.usage ?? {};
  const usage: Writable<Usage> = {
    requests: isExtra ? 1 : 0,
    toolCalls: 0,
    inputTokens: tokens(input?.total),
    outputTokens: tokens(output?.total),
    cacheReadTokens: tokens(input?.cacheRead),
    cacheWriteTokens: tokens(input?.cacheWrite),
    reasoningTokens: tokens(output?.reasoning),
  };
  if (workspace.priceOf) addCost(run, model, usage);
  const ms = setup.world.clock.now() - startedAt;
  const fact = { type: 'request', provider: String(model.provider), model: String(model.modelId), ms, usage } as const;
  workspace.record(isAnswered ? fact : { ...fact, failed: true });
  return usage;
}

/** Stops whatever a provider is still sending, and counts what it has reported so far. */
export function closeExchanges(run: LiveRun): void {
  for (const exchange of run.requests.exchanges) {
    exchange.abort();
    recordExchange(run, exchange, false);
  }
}

export function announceRequest({ reporter, requests }: LiveRun, { provider, modelId }: Model): void {
  reporter.emit?.({ type: 'request', step: requests.step, attempt: requests.attempt, provider, model: modelId });
}

/** How middleware sends a request: perhaps unseen, and perhaps as one more than the step's own. */
export interface Manner {
  readonly delta: Exchange['delta'];
  readonly isExtra: boolean;
}

/** Neither callback is called once the exchange has been closed. */
export function exchange(
  run: LiveRun,
  model: Model,
  settings: CallSettings,
  manner: Manner | false,
  answered: (generation: Generation, usage: Usage) => void,
  failed: (thrown: unknown) => void,
): void {
  const { emit } = run.reporter;
  const { threadId, blueprint } = run.setup;
  const delta = manner
    ? manner.delta
    : emit && ((type: 'text-delta' | 'reasoning-delta', text: string) => emit({ type, text }));
  const own = new Exchange(model, run.setup.world.clock.now, delta, manner ? manner.isExtra : false);
  const isStreamed = rootOf(run).setup.mode !== 'run';
  if (isStreamed && (!manner || manner.delta))
    own.watcher = new ReplyWatcher(run, settings.tools ?? [], () => !run.requests.exchanges.includes(own));
  run.requests.exchanges = [...run.requests.exchanges, own];
  run.requests.modelId = model.modelId;
  run.requests.providerMayAct ||= letsProviderAct(settings.tools ?? [], settings);
  if (!manner) announceRequest(run, model);
  around(run, undefined, () =>
    settle(
      () => own.send(fitRequest(settings, model, { threadId, cache: blueprint.config.cache !== false }), isStreamed),
      (generation) => {
        if (own.stopped) return;
        own.generation = generation;
        const { scope } = run.link;
        const usage = recordExchange(run, own, true);
        if (!scope.isOver) answered(generation, usage);
      },
      (thrown) => {
        if (own.stopped) return;
        own.abort();
        recordExchange(run, own, false);
        failed(thrown);
      },
    ),
  );
}
