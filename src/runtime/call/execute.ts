import { settle } from '../../base/awaitable.ts';
import { isForModel, ModelRetry, ToolError } from '../../base/errors.ts';
import { copyPlain } from '../../base/json.ts';
import { blueprintFor } from '../../define/blueprint.ts';
import type { SubagentTool } from '../../define/subagent.ts';
import { doneBy } from '../../thread/step.ts';
import { readPrompt } from '../run/input.ts';
import { around } from '../run/plugins.ts';
import { takeValue } from './bound.ts';
import { CallContext } from './context.ts';
import { errorOf } from './end.ts';
import type { LiveCall, Trouble } from './live-call.ts';
import { recordIntent } from './start.ts';

const PAUSED = Symbol('paused');

async function runSubagent(call: LiveCall, { agent }: SubagentTool): Promise<unknown> {
  const { run, epoch } = call;
  // XState warns about an actor that is created while another's action runs.
  await undefined;
  if (call.epoch !== epoch) return undefined;
  if (run.thread.subagent(call.id) === undefined) {
    const prompt = readPrompt((call.args as { prompt: string }).prompt);
    if (!run.thread.size.fits(prompt))
      throw new ToolError('The conversation is near its size limit, so the sub-agent was not started.');
    run.thread.addSubagent(call.id).post(prompt);
  }
  call.subagent = run.startSubagent(call, blueprintFor(agent));
  // A listener may have cancelled the call while the sub-agent was starting.
  if (call.epoch !== epoch) call.subagent.report({ type: 'cancel' });
  const ended = call.subagent.handle.result;
  run.finishFirst(ended);
  const { status, output, error } = await ended.catch((refusal) => ({
    status: 'failed',
    output: undefined,
    error: refusal,
  }));
  call.subagent = undefined;
  if (status === 'completed') return output;
  if (status === 'suspended') return PAUSED;
  // The error's own text may come from a provider or a host's callback, so the model gets only its code.
  throw new ToolError(`The sub-agent failed (${error?.code}).${doneBy(run.thread.subagent(call.id))}`, {
    cause: error,
  });
}

function troubleOf(thrown: unknown): Trouble {
  if (!isForModel(thrown)) return { code: 'tool_threw', text: 'The tool failed with an unexpected error.', thrown };
  return {
    code: thrown instanceof ModelRetry ? 'model_retry' : 'tool_error',
    text: thrown.message.trim() || 'The tool failed.',
    thrown,
  };
}

export function execute(call: LiveCall): void {
  const { run, entry, id } = call;
  if (call.isOvertaken) return;
  if (!run.store && !entry?.traits.needsCredentials) recordIntent(call);
  const epoch = call.epoch;
  const current = (): boolean => call.epoch === epoch;
  call.tries++;
  call.trouble = undefined;
  run.emit?.({ type: 'call-executing', id, attempt: call.record.started?.tries ?? 1 });

  const work = (): unknown => {
    if (entry === undefined) return 'The provider was told that the call is approved.';
    const { tool } = entry;
    return run.world.execute(call, () =>
      tool.kind === 'subagent'
        ? runSubagent(call, tool as SubagentTool)
        : tool.execute?.(copyPlain(call.args, false), new CallContext(call)),
    );
  };
  const returned = (value: unknown): void => {
    if (!current()) return;
    call.report(
      value === PAUSED ? { type: 'subagent.paused' } : { type: 'returned', oversized: takeValue(call, value) },
    );
  };
  const threw = (thrown: unknown): void => {
    if (current()) call.report({ type: 'threw', deliberate: isForModel(thrown) }, troubleOf(thrown));
  };
  around(run, id, () => settle(work, returned, threw, () => current() && call.report({ type: 'slow' })));
}

/** Disowns the work in flight, and tells it to stop. */
export function abortCall(call: LiveCall, cause: 'cancelled' | 'timeout'): void {
  const { abortController, subagent } = call;
  call.epoch++;
  call.abortController = undefined;
  const timedOut = cause === 'timeout';
  const text = timedOut
    ? `It did not answer within ${call.entry?.traits.timeoutMs} ms.`
    : 'It was cancelled while it ran.';
  call.trouble = { code: cause, text };
  subagent?.report({ type: 'cancel' });
  abortController?.abort(new DOMException(text, timedOut ? 'TimeoutError' : 'AbortError'));
}

export function announceCallRetry(call: LiveCall, delayMs: number): void {
  const { code, text } = call.trouble as Trouble;
  call.run.emit?.({ type: 'call-retry', id: call.id, delayMs, error: errorOf(call, code, text) });
}
