import type { RunMachineInput } from '../../machines/run-setup.ts';
import { RunchartError } from '../base/errors.ts';
import { copyPlain } from '../base/json.ts';
import { DEFAULT_LIMITS, type Limits, withDefaults } from '../base/limits.ts';
import { checkOptions, is } from '../base/options.ts';
import type { Model } from '../model/spec.ts';
import { type Capability, type Contribution, type Instructions, madeBy } from './capability.ts';
import { buildCatalog, type Catalog, type CatalogRules, type Group } from './catalog.ts';
import { type AgentConfig, CONFIG_SHAPE, CONTEXT_SHAPE } from './config.ts';
import { type OutputSpec, outputSpecOf } from './output.ts';
import { couldMatch, matches, type Rule, refuseRule, rulesOf } from './permissions.ts';
import type { Plugin } from './plugin.ts';
import type { SubagentTool } from './subagent.ts';

/** An agent's configuration, checked, with everything worked out that does not depend on a Run. */
export interface Blueprint extends CatalogRules {
  readonly config: AgentConfig;
  /** The agent's model, and then its fallbacks. */
  readonly models: readonly Model[];
  readonly identity: { readonly name: string };
  readonly capabilities: readonly Capability[];
  readonly plugins: readonly Plugin[];
  readonly limits: Limits;
  readonly retries: { readonly tools: number; readonly output: number };
  readonly recovery: Pick<RunMachineInput, 'attempts' | 'baseDelayMs'>;
  readonly output: OutputSpec | undefined;
  readonly fixedGroups: readonly Group[];
  readonly fixedCatalog: Catalog;
  /** Some tools are computed for each Run. */
  readonly computesTools: boolean;
  /** `undefined` if anything has to be computed for each Run. */
  readonly fixedInstructions: string | undefined;
}

/** The id under which `bindings.clientTools` are known. */
export const CLIENT_GROUP = 'client';

export function fixedGroupsOf(
  capability: Capability,
  { tools = [], toolsets = [] }: Contribution = capability,
): Group[] {
  return [
    { id: capability.id, capability, tools },
    ...toolsets.flatMap(({ id, tools: list, deferred }) =>
      typeof list === 'function' ? [] : { id, capability, tools: list, deferred },
    ),
  ];
}

export const joinInstructions = (texts: readonly (string | undefined)[]): string =>
  texts
    .filter((text) => text?.trim())
    .join('\n\n')
    .toWellFormed();

export function refuseRepeatedIds(what: string, items: readonly { readonly id: string }[]): void {
  const seen = new Set<string>();
  for (const { id } of items) {
    if (seen.has(id)) throw new RunchartError('invalid_definition', `Two ${what} have the id '${id}'. Change one.`);
    seen.add(id);
  }
}

const computedToolsets = ({ toolsets = [] }: Capability) => toolsets.filter(({ tools }) => typeof tools === 'function');

/** Whether a rule matches one of an agent's tools, or could match one that is computed later or is a sub-agent's. */
function canMatch(rule: Rule, capabilities: readonly Capability[], catalog: Catalog): boolean {
  const entries = [...catalog.entries.values()];
  const computed = capabilities.flatMap(computedToolsets);
  const namespaces = ['mcp/', `tool/${CLIENT_GROUP}/`, ...computed.map(({ id }) => `tool/${id}/`)];
  if (entries.some(({ id }) => matches(rule, id)) || namespaces.some((namespace) => couldMatch(rule, namespace)))
    return true;

  // A computed tool may be managed, under any id; and `forRun` may bring toolsets of any id.
  if (computed.length > 0 && !rule.pattern.startsWith('tool/')) return true;
  const closed = capabilities.filter(({ forRun }) => !forRun).flatMap((each) => fixedGroupsOf(each));
  if (capabilities.some(({ forRun }) => forRun) && !closed.some(({ id }) => rule.pattern.startsWith(`tool/${id}/`)))
    return true;

  const below = entries.flatMap(({ tool }) =>
    tool.kind === 'subagent' ? blueprintFor((tool as SubagentTool).agent) : [],
  );
  return rule.decision !== 'allow' && below.some((each) => canMatch(rule, each.capabilities, each.fixedCatalog));
}

/** A misspelt `deny` protects nothing. */
function checkRules(rules: readonly Rule[], capabilities: readonly Capability[], catalog: Catalog): void {
  const dead = rules.find((rule) => !canMatch(rule, capabilities, catalog));
  if (dead === undefined) return;
  const ids = [...catalog.entries.values()].slice(0, 20).map(({ id }) => id);
  refuseRule(dead.pattern, `can match no tool. The agent's tool ids are: ${ids.join(', ') || 'none'}`);
}

function capabilitiesOf(plugin: Plugin): readonly Capability[] {
  const capabilities = plugin.capabilities?.(plugin) ?? [];
  checkOptions(
    'invalid_definition',
    `plugin('${plugin.id}')`,
    { capabilities },
    { capabilities: is.listOf(madeBy('capability')) },
  );
  return capabilities;
}

export function buildBlueprint(config: AgentConfig): Blueprint {
  checkOptions('invalid_definition', 'createAgent()', config, CONFIG_SHAPE, ['model']);
  if (config.context) checkOptions('invalid_definition', 'createAgent().context', config.context, CONTEXT_SHAPE);
  const plugins = [...(config.plugins ?? [])];
  const capabilities = [...(config.capabilities ?? []), ...plugins.flatMap(capabilitiesOf)];
  refuseRepeatedIds('plugins', plugins);
  refuseRepeatedIds('capabilities', capabilities);
  refuseRepeatedIds(
    'toolsets',
    capabilities.flatMap(({ toolsets = [] }) => toolsets),
  );

  const output = config.output === undefined ? undefined : outputSpecOf(config.output, config.outputMode ?? 'tool');
  const settings = {
    rules: rulesOf(config.permissions),
    inherited: [],
    strict: config.strict ?? false,
    outputTool: output?.tool,
  };
  const fixedGroups = capabilities.flatMap((capability) => fixedGroupsOf(capability));
  const fixedCatalog = buildCatalog(fixedGroups, settings);
  checkRules(settings.rules, capabilities, fixedCatalog);

  const computesTools = capabilities.some((capability) => capability.forRun || computedToolsets(capability).length > 0);
  const instructions: (Instructions | undefined)[] = [
    config.instructions,
    ...capabilities.flatMap((each) => [each, ...(each.toolsets ?? [])].map((source) => source.instructions)),
  ];
  const { attempts, baseDelayMs = 500 } = config.recovery ?? {};
  const isFixed = !computesTools && instructions.every((text) => typeof text !== 'function');

  return {
    ...settings,
    config: Object.freeze({ ...config, modelSettings: copyPlain(config.modelSettings, false) }),
    models: [config.model].flat(),
    identity: Object.freeze({ name: config.name ?? 'agent' }),
    capabilities,
    plugins,
    limits: withDefaults(DEFAULT_LIMITS, config.limits),
    retries: withDefaults({ tools: 5, output: 3 }, config.retries),
    recovery: { attempts: { busy: attempts ?? 8, transient: attempts ?? 3 }, baseDelayMs },
    output,
    fixedGroups,
    fixedCatalog,
    computesTools,
    fixedInstructions: isFixed ? joinInstructions(instructions as (string | undefined)[]) : undefined,
  };
}

const blueprints = new WeakMap<object, Blueprint>();

export function register(agent: object, blueprint: Blueprint): void {
  blueprints.set(agent, blueprint);
}

export function blueprintFor(agent: object): Blueprint {
  const blueprint = blueprints.get(agent);
  if (blueprint) return blueprint;
  throw new RunchartError('invalid_definition', 'This is not an agent from createAgent() of this copy of runchart.');
}
