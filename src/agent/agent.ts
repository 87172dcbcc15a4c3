import type { Agent } from '../define/agent.ts';
import { buildBlueprint, register } from '../define/blueprint.ts';
import type { AgentConfig } from '../define/config.ts';
import type { Run, RunInput, RunOptions } from '../define/run.ts';
import type { Infer, Schema } from '../define/schema.ts';
import type { Mode } from '../runtime/live/live.ts';
import { REAL_WORLD } from '../runtime/live/real-world.ts';
import { startCompaction, startRun } from '../runtime/run/launch.ts';
import { answerStored, cancelStored, signalStored } from './stored.ts';
import { work } from './work.ts';

type OutputOf<OutputSchema> = OutputSchema extends undefined ? string : Infer<OutputSchema>;

export function createAgent<const OutputSchema extends Schema | undefined = undefined>(
  config: AgentConfig<OutputOf<OutputSchema>, OutputSchema>,
): Agent<OutputOf<OutputSchema>> {
  type Output = OutputOf<OutputSchema>;
  const blueprint = buildBlueprint(config);
  const launch = (mode: Mode, input: RunInput, options?: RunOptions) =>
    startRun(blueprint, REAL_WORLD, mode, input, options).tally.handle as Run<Output>;
  const agent: Agent<Output> = Object.freeze({
    name: blueprint.identity.name,
    config: blueprint.config,
    run: (input, options) => launch('run', input, options).result,
    stream: (input, options) => launch('stream', input, options),
    start: (input, options) => launch('start', input, options),
    answer: (threadId, answers, options) => answerStored(blueprint, REAL_WORLD, threadId, answers, options),
    signal: (threadId, name, value, options) => signalStored(blueprint, REAL_WORLD, threadId, name, value, options),
    work: (options) => work(blueprint, REAL_WORLD, options),
    cancel: (threadId, options) => cancelStored(blueprint, REAL_WORLD, threadId, options),
    async compact(thread, options) {
      const given = { ...options, ...(typeof thread === 'string' ? { threadId: thread } : { state: thread }) };
      const { state, usage, warnings, error } = await startCompaction(blueprint, REAL_WORLD, given).tally.handle.result;
      if (error) throw error;
      return { state, usage, warnings };
    },
    with: (changes) => createAgent<OutputSchema>({ ...(blueprint.config as typeof config), ...changes }),
  } satisfies Agent<Output>);
  register(agent, blueprint);
  return agent;
}
