import type { Answer, Prompt } from '../../machines/domain.ts';
import type { ThreadState } from '../thread/format.ts';
import type { Pending } from '../thread/view.ts';
import type { AgentConfig } from './config.ts';
import type { RunResult } from './result.ts';
import type { Run, RunInput, RunOptions } from './run.ts';
import type { Worker, WorkOptions } from './work.ts';

export interface AnswerOptions {
  /** The caller, who must be the Thread's owner. `undefined` is a caller with no owner. Only an operator leaves it out. */
  readonly owner?: string | undefined;
  /** A prompt to leave for the next Run, as in `{ answers, prompt }`. It starts the Thread if there is none. */
  readonly prompt?: Prompt | undefined;
}

export interface CancelOptions extends Pick<AnswerOptions, 'owner'>, Pick<RunOptions, 'bindings'> {}

export type CompactOptions = Pick<RunOptions, 'bindings' | 'owner' | 'signal'>;

/** A built, immutable definition, shared by any number of concurrent Runs. */
export interface Agent<Output = string> {
  readonly name: string;
  readonly config: AgentConfig;
  /** Runs without streaming, until the Run ends or nothing can go on without an answer. */
  run(input: RunInput, options?: RunOptions): Promise<RunResult<Output>>;
  /** Like `run`, with events as they happen. */
  stream(input: RunInput, options?: RunOptions): Run<Output>;
  /** Like `stream`, but the Run stays alive while calls wait, and takes their answers through `send`. */
  start(input: RunInput, options?: RunOptions): Run<Output>;
  /**
   * Saves answers in the store, from any process, and runs nothing. A Run that holds the Thread acts on them within a
   * second. If none does, a worker or `run({ answers: [] }, { threadId })` will.
   *
   * @example
   * await agent.answer('order-17', [{ type: 'approve', id: pending.id, by: 'dana' }]);
   */
  answer(threadId: string, answers: readonly Answer[], options?: AnswerOptions): Promise<{ pending: Pending[] }>;
  /**
   * Gives a value to the `ctx.waitFor` of this name, now or when a tool comes to it. It is saved like an answer.
   *
   * @example
   * await agent.signal('order-17', 'delivered', { at: '2027-01-02' });
   */
  signal(threadId: string, name: string, value?: unknown, options?: Pick<AnswerOptions, 'owner'>): Promise<void>;
  /**
   * Cancels a stored Thread, from any process. Steps that must be undone are undone here, unless their tool had
   * bindings that are not given again: the Thread is then due, and its next Run undoes them. An undo that fails here
   * is told in `warnings`.
   */
  cancel(threadId: string, options?: CancelOptions): Promise<{ readonly warnings: readonly string[] }>;
  /**
   * Resumes this agent's Threads as they fall due, until it is stopped. Any number of processes may do so at once.
   *
   * @example
   * const worker = agent.work({ bindings: ({ owner }) => ({ identity: owner }) });
   * process.once('SIGTERM', () => worker.stop());
   */
  work(options?: WorkOptions<Output>): Worker;
  /**
   * Summarises a Thread's history now, as a Run would near the window. It runs no tool, and what waits still waits.
   *
   * @example
   * const { state } = await agent.compact(result.state);
   */
  compact(
    thread: string | ThreadState,
    options?: CompactOptions,
  ): Promise<Pick<RunResult, 'state' | 'usage' | 'warnings'>>;
  /** A new agent with some of the configuration replaced: another model, store or list of plugins. */
  with(changes: Partial<Omit<AgentConfig, 'output' | 'validateOutput'>>): Agent<Output>;
}
