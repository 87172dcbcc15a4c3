import { RunchartError } from '../base/errors.ts';
import { frozenJson } from '../base/json.ts';
import { checkOptions, is, type Shape } from '../base/options.ts';
import type { Agent } from '../define/agent.ts';
import { type AgentConfig, CONFIG_SHAPE } from '../define/config.ts';
import { outputSpecOf } from '../define/output.ts';
import { rulesOf } from '../define/permissions.ts';
import type { JsonSchema } from '../define/validation.ts';
import type { Model } from '../model/spec.ts';
import { createAgent } from './agent.ts';
import { type CapabilityCatalog, readCapability } from './spec-capabilities.ts';
import { checkKeywords } from './spec-output.ts';
import { allowed, at, refuseAt } from './spec-path.ts';

export type { CapabilityCatalog, CapabilityType } from './spec-capabilities.ts';

/** Everything that a spec can reach. */
export interface SpecOptions<Options = Record<string, unknown>> {
  /** The models that a spec may name, or a function that finds one by its name. */
  readonly models: { readonly [name: string]: Model } | ((name: string) => Model | undefined);
  /** The capability types that a spec may name. */
  readonly capabilities?: CapabilityCatalog<Options> | undefined;
  /**
   * Lets a spec set `modelSettings.providerOptions` and `modelSettings.headers`. They are off by default, because with
   * some providers they attach remote tools that no catalog lists.
   */
  readonly allowProviderOptions?: boolean | undefined;
}

/** An agent as data: the part of its configuration that JSON can hold, with names in place of code. */
export interface AgentSpec
  extends Omit<
    AgentConfig<unknown, JsonSchema>,
    'model' | 'instructions' | 'capabilities' | 'validateOutput' | 'plugins' | 'store' | 'claim'
  > {
  readonly model: string;
  readonly instructions?: string;
  readonly capabilities?: readonly (string | { readonly type: string; readonly [option: string]: unknown })[];
}

const MAX_SPEC_BYTES = 1024 * 1024;

const { validateOutput: _code, plugins: _plugins, store: _store, claim: _claim, ...DATA_SHAPE } = CONFIG_SHAPE;
const SPEC_SHAPE: Shape = {
  ...DATA_SHAPE,
  model: is.name,
  instructions: is.string,
  output: is.object,
  capabilities: is.list,
};
const OPTIONS_SHAPE = { models: is.orFunction(is.object), capabilities: is.object, allowProviderOptions: is.boolean };

function readSpec(data: unknown, allowProviderOptions: boolean | undefined): AgentSpec {
  const copy: unknown = frozenJson(data, 'spec', MAX_SPEC_BYTES, (problem) => {
    throw new RunchartError('invalid_definition', `${problem}. A spec is plain JSON.`);
  });
  checkOptions('invalid_definition', 'spec', copy, SPEC_SHAPE, ['model']);
  const spec = copy as AgentSpec;
  for (const key of allowProviderOptions ? [] : (['providerOptions', 'headers'] as const)) {
    if (spec.modelSettings?.[key]) refuseAt(`spec.modelSettings.${key}`, 'needs allowProviderOptions from the host');
  }
  at('spec.permissions', () => rulesOf(spec.permissions));
  const { output } = spec;
  if (output) {
    checkKeywords('spec.output', output);
    at('spec.output', () => outputSpecOf(output, 'tool'));
  }
  return spec;
}

function modelOf(name: string, models: SpecOptions['models']): Model {
  const path = 'spec.model';
  if (typeof models !== 'function') return allowed(path, models, name);
  return at(path, () => models(name)) ?? refuseAt(path, `is '${name}', which is not known`);
}

/**
 * Builds an agent from parsed YAML or JSON. The spec can only name the models and capabilities that it is given.
 *
 * @example
 * const spec = { model: 'large', instructions: 'Be brief.', capabilities: ['web'] };
 * const agent = loadSpec(spec, { models: { large: model }, capabilities: { web: webTools() } });
 */
export function loadSpec<Options = Record<string, unknown>>(
  data: unknown,
  options: SpecOptions<Options>,
): Agent<unknown> {
  checkOptions('invalid_definition', 'loadSpec()', options, OPTIONS_SHAPE, ['models']);
  const { permissions, ...spec } = readSpec(data, options.allowProviderOptions);
  const catalog = (options.capabilities ?? {}) as CapabilityCatalog;
  const makers = (spec.capabilities ?? []).map((item, index) =>
    readCapability(`spec.capabilities[${index}]`, item, catalog),
  );
  const model = modelOf(spec.model, options.models);
  at('spec.model', () => createAgent({ model }));
  const capabilities = makers.map((make) => make());
  // Built in steps, so that each refusal names the part of the spec that caused it.
  const agent = at('spec.capabilities', () => createAgent({ ...spec, model, capabilities }));
  return permissions ? at('spec.permissions', () => agent.with({ permissions })) : agent;
}
