import type { CallSettings, Model } from './spec.ts';

/** What fitting needs to know beyond the request itself. */
export interface Occasion {
  readonly threadId: string;
  /** Whether to ask the provider to cache the request. */
  readonly cache: boolean;
}

/** The request in the form that this model takes. */
export function fitRequest(settings: CallSettings, _model: Model, _occasion: Occasion): CallSettings {
  return settings;
}
