import { is } from './options.ts';

/** `requests`, `toolCalls`, `tokens` and `cost` count from one prompt to its answer, across pauses and sub-agents. */
export interface Limits {
  readonly requests: number;
  readonly toolCalls: number;
  readonly tokens: number;
  /** In dollars, by the agent's `prices` or else the list prices. */
  readonly cost: number;
  /** Calls that execute at once. A waiting call holds no slot. */
  readonly concurrency: number;
  /** An approval that has not come after this long is a denial. */
  readonly approvalTtlMs: number;
  /** What the model sees of one result, in bytes of UTF-8. */
  readonly resultBytes: number;
  /** What the model sees of all the results of one step. */
  readonly stepResultBytes: number;
}

export const DEFAULT_LIMITS: Limits = Object.freeze({
  requests: 100,
  toolCalls: Infinity,
  tokens: Infinity,
  cost: Infinity,
  concurrency: 32,
  approvalTtlMs: Infinity,
  resultBytes: 65_536,
  stepResultBytes: 262_144,
});

export const LIMITS_SHAPE = {
  requests: is.wholeNumber(0),
  toolCalls: is.wholeNumber(0),
  tokens: is.wholeNumber(0),
  cost: (cost: unknown) => (typeof cost === 'number' && cost >= 0 ? undefined : 'a number of dollars'),
  concurrency: is.wholeNumber(1),
  approvalTtlMs: is.wholeNumber(1),
  resultBytes: is.wholeNumber(1),
  stepResultBytes: is.wholeNumber(1),
};

/** Like a spread, except that an `undefined` value keeps the default. */
export function withDefaults<Values extends object>(defaults: Values, given: Partial<Values> | undefined): Values {
  if (given === undefined) return defaults;
  const values = { ...defaults };
  for (const key in given) values[key] = given[key] ?? defaults[key];
  return Object.freeze(values);
}

const MIB = 1024 * 1024;

export const MAX_METADATA_BYTES = 16 * 1024;
export const MAX_ARGUMENT_BYTES = 4 * MIB;
export const MAX_DEPTH = 64;
export const MAX_CALLS_PER_STEP = 1024;
export const MAX_STEPS_PER_CALL = 1000;
export const MAX_KEPT_SIGNALS = 1000;
export const MAX_TOOLS = 2048;
export const MAX_MEDIA_BYTES = 5 * MIB;
export const MAX_STATE_BYTES = 64 * MIB;
/** Arguments and provider data nest `MAX_DEPTH` deep, inside a sub-agent's message at worst. */
export const MAX_STATE_DEPTH = MAX_DEPTH + 16;
