import type { Model } from 'runchart';
import { loadSpec } from '../../src/agent/load-spec.ts';
import { at } from '../../src/agent/spec-path.ts';
import { isObject } from '../../src/json.ts';
import type { LoadedAgent } from './agent.ts';
import { loadModel } from './model.ts';

/** An agent from a spec file, with the built-in capabilities as its catalog. */
export async function fromSpec(path: string, data: unknown, replacement: Model | undefined): Promise<LoadedAgent> {
  const name = isObject(data) && typeof data.model === 'string' ? data.model : '';
  // `loadSpec` is synchronous, so the provider is loaded first. Its failure waits its turn, after the spec's own.
  const [loading] = await Promise.allSettled([replacement ?? loadModel(name, path)]);
  const models = (): Model => {
    if (loading.status === 'rejected') throw loading.reason;
    return loading.value;
  };
  const agent = at(path, () => loadSpec(data, { models, allowProviderOptions: true }));
  return { agent, bindingsFor: async () => ({}), exports: {} };
}
