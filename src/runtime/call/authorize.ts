import type { Approval } from '../../../machines/domain.ts';
import { isForModel, messageOf } from '../../base/errors.ts';
import { copyPlain, isObject } from '../../base/json.ts';
import { checkOptions, is } from '../../base/options.ts';
import { type Entry, mayChangeThings } from '../../define/catalog.ts';
import type { Effect, PolicyRequest } from '../../define/check.ts';
import { isDecision, isStricter } from '../../define/permissions.ts';
import type { ApprovalWait, Quorum, Verdict } from '../../thread/format.ts';
import { areMet, votesOf } from '../../thread/quorum.ts';
import { recordAt } from '../../thread/thread.ts';
import type { Checked, LiveCall } from '../live/live.ts';
import { argumentChanges, deadlineOf, objectionChanges, resourceChanges, seenArgs } from './approval.ts';
import { APPROVERS_SHAPE, quorumsOf, remember, rememberedFor } from './approvers.ts';
import { record } from './open-call.ts';
import { doubtsAbout, effectKeyOf, type Objection, type Repeats, repeatsOf, twinOf } from './repeats.ts';
import { CallContext, NO_RESOURCES, resourcesFor } from './tool-context.ts';
import { askIfUnattended, wasUnattended } from './unattended.ts';
import { deniedText, EXPIRED, notRun, shortReason } from './wording.ts';

/** What one check said. `key` stands in for a reason whose wording may vary. */
interface Finding extends Verdict {
  readonly key?: string | undefined;
  readonly quorums?: readonly Quorum[];
  readonly thrown?: unknown;
}

/** Everything that a call's checks found. `changes` says how that differs from what a person approved. */
interface Findings {
  readonly all: readonly Finding[];
  readonly resources: readonly string[];
  readonly repeats?: Repeats | undefined;
  readonly changes: readonly string[];
}

const ALLOW: Verdict = { decision: 'allow', by: 'default' };
const UNCOVERED: Finding = {
  decision: 'ask',
  by: 'default',
  key: 'default',
  reason: 'It can change things, and no permission, rule or policy covers it.',
};
const missing = (check: 'policy' | 'reviewer'): Finding => ({
  decision: 'ask',
  by: 'default',
  key: `no ${check}`,
  reason: `This turn began under a ${check}, and the Run that goes on with it binds none. Pass the same \`bindings.${check}\` to every Run.`,
});
const PROVIDER_ASKS: Finding = {
  decision: 'ask',
  by: 'provider',
  key: 'provider',
  reason: 'The provider asks for approval before it runs this call.',
};
const NOTHING: readonly never[] = [];
const UNCHECKED: Checked = {
  verdict: ALLOW,
  resources: NO_RESOURCES,
  objections: NOTHING,
  reason: undefined,
  quorums: NOTHING,
  votes: NOTHING,
  repeats: NOTHING,
  inheritedKey: undefined,
};
const READS: readonly Effect[] = Object.freeze(['read']);
const ACTS: readonly Effect[] = Object.freeze(['write', 'external']);
const ANSWER_SHAPE = { decision: is.anything, reason: is.string, code: is.string, ...APPROVERS_SHAPE };

/** A check that throws, or gives anything but a decision, denies. */
async function consult(by: Verdict['by'], check: () => unknown): Promise<Finding> {
  try {
    const given = await check();
    const answer = isObject(given) ? given : { decision: given };
    const { decision, reason, code } = answer;
    if (!isDecision(decision))
      throw new TypeError(`It returned ${messageOf(given)}, which is not 'allow', 'ask' or 'deny'.`);
    checkOptions('callback_failed', 'Its answer', answer, ANSWER_SHAPE);
    const key = code === undefined ? undefined : `code:${shortReason(code as string)}`;
    const quorums = decision === 'ask' ? quorumsOf(answer, 'callback_failed') : NOTHING;
    return { decision, by, key, quorums, reason: reason === undefined ? undefined : shortReason(reason as string) };
  } catch (thrown) {
    return {
      decision: 'deny',
      by,
      reason: isForModel(thrown) ? shortReason(thrown.message) : `The ${by} check failed.`,
      thrown,
    };
  }
}

/** The tool's own permission and the best rule together. Only an exact id relaxes the tool's own `ask`. */
function withRule({ rule }: Entry, own: Finding | undefined): Finding[] {
  const ruled: Finding[] = rule ? [{ decision: rule.decision, by: 'rule' }] : [];
  const isRelaxed =
    rule !== undefined && rule.prefix === undefined && own?.decision === 'ask' && rule.decision === 'allow';
  return own && !isRelaxed ? [own, ...ruled] : ruled;
}

const fixedPermission = ({ tool: { permission } }: Entry): Finding | undefined =>
  typeof permission === 'string' ? { decision: permission, by: 'permission' } : undefined;

/** A call as a policy, a reviewer or a `wrapCall` hook sees it. */
export function requestOf(call: LiveCall, resources: readonly string[]): PolicyRequest {
  const { entry } = call;
  const { tool, toolId } = recordAt(call);
  const effects = entry?.effects ?? (entry?.traits.acts === false ? READS : ACTS);
  return {
    toolId,
    tool,
    args: call.args as PolicyRequest['args'],
    managed: entry?.effects !== undefined,
    effects,
    resources,
  };
}

const objectionsIn = (all: readonly Finding[]): Objection[] =>
  all.filter(({ decision }) => decision === 'ask').map(({ key, reason }) => ({ key: key ?? reason ?? '', reason }));

/** Runs the checks in order, and stops at the first that denies. */
async function runChecks(call: LiveCall, approval: ApprovalWait | undefined): Promise<Findings> {
  const { entry, link, run } = call;
  const { scope } = link;
  const { policy, reviewer } = run.workspace.bindings;
  const changes = approval && entry ? await argumentChanges(call, entry.tool, approval) : [];
  call.args = copyPlain(call.args, true);
  const all: Finding[] = entry ? [] : [PROVIDER_ASKS];
  let resources = NO_RESOURCES;
  let repeats: Repeats | undefined;
  const goesOn = (): boolean => !scope.isOver && !all.some(({ decision }) => decision === 'deny');
  const ask = async (by: Verdict['by'], check: () => unknown): Promise<unknown> =>
    goesOn() && all.push(await consult(by, check));
  /** For code of the tool's that is no check, but without which nothing can be checked. */
  const need = async (by: Verdict['by'], work: () => unknown): Promise<void> => {
    const finding = goesOn() ? await consult(by, async () => [await work(), 'allow'][1]) : undefined;
    if (finding?.decision === 'deny') all.push(finding);
  };

  if (entry) {
    const { permission } = entry.tool;
    const asksTool = typeof permission === 'function' && entry.rule?.decision !== 'deny';
    const own = asksTool
      ? await consult('permission', () => permission(call.args, new CallContext(call)))
      : fixedPermission(entry);
    all.push(...withRule(entry, own));
  }
  if (entry?.effects) {
    await need('resources', async () => {
      resources = await resourcesFor(call, call.args);
      if (approval === undefined || resourceChanges(approval, resources).length === 0) return;
      // An edit may name other resources. What must not have moved is what the shown arguments lead to.
      const shown = approval.answer?.args && (await resourcesFor(call, copyPlain(seenArgs(call, approval), true)));
      changes.push(...resourceChanges(approval, shown || resources));
    });
  }
  // The calls inside a sub-agent are checked one by one.
  const isSeen = entry?.tool.kind !== 'subagent';
  const request = Object.freeze(requestOf(call, resources));
  if (policy && isSeen) await ask('policy', () => policy(request, new CallContext(call, false, resources)));
  if (!policy && isSeen && run.workspace.thread.underPolicy) all.push(missing('policy'));
  if (all.length === 0 && entry?.effects && mayChangeThings(entry.effects)) all.push(UNCOVERED);
  if (reviewer && isSeen) await ask('reviewer', () => reviewer(request, new CallContext(call, false, resources)));
  else if (isSeen && !approval && run.workspace.thread.underReviewer) all.push(missing('reviewer'));

  // A call that has started before is only having another try, under the key that it had.
  if (entry?.traits.acts && !hasBegun(call)) {
    await need('repeat', async () => {
      // It is asked now so that a mistake in it shows on the first call, and not after the first failure.
      effectKeyOf(entry.tool, call.args);
      const doubts = doubtsAbout(call);
      repeats = doubts.length > 0 ? await repeatsOf(call, entry, resources, doubts) : undefined;
      const twin = entry.effects && (await twinOf(call, entry));
      for (const objection of [twin || [], repeats?.objections ?? []].flat())
        all.push({ decision: 'ask', by: 'repeat', ...objection });
    });
  }
  if (approval) changes.push(...objectionChanges(approval, objectionsIn(all)));
  return { all, resources, repeats, changes };
}

const hasBegun = (call: LiveCall): boolean =>
  recordAt(call).started !== undefined || call.run.workspace.thread.subagent(call.id) !== undefined;

/** The strictest answer wins. On a tie, the later check is named if it gives a reason, and a policy always is. */
function strictest(all: readonly Finding[]): Finding {
  let best: Finding = all[0] ?? ALLOW;
  for (const next of all) {
    const winsTie =
      next.by === 'policy' || next.by === 'repeat' || (next.reason !== undefined && best.reason === undefined);
    if (isStricter(next.decision, best.decision) || (next.decision === best.decision && winsTie)) best = next;
  }
  return best;
}

function checkedOf({ all, resources, repeats, changes }: Findings, approval: ApprovalWait | undefined): Checked {
  const quorums = all.flatMap((each) => each.quorums ?? []);
  const { decision, by, reason } = strictest(all);
  const objections = objectionsIn(all);
  const reasons = [...new Set(objections.map((each) => each.reason).filter(Boolean))];
  if (changes.length > 0) reasons.unshift(`It has changed since it was approved: ${changes.join('; ')}.`);
  return {
    verdict: reason === undefined ? { decision, by } : { decision, by, reason },
    resources,
    objections: objections.map(({ key }) => key),
    reason: reasons.length > 0 ? shortReason(reasons.join(' ')) : undefined,
    quorums,
    votes: approval && changes.length === 0 ? votesOf(approval) : NOTHING,
    repeats: repeats?.repeated ?? NOTHING,
    inheritedKey: repeats?.inheritedKey,
  };
}

/** The same, but allowed if a person has said so for such calls. A repeat or a missing check always asks. */
function withRemembered(call: LiveCall, checked: Checked, { all }: Findings): Checked {
  const isFixed = ({ decision, by, key }: Finding) => decision === 'ask' && (by === 'repeat' || key?.startsWith('no '));
  if (checked.verdict.decision !== 'ask' || !call.entry || all.some(isFixed)) return checked;
  const earlier = rememberedFor(call, call.entry.tool, checked);
  return earlier
    ? { ...checked, verdict: { decision: 'allow', by: 'remembered' }, rememberedBy: { by: earlier.by } }
    : checked;
}

/** Runs every check on a call, and holds the result against any approval that it has. */
export function authorize(call: LiveCall): void {
  const { entry, run, id } = call;
  const scope = call.link.beginScope();
  const { bindings, session } = run.workspace;
  const known = recordAt(call);
  const approval = known.phase === 'active' ? known.approval : undefined;

  const report = (findings: Findings | undefined): void => {
    call.checked = findings ? checkedOf(findings, approval) : UNCHECKED;
    if (findings && !approval && session.thread.remembered.length > 0)
      call.checked = withRemembered(call, call.checked, findings);
    if (!approval && !hasBegun(call)) call.checked = askIfUnattended(call, call.checked);
    const { verdict, resources, quorums, votes } = call.checked;
    record(call, resources.length > 0 ? { type: 'check', id, verdict, resources } : { type: 'check', id, verdict });
    run.reporter.emit?.({ type: 'call-checked', id, verdict });
    let standing: Approval = 'none';
    if (approval) {
      call.deadline = hasBegun(call) ? Infinity : deadlineOf(approval, run.setup.limits);
      const isStale = findings?.changes.length || !areMet(quorums, votes);
      standing = run.setup.world.clock.now() >= call.deadline ? 'expired' : isStale ? 'stale' : 'valid';
      const { remember: isForLater, by } = approval.answer ?? {};
      if (
        isForLater &&
        !wasUnattended(approval) &&
        entry &&
        standing === 'valid' &&
        verdict.decision !== 'deny' &&
        quorums.every(({ needs }) => needs === 1)
      )
        remember(call, entry.tool, call.checked, by);
    } else if (verdict.decision === 'ask' && quorums.length > 0) standing = 'stale';
    if (verdict.decision === 'deny')
      call.trouble = { code: 'denied', text: deniedText('', verdict.reason), thrown: findings?.all.at(-1)?.thrown };
    else if (standing === 'expired') call.trouble = { code: 'denied', text: notRun(EXPIRED) };
    scope.report({
      type: 'checked',
      decision: verdict.decision,
      approval: standing,
      isClaiming: !call.early && !session.isHeld,
    });
  };

  const callsHost =
    !entry ||
    entry.effects ||
    entry.tool.effectKey ||
    typeof entry.tool.permission === 'function' ||
    bindings.policy ||
    bindings.reviewer;
  const { underPolicy, underReviewer, doubts } = session.thread;
  if (callsHost || approval || underPolicy || underReviewer || doubts?.size)
    scope.run(() => run.setup.world.consult(call, () => runChecks(call, approval)), report);
  else if (entry.tool.permission === undefined && entry.rule === undefined) report(undefined);
  else report({ all: withRule(entry, fixedPermission(entry)), resources: NO_RESOURCES, changes: NOTHING });
}
