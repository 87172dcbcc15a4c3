import type { Agent, Model } from 'runchart';
import { callHost, RunchartError } from '../../src/base/errors.ts';
import { closeAtExit } from '../perform.ts';
import { loadFile } from './file.ts';
import type { LoadedAgent } from './loaded.ts';

const isAgent = (value: unknown): value is Agent<unknown> => typeof (value as Agent | undefined)?.with === 'function';

function fromModule(path: string, exports: Record<string, unknown>, model: Model | undefined): LoadedAgent {
  const agent = [exports.default, exports.agent].find(isAgent);
  if (!agent) {
    throw new RunchartError('invalid_definition', `${path} exports no agent. Add: export default createAgent({ ... })`);
  }
  const { bindings } = exports;
  return {
    agent: model ? agent.with({ model }) : agent,
    bindingsFor: (thread) =>
      callHost(`bindings() of ${path}`, () =>
        typeof bindings === 'function' ? bindings({ metadata: {}, ...thread }) : bindings,
      ),
    exports,
  };
}

/** Loads AGENT, a module or a spec. `modelName` replaces its model. */
export async function loadAgent(path: string, modelName?: string): Promise<LoadedAgent> {
  const file = await loadFile(path);
  const model = modelName === undefined ? undefined : await (await import('./model.ts')).loadModel(modelName, path);
  const loaded =
    'data' in file
      ? await (await import('./spec.ts')).fromSpec(path, file.data, model)
      : fromModule(path, file.exports, model);
  const { capabilities = [], store } = loaded.agent.config;
  for (const each of [store, ...capabilities])
    closeAtExit(() => (each as { close?(): unknown } | undefined)?.close?.());
  return loaded;
}
