import type { Traits } from '../../machines/domain.ts';
import { RunchartError } from '../base/errors.ts';
import { MAX_TOOLS } from '../base/limits.ts';
import type { ToolDeclaration } from '../model/spec.ts';
import type { Idempotency } from '../thread/format.ts';
import type { Capability } from './capability.ts';
import type { Effect } from './check.ts';
import { type Rule, refuseRule, ruleFor } from './permissions.ts';
import type { Tool } from './tool.ts';

/** A tool as one agent has it. */
export interface Entry {
  readonly tool: Tool;
  readonly id: string;
  readonly capability: Capability | undefined;
  /** `undefined` unless the tool is managed. */
  readonly effects: readonly Effect[] | undefined;
  readonly rule: Rule | undefined;
  /** `read-only` for every tool that does not act, whether it says so or is managed and only reads. */
  readonly idempotency: Idempotency;
  readonly traits: Traits;
  readonly isDeferred: boolean;
}

export interface Catalog {
  readonly entries: ReadonlyMap<string, Entry>;
  /** What the model is shown: no tool that is always denied, and the output tool last. */
  readonly declarations: readonly ToolDeclaration[];
  /** What it may call and is not shown. */
  readonly deferred: readonly ToolDeclaration[];
}

/** The tools of one capability or toolset. */
export interface Group {
  readonly id: string;
  readonly capability: Capability | undefined;
  readonly tools: readonly Tool[];
  readonly deferred?: boolean | undefined;
  /** runchart has added these tools itself, and `permissions` do not speak of them. */
  readonly isBuiltIn?: boolean;
}

export interface CatalogRules {
  readonly rules: readonly Rule[];
  readonly inherited: readonly (readonly Rule[])[];
  readonly strict: boolean;
  readonly outputTool: ToolDeclaration | undefined;
}

const DEFAULT_TIMEOUT_MS = 600_000;
const DEFAULT_REDISPATCHES = 2;

export const mayChangeThings = (effects: readonly Effect[]): boolean => effects.some((effect) => effect !== 'read');

export function traitsOf(tool: Tool, effects?: readonly Effect[], isStep = false): Traits {
  const { idempotency = 'none' } = tool;
  const hasSteps = idempotency === 'steps';
  const acts = hasSteps || (idempotency !== 'read-only' && (effects === undefined || mayChangeThings(effects)));
  const tries = 1 + (tool.retries ?? DEFAULT_REDISPATCHES);
  return {
    exclusive: tool.exclusive ?? false,
    onClient: tool.kind === 'client',
    isSubagent: tool.kind === 'subagent',
    hasSteps,
    isStep,
    needsCredentials: Boolean(tool.managed?.credentials?.length),
    acts,
    maxTries: idempotency === 'none' || hasSteps ? 1 : tries,
    reconciles: acts && tool.reconcile !== undefined,
    maxReconciledTries: tries,
    timeoutMs: tool.timeoutMs ?? (tool.kind === 'subagent' || hasSteps ? Infinity : DEFAULT_TIMEOUT_MS),
  };
}

/** For a call that the provider runs once it is approved. */
export const PROVIDER_TRAITS: Traits = traitsOf({} as Tool, undefined);
/** For a call that names no tool of ours, and so will never run. */
export const NO_TRAITS: Traits = { ...PROVIDER_TRAITS, acts: false };

function refuse(problem: string): never {
  throw new RunchartError('invalid_definition', problem);
}

export const defers = (group: Group): boolean => (group.deferred ?? group.capability?.deferred) === true;

function entryOf(tool: Tool, group: Group, { rules, inherited, strict }: CatalogRules): Entry {
  const id = tool.managed?.id ?? `tool/${group.id}/${tool.name}`;
  const effects = tool.managed && Object.freeze([tool.managed.effects].flat());
  const rule = group.isBuiltIn ? undefined : ruleFor(id, rules, inherited);
  if (tool.kind === 'provider' && rule?.decision === 'ask') {
    refuseRule(rule.pattern, `cannot be enforced on '${id}', which the provider runs. Give that id 'allow' or 'deny'`);
  }
  // This process executes nothing for a client tool, and a sub-agent's own tools are held to the same rule.
  if (strict && !effects && tool.kind !== 'client' && tool.kind !== 'subagent') {
    refuse(`The agent is strict, and the tool '${tool.name}' is not managed. Give it \`managed: { id, effects }\`.`);
  }
  const traits = traitsOf(tool, effects);
  const idempotency = traits.acts ? (tool.idempotency ?? 'none') : 'read-only';
  // A provider has to be sent the tools that it defines.
  const isDeferred = defers(group) && tool.declaration.type === 'function';
  return { tool, id, capability: group.capability, effects, rule, idempotency, traits, isDeferred };
}

/** Adds groups of tools to a catalog, refusing any name or id that is already taken. */
export function buildCatalog(groups: readonly Group[], settings: CatalogRules, base?: Catalog): Catalog {
  const entries = new Map(base?.entries);
  const ids = new Set([...entries.values()].map(({ id }) => id));
  for (const group of groups) {
    for (const tool of group.tools) {
      const entry = entryOf(tool, group, settings);
      const other = entries.get(tool.name);
      if (other) refuse(`Two tools are named '${tool.name}': '${other.id}' and '${entry.id}'. Rename one.`);
      if (ids.has(entry.id)) refuse(`Two tools have the id '${entry.id}'; one is '${tool.name}'. Change one.`);
      if (tool.name === settings.outputTool?.name)
        refuse(`The tool name '${tool.name}' is reserved for the agent's output. Rename the tool.`);
      if (entries.size === MAX_TOOLS) refuse(`The agent has more tools than the limit of ${MAX_TOOLS}.`);
      entries.set(tool.name, entry);
      ids.add(entry.id);
    }
  }
  const [declarations, deferred]: [ToolDeclaration[], ToolDeclaration[]] = [[], []];
  for (const { tool, rule, isDeferred } of entries.values())
    if (tool.permission !== 'deny' && rule?.decision !== 'deny')
      (isDeferred ? deferred : declarations).push(tool.declaration);
  if (settings.outputTool) declarations.push(settings.outputTool);
  return { entries, declarations, deferred };
}
