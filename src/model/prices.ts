// List prices and context windows. The list takes longer to load than the rest of runchart, so it is loaded on demand.
import type { Usage } from '../thread/format.ts';
import type { Model } from './spec.ts';

/** One request to a provider, and what it used. `inputTokens` includes the cached ones, and `outputTokens` the reasoning. */
export interface PricedRequest {
  readonly provider: string;
  readonly model: string;
  readonly usage: Omit<Usage, 'requests' | 'toolCalls' | 'cost'>;
}

export interface PriceList {
  /** In dollars; `undefined` for a model that is not listed. */
  priceOf(request: PricedRequest): number | undefined;
  windowOf(model: Model): number | undefined;
}

let loading: Promise<PriceList> | undefined;

export function loadPriceList(): Promise<PriceList> {
  loading ??= load();
  return loading;
}

async function load(): Promise<PriceList> {
  const { calcPrice } = await import('@pydantic/genai-prices');
  function lookUp(provider: string, model: string, usage: Record<string, number>) {
    // The gateway's ids are `<provider>/<model>`, and it charges that provider's prices.
    const [, providerId = provider, id = model] = (provider === 'gateway' && /^(.+?)\/(.+)$/.exec(model)) || [];
    return calcPrice(usage, id, { providerId: providerId.replace(/^(\w+)\..*/, '$1') });
  }
  return {
    priceOf: ({ provider, model, usage }) =>
      lookUp(provider, model, {
        input_tokens: Math.max(usage.inputTokens, usage.cacheReadTokens + usage.cacheWriteTokens),
        cache_read_tokens: usage.cacheReadTokens,
        cache_write_tokens: usage.cacheWriteTokens,
        output_tokens: usage.outputTokens,
      })?.total_price,
    windowOf: ({ provider, modelId }) => lookUp(String(provider), String(modelId), {})?.model.context_window,
  };
}
