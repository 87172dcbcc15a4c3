import type { Awaitable } from '../base/awaitable.ts';
import type { Agent } from '../define/agent.ts';
import { buildBlueprint, register } from '../define/blueprint.ts';
import type { Capability } from '../define/capability.ts';
import type { AgentConfig } from '../define/config.ts';
import type { Identity, Needed, RunContext } from '../define/context.ts';
import type { Plugin } from '../define/plugin.ts';
import type { RunInput, RunOptions } from '../define/run.ts';
import type { Infer, Schema } from '../define/schema.ts';
import type { SignaturesIn } from '../define/signature.ts';
import type { AgentWith } from '../define/typed.ts';
import type { Mode } from '../runtime/live/live.ts';
import { REAL_WORLD } from '../runtime/live/real-world.ts';
import { startCompaction, startRun } from '../runtime/run/launch.ts';
import { answerStored, cancelStored, signalStored } from './stored.ts';
import { work } from './work.ts';

type OutputOf<OutputSchema> = OutputSchema extends undefined ? string : Infer<OutputSchema>;

/** Adds no tools when the list is left out, and takes any list when the type arguments are written by hand. */
type Unsigned<Each> = readonly Omit<Each, '~tools'>[];

/** The parts of a configuration from which an agent's tools and identity are inferred. */
interface Inferred<Capabilities, Plugins, Id> {
  readonly capabilities?: Capabilities;
  readonly plugins?: Plugins;
  /** A function that takes a `RunContext<Id>` makes every Run bind an identity of that type. */
  readonly instructions?: string | ((ctx: RunContext<Id>) => Awaitable<string | undefined>);
}

/**
 * Checks a configuration and builds an agent, which any number of Runs can share.
 *
 * @example
 * const agent = createAgent({
 *   model: anthropic('claude-sonnet-4-5'),
 *   instructions: 'You work for a shop.',
 *   capabilities: [capability({ id: 'billing', tools: [refund] })],
 * });
 * const { status, output, pending } = await agent.run('Refund order A1.');
 */
export function createAgent<
  const OutputSchema extends Schema | undefined = undefined,
  const Capabilities extends readonly Capability[] = Unsigned<Capability>,
  const Plugins extends readonly Plugin[] = Unsigned<Plugin>,
  Id = Identity,
>(
  config: Omit<AgentConfig<OutputOf<OutputSchema>, OutputSchema>, 'capabilities' | 'plugins' | 'instructions'> &
    Inferred<Capabilities, Plugins, Id>,
): NoInfer<AgentWith<OutputOf<OutputSchema>, SignaturesIn<Capabilities> | SignaturesIn<Plugins>, Needed<Id>>>;
export function createAgent(config: AgentConfig): Agent<unknown> {
  const blueprint = buildBlueprint(config);
  const launch = (mode: Mode, input: RunInput, options?: RunOptions) =>
    startRun(blueprint, REAL_WORLD, mode, input, options).tally.handle;
  const agent: Agent<unknown> = Object.freeze({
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
    with: (changes) => createAgent({ ...blueprint.config, ...changes }),
  } satisfies Agent<unknown>);
  register(agent, blueprint);
  return agent;
}
