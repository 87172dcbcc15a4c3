import { isForModel, messageOf } from '../../base/errors.ts';
import { copyPlain, isObject } from '../../base/json.ts';
import type { PolicyRequest } from '../../define/bindings.ts';
import { type Entry, mayChangeThings } from '../../define/catalog.ts';
import type { ToolContext } from '../../define/context.ts';
import { isDecision, isStricter } from '../../define/permissions.ts';
import type { Verdict } from '../../thread/format.ts';
import { notRun } from '../../thread/step.ts';
import { shortReason } from '../run/answers.ts';
import { CallContext } from './context.ts';
import type { LiveCall } from './live-call.ts';
import { repeatedBy, unknownCallsTo } from './repeats.ts';

const ALLOW: Verdict = { decision: 'allow', by: 'default' };
const ASK: Verdict = {
  decision: 'ask',
  by: 'default',
  reason: 'It can change things, and no permission, rule or policy covers it.',
};
const PROVIDER_ASKS: Verdict = {
  decision: 'ask',
  by: 'provider',
  reason: 'The provider asks for approval before it runs this call.',
};

const stricter = (a: Verdict | undefined, b: Verdict): Verdict =>
  a === undefined || isStricter(b.decision, a.decision) ? b : a;

/** The tool's own permission and the best rule together. Only an exact id relaxes the tool's own `ask`. */
function withRule({ rule }: Entry, own: Verdict | undefined): Verdict | undefined {
  if (rule === undefined) return own;
  const relaxes = rule.prefix === undefined && own?.decision === 'ask';
  return stricter(relaxes ? undefined : own, { decision: rule.decision, by: 'rule' });
}

/** A check that throws, or gives anything but a decision, denies. */
async function consult(call: LiveCall, by: Verdict['by'], check: () => unknown): Promise<Verdict> {
  try {
    const answer = await check();
    const { decision, reason } = isObject(answer) ? answer : { decision: answer, reason: undefined };
    if (!isDecision(decision))
      throw new TypeError(`It returned ${messageOf(answer)}, which is not 'allow', 'ask' or 'deny'.`);
    return typeof reason === 'string' ? { decision, by, reason: shortReason(reason) } : { decision, by };
  } catch (thrown) {
    const reason = isForModel(thrown) ? shortReason(thrown.message) : `The ${by} check failed.`;
    call.trouble = { code: 'denied', text: '', thrown };
    return { decision: 'deny', by, reason };
  }
}

async function managedVerdict(
  call: LiveCall,
  entry: Entry,
  ctx: ToolContext,
  before: Verdict | undefined,
): Promise<Verdict> {
  const { policy, reviewer } = call.run.bindings;
  const { tool, id: toolId, effects = [] } = entry;
  const resolved = await consult(call, 'resources', async () => {
    call.resources = Object.freeze([(await tool.managed?.resources?.(call.args, ctx)) ?? []].flat());
    return 'allow';
  });
  if (resolved.decision === 'deny') return resolved;
  const { resources } = call;

  const request: PolicyRequest = Object.freeze({
    toolId,
    tool: tool.name,
    args: call.args as PolicyRequest['args'],
    effects,
    resources,
  });
  let verdict = before;
  if (policy && !call.ended) {
    const answer = await consult(call, 'policy', () => policy(request, new CallContext(call)));
    // On a tie the policy is named, because it is the one that can give a reason.
    verdict = before ? stricter(answer, before) : answer;
  }
  verdict ??= mayChangeThings(effects) ? ASK : ALLOW;
  if (reviewer && verdict.decision !== 'deny' && !call.ended) {
    verdict = stricter(verdict, await consult(call, 'reviewer', () => reviewer(request, new CallContext(call))));
  }
  return verdict;
}

/** The model asking again is never permission to repeat a side effect. */
async function repeatVerdict(call: LiveCall, { tool }: Entry, verdict: Verdict): Promise<Verdict> {
  const earlier = await repeatedBy(call, tool);
  const keyed =
    tool.idempotency === 'key' ? earlier.findLast(({ started }) => started?.idempotency === 'key') : undefined;
  call.inheritedKey = keyed && (keyed.started?.key ?? keyed.id);
  const unprotected = earlier.find(
    ({ id, started }) => started?.idempotency !== 'key' || (started.key ?? id) !== call.inheritedKey,
  );
  if (unprotected === undefined) return verdict;
  const reason = `An equal call (${unprotected.id}) may already have taken effect. Check before you approve this one.`;
  return { decision: 'ask', by: 'repeat', reason };
}

/** A call that has started before is only having another try, under the key that it had. */
const mayRepeat = (call: LiveCall, { traits }: Entry): boolean =>
  traits.acts && call.record.started === undefined && unknownCallsTo(call).length > 0;

async function fullVerdict(call: LiveCall, entry: Entry): Promise<Verdict> {
  const { permission } = entry.tool;
  const ctx = new CallContext(call);
  call.args = copyPlain(call.args, true);
  let verdict: Verdict | undefined;
  if (typeof permission !== 'function') verdict = permission && { decision: permission, by: 'permission' };
  else if (entry.rule?.decision !== 'deny')
    verdict = await consult(call, 'permission', () => permission(call.args, ctx));
  verdict = withRule(entry, verdict);
  if (entry.effects && verdict?.decision !== 'deny') verdict = await managedVerdict(call, entry, ctx, verdict);
  verdict ??= ALLOW;
  return verdict.decision !== 'deny' && mayRepeat(call, entry) ? repeatVerdict(call, entry, verdict) : verdict;
}

export const deniedText = (by: string, reason: string | undefined): string =>
  `${notRun(`it was denied${by}`)}${reason ? ` The reason: ${reason}` : ''}`;

function decided(call: LiveCall, verdict: Verdict): void {
  if (call.ended) return;
  const { run, record, id } = call;
  call.verdict = verdict;
  run.emit?.({ type: 'call-checked', id, verdict });
  if (call.isOvertaken) return;
  const approved = record.approved === true || (call.answeredInside && call.entry?.tool.kind === 'subagent');
  const trouble =
    verdict.decision === 'deny'
      ? ({ code: 'denied', text: deniedText('', verdict.reason), thrown: call.trouble?.thrown } as const)
      : undefined;
  call.report({ type: 'checked', decision: verdict.decision, approved }, trouble);
}

/** Runs every check on a call. The strictest answer wins. */
export function authorize(call: LiveCall): void {
  const { entry } = call;
  const permission = entry?.tool.permission;
  if (entry === undefined) decided(call, PROVIDER_ASKS);
  else if (typeof permission === 'function' || entry.effects || mayRepeat(call, entry)) {
    fullVerdict(call, entry).then(
      (verdict) => decided(call, verdict),
      (error) => call.run.fault(error),
    );
  } else decided(call, withRule(entry, permission && { decision: permission, by: 'permission' }) ?? ALLOW);
}
