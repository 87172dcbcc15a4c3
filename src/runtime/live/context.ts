import { callHost, RunchartError } from '../../base/errors.ts';
import { deepFreeze, frozenJson } from '../../base/json.ts';
import { type Limits, MAX_STATE_BYTES } from '../../base/limits.ts';
import type { Capability } from '../../define/capability.ts';
import type { Deps, Identity, RunContext, StateNamespace } from '../../define/context.ts';
import type { Plugin } from '../../define/plugin.ts';
import type { Usage } from '../../thread/format.ts';
import type { Message } from '../../thread/messages.ts';
import type { LiveRun } from '../run/live-run.ts';

/** Whose namespace `deps.state` is. The agent's own callbacks and each plugin have one, as a capability does. */
export type Scope = Pick<Capability, 'id' | 'state'>;

// A capability's id cannot hold a slash.
const AGENT: Scope = { id: 'agent/' };
export const scopeOf = (plugin: Plugin): Scope => ({ id: `plugin/${plugin.id}` });

function namespaceOf(run: LiveRun, { id, state }: Scope): StateNamespace {
  const saved = () => run.transcript.namespaces.find((namespace) => namespace.id === id);
  const refuse = (problem: string): never => {
    throw new RunchartError(
      'invalid_input',
      `${problem}. What '${id}' saves must be plain JSON that fits in the Thread's 64 MiB.`,
    );
  };
  return {
    get: <Value>() => structuredClone(saved()?.value) as Value | undefined,
    set(value) {
      const json = frozenJson(value, 'ctx.deps.state', MAX_STATE_BYTES, refuse);
      if (!run.thread.size.fits(json))
        refuse(`ctx.deps.state is larger than the ${Math.max(0, run.thread.size.room)} bytes that are left`);
      run.transcript.setNamespace({ id, version: state?.version ?? 1, value: json });
    },
  };
}

/** Brings what a capability saved up to its version, or refuses the Thread. */
export async function migrateState(run: LiveRun, capability: Capability): Promise<void> {
  const { id, state } = capability;
  const version = state?.version ?? 1;
  const saved = run.transcript.namespaces.find((namespace) => namespace.id === id);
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

export function depsOf(run: LiveRun, scope: Scope = AGENT): Deps {
  run.deps ??= new Map();
  let deps = run.deps.get(scope.id);
  if (deps) return deps;
  const { identity, metadata, environment, web, documentConverter } = run.bindings;
  const require = <Instance>(plugin: Plugin<Instance>): Instance => {
    if (run.instances?.has(plugin)) return run.instances.get(plugin) as Instance;
    throw new RunchartError(
      'invalid_definition',
      `The plugin '${plugin.id}' has not started. Put it in the agent's plugins, before any that require it.`,
    );
  };
  deps = Object.freeze({
    identity: identity as Identity,
    agent: run.blueprint.identity,
    threadId: run.threadId,
    runId: run.runId,
    metadata,
    state: namespaceOf(run, scope),
    plugins: { require },
    environment,
    web,
    documentConverter,
  });
  run.deps.set(scope.id, deps);
  return deps;
}

/** What a context's getters read. Its fields are private, so that logging a context shows nothing of the Run. */
class Source {
  readonly #run: LiveRun;
  readonly #signalOf: () => AbortSignal;
  #signal: AbortSignal | undefined;

  constructor(run: LiveRun, signalOf: () => AbortSignal) {
    this.#run = run;
    this.#signalOf = signalOf;
  }

  get messages(): readonly Message[] {
    return historyOf(this.#run);
  }

  get signal(): AbortSignal {
    this.#signal ??= this.#signalOf();
    return this.#signal;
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

// Shared by all contexts. V8 allocates the getters of an object literal in its old generation, where they would keep a
// finished Run alive until the next full collection. So would a function literal assigned to a property, hence `bind`.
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

  constructor(run: LiveRun, scope: Scope | undefined, signalOf: () => AbortSignal, warn: RunContext['warn']) {
    this.usage = run.transcript.turn.usage;
    this.limits = run.limits;
    this.deps = depsOf(run, scope);
    this.warn = warn;
    this.onEnd = run.onEnd.bind(run);
    this[SOURCE] = new Source(run, signalOf);
    Object.defineProperty(this, 'messages', MESSAGES);
    Object.defineProperty(this, 'signal', SIGNAL);
  }
}

function signalOf(run: LiveRun): AbortSignal {
  run.abortController ??= new AbortController();
  if (run.ending) run.abortController.abort();
  return run.abortController.signal;
}

export const contextOf = (run: LiveRun, scope?: Scope): RunContext =>
  new Context(
    run,
    scope,
    () => signalOf(run),
    (message) => run.warn(String(message)),
  );

export const historyOf = ({ transcript }: LiveRun): readonly Message[] => transcript.messages.map(deepFreeze);
