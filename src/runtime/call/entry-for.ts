import { RunchartError } from '../../base/errors.ts';
import { SEARCH_TOOL } from '../../builtin/tool-search.ts';
import { blueprintFor } from '../../define/blueprint.ts';
import type { Entry } from '../../define/catalog.ts';
import type { SubagentTool } from '../../define/subagent.ts';
import { type CallRef, pathTo, recordAt } from '../../thread/thread.ts';
import type { RunBase } from '../live/live.ts';
import { nameOf } from './wording.ts';

/** The tool of a call, through any sub-agents. `undefined` if only a later Run can know it, or if the provider runs it. */
export function entryFor({ workspace }: RunBase, ref: CallRef): Entry | undefined {
  let { catalog, isPartial } = workspace.bound;
  let entry: Entry | undefined;
  const path = pathTo(ref);
  const from = path.findIndex(({ transcript }) => transcript === workspace.transcript);
  for (const record of path.slice(Math.max(0, from)).map(recordAt)) {
    if (record.approvalId !== undefined) return undefined;
    entry = catalog.entries.get(record.tool);
    if (entry === undefined && (isPartial || (record.tool === SEARCH_TOOL && catalog.deferred.length > 0)))
      return undefined;
    if (entry?.id !== record.toolId) {
      throw new RunchartError(
        'unknown_call',
        `${nameOf(record)} is open, but this agent has no such tool with the id '${record.toolId}'. Resume with an agent that has it, or send a new prompt.`,
      );
    }
    if (entry.tool.kind !== 'subagent') continue;
    const blueprint = blueprintFor((entry.tool as SubagentTool).agent);
    catalog = blueprint.fixedCatalog;
    isPartial = blueprint.computesTools;
  }
  return entry;
}

/** The same, for a call that may be of a tool which the agent no longer has. */
export function entryIfAny(run: RunBase, ref: CallRef): Entry | undefined {
  try {
    return entryFor(run, ref);
  } catch {
    return undefined;
  }
}
