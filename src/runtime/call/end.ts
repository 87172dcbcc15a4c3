import type { Outcome } from '../../../machines/domain.ts';
import { type CallErrorCode, isForModel, messageOf, RunchartError } from '../../base/errors.ts';
import type { BoundedResult, CallRecord } from '../../thread/format.ts';
import { cut, outputText, textResult } from '../../thread/results.ts';
import { abandonStep, endCall, mayHaveRun, notRun } from '../../thread/step.ts';
import { type Place, recordAt } from '../../thread/thread.ts';
import { claimClosed } from '../run/claim.ts';
import type { LiveRun } from '../run/live-run.ts';
import { PROMPTED } from '../run/prompts.ts';
import type { CallResult } from '../run/result.ts';
import { maxBytesOf } from './bound.ts';
import { announceStart, type LiveCall, type Trouble } from './live-call.ts';
import { redact } from './redact.ts';
import { unknownCallsTo } from './repeats.ts';
import { releaseCredential } from './start.ts';

const CORRECTABLE: readonly CallErrorCode[] = ['invalid_arguments', 'unknown_tool', 'call_refused', 'model_retry'];

/** The host's error. Unlike the model, the host learns what was thrown, unless that holds a credential. */
export function errorOf({ trouble, credentials }: LiveCall, code: CallErrorCode, text: string): RunchartError {
  const thrown = trouble?.thrown;
  const whole = thrown === undefined || isForModel(thrown) ? text : `${text} It threw: ${messageOf(thrown)}`;
  const message = redact(whole, credentials);
  return new RunchartError(code, message, thrown !== undefined && message === whole ? { cause: thrown } : undefined);
}

function announceEnd(
  run: LiveRun,
  place: Place,
  { output, cutFrom }: BoundedResult,
  details: Pick<CallResult, 'args' | 'value' | 'error'>,
): void {
  const record = recordAt(place);
  const { id, tool, toolId, answers } = record;
  const call: CallResult = {
    id,
    tool,
    toolId,
    args: details.args ?? place.transcript.argsOf(record),
    outcome: record.outcome as Outcome,
  };
  if (details.value !== undefined) Object.assign(call, { value: details.value });
  if (details.error) Object.assign(call, { error: details.error });
  if (answers) Object.assign(call, { answers });
  run.calls.delete(id);
  run.ended.push([place.index, call]);
  run.emit?.({ type: 'call-end', call, output, ...(cutFrom !== undefined && { cutFrom }) });
}

/** Tells the host of calls that ended without an actor. */
export function reportAbandoned(run: LiveRun, places: readonly Place[]): void {
  for (const place of places) {
    if (place.transcript !== run.transcript) continue;
    const { outcome, result } = recordAt(place);
    const error = new RunchartError(
      outcome === 'unknown' ? 'interrupted' : 'cancelled',
      outputText((result as BoundedResult).output),
    );
    announceStart(run, place);
    announceEnd(run, place, result as BoundedResult, { args: undefined, error });
  }
}

function explain(call: LiveCall, outcome: Exclude<Outcome, 'ok'>): Trouble {
  const { run, trouble, record } = call;
  const subagent = run.thread.subagent(call.id);
  const why = !run.ending && record.waiting && run.transcript.inbox.length > 0 ? PROMPTED : 'it was cancelled';
  if (subagent) abandonStep(run.thread, subagent, why);
  if (outcome === 'cancelled') return { code: 'cancelled', text: notRun(why, subagent) };
  if (outcome !== 'unknown') return trouble as Trouble;
  // After a lost try, a later refusal says nothing about what that try did.
  const isAboutTry = trouble && call.tries > 0 && trouble.code !== 'credentials_failed';
  return isAboutTry
    ? { code: trouble.code, text: mayHaveRun(trouble.text, subagent) }
    : { code: 'interrupted', text: mayHaveRun(undefined, subagent) };
}

/** A repeat under the same key has shown what became of the earlier calls. */
function settleEarlier(call: LiveCall): void {
  for (const place of unknownCallsTo(call)) {
    const { id, started } = recordAt(place);
    if ((started?.key ?? id) === call.key) place.transcript.updateCall(place.index, { settled: true });
  }
}

export function end(call: LiveCall, outcome: Outcome): void {
  const { run, verdict, record, value } = call;
  call.ended = true;
  let result = call.result as BoundedResult;
  let error: RunchartError | undefined;
  let more: Partial<CallRecord> | undefined =
    verdict && verdict.by !== 'default' && !record.verdict ? { verdict } : undefined;
  if (outcome === 'ok') {
    if (call.key !== call.id) settleEarlier(call);
  } else {
    if (record.waiting && !run.ending) claimClosed(run, call);
    const { code, text } = explain(call, outcome);
    error = errorOf(call, code, text);
    result = cut(textResult('error-text', redact(text, call.credentials)), maxBytesOf(call));
    if (outcome === 'failed' && CORRECTABLE.includes(code)) more = { ...more, correctable: true };
    if (verdict?.decision === 'deny') more = { ...more, verdict };
    if (outcome === 'cancelled') more = { ...more, started: undefined };
    call.epoch++;
    call.abortController?.abort();
  }
  // The call above a sub-agent may have closed this one already.
  if (record.outcome === undefined) endCall(call, outcome, result, more);
  if (call.credentials)
    for (const [audience, credential] of call.credentials) releaseCredential(call, audience, credential);
  call.credentials = undefined;
  // A result is saved as soon as it is there, or a crash while its siblings run would make it unknown.
  run.save();
  announceEnd(run, call, result, {
    args: call.args,
    value,
    error,
  });
}
