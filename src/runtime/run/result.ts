import type { Ending, Failure } from '../../../machines/domain.ts';
import { type ErrorCode, RunchartError, unexpected } from '../../base/errors.ts';
import type { RunResult } from '../../define/result.ts';
import { NO_USAGE } from '../../thread/format.ts';
import { Thread } from '../../thread/thread.ts';
import { pendingIn, unknownIn } from '../../thread/view.ts';
import type { LiveRun } from '../live/live.ts';
import { newCallUnguarded } from './admit.ts';

export const errorCodeOf = ({ status, failure, error }: Ending): ErrorCode | undefined =>
  status === 'failed' ? (failure ?? unexpected(error).code) : undefined;

function explain({ setup: { limits, blueprint }, tally: { ended, lastFailure } }: LiveRun, failure: Failure): string {
  const raise = (name: 'requests' | 'toolCalls' | 'tokens' | 'cost'): string =>
    `The prompt needs more than limits.${name} (${limits[name]}) allows. Raise it and resume with { answers: [] }, or send a new prompt.`;
  switch (failure) {
    case 'request_limit':
      return raise('requests');
    case 'tool_call_limit':
      return raise('toolCalls');
    case 'token_limit':
      return raise('tokens');
    case 'cost_limit':
      return raise('cost');
    case 'tool_retries_exhausted': {
      const last = ended.findLast(([, call]) => call.outcome === 'failed')?.[1];
      return `The model kept making calls that failed. Improve the tool's description or raise retries.tools. The last, to '${last?.tool}': ${last?.error?.message}`;
    }
    case 'output_retries_exhausted':
      return `The model gave no valid output in ${blueprint.retries.output + 1} tries. Simplify the schema or raise retries.output. ${lastFailure?.message}`;
    case 'store_required':
      return newCallUnguarded().message;
    case 'content_filter':
      return "The provider's content filter stopped the reply. Change the prompt.";
    case 'output_cut_off':
      return 'The output token limit cut the reply off; `result.text` has its start. Raise modelSettings.maxOutputTokens.';
  }
}

function errorOf(run: LiveRun, { status, failure, error }: Ending): RunchartError | undefined {
  if (status === 'cancelled')
    return new RunchartError('cancelled', 'The Run was cancelled.', { cause: run.setup.options.signal?.reason });
  if (status !== 'failed') return undefined;
  return failure ? new RunchartError(failure, explain(run, failure)) : unexpected(error);
}

export function resultOf(run: LiveRun, ending: Ending): RunResult<unknown> {
  const { status } = ending;
  const { workspace, tally, parent } = run;
  const { threadId, runId } = run.setup;
  // Exporting the whole Thread for every sub-agent that ends would cost the square of their number.
  const state = workspace.isOpen && !parent ? workspace.session.state() : new Thread(threadId).export();
  const isLive = workspace.isOpen && !workspace.session.isLost;
  const thread = isLive ? workspace.thread : new Thread(threadId, state);
  const pending = pendingIn(thread, isLive ? workspace.transcript : thread.root);
  const error = errorOf(run, ending);
  const output = status === 'completed' ? tally.output : undefined;
  const result = {
    status,
    output,
    error,
    text: tally.text,
    pending,
    calls: tally.ended.sort((a, b) => a[0] - b[0]).map((each) => each[1]),
    unknown: unknownIn(thread),
    usage: workspace.isOpen ? tally.usageSince(workspace.transcript.turn.usage) : NO_USAGE,
    warnings: run.reporter.warnings,
    state,
    runId,
    threadId,
    outputOrThrow(): unknown {
      if (status === 'completed') return output;
      const tools = pending.map(({ tool }) => tool).join(', ') || 'nothing';
      throw (
        error ??
        new RunchartError('suspended', `The Run is suspended, waiting for: ${tools}. Resume it with { answers }.`)
      );
    },
  };
  return result as RunResult<unknown>;
}
