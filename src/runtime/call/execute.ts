import { settle } from '../../base/awaitable.ts';
import { isA, isForModel, ModelRetry, RunchartError, ToolError, UncertainError } from '../../base/errors.ts';
import type { SubagentTool } from '../../define/subagent.ts';
import { recordAt } from '../../thread/thread.ts';
import { around, type LiveCall, type Trouble } from '../live/live.ts';
import { invoke, NeverStarted } from './call-hooks.ts';
import { errorOf } from './end.ts';
import { takeValue } from './fit-result.ts';
import { cameLate, giveUpOn } from './late.ts';
import { announceStep, hasEnded, record } from './open-call.ts';
import { recordIntent } from './start.ts';
import { runSubagent, Unfinished } from './subagent.ts';
import { doneBy, notRun } from './wording.ts';

function troubleOf(thrown: unknown): Trouble {
  if (isA(thrown, NeverStarted)) return { code: 'tool_threw', text: notRun('a hook failed'), thrown: thrown.cause };
  if (isA(thrown, UncertainError)) return { code: 'tool_threw', text: thrown.message, thrown };
  if (!isForModel(thrown)) return { code: 'tool_threw', text: 'The tool failed with an unexpected error.', thrown };
  return {
    code: thrown instanceof ModelRetry ? 'model_retry' : 'tool_error',
    text: thrown.message.trim() || 'The tool failed.',
    thrown,
  };
}

function returned(call: LiveCall, value: unknown): void {
  const { scope } = call.link;
  if (!isA(value, Unfinished)) scope.report({ type: 'returned', oversized: takeValue(call, value) });
  else if (value.error === undefined) scope.report({ type: 'subagent.paused' });
  else {
    const { error } = value;
    // The error's own text may come from a provider or a host's callback, so the model gets only its code.
    const text = `The sub-agent failed (${error.code}).${doneBy(call.run.workspace.thread.subagent(call.id))}`;
    call.trouble = troubleOf(new ToolError(text, { cause: error }));
    scope.report({ type: 'subagent.failed', error });
  }
}

function threw(call: LiveCall, thrown: unknown): void {
  call.trouble = troubleOf(thrown);
  call.link.scope.report({ type: 'threw', deliberate: isForModel(thrown) || isA(thrown, NeverStarted) });
}

export function execute(call: LiveCall): void {
  const { run, entry, id } = call;
  const scope = call.link.beginScope();
  if (hasEnded(call)) return;
  recordIntent(call);
  call.tries++;
  call.deadline = Infinity;
  call.trouble = undefined;
  call.finish = undefined;
  if (call.step) announceStep(call);
  else run.reporter.emit?.({ type: 'call-executing', id, attempt: recordAt(call).started?.tries ?? 1 });

  const work = (): unknown => {
    if (entry === undefined) return 'The provider was told that the call is approved.';
    if (!entry.traits.isSubagent) return invoke(call, entry);
    return run.setup.world.execute(call, () => runSubagent(call, entry.tool as SubagentTool));
  };
  around(run, call.step?.call.id ?? id, () =>
    settle(
      work,
      (value) => {
        scope.within(() => returned(call, value), undefined);
        cameLate(call, scope, { value });
      },
      (thrown) => {
        scope.within(() => threw(call, thrown), undefined);
        cameLate(call, scope, { thrown });
      },
    ),
  );
}

/** Tells the try in flight to stop. Its scope has ended, so whatever it gives from now on comes late. */
export function abortCall(call: LiveCall, cause: 'cancelled' | 'timeout' | 'parked'): void {
  const { subagent, run, entry } = call;
  const timedOut = cause === 'timeout';
  const text = timedOut ? `It did not answer within ${entry?.traits.timeoutMs} ms.` : 'It was cancelled while it ran.';
  call.trouble = { code: timedOut ? 'timeout' : 'cancelled', text };
  call.body?.stop(cause === 'parked' ? 'park' : 'cancel');
  if (entry?.tool.kind === 'function' && !entry.traits.hasSteps && !hasEnded(call) && !call.early) giveUpOn(call);
  // A sub-agent that is parked fails as this Run does, so that it too can be resumed.
  const error = cause === 'parked' ? run.tally.ending?.error : undefined;
  subagent?.link.send(error ? { type: 'fault', error } : { type: 'cancel' });
  // A cancel lets undos go on. This Run does not wait for those, and takes them over, so a fault stops them there.
  if (run.workspace.thread.bodies) subagent?.link.send({ type: 'fault', error: new RunchartError('cancelled', text) });
  call.link.scope.abort(new DOMException(text, timedOut ? 'TimeoutError' : 'AbortError'));
}

export function announceCallRetry(call: LiveCall, delayMs: number): void {
  const { code, text } = call.trouble as Trouble;
  record(call, { type: 'backoff', id: call.id, code, ms: delayMs });
  call.run.reporter.emit?.({
    type: 'call-retry',
    id: call.step?.call.id ?? call.id,
    delayMs,
    error: errorOf(call, code, text),
  });
}
