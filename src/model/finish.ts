import type { Finish } from '../../machines/domain.ts';
import { isObject } from '../base/json.ts';
import { UnfinishedReply } from './failure.ts';
import type { FinishReason, Generation, Model } from './spec.ts';

/** Anthropic stops for these, and goes on with the same turn in the next request. */
const PAUSED = /^(pause_turn|compaction)$/i;
const CUT_OFF = /^(model_context_window_exceeded|model_length|max_tokens)$/i;
/** What servers with an OpenAI-like API say for a clean end, and their package does not know. */
const CLEAN = /^(stop|eos|eos_token|end|end_turn|stop_sequence|complete|tool_calls?|tool_use|function_call)$/i;
const TROUBLE = /error|malformed|invalid|exceed|insufficient|incomplete|interrupt|abort|cancel|fail|timeout/i;

/** How a reply ended. Unless that is known to be clean, cut off, filtered or paused, it is an error to recover from. */
export function finishOf(
  {
    finishReason: reason,
    response,
  }: { finishReason: Partial<FinishReason> | undefined } & Pick<Generation, 'response'>,
  { provider }: Pick<Model, 'provider'>,
): Finish {
  const { unified } = reason ?? {};
  const raw = reason?.raw ?? '';
  if (PAUSED.test(raw)) return 'paused';
  if (unified === 'length' || CUT_OFF.test(raw)) return 'cutOff';
  if (unified === 'content-filter') return 'filtered';
  // A Responses API gives a reason only for a reply that is incomplete, and its package hides that behind any calls.
  const { status = 'completed' } = provider.endsWith('.responses') && isObject(response?.body) ? response.body : {};
  const isIncomplete = (raw !== '' && provider.endsWith('.responses')) || status !== 'completed';
  const saysClean = (unified === 'stop' || unified === 'tool-calls') && !TROUBLE.test(raw) && !isIncomplete;
  if (saysClean || (unified !== 'error' && CLEAN.test(raw))) return 'stop';
  throw new UnfinishedReply(
    `the reply ended without finishing (${raw || (isIncomplete && status) || unified || 'no finish reason'})`,
  );
}
