// Approvals that take more than one answer, and answers that cover more than one call.
import { hash } from 'node:crypto';
import { type ErrorCode, RunchartError } from '../../base/errors.ts';
import { asJson, canonical } from '../../base/json.ts';
import { is } from '../../base/options.ts';
import type { Approvers } from '../../define/steps.ts';
import type { Tool } from '../../define/tool.ts';
import type { Quorum, Remembered } from '../../thread/format.ts';
import { areMet } from '../../thread/quorum.ts';
import { recordAt } from '../../thread/thread.ts';
import type { Checked, LiveCall } from '../live/live.ts';
import { effectKeyOf } from './repeats.ts';

export const APPROVERS_SHAPE = { needs: is.wholeNumber(1), approvers: is.listOf(is.name) };

/** No quorum if one approval from anyone will do. */
export function quorumsOf({ needs = 1, approvers }: Approvers, code: ErrorCode): Quorum[] {
  const named = approvers && [...new Set(approvers)];
  if (needs > (named?.length ?? Number.MAX_SAFE_INTEGER))
    throw new RunchartError(code, `It needs ${needs} approvals, and names only ${named?.length} approvers.`);
  return named ? [{ needs, approvers: named }] : needs > 1 ? [{ needs }] : [];
}

/** What an approval of this call would be remembered for. */
function coverOf(call: LiveCall, tool: Tool, resources: readonly string[]): readonly string[] {
  if (resources.length > 0) return resources.map((resource) => `resource ${resource}`);
  const key = effectKeyOf(tool, call.args);
  return [
    key === undefined ? `arguments ${hash('sha256', canonical(asJson(call.args)))}` : `key ${hash('sha256', key)}`,
  ];
}

const codesIn = (objections: readonly string[]): string[] => objections.filter((key) => key.startsWith('code:'));

export function remember(call: LiveCall, tool: Tool, { resources, objections }: Checked, by: string | undefined): void {
  const { session, thread } = call.run.workspace;
  const remembered = {
    toolId: recordAt(call).toolId,
    covers: coverOf(call, tool, resources),
    codes: codesIn(objections),
    ...(by && { by }),
  };
  if (!thread.remembered.some((each) => canonical({ ...each }) === canonical(remembered)))
    session.record({ type: 'remember', remembered });
}

/** An earlier approval that answers all these objections. One person's word is never enough for two. */
export function rememberedFor(
  call: LiveCall,
  tool: Tool,
  { resources, objections, quorums }: Checked,
): Remembered | undefined {
  const own = call.run.workspace.thread.remembered.filter(
    ({ toolId, codes, by }) =>
      toolId === recordAt(call).toolId &&
      codesIn(objections).every((code) => codes.includes(code)) &&
      areMet(quorums, [{ by }]),
  );
  const found =
    own.length > 0 ? coverOf(call, tool, resources).map((each) => own.find(({ covers }) => covers.includes(each))) : [];
  return found.includes(undefined) ? undefined : found[0];
}
