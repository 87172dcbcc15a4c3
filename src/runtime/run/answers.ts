import type { Answer } from '../../../machines/domain.ts';
import type { Awaitable } from '../../base/awaitable.ts';
import { messageOf, RunchartError } from '../../base/errors.ts';
import { copyPlain, isObject, isSameJson, type Json, toJsonText } from '../../base/json.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import { ToolContent } from '../../define/content.ts';
import { describeIssues, type Validation } from '../../define/validation.ts';
import { parseArguments } from '../../model/reply.ts';
import type { LateResult } from '../../store/layout.ts';
import { stepsOf } from '../../thread/body.ts';
import type { ApprovalWait, CallRecord, EndedCall, SavedAnswer } from '../../thread/format.ts';
import { areMet, mayAnswer } from '../../thread/quorum.ts';
import { argsAt, type CallRef, isUnknown, ownWaitOf, recordAt, type Thread, waitOf } from '../../thread/thread.ts';
import { isInFlight, pendingAt } from '../../thread/view.ts';
import { abandonCall } from '../call/abandon.ts';
import { deadlineOf } from '../call/approval.ts';
import { entryFor } from '../call/entry-for.ts';
import { contentParts } from '../call/fit-result.ts';
import { recordAnswerAsSettled } from '../call/late.ts';
import { EXPIRED, nameOf, shortReason } from '../call/wording.ts';
import type { Accepted } from '../live/intake.ts';
import type { RunBase } from '../live/live.ts';
import { ignoredKey } from './ignored-keys.ts';
import { checkFits } from './input.ts';

const COMMON = { type: is.oneOf('approve', 'deny', 'resolve', 'reject'), id: is.string, by: is.name };
const SHAPES: Record<string, Shape> = {
  approve: { ...COMMON, args: is.object, remember: is.boolean },
  deny: { ...COMMON, reason: is.string },
  resolve: { ...COMMON, value: is.anything },
  reject: { ...COMMON, message: is.string },
};

function invalid(record: CallRecord, problem: string): never {
  throw new RunchartError(
    'invalid_answer',
    `${nameOf(record)} ${problem}. The answer was refused, and the call is as it was.`,
    { cause: problem },
  );
}

/** Finds the call that an answer is for, if it can still take that answer. `isIdle` says that no Run is at work. */
export function callFor(thread: Thread, { id, type }: Pick<Answer, 'id' | 'type'>, isIdle = false): CallRef {
  const ref = thread.find(id);
  const record = ref && recordAt(ref);
  const settles = type === 'resolve' || type === 'reject';
  if (ref && record && settles && isIdle && isInFlight(record)) return ref;
  if (ref && record && settles && isUnknown(record)) {
    const steps = stepsOf(thread, id).filter(isUnknown);
    if (steps.length === 1) return thread.find(steps[0]?.id as string) as CallRef;
    if (steps.length > 0) invalid(record, 'has several unknown steps. Settle each by its own id, from `unknown`');
    if ((record as EndedCall).unfinished !== 'yes') return ref;
  }
  const wait = record && ownWaitOf(record);
  if (!ref || !record || !wait || !pendingAt(ref) || (wait.id ?? record.id) !== id) {
    throw new RunchartError(
      'unknown_call',
      `No call with the id '${id.slice(0, 100)}' waits for an answer in this Thread. It may have been answered or closed already, or wait again under a new id; read the Thread's pending calls again.`,
    );
  }
  if (settles === (wait.for === 'approval'))
    invalid(record, `waits for ${settles ? "'approve' or 'deny'" : "'resolve' or 'reject'"}, not '${type}'`);
  return ref;
}

async function valid(record: CallRecord, what: string, validate: () => Awaitable<Validation>): Promise<unknown> {
  const result = await (async () => validate())().catch((error) => ({ issues: [{ message: messageOf(error) }] }));
  return result.issues ? invalid(record, `cannot take ${what}: ${describeIssues(result.issues)}`) : result.value;
}

/** Checks that an open call can go on with this agent and these bindings, and with its answer if it has one. */
export async function checkResumable(
  run: RunBase,
  ref: CallRef,
  answer = waitOf(recordAt(ref))?.answer,
): Promise<void> {
  const record = recordAt(ref);
  if (record.phase === 'ended' || answer?.type === 'deny' || answer?.type === 'reject') return;
  const wait = waitOf(record);
  if (!wait && !record.approval) return;
  const tool = entryFor(run, ref)?.tool;
  const approval = answer?.type === 'approve' && wait?.for === 'approval' ? wait : record.approval;
  const { bindings, bound } = run.workspace;
  if (approval?.underPolicy && !bindings.policy && !bound.isPartial) {
    throw new RunchartError(
      'policy_required',
      `${nameOf(record)} paused under a policy, and does not resume without one. Bind a policy.`,
    );
  }
  if (answer?.args && record.approvalId !== undefined)
    invalid(record, 'is run by the provider, so its arguments cannot be edited');
  if (record.step && (answer?.args || answer?.remember))
    invalid(record, 'asks inside its tool, so it can be neither edited nor remembered');
  if (answer === undefined || tool === undefined || record.step) return;

  const argsOf = (what: string) =>
    valid(record, what, () => tool.validate(copyPlain(answer.args ?? argsAt(ref), false)));
  if (answer.args) {
    await argsOf('those arguments');
    const key = await ignoredKey(tool, answer.args);
    if (key !== undefined) invalid(record, `cannot take those arguments: its schema would drop '${key.slice(0, 100)}'`);
  }
  if (answer.type !== 'resolve') return;
  const args = await argsOf('its arguments');
  const check = () => tool.validateResult?.(copyPlain(answer.value, false), args) ?? { value: null };
  if (!answer.content) await valid(record, 'that value', check);
}

function payloadOf(ref: CallRef, answer: Answer): Partial<SavedAnswer> | undefined {
  if (answer.type === 'deny') return answer.reason === undefined ? undefined : { reason: shortReason(answer.reason) };
  if (answer.type === 'reject')
    return answer.message === undefined ? undefined : { reason: shortReason(answer.message) };
  if (answer.type === 'resolve') {
    if (answer.value instanceof ToolContent && recordAt(ref).step) throw new Error("A step's value must be JSON.");
    if (answer.value instanceof ToolContent) return { content: contentParts(answer.value.parts) };
    const { input, problem } = parseArguments(`{"value":${toJsonText(answer.value)}}`, Infinity);
    if (problem) throw new Error(problem);
    return { value: input.value as Json };
  }
  if (answer.args === undefined) return undefined;
  const { input, problem } = parseArguments(toJsonText(answer.args));
  if (problem) throw new Error(problem);
  // A form that sends back what it showed has edited nothing, and a schema must not transform those values again.
  const wait = waitOf(recordAt(ref));
  return wait?.for === 'approval' && isSameJson(input, wait.shown.args ?? argsAt(ref)) ? undefined : { args: input };
}

function savedAnswer({ setup }: RunBase, ref: CallRef, answer: Answer): SavedAnswer {
  const at = setup.world.clock.now();
  const wait = waitOf(recordAt(ref));
  const quorums = (wait?.for === 'approval' && wait.quorums) || [];
  if (!mayAnswer(quorums, answer)) {
    const who =
      answer.by === undefined
        ? 'An answer to it must say who gives it, in `by`'
        : `'${answer.by}' is not one of its approvers`;
    throw new RunchartError('forbidden', `${nameOf(recordAt(ref))} still waits. ${who}.`);
  }
  if (answer.type === 'approve' && wait && at >= deadlineOf(wait, setup.limits))
    return { type: 'deny', at, reason: EXPIRED };
  try {
    return Object.assign(
      { type: answer.type, at },
      answer.by !== undefined && { by: answer.by },
      answer.type === 'approve' && answer.remember && { remember: true },
      payloadOf(ref, answer),
    );
  } catch (error) {
    return invalid(recordAt(ref), `cannot take those values: ${messageOf(error).split('\n')[0]}`);
  }
}

/** A `reject` says that a call had no effect, and lets it be made again. Nobody can know that while the tool runs. */
function checkReject({ setup }: RunBase, record: CallRecord, late: readonly LateResult[]): void {
  const { strays } = setup.world;
  if (strays.running(record.id))
    invalid(record, 'is still running in this process, and may yet take effect. Wait for its result, which settles it');
  if ([strays.landed(record.id), ...late].some((each) => each?.id === record.id && each.outcome === 'ok'))
    invalid(
      record,
      'did take effect: its result has come since. Resume without this answer, and the result settles it',
    );
}

/** Checks answers without changing anything: either all of them can be recorded, or it throws. */
export async function checkAnswers(
  run: RunBase,
  answers: readonly Answer[],
  late: readonly LateResult[] = [],
  isIdle = false,
): Promise<Accepted[]> {
  const { thread } = run.workspace;
  /** By call: whether each answer so far is a plain approval toward a quorum, of which a list may have several. */
  const seen = new Map<string, boolean>();
  const accepted = answers.map((answer, index): Accepted => {
    const shape = (isObject(answer) && Object.hasOwn(SHAPES, answer.type) && SHAPES[answer.type]) || COMMON;
    checkOptions('invalid_answer', `answers[${index}]`, answer, shape, ['type', 'id']);
    const ref = callFor(thread, answer, isIdle);
    const record = recordAt(ref);
    const wait = waitOf(record);
    const isVote = answer.type === 'approve' && !answer.args && wait?.for === 'approval' && wait.quorums !== undefined;
    if (seen.has(record.id) && !(isVote && seen.get(record.id))) invalid(record, 'has two answers in one list');
    seen.set(record.id, isVote);
    if (answer.type === 'reject') checkReject(run, record, late);
    return { ref, answer, saved: savedAnswer(run, ref, answer) };
  });
  checkFits(
    thread,
    accepted.map(({ saved }) => saved),
  );
  for (const { ref, saved } of accepted) if (!isInFlight(recordAt(ref))) await checkResumable(run, ref, saved);
  return accepted;
}

/** Whether these answers to a wait only add to its votes. An edit always ends the wait, and is checked afresh. */
function areTooFew(ref: CallRef, answers: readonly SavedAnswer[]): boolean {
  const wait = waitOf(recordAt(ref));
  if (wait?.for !== 'approval' || answers.some(({ type, args }) => type !== 'approve' || args)) return false;
  return !areMet(wait.quorums ?? [], [...(wait.votes ?? []), ...answers]);
}

/** The calls whose wait these answers end, or whose outcome they settle. */
export function decidedBy(accepted: readonly Pick<Accepted, 'ref' | 'saved'>[]): CallRef[] {
  const byCall = new Map<CallRecord, [CallRef, SavedAnswer[]]>();
  for (const { ref, saved } of accepted)
    byCall.set(recordAt(ref), [ref, [...(byCall.get(recordAt(ref))?.[1] ?? []), saved]]);
  return [...byCall.values()].filter(([ref, answers]) => !areTooFew(ref, answers)).map(([ref]) => ref);
}

export function recordAnswer(
  { workspace: { session }, setup }: RunBase,
  { ref, saved }: Pick<Accepted, 'ref' | 'saved'>,
): void {
  const record = recordAt(ref);
  const { id } = record;
  const wait = waitOf(record);
  if (isInFlight(record)) abandonCall(session, ref, 'its Run died', setup.limits);
  if (wait === undefined) recordAnswerAsSettled(session, ref, saved, setup.limits);
  else if (wait.answer) return;
  else if (!areTooFew(ref, [saved])) session.record({ type: 'answer', id, answer: saved });
  else if (!(wait as ApprovalWait).votes?.some(({ by }) => by === saved.by))
    session.record({ type: 'vote', id, answer: { type: 'approve', by: saved.by, at: saved.at } });
}
