import type { Outcome } from '../../machines/domain.ts';
import type { BoundedResult, CallRecord, Turn } from './format.ts';
import { type AssistantMessage, isLocalCall, type ToolMessage, type ToolResultPart, textPart } from './messages.ts';
import { cut, cutText, fairShare, outputText, textResult } from './results.ts';
import type { Place, Thread } from './thread.ts';
import type { Transcript } from './transcript.ts';

export const notRun = (why: string, subagent?: Transcript): string =>
  subagent ? `The sub-agent was stopped: ${why}.${doneBy(subagent)}` : `The call was not run: ${why}.`;

export const mayHaveRun = (what = 'It was interrupted.', subagent?: Transcript): string =>
  `The outcome of this call is unknown. ${what} It may have taken effect. Do not assume that it failed, and check before you repeat it.${doneBy(subagent)}`;

const EARLY_OUTPUT =
  'This output was not accepted, because the same reply made other calls. Read their results, then give the output again.';

/** What a sub-agent did before it stopped, for a model that will never see its transcript. */
export function doneBy(subagent: Transcript | undefined): string {
  const done = subagent?.calls.filter(({ outcome }) => outcome === 'ok' || outcome === 'unknown') ?? [];
  if (done.length === 0) return '';
  const list = done.slice(-20).map(({ tool, outcome }) => `${tool} (${outcome})`);
  return ` By then the sub-agent had made ${done.length} calls, ending with: ${list.join(', ')}.`;
}

export function endCall(
  { transcript, index }: Place,
  outcome: Outcome,
  result: BoundedResult,
  more?: Partial<CallRecord>,
): void {
  const record = transcript.call(index);
  if (record.waiting || more) transcript.updateCall(index, { ...more, outcome, result, waiting: undefined });
  else transcript.setCall(index, Object.assign({}, record, { outcome, result }));
}

/** Ends a call that no actor is working on, and whatever its sub-agent left open. */
export function abandonCall(thread: Thread, place: Place, why: string): void {
  const record = place.transcript.call(place.index);
  const subagent = thread.subagent(record.id);
  if (subagent) abandonStep(thread, subagent, why);
  if (record.started || (subagent && !record.waiting)) {
    endCall(place, 'unknown', textResult('error-text', mayHaveRun(undefined, subagent)));
  } else endCall(place, 'cancelled', textResult('error-text', notRun(why, subagent)));
}

export function abandonStep(thread: Thread, transcript: Transcript, why: string, budget = Infinity): void {
  for (const index of transcript.openCalls()) abandonCall(thread, { transcript, index }, why);
  closeStep(transcript, budget);
}

function countFailures(turn: Turn, records: readonly CallRecord[]): Turn {
  const failing = records.filter((record) => record.correctable);
  if (failing.length === 0) return turn.failingSteps === 0 ? turn : { ...turn, failingSteps: 0, failingTools: [] };
  const before = new Map(turn.failingTools);
  const names = new Set(failing.map((record) => record.tool));
  return {
    ...turn,
    failingSteps: turn.failingSteps + 1,
    failingTools: [...names].map((name) => [name, (before.get(name) ?? 0) + 1]),
  };
}

export const resultPart = (
  { toolCallId, toolName }: { toolCallId: string; toolName: string },
  { output }: BoundedResult,
): ToolResultPart => ({ type: 'tool-result', toolCallId, toolName, output });

function editNote(record: CallRecord, toolCallId: string): string {
  const args = JSON.stringify(record.edit);
  const bytes = Buffer.byteLength(args);
  const shown = bytes > 8192 ? cutText(args, 8192, bytes) : args;
  return `[The approver edited the arguments of your call to ${record.tool} (${toolCallId}). They became: ${shown}]`;
}

/** Once every call of the open step has ended: moves their results into one message, in call order. */
export function closeStep(transcript: Transcript, budget: number): void {
  if (!transcript.hasOpenStep) return;
  const { openFrom } = transcript;
  const records = transcript.calls.slice(openFrom);
  const share = fairShare(
    records.map((record) => (record.result as BoundedResult).bytes),
    budget,
  );
  const reply = transcript.messages[(records[0] as CallRecord).message] as AssistantMessage;
  const content: ToolMessage['content'][number][] = [];

  let next = 0;
  for (let index = 0; index < reply.content.length; index++) {
    const part = reply.content[index];
    if (part?.type !== 'tool-call') continue;
    const record = records[next];
    if (record?.part !== index) {
      if (isLocalCall(part)) content.push(resultPart(part, textResult('error-text', EARLY_OUTPUT)));
      continue;
    }
    const { result, correctable: _, ...kept } = record;
    const bounded = cut(result as BoundedResult, share);
    if (record.approvalId === undefined) content.push(resultPart(part, bounded));
    else {
      const approved = record.outcome === 'ok';
      const reason = approved ? undefined : { reason: outputText(bounded.output) };
      content.push({ type: 'tool-approval-response', approvalId: record.approvalId, approved, ...reason });
    }
    if (record.edit) transcript.post([textPart(editNote(record, part.toolCallId))]);
    transcript.setCall(openFrom + next++, kept);
  }

  transcript.addMessage({ role: 'tool', content });
  transcript.updateHead({ openFrom: transcript.calls.length, turn: countFailures(transcript.turn, records) });
}
