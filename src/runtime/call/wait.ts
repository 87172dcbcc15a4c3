import { settle } from '../../base/awaitable.ts';
import { canonical, copyJson, isObject, type JsonObject } from '../../base/json.ts';
import { ToolContent } from '../../define/content.ts';
import type { Tool } from '../../define/tool.ts';
import type { SavedAnswer, Waiting } from '../../thread/format.ts';
import { notRun } from '../../thread/step.ts';
import { pendingAt, recordAt } from '../../thread/thread.ts';
import { answersWith, deadlineOf, EXPIRED } from '../run/answers.ts';
import { deniedText } from './authorize.ts';
import { takeValue } from './bound.ts';
import type { LiveCall } from './live-call.ts';
import { validatedJson } from './repeats.ts';

/**
 * The arguments to show in place of the model's, so that a person sees the defaults that will apply. Only if
 * validating is repeatable and leaves them unchanged, since an edit starts from what was shown and is validated again.
 */
async function shownArgs(call: LiveCall, tool: Tool): Promise<JsonObject | undefined> {
  const written = call.transcript.argsOf(call.record);
  const validated = await validatedJson(tool, written);
  if (!isObject(validated) || canonical(validated) === canonical(written)) return undefined;
  if (!call.run.thread.size.fits(validated)) return undefined;
  const again = await Promise.all([validatedJson(tool, written), validatedJson(tool, validated)]);
  return again.every((args) => canonical(args) === canonical(validated)) ? validated : undefined;
}

function unanswered(call: LiveCall, expiresAt = Infinity): void {
  const pending = call.run.emit && pendingAt(call);
  if (pending) call.run.emit?.({ type: 'call-waiting', pending });
  call.report({ type: 'unanswered', expiresInMs: expiresAt - call.run.world.clock.now() });
}

function beginWaiting(call: LiveCall, kind: 'approval' | 'client'): void {
  const { run, entry } = call;
  const begin = (shown?: JsonObject): void => {
    if (call.ended) return;
    const since = run.world.clock.now();
    const expiresAt = kind === 'approval' ? since + run.limits.approvalTtlMs : Infinity;
    const waiting: Waiting = {
      for: kind,
      since,
      ...(expiresAt !== Infinity && { expiresAt }),
      ...(shown && { shown }),
    };
    const underPolicy = (kind === 'approval' && entry?.effects && run.bindings.policy && true) || undefined;
    call.update({ waiting, verdict: call.verdict, underPolicy });
    unanswered(call, expiresAt);
  };
  settle(
    () => entry && shownArgs(call, entry.tool),
    begin,
    () => begin(),
  );
}

function consume(call: LiveCall, answer: SavedAnswer): void {
  const { record } = call;
  const approval = answer.type === 'approve' && { approved: true, edit: answer.args ?? record.edit };
  call.update({ waiting: undefined, answers: answersWith(record, answer), ...approval });
}

export function awaitApproval(call: LiveCall): void {
  const { waiting } = call.record;
  const answer = waiting?.answer;
  if (waiting === undefined) beginWaiting(call, 'approval');
  else if (answer?.type === 'approve') {
    consume(call, answer);
    call.report({ type: 'approved' });
  } else if (answer) {
    consume(call, answer);
    call.report(
      { type: 'denied' },
      { code: 'denied', text: answer.reason === EXPIRED ? notRun(EXPIRED) : deniedText(' by a person', answer.reason) },
    );
  } else if (call.run.world.clock.now() >= deadlineOf(waiting, call.run.limits)) {
    call.report({ type: 'denied' }, { code: 'denied', text: notRun(EXPIRED) });
  } else unanswered(call, deadlineOf(waiting, call.run.limits));
}

/** The value as the tool's `output` schema makes it. It was checked when the answer was accepted. */
async function clientValue(call: LiveCall, { value, content }: SavedAnswer): Promise<unknown> {
  if (content) return new ToolContent(content as ToolContent['parts'], undefined);
  const tool = call.entry?.tool;
  const args = await tool?.validate(copyJson(call.transcript.argsOf(call.record)));
  if (args && !args.issues) call.args = args.value;
  const result = await tool?.validateResult?.(copyJson(value), call.args);
  if (result?.issues) throw new Error('The answer does not fit the output schema.');
  return result ? result.value : value;
}

export function awaitClient(call: LiveCall): void {
  const { waiting } = call.record;
  const answer = waiting?.answer;
  if (waiting === undefined) beginWaiting(call, 'client');
  else if (answer === undefined) unanswered(call);
  else {
    const reject = (text: string, thrown?: unknown): void => {
      if (call.ended) return;
      consume(call, answer);
      call.report({ type: 'rejected' }, { code: 'tool_error', text, thrown });
    };
    const resolve = (value: unknown): void => {
      if (call.ended) return;
      consume(call, answer);
      call.report({ type: 'resolved', oversized: takeValue(call, value) });
    };
    if (answer.type === 'resolve')
      clientValue(call, answer).then(resolve, (thrown) => reject("The client's result was not valid.", thrown));
    else reject(answer.reason?.trim() || 'The client could not run the call.');
  }
}

export function awaitSubagent(call: LiveCall): void {
  const { thread, world } = call.run;
  const now = world.clock.now();
  const inside = thread.openPlaces(thread.subagent(call.id)).map(recordAt);
  const waits = inside.flatMap(({ waiting }) => (waiting && waiting.for !== 'subagent' ? waiting : []));
  const expiresAt = Math.min(...waits.map((waiting) => deadlineOf(waiting, call.run.limits)));
  const isAnswered = waits.some(({ answer }) => answer);
  call.answeredInside ||= isAnswered;
  // A cancel may have closed all that it waited for.
  if (isAnswered || waits.length === 0 || now >= expiresAt) {
    call.update({ waiting: undefined });
    call.report({ type: 'subagent.answered' });
    return;
  }
  if (!call.record.waiting) call.update({ waiting: { for: 'subagent', since: now } });
  unanswered(call, expiresAt);
}
