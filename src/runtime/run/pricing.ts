import type { Awaitable } from '../../base/awaitable.ts';
import { messageOf, RunchartError } from '../../base/errors.ts';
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

/** Finds how a Run's requests are priced, if they are. A sub-agent with no `prices` has those of the Run above it. */
export function bindPrices(run: LiveRun): Awaitable<void> {
  const { workspace, setup, parent } = run;
  const { config, models } = setup.blueprint;
  const { model: summariser } = config.context || {};
  const use = (priceOf: typeof workspace.priceOf): void => {
    workspace.priceOf = priceOf;
    for (const model of models.concat(summariser ?? [])) checkPriced(run, model);
  };
  if (typeof config.prices === 'function') return use(checked(config.prices));
  if (config.prices === undefined && parent?.run.workspace.priceOf) return use(parent.run.workspace.priceOf);
  if (config.prices === 'list' || hasCostLimit(run)) return loadPriceList().then(({ priceOf }) => use(priceOf));
}
