import type { Outcome } from '../../../machines/domain.ts';
import { settle } from '../../base/awaitable.ts';
import { type CallErrorCode, isForModel, messageOf, RunchartError, unexpected } from '../../base/errors.ts';
import { copyPlain } from '../../base/json.ts';
import type { CallResult } from '../../define/result.ts';
import type { BoundedResult, EndedCall, StepResult } from '../../thread/format.ts';
import { cut, outputText, textResult } from '../../thread/results.ts';
import { argsAt, type CallRef, recordAt, type Writable, waitOf } from '../../thread/thread.ts';
import { keyOf } from '../../thread/view.ts';
import { type LiveCall, type LiveRun, rootOf, type Trouble } from '../live/live.ts';
import { abandonStep, interruptionOf, recordOutcome } from './abandon.ts';
import { discard } from './early.ts';
import { maxBytesOf } from './fit-result.ts';
import { settleIfKnown } from './late.ts';
import { announceStart, hasEnded } from './open-call.ts';
import { redact } from './redact.ts';
import { doubtsAbout } from './repeats.ts';
import { releaseCredential } from './start.ts';
import { mayHaveRun, notRun, PROMPTED } from './wording.ts';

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
  ref: CallRef,
  result: BoundedResult,
  args: unknown,
  value: unknown,
  error?: RunchartError,
): void {
  const { id, tool, toolId, answers, outcome } = recordAt(ref) as EndedCall;
  const call: Writable<CallResult> = {
    id,
    tool,
    toolId,
    args: args ?? copyPlain(argsAt(ref), false),
    outcome,
  };
  if (value !== undefined) call.value = value;
  if (error) call.error = error;
  if (answers) call.answers = answers;
  run.calls.delete(id);
  run.tally.ended.push([ref.index, call]);
  const { output, cutFrom } = result;
  run.reporter.emit?.(
    cutFrom === undefined ? { type: 'call-end', call, output } : { type: 'call-end', call, output, cutFrom },
  );
}

/** Tells the host of this Run's calls that have ended without an actor. */
export function reportEnded(run: LiveRun, refs: readonly CallRef[]): void {
  for (const ref of refs) {
    const { outcome, result } = recordAt(ref) as EndedCall;
    if (ref.transcript !== run.workspace.transcript || result === undefined) continue;
    const code = outcome === 'unknown' ? 'interrupted' : outcome === 'failed' ? 'tool_error' : 'cancelled';
    const error = outcome === 'ok' ? undefined : new RunchartError(code, outputText(result.output));
    announceStart(run, ref);
    announceEnd(run, ref, result, undefined, error ? undefined : result.output.value, error);
  }
}

/** A waiting call that a live Run closes cannot then be answered from a state that was exported before. */
export function giveUpWaits(run: LiveRun, ref: CallRef): void {
  const { thread, session } = run.workspace;
  const below = thread.subagent(recordAt(ref).id);
  // A wait that has its answer was claimed by that answer.
  const waits = [ref, ...(below ? thread.openCalls(below) : [])].filter((each) => !waitOf(recordAt(each))?.answer);
  if (waits.length === 0) return;
  settle(
    () => session.giveUp(waits),
    () => {},
    (error) => rootOf(run).link.send({ type: 'thread.lost', error: unexpected(error) }),
  );
}

function explain(call: LiveCall, outcome: Exclude<Outcome, 'ok'>, byPrompt: boolean): Trouble {
  const { run, trouble } = call;
  const { thread, session } = run.workspace;
  const subagent = thread.subagent(call.id);
  const why = byPrompt ? PROMPTED : 'it was cancelled';
  if (subagent) abandonStep(session, subagent, why, run.setup.limits);
  if (outcome === 'cancelled') return { code: 'cancelled', text: notRun(why, subagent) };
  if (outcome !== 'unknown') return trouble as Trouble;
  // After a lost try, a later refusal says nothing about what that try did.
  const isAboutTry = trouble && call.tries > 0 && trouble.code !== 'credentials_failed';
  return isAboutTry
    ? { code: trouble.code, text: mayHaveRun(trouble.text, subagent) }
    : { code: 'interrupted', text: mayHaveRun(interruptionOf(call), subagent) };
}

/** A repeat under the same key has shown what became of the earlier calls. */
function settleEarlier(call: LiveCall, key: string): void {
  for (const earlier of doubtsAbout(call).map(recordAt)) {
    if (keyOf(earlier) === key) call.run.workspace.session.record({ type: 'settled', id: earlier.id });
  }
}

export function park(call: LiveCall): void {
  if (call.early) discard(call);
  for (const [audience, credential] of call.credentials ?? []) releaseCredential(call, audience, credential);
  call.run.calls.delete(call.id);
}

export function end(call: LiveCall, outcome: Outcome, byPrompt: boolean): void {
  if (call.early) {
    discard(call);
    return;
  }
  const { run, finish } = call;
  const { session } = run.workspace;
  const { started, phase } = recordAt(call);
  let result = call.result as StepResult;
  let error: RunchartError | undefined;
  if (outcome === 'ok') {
    if (started?.key) settleEarlier(call, started.key);
    if (finish) result = { ...result, finish };
  } else {
    if (phase === 'waiting' && !run.tally.ending) giveUpWaits(run, call);
    const { code, text } = explain(call, outcome, byPrompt);
    error = errorOf(call, code, text);
    result = cut(textResult('error-text', redact(text, call.credentials)), maxBytesOf(call));
    if (outcome === 'failed' && CORRECTABLE.includes(code)) result = { ...result, correctable: true };
    call.link.scope.abort();
  }
  if (!hasEnded(call)) recordOutcome(session, call, outcome, result, run.setup.limits);
  if (outcome === 'unknown') settleIfKnown(call);
  park(call);
  // A result is saved as soon as it is there, or a crash while its siblings run would make it unknown.
  session.save();
  announceEnd(run, call, result, call.args, call.value, error);
}
