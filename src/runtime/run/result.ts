import type { Ending, Failure, Outcome, Status } from '../../../machines/domain.ts';
import { RunchartError, unexpected } from '../../base/errors.ts';
import type { AnswerRecord, ThreadState, Usage } from '../../thread/format.ts';
import { type Pending, Thread, type UnknownCall } from '../../thread/thread.ts';
import type { LiveRun } from './live-run.ts';

export interface CallResult {
  readonly id: string;
  /** The tool's name. */
  readonly tool: string;
  readonly toolId: string;
  /** As validated, or as the model gave them if they never were. */
  readonly args: unknown;
  readonly outcome: Outcome;
  /** The whole value, however little of it the model saw. */
  readonly value?: unknown;
  readonly error?: RunchartError;
  /** Who approved, denied or answered the call. */
  readonly answers?: readonly AnswerRecord[];
}

interface Common<Output> {
  /** The output of a completed Run. Otherwise it throws `error`, or says what the Run waits for. */
  outputOrThrow(): Output;
  /** The text of the last reply, however far it got. */
  readonly text: string;
  readonly pending: readonly Pending[];
  /** The calls that ended in this Run, in the model's order. */
  readonly calls: readonly CallResult[];
  /** The Thread's calls whose outcome is still unknown, from any Run. */
  readonly unknown: readonly UnknownCall[];
  /** This Run's, sub-agents included. `state.usage` has the Thread's total. */
  readonly usage: Usage;
  readonly warnings: readonly string[];
  /** Continue the Thread from this, however the Run ended. */
  readonly state: ThreadState;
  readonly runId: string;
  readonly threadId: string;
}

export type RunResult<Output = string> = Common<Output> &
  (
    | { readonly status: 'completed'; readonly output: Output; readonly error?: undefined }
    | { readonly status: 'suspended'; readonly output?: undefined; readonly error?: undefined }
    | {
        readonly status: Exclude<Status, 'completed' | 'suspended'>;
        readonly output?: undefined;
        readonly error: RunchartError;
      }
  );

function explain({ limits, blueprint, ended, lastFailure }: LiveRun, failure: Failure): string {
  const raise = (name: 'requests' | 'toolCalls' | 'tokens'): string =>
    `The prompt needs more than limits.${name} (${limits[name]}) allows. Raise it and resume with { answers: [] }, or send a new prompt.`;
  switch (failure) {
    case 'request_limit':
      return raise('requests');
    case 'tool_call_limit':
      return raise('toolCalls');
    case 'token_limit':
      return raise('tokens');
    case 'tool_retries_exhausted': {
      const last = ended.findLast(([, call]) => call.outcome === 'failed')?.[1];
      return `The model kept making calls that failed. Improve the tool's description or raise retries.tools. The last, to '${last?.tool}': ${last?.error?.message}`;
    }
    case 'output_retries_exhausted':
      return `The model gave no valid output in ${blueprint.retries.output + 1} tries. Simplify the schema or raise retries.output. ${lastFailure?.message}`;
    case 'content_filter':
      return "The provider's content filter stopped the reply. Change the prompt.";
    case 'output_cut_off':
      return 'The output token limit cut the reply off; `result.text` has its start. Raise modelSettings.maxOutputTokens.';
  }
}

function errorOf(run: LiveRun, { status, failure, error }: Ending): RunchartError | undefined {
  if (status === 'cancelled')
    return new RunchartError('cancelled', 'The Run was cancelled.', { cause: run.options.signal?.reason });
  if (status !== 'failed') return undefined;
  return failure ? new RunchartError(failure, explain(run, failure)) : unexpected(error);
}

export function resultOf(run: LiveRun, ending: Ending): RunResult<unknown> {
  const { status } = ending;
  const { untouched, parent } = run;
  const thread = untouched
    ? new Thread(run.threadId, false, untouched)
    : (run.thread ?? new Thread(run.threadId, false));
  const pending = thread.pending(parent && run.transcript);
  const error = errorOf(run, ending);
  const output = status === 'completed' ? run.output : undefined;
  const result = {
    status,
    output,
    error,
    text: run.text,
    pending,
    calls: run.ended.sort(([a], [b]) => a - b).map(([, call]) => call),
    unknown: thread.unknown(),
    usage: run.usage,
    warnings: run.warnings,
    // Exporting the whole Thread for every sub-agent that ends would cost the square of their number.
    state: untouched ?? (parent ? new Thread(run.threadId, false) : thread).export(),
    runId: run.runId,
    threadId: run.threadId,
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
