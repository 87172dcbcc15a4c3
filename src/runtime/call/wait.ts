import type { WaitReason } from '../../../machines/domain.ts';
import { asJson, copyJson, copyPlain, isObject, isSameJson } from '../../base/json.ts';
import { ToolContent } from '../../define/content.ts';
import { sealedId, waitContent } from '../../thread/call-id.ts';
import type { ApprovalWait, ClientWait, SavedAnswer, Shown } from '../../thread/format.ts';
import { argsAt, type CallRef, partOf, recordAt, waitOf } from '../../thread/thread.ts';
import { pendingAt } from '../../thread/view.ts';
import type { Checked, LiveCall, RunBase } from '../live/live.ts';
import { deadlineOf } from './approval.ts';
import { takeValue } from './fit-result.ts';
import { record } from './open-call.ts';
import { recordIntent } from './start.ts';
import { deniedText, EXPIRED, notRun } from './wording.ts';

/** A call that waits again does so under a new id, so that no answer to the first wait can be taken for the second. */
export const newWaitId = ({ setup }: RunBase, ref: CallRef, shown: Shown): string =>
  sealedId(setup.world.newId('wait'), setup.threadId, recordAt(ref), waitContent(recordAt(ref), shown));

function shownOf(call: LiveCall, reason: 'approval' | 'client'): Shown {
  const { resources, objections } = call.checked as Checked;
  const args = asJson(call.args);
  const differs = isObject(args) && !isSameJson(args, partOf(call.transcript, recordAt(call)).input);
  return {
    ...(differs && call.run.workspace.thread.size.fits(args) && { args: copyPlain(args, false) }),
    ...(call.entry?.effects && { resources }),
    objections: reason === 'approval' ? objections : [],
  };
}

function beginWaiting(call: LiveCall, reason: 'approval' | 'client'): void {
  const { run, id } = call;
  const { limits, world } = run.setup;
  const since = world.clock.now();
  const wait: ApprovalWait | ClientWait = { for: reason, since, shown: shownOf(call, reason) };
  if (reason === 'client') recordIntent(call);
  else {
    const expiresAt = since + limits.approvalTtlMs;
    Object.assign(
      wait,
      recordAt(call).answers && { id: newWaitId(run, call, wait.shown) },
      call.checked?.reason !== undefined && { reason: call.checked.reason },
      expiresAt !== Infinity && { expiresAt },
      run.workspace.bindings.policy && !call.entry?.traits.isSubagent && { underPolicy: true },
    );
  }
  record(call, { type: 'wait', id, wait });
  // Saved now, so that a crash while other calls run does not lose what a person or a client has been shown.
  if (run.calls.size > 1) run.workspace.session.save();
}

function sleep(call: LiveCall, expiresAt: number): void {
  const { reporter, setup } = call.run;
  const pending = reporter.emit && pendingAt(call);
  if (pending) reporter.emit?.({ type: 'call-waiting', pending });
  call.link.scope.report({ type: 'unanswered', expiresInMs: expiresAt - setup.world.clock.now() });
}

function awaitApproval(call: LiveCall, wait: ApprovalWait): void {
  const { answer } = wait;
  const { scope } = call.link;
  const { limits, world } = call.run.setup;
  if (answer?.type === 'approve') {
    record(call, { type: 'wait-end', id: call.id });
    scope.report({ type: 'approved' });
  } else if (answer || world.clock.now() >= deadlineOf(wait, limits)) {
    const text = answer && answer.reason !== EXPIRED ? deniedText(' by a person', answer.reason) : notRun(EXPIRED);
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

function awaitSubagent(call: LiveCall): void {
  const { id, run } = call;
  const { thread } = run.workspace;
  const now = run.setup.world.clock.now();
  const waits = thread
    .openCalls(thread.subagent(id))
    .flatMap((ref) => waitOf(recordAt(ref)) ?? [])
    .filter((wait) => wait.for !== 'subagent');
  const expiresAt = Math.min(...waits.map((wait) => deadlineOf(wait, run.setup.limits)));
  const byPerson = waits.some(({ answer }) => answer);
  // A cancel may have closed all that it waited for.
  if (byPerson || waits.length === 0 || now >= expiresAt) {
    record(call, { type: 'wait-end', id });
    call.link.scope.report({ type: 'subagent.answered', byPerson });
    return;
  }
  if (!waitOf(recordAt(call))) record(call, { type: 'wait', id, wait: { for: 'subagent', since: now } });
  sleep(call, expiresAt);
}

export function wait(call: LiveCall, reason: WaitReason): void {
  call.link.beginScope();
  if (reason !== 'subagent' && recordAt(call).phase === 'active') beginWaiting(call, reason);
  const current = waitOf(recordAt(call));
  if (reason === 'subagent') awaitSubagent(call);
  else if (current?.for === 'approval') awaitApproval(call, current);
  else if (current?.for === 'client') awaitClient(call, current);
}
