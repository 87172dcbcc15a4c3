import { messageOf } from '../base/errors.ts';
import { isObject } from '../base/json.ts';
import { statusOf } from './failure.ts';
import type { Generation } from './spec.ts';

/** Providers share no code for it, only these ways of saying it. */
const TOO_LONG = new RegExp(
  [
    'context[ _-]?(length|window|size|limit)',
    '(prompt|input|conversation|messages?)( is| was| are)? too (long|large)',
    'maximum (prompt|input|model) length',
    'input (token count|length|tokens).{0,60}(exceed|limit)',
    'prompt token count.{0,40}exceeds',
    'too many (input |prompt )?tokens',
    'exceeded model token limit',
    'range of input length',
    'reduce the length of the (messages|prompt)',
    'tokens \\+ `max_new_tokens` must be',
    'request[ _]too[ _]large',
  ].join('|'),
  'i',
);

const WINDOW =
  /(?:> |maximum (?:context|prompt|model) length (?:is|of) |tokens allowed \(|limit(?: of|:) |context (?:length|size|window) (?:of )?\(?|with (?=\d+ maximum))(\d[\d,]{2,})/i;

/** A provider has refused a request as too long. */
export interface Overflow {
  /** The model's window in tokens, if the provider named it. */
  readonly window: number | undefined;
}

export function overflowIn(error: unknown): Overflow | undefined {
  const status = statusOf(error);
  // A limit on tokens a minute is worded in the same ways.
  if (status === 429) return undefined;
  const text = `${messageOf(error)} ${isObject(error) ? (error.responseBody ?? '') : ''}`.slice(0, 4000);
  if (status !== 413 && !TOO_LONG.test(text)) return undefined;
  const named = status === 413 ? undefined : WINDOW.exec(text)?.[1];
  return { window: named === undefined ? undefined : Number(named.replaceAll(',', '')) };
}

/** Some providers begin a reply, and end it when the window is full. */
export const ranOutOfWindow = ({ finishReason }: Generation): boolean =>
  /^(model_context_window_exceeded|model_length)$/i.test(finishReason?.raw ?? '');
