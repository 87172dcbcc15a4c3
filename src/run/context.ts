import type { Limits } from '../agent/limits.ts';
import type { Capability } from '../capabilities/capability.ts';
import type { Deps, Identity, RunContext, StateNamespace } from '../capabilities/context.ts';
import type { Plugin } from '../capabilities/plugin.ts';
import { callHost, RunchartError } from '../errors.ts';
import { frozenJson } from '../json.ts';
import type { Usage } from '../thread/format.ts';
import type { Message } from '../thread/messages.ts';
import type { LiveRun } from './live-run.ts';

/** Whose namespace `deps.state` is. The agent's own callbacks and each plugin have one, as a capability does. */
export type Owner = Pick<Capability, 'id' | 'state'>;

// A capability's id cannot hold a slash.
const AGENT: Owner = { id: 'agent/' };
export const ownerOf = (plugin: Plugin): Owner => ({ id: `plugin/${plugin.id}` });

function namespaceOf(run: LiveRun, { id, state }: Owner): StateNamespace {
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
      const json = frozenJson(value, 'ctx.deps.state', Math.max(0, run.thread.room), refuse);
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

export function depsOf(run: LiveRun, owner: Owner): Deps {
  run.deps ??= new Map();
  let deps = run.deps.get(owner.id);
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
    state: namespaceOf(run, owner),
    plugins: { require },
    environment,
    web,
    documentConverter,
  });
  run.deps.set(owner.id, deps);
  return deps;
}

/** Everything is a getter, so that a callback pays only for what it reads. */
export class Context implements RunContext {
  readonly #run: LiveRun;
  readonly #owner: Owner;

  constructor(run: LiveRun, owner: Owner = AGENT) {
    this.#run = run;
    this.#owner = owner;
  }

  get messages(): readonly Message[] {
    return this.#run.transcript.messages.slice();
  }

  get usage(): Usage {
    return this.#run.transcript.turn.usage;
  }

  get limits(): Limits {
    return this.#run.limits;
  }

  get signal(): AbortSignal {
    const run = this.#run;
    run.abortController ??= new AbortController();
    if (run.ending) run.abortController.abort();
    return run.abortController.signal;
  }

  get deps(): Deps {
    return depsOf(this.#run, this.#owner);
  }

  get onEnd(): (cleanup: () => unknown) => void {
    return (cleanup) => this.#run.onEnd(cleanup);
  }

  get warn(): (message: string) => void {
    return (message) => this.#run.warn(String(message));
  }
}
