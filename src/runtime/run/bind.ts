import type { Awaitable } from '../../base/awaitable.ts';
import { callHost, RunchartError } from '../../base/errors.ts';
import { checkOptions, is } from '../../base/options.ts';
import { toolSearch } from '../../builtin/tool-search.ts';
import { CLIENT_GROUP, fixedGroupsOf, joinInstructions, refuseRepeatedIds } from '../../define/blueprint.ts';
import {
  type Capability,
  CONTRIBUTION_SHAPE,
  type Contribution,
  type Instructions,
  isToolList,
  type Toolset,
} from '../../define/capability.ts';
import { buildCatalog, type Catalog, defers, type Group } from '../../define/catalog.ts';
import { matches, refuseRule } from '../../define/permissions.ts';
import { contextOf } from '../live/context.ts';
import type { LiveRun, RunBase } from '../live/live.ts';
import type { Bound, ComputedGroup } from '../live/workspace.ts';

export const capabilitiesOf = ({ setup: { blueprint }, workspace: { bindings } }: RunBase): readonly Capability[] =>
  bindings.mcp ? blueprint.capabilities.concat(bindings.mcp) : blueprint.capabilities;

function catalogOf(run: LiveRun, groups: readonly Group[]): Catalog {
  const { blueprint } = run.setup;
  const above = [];
  for (let call = run.parent; call; call = call.run.parent) above.push(call.run.setup.blueprint);
  if (!above.some(({ rules, strict }) => strict || rules.length > 0)) {
    const addsTools = groups.some(({ tools }) => tools.length > 0);
    return addsTools ? buildCatalog(groups, blueprint, blueprint.fixedCatalog) : blueprint.fixedCatalog;
  }
  const strict = [blueprint, ...above].some((each) => each.strict);
  return buildCatalog([...blueprint.fixedGroups, ...groups], {
    ...blueprint,
    strict,
    inherited: above.map(({ rules }) => rules),
  });
}

async function computeGroup(
  run: LiveRun,
  capability: Capability | undefined,
  toolset: Toolset,
  previous?: ComputedGroup,
): Promise<ComputedGroup> {
  const { id, tools: compute } = toolset;
  const tools = await callHost(`tools() of toolset '${id}'`, () =>
    typeof compute === 'function' ? compute(contextOf(run, capability)) : compute,
  );
  if (previous && tools === previous.tools) return previous;
  checkOptions('invalid_definition', `toolset('${id}')`, { tools }, { tools: isToolList }, ['tools']);
  return { id, capability, tools, toolset, deferred: toolset.deferred };
}

async function textOf(run: LiveRun, capability: Capability | undefined, source: Instructions | undefined) {
  if (typeof source !== 'function') return source;
  const name = capability ? `capability('${capability.id}')` : 'the agent';
  const instructions = await callHost(`instructions() of ${name}`, () => source(contextOf(run, capability)));
  checkOptions('invalid_definition', name, { instructions }, { instructions: is.string });
  return instructions;
}

async function bindCapability(run: LiveRun, capability: Capability) {
  const name = `forRun() of capability '${capability.id}'`;
  const extra: Contribution = (await callHost(name, () => capability.forRun?.(contextOf(run, capability)))) ?? {};
  checkOptions('invalid_definition', name, extra, CONTRIBUTION_SHAPE);

  const toolsets = [...(capability.toolsets ?? []), ...(extra.toolsets ?? [])];
  const computed = toolsets.filter(({ tools }) => typeof tools === 'function');
  const groups = [
    ...(run.setup.blueprint.capabilities.includes(capability) ? [] : fixedGroupsOf(capability)),
    ...fixedGroupsOf(capability, extra),
    ...(await Promise.all(computed.map((toolset) => computeGroup(run, capability, toolset)))),
  ];
  const texts = await Promise.all(
    [capability, extra, ...toolsets].map((source) => textOf(run, capability, source.instructions)),
  );
  return { groups, texts };
}

/** Adds tool search, innermost, if a tool is deferred or may be at a later step. */
function withSearch({ setup: { blueprint } }: LiveRun, bound: Bound): Bound {
  if (bound.catalog.deferred.length === 0 && !changesEachStep(bound)) return bound;
  const deferred = new Set(bound.catalog.deferred);
  const kinds = [...blueprint.fixedGroups, ...bound.groups].filter((group: ComputedGroup) =>
    group.toolset?.perStep ? defers(group) : group.tools.some(({ declaration }) => deferred.has(declaration)),
  );
  if (kinds.length === 0) return bound;
  const capability = toolSearch([...new Set(kinds.map(({ id }) => id))]);
  const added = fixedGroupsOf(capability).map((group) => ({ ...group, isBuiltIn: true }));
  return {
    capabilities: [...bound.capabilities, capability],
    instructions: joinInstructions([bound.instructions, capability.instructions]),
    groups: [...bound.groups, ...added],
    catalog: buildCatalog(added, blueprint, bound.catalog),
  };
}

async function compute(run: LiveRun): Promise<Bound> {
  const capabilities = capabilitiesOf(run);
  refuseRepeatedIds('capabilities', capabilities);
  const [own, ...parts] = await Promise.all([
    textOf(run, undefined, run.setup.blueprint.config.instructions),
    ...capabilities.map((capability) => bindCapability(run, capability)),
  ]);
  const groups = parts.flatMap((part) => part.groups);
  groups.push({ id: CLIENT_GROUP, capability: undefined, tools: run.workspace.bindings.clientTools ?? [] });
  const instructions = joinInstructions([own, ...parts.flatMap((part) => part.texts)]);
  return withSearch(run, { capabilities, instructions, groups, catalog: catalogOf(run, groups) });
}

/** Computes a Run's tools and instructions: at once, for an agent that has only fixed ones. */
export function computeBound(run: LiveRun): Awaitable<Bound> {
  const { blueprint } = run.setup;
  const { bindings } = run.workspace;
  if (blueprint.fixedInstructions === undefined || bindings.mcp || bindings.clientTools) return compute(run);
  return withSearch(run, {
    capabilities: blueprint.capabilities,
    instructions: blueprint.fixedInstructions,
    groups: [],
    catalog: catalogOf(run, []),
  });
}

export const changesEachStep = ({ groups }: Bound): boolean => groups.some(({ toolset }) => toolset?.perStep);

/** Asks the `perStep` toolsets for their tools again. */
export async function refresh(run: LiveRun): Promise<Bound> {
  const { bound } = run.workspace;
  const groups = await Promise.all(
    bound.groups.map((group) =>
      group.toolset?.perStep ? computeGroup(run, group.capability, group.toolset, group) : group,
    ),
  );
  const same = groups.every((group, index) => group.tools === bound.groups[index]?.tools);
  return same ? bound : { ...bound, groups, catalog: catalogOf(run, groups) };
}

/** An MCP server's tools are known only now. A misspelt `deny` beside `mcp/server/*: allow` must not pass. */
export function checkServerRules({ setup: { blueprint }, workspace: { bound } }: RunBase): void {
  for (const rule of blueprint.rules) {
    const server = /^mcp\/[^/*]+\//.exec(rule.pattern)?.[0];
    const ids = server
      ? [...bound.catalog.entries.values()].map(({ id }) => id).filter((id) => id.startsWith(server))
      : [];
    if (ids.length > 0 && !ids.some((id) => matches(rule, id))) {
      refuseRule(rule.pattern, `matches no tool of that server. Its tool ids are: ${ids.slice(0, 20).join(', ')}`);
    }
  }
}

export function checkStrict({ setup: { blueprint }, workspace: { bindings } }: RunBase): void {
  if (blueprint.strict && !bindings.policy) {
    throw new RunchartError(
      'policy_required',
      `The agent '${blueprint.identity.name}' is strict, so every Run needs bindings.policy.`,
    );
  }
}
