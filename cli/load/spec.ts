import { resolve } from 'node:path';
import { loadSpec, type Model } from 'runchart';
import { at, refuseAt } from '../../src/agent/spec-path.ts';
import { isObject } from '../../src/base/json.ts';
import type { LoadedAgent } from './loaded.ts';
import { loadModel } from './model.ts';

/** An agent from a spec file, with the built-in capabilities as its catalog. */
export async function fromSpec(path: string, data: unknown, replacement: Model | undefined): Promise<LoadedAgent> {
  const spec = isObject(data) ? data : refuseAt(path, 'must hold keys and values, such as `model: openai:gpt-5`');
  // `loadSpec` is synchronous, so the provider is loaded first. Its failure waits its turn, after the spec's own.
  const [loading] = await Promise.allSettled([replacement ?? loadModel(String(spec.model), path)]);
  const models = (): Model => {
    if (loading.status === 'rejected') throw loading.reason;
    return loading.value;
  };
  const { capabilities, bindings } = spec.capabilities
    ? (await import('./spec-catalog.ts')).builtInCatalog(resolve(path, '..'))
    : {};
  const agent = at(path, () => loadSpec(spec, { models, capabilities, allowProviderOptions: true }));
  if (bindings?.documentConverter && !bindings.environment) {
    refuseAt(`${path}: spec.capabilities`, "has 'documents', which reads its files from an 'environment'. Add one");
  }
  return { agent, bindingsFor: async () => bindings, exports: {} };
}
