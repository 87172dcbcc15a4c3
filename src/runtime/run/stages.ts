import { asError } from '../../base/errors.ts';
import { compaction } from '../../builtin/compaction.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import type { Capability, Load } from '../../define/capability.ts';
import type { LiveRun } from '../live/live.ts';
import { RequestLoad } from './load.ts';

const compactors = new WeakMap<Blueprint, readonly [Capability, Capability] | undefined>();

function compactorOf(blueprint: Blueprint): readonly [Capability, Capability] | undefined {
  const { context } = blueprint.config;
  if (!compactors.has(blueprint)) compactors.set(blueprint, context === false ? undefined : compaction(context));
  return compactors.get(blueprint);
}

/** `prepare` is all the `prepareRequest` hooks, and at `halt` only a hook's own requests go on. */
export type Stage = Capability | 'prepare' | 'halt';

function wants({ id, wrapRequest, onlyIf }: Capability, load: Load): boolean {
  try {
    return wrapRequest !== undefined && (onlyIf === undefined || onlyIf(load) !== false);
  } catch (thrown) {
    throw asError(thrown, 'callback_failed', `onlyIf() of capability '${id}' threw`);
  }
}

/** What the next request passes through, outermost first; `undefined` if it can be sent as history has it. */
export function stagesFor(run: LiveRun): Stage[] | undefined {
  const { setup, workspace } = run;
  const { capabilities } = workspace.bound;
  const load = new RequestLoad(run);
  const compactor = compactorOf(setup.blueprint);
  const compacts = compactor !== undefined && wants(compactor[0], load);
  const wrappers = capabilities.filter((capability) => wants(capability, load));
  if (compacts)
    return [compactor[0], ...(setup.onlyCompacts ? ['halt' as const] : []), 'prepare', ...wrappers, compactor[1]];
  const isPlain =
    wrappers.length === 0 &&
    !workspace.transcript.compaction &&
    !capabilities.some(({ prepareRequest }) => prepareRequest);
  return isPlain ? undefined : ['prepare', ...wrappers];
}
