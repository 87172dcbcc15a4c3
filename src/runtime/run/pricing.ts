import type { Awaitable } from '../../base/awaitable.ts';
import { messageOf, RunchartError } from '../../base/errors.ts';
import { type Blueprint, blueprintFor } from '../../define/blueprint.ts';
import type { SubagentTool } from '../../define/subagent.ts';
import { loadPriceList, type PricedRequest } from '../../model/prices.ts';
import type { Model } from '../../model/spec.ts';
import { NO_USAGE } from '../../thread/format.ts';
import type { LiveRun } from '../live/live.ts';

const hasCostLimit = ({ setup, parent }: LiveRun): boolean =>
  setup.limits.cost < Infinity || (parent !== undefined && hasCostLimit(parent.run));

/** A limit that could not be counted would never be reached. */
export function checkPriced(run: LiveRun, { provider, modelId }: Model): void {
  if (!hasCostLimit(run) || run.workspace.priceOf?.({ provider, model: modelId, usage: NO_USAGE }) !== undefined)
    return;
  throw new RunchartError(
    'invalid_definition',
    `limits.cost is set, and no price is known for the model '${modelId}' of '${provider}'. Give the agent \`prices: (request) => dollars\`.`,
  );
}

const checked = (prices: (request: PricedRequest) => number) => (request: PricedRequest) => {
  let dollars: unknown;
  try {
    dollars = prices(request);
  } catch (cause) {
    throw new RunchartError('callback_failed', `prices() threw: ${messageOf(cause)}`, { cause });
  }
  if (typeof dollars === 'number' && dollars >= 0 && dollars < Infinity) return dollars;
  throw new RunchartError('callback_failed', `prices() must give dollars, and gave ${messageOf(dollars)}.`);
};

/** The models that an agent's prices must cover: its own, and those of sub-agents that have no prices. */
function modelsOf({ models, config, fixedCatalog }: Blueprint): Model[] {
  const { model: summariser = [] } = config.context || {};
  const below = [...fixedCatalog.entries.values()]
    .flatMap(({ tool }) => (tool.kind === 'subagent' ? blueprintFor((tool as SubagentTool).agent) : []))
    .filter((each) => each.config.prices === undefined);
  return models.concat(summariser, below.flatMap(modelsOf));
}

/** Finds how a Run's requests are priced, if they are. A sub-agent with no `prices` has those of the Run above it. */
export function bindPrices(run: LiveRun): Awaitable<void> {
  const { workspace, setup, parent } = run;
  const { config } = setup.blueprint;
  const use = (priceOf: typeof workspace.priceOf): void => {
    workspace.priceOf = priceOf;
    if (hasCostLimit(run)) for (const model of modelsOf(setup.blueprint)) checkPriced(run, model);
  };
  if (typeof config.prices === 'function') return use(checked(config.prices));
  if (config.prices === undefined && parent?.run.workspace.priceOf) return use(parent.run.workspace.priceOf);
  if (config.prices === 'list' || hasCostLimit(run)) return loadPriceList().then(({ priceOf }) => use(priceOf));
}
