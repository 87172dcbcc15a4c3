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
import { abandonStep, interruptionOf, recordOutcome, undoesNext } from './abandon.ts';
import { discard } from './early.ts';
import { maxBytesOf, NO_VALUE } from './fit-result.ts';
import { settleIfKnown } from './late.ts';
import { announceStart, announceStep, hasEnded } from './open-call.ts';
import { redact } from './redact.ts';
import { offerReopened } from './reopen.ts';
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
  run.tally.undoing?.delete(id);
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
    if (undoesNext(run.workspace.thread, ref)) continue;
    const code = outcome === 'unknown' ? 'interrupted' : outcome === 'failed' ? 'tool_error' : 'cancelled';
    const error = outcome === 'ok' ? undefined : new RunchartError(code, outputText(result.output));
    announceStart(run, ref);
    announceEnd(run, ref, result, undefined, error ? undefined : result.output.value, error);
  }
}

/** A waiting call that a live Run closes cannot then be answered from a state that was exported before. */
export function giveUpWaits(run: LiveRun, ref: CallRef): void {
  const { thread, session } = run.workspace;
  const below = thread.below(recordAt(ref).id);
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
  const { unwinding, started } = recordAt(call);
  if (unwinding && trouble?.code !== 'steps_changed') return { ...unwinding, thrown: run.tally.undoing?.get(call.id) };
  if (outcome === 'cancelled') return { code: 'cancelled', text: notRun(why, subagent) };
  if (outcome !== 'unknown') return trouble as Trouble;
  // After a lost try, a later refusal says nothing about what that try did.
  const hasSteps = started?.idempotency === 'steps';
  const isAboutTry =
    trouble && (call.tries > 0 || hasSteps) && !trouble.isCleared && trouble.code !== 'credentials_failed';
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
  for (const [audience, credential] of (!call.step && call.credentials) || [])
    releaseCredential(call, audience, credential);
  call.run.calls.delete(call.id);
}

export function end(call: LiveCall, outcome: Outcome, byPrompt: boolean): void {
  if (call.early) {
    discard(call);
    return;
  }
  const { run, finish } = call;
  const { session } = run.workspace;
  const { started, phase, reopened } = recordAt(call);
  let result: StepResult = call.result ?? NO_VALUE;
  let code: CallErrorCode = 'interrupted';
  if (outcome === 'ok') {
    if (started?.key) settleEarlier(call, started.key);
    if (finish) result = { ...result, finish };
  } else {
    if (phase === 'waiting' && !run.tally.ending) giveUpWaits(run, call);
    call.trouble = { ...call.trouble, ...explain(call, outcome, byPrompt) };
    code = call.trouble.code;
    result = cut(textResult('error-text', redact(call.trouble.text, call.credentials)), maxBytesOf(call));
    if (outcome === 'failed' && CORRECTABLE.includes(code)) result = { ...result, correctable: true };
    call.link.scope.abort();
  }
  const isNoNews = reopened && outcome === 'unknown' && !call.body?.hasMoved;
  const isCleared = outcome === 'failed' && call.trouble?.isCleared;
  if (!hasEnded(call)) recordOutcome(session, call, outcome, result, { code, isCleared, isNoNews }, run.setup.limits);
  const told = started?.idempotency === 'steps' ? ((recordAt(call) as EndedCall).result ?? result) : result;
  const text = told === result ? call.trouble?.text : outputText(told.output);
  if (outcome === 'unknown') settleIfKnown(call);
  park(call);
  // A result is saved as soon as it is there, or a crash while its siblings run would make it unknown.
  session.save();
  if (call.step) {
    announceStep(call);
    call.step.onRest();
    return;
  }
  if (undoesNext(session.thread, call))
    run.tally.undoing = (run.tally.undoing ?? new Map()).set(call.id, call.trouble?.thrown);
  else
    announceEnd(
      run,
      call,
      told,
      call.args,
      call.value,
      outcome === 'ok' ? undefined : errorOf(call, code, text as string),
    );
  if (!run.tally.ending) offerReopened(run);
}
