import type { Answer, Prompt } from '../../machines/domain.ts';
import type { ThreadState } from '../thread/format.ts';
import type { Pending } from '../thread/view.ts';
import type { AgentConfig } from './config.ts';
import type { RunResult } from './result.ts';
import type { Run, RunInput, RunOptions } from './run.ts';

export interface AnswerOptions {
  /** The caller, who must be the Thread's owner. `undefined` is a caller with no owner. Only an operator leaves it out. */
  readonly owner?: string | undefined;
  /** A prompt to leave for the next Run, as in `{ answers, prompt }`. It starts the Thread if there is none. */
  readonly prompt?: Prompt | undefined;
}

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
  /** Records answers in the store and runs nothing. `run({ answers: [] }, { threadId })` acts on them. */
  answer(threadId: string, answers: readonly Answer[], options?: AnswerOptions): Promise<{ pending: Pending[] }>;
  /** Cancels a stored Thread that is paused or whose Run crashed, and runs nothing. */
  cancel(threadId: string, options?: Pick<AnswerOptions, 'owner'>): Promise<void>;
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
