import { callHost, RunchartError } from '../../base/errors.ts';
import { deepFreeze, frozenJson, type Json } from '../../base/json.ts';
import { type Limits, MAX_STATE_BYTES } from '../../base/limits.ts';
import type { Capability } from '../../define/capability.ts';
import type { Deps, Identity, Plugins, RunContext, StateNamespace } from '../../define/context.ts';
import type { Plugin } from '../../define/plugin.ts';
import type { Usage } from '../../thread/format.ts';
import type { Message } from '../../thread/messages.ts';
import type { RunBase } from './live.ts';

/** Whose namespace `deps.state` is. The agent's own callbacks and each plugin have one, as a capability does. */
export type Keeper = Pick<Capability, 'id' | 'state'>;

// A capability's id cannot hold a slash.
const AGENT: Keeper = { id: 'agent/' };
export const keeperOf = (plugin: Plugin): Keeper => ({ id: `plugin/${plugin.id}` });

function refuseState(problem: string, id: string): never {
  throw new RunchartError(
    'invalid_input',
    `${problem}. What '${id}' saves must be plain JSON that fits in the Thread's 64 MiB.`,
  );
}

export const stateValueOf = (given: unknown, id: string): Json =>
  frozenJson(given, 'ctx.deps.state', MAX_STATE_BYTES, (problem) => refuseState(problem, id));

function namespaceOf({ workspace }: RunBase, { id, state }: Keeper): StateNamespace {
  return {
    get: <Value>() => structuredClone(workspace.transcript.namespaces.find((each) => each.id === id)?.value) as Value,
    set(given) {
      const { size } = workspace.thread;
      const value = stateValueOf(given, id);
      if (!size.fits(value))
        refuseState(`ctx.deps.state is larger than the ${Math.max(0, size.room)} bytes that are left`, id);
      workspace.record({ type: 'state', namespace: { id, version: state?.version ?? 1, value } });
    },
  };
}

/** Brings what a capability saved up to its version, or refuses the Thread. */
export async function migrateState(run: RunBase, capability: Capability): Promise<void> {
  const { id, state } = capability;
  const version = state?.version ?? 1;
  const saved = run.workspace.transcript.namespaces.find((namespace) => namespace.id === id);
  if (saved === undefined || saved.version === version) return;
  if (saved.version > version || !state?.migrate) {
    const remedy = saved.version > version ? 'Upgrade the capability' : 'Give the capability a state.migrate';
    throw new RunchartError(
      'invalid_state',
      `The capability '${id}' has state version ${version}, and the Thread holds version ${saved.version}. ${remedy}.`,
    );
  }
  const value = await callHost(`state.migrate of '${id}'`, () =>
    state.migrate?.(structuredClone(saved.value), saved.version),
  );
  namespaceOf(run, capability).set(value);
}

const pluginsOf = ({ resources }: RunBase): Plugins => ({
  require<Instance>(plugin: { readonly id: string }): Instance {
    const found = resources.instanceOf(plugin);
    if (found) return found[0] as Instance;
    throw new RunchartError(
      'invalid_definition',
      `The plugin '${plugin.id}' has not started. Put it in the agent's plugins, before any that require it.`,
    );
  },
});

export function depsOf(run: RunBase, keeper: Keeper = AGENT): Deps {
  const { workspace, setup } = run;
  workspace.deps ??= new Map();
  let deps = workspace.deps.get(keeper.id);
  if (deps) return deps;
  const { identity, metadata, environment, web, documentConverter } = workspace.bindings;
  deps = Object.freeze({
    identity: identity as Identity,
    agent: setup.blueprint.identity,
    threadId: setup.threadId,
    owner: workspace.thread.owner ?? setup.options.owner,
    runId: setup.runId,
    metadata,
    state: namespaceOf(run, keeper),
    plugins: pluginsOf(run),
    deferredTools: () => workspace.bound?.catalog.deferred ?? [],
    environment,
    web,
    documentConverter,
  });
  workspace.deps.set(keeper.id, deps);
  return deps;
}

type Abortable = { readonly signal: AbortSignal };

/** What a context's getters read. Its fields are private, so that logging a context shows nothing of the Run. */
class Source {
  readonly #run: RunBase;
  readonly #work: Abortable;

  constructor(run: RunBase, work: Abortable) {
    this.#run = run;
    this.#work = work;
  }

  get messages(): readonly Message[] {
    this.#run.setup.world.onHistoryRead?.();
    return this.#run.workspace.transcript.messages.map(deepFreeze);
  }

  get signal(): AbortSignal {
    return this.#work.signal;
  }
}

const SOURCE = Symbol('source');

const getterOf = (name: keyof Source): PropertyDescriptor => ({
  enumerable: true,
  configurable: true,
  get(this: Context) {
    return this[SOURCE][name];
  },
});

// Shared by all contexts, since V8 would make a new hidden class for every object literal that has getters.
const MESSAGES = getterOf('messages');
const SIGNAL = getterOf('signal');

/** Every property is its own, so that `{ ...ctx }` works. The two that cost something are getters. */
export class Context implements RunContext {
  declare readonly messages: readonly Message[];
  declare readonly signal: AbortSignal;
  readonly usage: Usage;
  readonly limits: Limits;
  readonly deps: Deps;
  readonly warn: RunContext['warn'];
  readonly onEnd: RunContext['onEnd'];
  readonly [SOURCE]: Source;

  constructor(run: RunBase, keeper: Keeper | undefined, work: Abortable, warn: RunContext['warn']) {
    this.usage = run.workspace.transcript.turn.usage;
    this.limits = run.setup.limits;
    this.deps = depsOf(run, keeper);
    this.warn = warn;
    this.onEnd = run.resources.onEnd.bind(run.resources);
    this[SOURCE] = new Source(run, work);
    Object.defineProperty(this, 'messages', MESSAGES);
    Object.defineProperty(this, 'signal', SIGNAL);
  }
}

export const contextOf = (run: RunBase, keeper?: Keeper): RunContext =>
  new Context(run, keeper, run.resources, (message) => run.reporter.warn(String(message)));
