import type { Answer } from '../../machines/domain.ts';
import { buildBlueprint, register } from '../define/blueprint.ts';
import type { AgentConfig } from '../define/config.ts';
import type { Infer, Schema } from '../define/schema.ts';
import { REAL_WORLD } from '../runtime/live/world.ts';
import type { Run } from '../runtime/run/handle.ts';
import type { RunInput, RunOptions } from '../runtime/run/input.ts';
import type { Mode } from '../runtime/run/live-run.ts';
import type { RunResult } from '../runtime/run/result.ts';
import { startRun } from '../runtime/run/start.ts';
import type { Pending } from '../thread/thread.ts';
import { type AnswerOptions, answerStored, cancelStored } from './answer-stored.ts';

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
  /** A new agent with some of the configuration replaced: another model, store or list of plugins. */
  with(changes: Partial<Omit<AgentConfig, 'output' | 'validateOutput'>>): Agent<Output>;
}

type OutputOf<OutputSchema> = OutputSchema extends undefined ? string : Infer<OutputSchema>;

export function createAgent<const OutputSchema extends Schema | undefined = undefined>(
  config: AgentConfig<OutputOf<OutputSchema>, OutputSchema>,
): Agent<OutputOf<OutputSchema>> {
  type Output = OutputOf<OutputSchema>;
  const blueprint = buildBlueprint(config);
  const launch = (mode: Mode, input: RunInput, options?: RunOptions) =>
    startRun(blueprint, REAL_WORLD, mode, input, options).handle as Run<Output>;
  const agent: Agent<Output> = Object.freeze({
    name: blueprint.identity.name,
    config: blueprint.config,
    run: (input, options) => launch('run', input, options).result,
    stream: (input, options) => launch('stream', input, options),
    start: (input, options) => launch('start', input, options),
    answer: (threadId, answers, options) => answerStored(blueprint, REAL_WORLD, threadId, answers, options),
    cancel: (threadId, options) => cancelStored(blueprint, REAL_WORLD, threadId, options),
    with: (changes) => createAgent<OutputSchema>({ ...(blueprint.config as typeof config), ...changes }),
  } satisfies Agent<Output>);
  register(agent, blueprint);
  return agent;
}
