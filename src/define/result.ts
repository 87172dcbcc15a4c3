import type { Outcome, Status } from '../../machines/domain.ts';
import type { RunchartError } from '../base/errors.ts';
import type { AnswerRecord, ThreadState, Usage } from '../thread/format.ts';
import type { Pending, UnknownCall } from '../thread/view.ts';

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
