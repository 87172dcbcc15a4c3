import type { WaitReason } from '../../../machines/domain.ts';
import { messageOf } from '../../base/errors.ts';
import { asJson, copyJson, copyPlain, isObject, isSameJson } from '../../base/json.ts';
import { ToolContent } from '../../define/content.ts';
import { describeIssues } from '../../define/validation.ts';
import { canGoOn, isAskedAgain, unfinishedIn } from '../../thread/body.ts';
import { sealedId, waitContent } from '../../thread/call-id.ts';
import { expiryOf } from '../../thread/due.ts';
import {
  type ApprovalWait,
  type ClientWait,
  type SavedAnswer,
  type Shown,
  type Signal,
  type Step,
  signalOf,
  type TimedWait,
} from '../../thread/format.ts';
import { areMet, votesOf } from '../../thread/quorum.ts';
import type { Recorder } from '../../thread/step.ts';
import {
  argsAt,
  type CallRef,
  ownWaitOf,
  partOf,
  pathTo,
  recordAt,
  type Transcript,
  waitOf,
} from '../../thread/thread.ts';
import { pendingAt } from '../../thread/view.ts';
import type { Checked, LiveCall, Question, RunBase, StepOf, Trouble } from '../live/live.ts';
import { deadlineOf } from './approval.ts';
import { takeValue } from './fit-result.ts';
import { announceStep, record } from './open-call.ts';
import { recordIntent } from './start.ts';
import { deniedText, EXPIRED, notRun, shortReason } from './wording.ts';

/** A call that waits again does so under a new id, so that no answer to the first wait can be taken for the second. */
export const newWaitId = ({ setup }: RunBase, ref: CallRef, shown: Shown): string =>
  sealedId(setup.world.newId('wait'), setup.threadId, recordAt(ref), waitContent(recordAt(ref), shown));

export function shownOf(call: LiveCall, objections: readonly string[] = []): Shown {
  const { resources } = call.checked as Checked;
  const args = asJson(call.args);
  const differs = isObject(args) && !isSameJson(args, partOf(call.transcript, recordAt(call)).input);
  return {
    ...(differs && call.run.workspace.thread.size.fits(args) && { args: copyPlain(args, false) }),
    ...(call.entry?.effects && { resources }),
    objections,
  };
}

function beginWaiting(call: LiveCall, reason: 'approval' | 'client'): void {
  const { run, id } = call;
  const { limits, world } = run.setup;
  const since = world.clock.now();
  const { objections, quorums, votes } = call.checked as Checked;
  const wait: ApprovalWait | ClientWait = {
    for: reason,
    since,
    shown: shownOf(call, reason === 'approval' ? objections : []),
  };
  if (reason === 'client') recordIntent(call);
  else {
    const expiresAt = since + limits.approvalTtlMs;
    Object.assign(
      wait,
      recordAt(call).answers && { id: newWaitId(run, call, wait.shown) },
      call.checked?.reason !== undefined && { reason: call.checked.reason },
      expiresAt !== Infinity && { expiresAt },
      quorums.length > 0 && { quorums },
      quorums.length > 0 && votes.length > 0 && { votes },
      run.workspace.bindings.policy && !call.entry?.traits.isSubagent && { underPolicy: true },
    );
  }
  record(call, { type: 'wait', id, wait });
  // Saved now, so that a crash while other calls run does not lose what a person or a client has been shown.
  if (run.calls.size > 1) run.workspace.session.save();
}

/** Begins the wait of a `ctx.ask`. Its id is sealed with the question, so that an answer fits no other. */
export function beginAsking(step: LiveCall, preface = ''): void {
  const { call, question } = step.step as StepOf;
  const { objection, reason, details, quorums } = question as Question;
  const since = step.run.setup.world.clock.now();
  const expiresAt = since + step.run.setup.limits.approvalTtlMs;
  const shown = shownOf(call, [objection]);
  const wait: ApprovalWait = Object.assign(
    { for: 'approval', since, shown, id: newWaitId(step.run, step, shown), reason: preface + reason } as const,
    details !== undefined && { details },
    quorums.length > 0 && { quorums },
    expiresAt !== Infinity && { expiresAt },
  );
  record(step, { type: 'wait', id: step.id, wait });
}

function sleep(call: LiveCall, expiresAt: number): void {
  const { reporter, setup } = call.run;
  const pending = reporter.emit && pendingAt(call);
  if (pending) reporter.emit?.({ type: 'call-waiting', pending });
  if (call.step) announceStep(call);
  call.step?.onRest();
  call.link.scope.report({ type: 'unanswered', expiresInMs: expiresAt - setup.world.clock.now() });
}

function awaitApproval(call: LiveCall, wait: ApprovalWait): void {
  const { answer } = wait;
  const { scope } = call.link;
  const { limits, world } = call.run.setup;
  const isLate = world.clock.now() >= deadlineOf(wait, limits);
  // A call's approval is held against its checks. A step has none, so that is done here.
  const question = call.step?.question;
  if (answer?.type === 'approve' && !(question && isLate)) {
    record(call, { type: 'wait-end', id: call.id });
    if (question && (question.objection !== wait.shown.objections[0] || !areMet(question.quorums, votesOf(wait)))) {
      beginAsking(call, 'It has changed since it was approved. ');
      sleep(call, deadlineOf(waitOf(recordAt(call)) as ApprovalWait, limits));
    } else scope.report({ type: 'approved' });
  } else if (answer || isLate) {
    const text =
      answer?.type === 'deny' && answer.reason !== EXPIRED
        ? deniedText(' by a person', answer.reason)
        : notRun(EXPIRED);
    call.trouble = { code: 'denied', text };
    scope.report({ type: 'denied' });
  } else sleep(call, deadlineOf(wait, limits));
}

/** The value as the tool's `output` schema makes it. It was checked when the answer was accepted. */
async function clientValue(call: LiveCall, { value, content }: SavedAnswer): Promise<unknown> {
  if (content) return new ToolContent(content as ToolContent['parts'], undefined);
  const tool = call.entry?.tool;
  const args = await tool?.validate(copyJson(argsAt(call)));
  if (args && !args.issues) call.args = args.value;
  const result = await tool?.validateResult?.(copyJson(value), call.args);
  if (result?.issues) throw new Error('The answer does not fit the output schema.');
  return result ? result.value : value;
}

function awaitClient(call: LiveCall, { answer }: ClientWait): void {
  const { scope } = call.link;
  const reject = (text: string, thrown?: unknown): void => {
    call.trouble = { code: 'tool_error', text, thrown };
    scope.report({ type: 'rejected' });
  };
  if (answer === undefined) sleep(call, Infinity);
  else if (answer.type !== 'resolve') reject(answer.reason?.trim() || 'The client could not run the call.');
  else {
    scope.run(
      () => clientValue(call, answer),
      (value) => scope.report({ type: 'resolved', oversized: takeValue(call, value) }),
      (thrown) => reject("The client's result was not valid.", thrown),
    );
  }
}

/** A signal that was kept for this wait becomes its answer. */
export function takeSignal(recorder: Recorder, ref: CallRef): boolean {
  const record = recordAt(ref);
  const wait = waitOf(record);
  if (wait?.for !== 'event' || wait.answer) return false;
  const { signals } = recorder.thread;
  const signal = signals.findIndex(({ name, at }) => name === signalOf(record.step as Step) && at < expiryOf(wait));
  if (signal < 0) return false;
  const { value, at } = signals[signal] as Signal;
  recorder.record({ type: 'answer', id: record.id, answer: { type: 'resolve', at, value }, signal });
  return true;
}

function awaitTimed(call: LiveCall): void {
  const { id, run, step } = call;
  const { scope } = call.link;
  takeSignal(run.workspace.session, call);
  const current = waitOf(recordAt(call)) as TimedWait;
  const { answer, ...unanswered } = current;
  const name = signalOf(recordAt(call).step as Step);
  const reject = (code: Trouble['code'], text: string): void => {
    call.trouble = { code, text };
    scope.report({ type: 'rejected' });
  };
  const refuse = (why: string): void => {
    const reason = shortReason(`A signal '${name}' was dropped, because it does not fit the schema: ${why}`);
    run.reporter.warn(reason);
    record(call, { type: 'wait', id, wait: { ...unanswered, reason } });
    run.workspace.session.save();
    awaitTimed(call);
  };
  if (answer?.type === 'resolve') {
    scope.run(
      () => step?.schema?.(copyPlain(answer.value, false)),
      (found) =>
        found?.issues
          ? refuse(describeIssues(found.issues))
          : scope.report({ type: 'resolved', oversized: takeValue(call, answer.value) }),
      (thrown) => refuse(messageOf(thrown)),
    );
  } else if (answer)
    reject('tool_error', `The wait for '${name}' was rejected: ${answer.reason ?? 'no reason was given'}`);
  else if (run.setup.world.clock.now() < expiryOf(current)) sleep(call, expiryOf(current));
  else if (current.for === 'timer') scope.report({ type: 'resolved', oversized: false });
  else reject('timeout', `The signal '${name}' did not come in time.`);
}

/** Waits for whatever waits inside a sub-agent or a body. */
function awaitInside(call: LiveCall, reason: 'subagent' | 'step'): void {
  const { id, run } = call;
  const { thread, session } = run.workspace;
  const now = run.setup.world.clock.now();
  const below = thread.below(id) as Transcript;
  const inside = thread.openCalls(below).map(recordAt);
  // A body that asks an earlier question again cannot get to its later waits.
  const waits = (inside.some(isAskedAgain) ? inside.filter(isAskedAgain) : inside).flatMap(
    (each) => ownWaitOf(each) ?? [],
  );
  const expiresAt = waits.reduce((first, wait) => Math.min(first, deadlineOf(wait, run.setup.limits)), Infinity);
  const answered = waits.filter(({ answer }) => answer);
  const isInside = (ref: CallRef): boolean => pathTo(ref).some(({ transcript }) => transcript === below);
  const hasWork = unfinishedIn(thread).some((ref) => isInside(ref) && canGoOn(thread, ref));
  // A cancel may have closed all that it waited for.
  if (answered.length > 0 || waits.length === 0 || now >= expiresAt || hasWork) {
    record(call, { type: 'wait-end', id });
    const byPerson = answered.some((wait) => wait.for === 'approval' || wait.for === 'client');
    call.link.scope.report(reason === 'step' ? { type: 'step.answered' } : { type: 'subagent.answered', byPerson });
    return;
  }
  if (!waitOf(recordAt(call))) {
    record(call, { type: 'wait', id, wait: { for: reason, since: now } });
    if (run.calls.size > 1) session.save();
  }
  sleep(call, expiresAt);
}

export function wait(call: LiveCall, reason: WaitReason): void {
  call.link.beginScope();
  if (reason === 'subagent' || reason === 'step') awaitInside(call, reason);
  else if (reason === 'event' || reason === 'timer') awaitTimed(call);
  else {
    if (recordAt(call).phase === 'active') beginWaiting(call, reason);
    const current = waitOf(recordAt(call));
    if (current?.for === 'approval') awaitApproval(call, current);
    else if (current?.for === 'client') awaitClient(call, current);
  }
}
