import type { Answer } from '../../machines/domain.ts';
import type { Infer, Schema } from '../capabilities/schema.ts';
import { type AnswerOptions, answerStored } from '../run/answer-stored.ts';
import type { Run } from '../run/handle.ts';
import type { RunInput, RunOptions } from '../run/input.ts';
import type { RunResult } from '../run/result.ts';
import { startRun } from '../run/start.ts';
import { REAL_WORLD } from '../run/world.ts';
import type { Pending } from '../thread/thread.ts';
import { blueprintOf, register } from './blueprint.ts';
import type { AgentConfig } from './config.ts';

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
  /** A new agent with some of the configuration replaced: another model, store or list of plugins. */
  with(changes: Partial<Omit<AgentConfig, 'output' | 'validateOutput'>>): Agent<Output>;
}

type OutputOf<OutputSchema> = OutputSchema extends undefined ? string : Infer<OutputSchema>;

export function createAgent<const OutputSchema extends Schema | undefined = undefined>(
  config: AgentConfig<OutputOf<OutputSchema>, OutputSchema>,
): Agent<OutputOf<OutputSchema>> {
  type Output = OutputOf<OutputSchema>;
  const blueprint = blueprintOf(config);
  const agent: Agent<Output> = Object.freeze({
    name: blueprint.identity.name,
    config: blueprint.config,
    run: (input, options) => startRun<Output>(blueprint, REAL_WORLD, 'run', input, options).result,
    stream: (input, options) => startRun<Output>(blueprint, REAL_WORLD, 'stream', input, options),
    start: (input, options) => startRun<Output>(blueprint, REAL_WORLD, 'start', input, options),
    answer: (threadId, answers, options) => answerStored(blueprint, REAL_WORLD, threadId, answers, options),
    with: (changes) => createAgent<OutputSchema>({ ...(blueprint.config as typeof config), ...changes }),
  } satisfies Agent<Output>);
  register(agent, blueprint);
  return agent;
}
