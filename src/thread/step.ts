import { isSameJson } from '../base/json.ts';
import type { Fact, TranscriptFact } from './facts.ts';
import type { CallRecord, EndedCall, StepResult } from './format.ts';
import { isLocalCall, type Message, type ToolOutput } from './messages.ts';
import { cut, cutText, fairShare, textResult } from './results.ts';
import { argsAt, type CallRef, hasOpenStep, partOf, recordAt, type Thread, type Transcript } from './thread.ts';
import { outputAt } from './view.ts';

/** Something that facts can be added to. */
export interface Recorder {
  readonly thread: Thread;
  record(fact: Fact): void;
}

/** Records a fact of one transcript, under the sub-agent's call if it is a sub-agent's. */
export function recordIn(recorder: Recorder, { parent }: Transcript, fact: TranscriptFact): void {
  recorder.record(parent ? { ...fact, in: recordAt(parent).id } : fact);
}

const EARLY_OUTPUT = textResult(
  'error-text',
  'This output was not accepted, because the same reply made other calls. Read their results, then give the output again.',
).output;

function editNote(record: CallRecord, toolCallId: string): string {
  const args = JSON.stringify(record.edit);
  const bytes = Buffer.byteLength(args);
  const shown = bytes > 8192 ? cutText(args, 8192, bytes) : args;
  return `[The approver edited the arguments of your call to ${record.tool} (${toolCallId}). They became: ${shown}]`;
}

/**
 * Once every call of the open step has ended: records its end, with the results cut to fit `budget` together. With
 * `mayFinish`, the first output that a tool gave to `ctx.finish` becomes the turn's.
 */
export function closeStep(recorder: Recorder, transcript: Transcript, budget: number, mayFinish = false): void {
  if (!hasOpenStep(transcript)) return;
  const records = transcript.calls.slice(transcript.openFrom) as (EndedCall & { result: StepResult })[];
  const share = fairShare(
    records.map(({ result }) => result.bytes),
    budget,
  );
  const outputs: [toolCallId: string, ToolOutput][] = [];
  let finish: StepResult['finish'];
  let next = 0;
  const parts = (transcript.messages.at(-1) as Message).content;
  for (let at = 0; at < parts.length; at++) {
    const part = parts[at];
    if (part?.type !== 'tool-call') continue;
    const record = records[next];
    if (record?.part !== at) {
      if (isLocalCall(part)) outputs.push([part.toolCallId, EARLY_OUTPUT]);
      continue;
    }
    next++;
    if (mayFinish) finish ??= record.result.finish;
    if (record.result.bytes > share) outputs.push([part.toolCallId, cut(record.result, share).output]);
    if (record.edit) recordIn(recorder, transcript, { type: 'note', text: editNote(record, part.toolCallId) });
  }
  const fact = { type: 'step-end' } as const;
  recordIn(
    recorder,
    transcript,
    Object.assign(fact, outputs.length > 0 && { outputs: Object.fromEntries(outputs) }, finish && { finish }),
  );
}

/** How many equal calls in a row, with equal results, the model is told of. */
const LOOP_LENGTH = 4;

const isRerun = (a: CallRef, b: CallRef): boolean =>
  recordAt(a).tool === recordAt(b).tool && isSameJson(argsAt(a), argsAt(b)) && isSameJson(outputAt(a), outputAt(b));

/**
 * The calls of the step that has just closed which are the fourth of their kind in a row: one after the other, or at
 * the same place in each of four steps. Only this turn counts, since a new prompt may well ask for the same again.
 */
export function loopsIn(transcript: Transcript, stepFrom: number): CallRecord[] {
  const { calls, turn } = transcript;
  const first = Math.max(0, calls.length - turn.usage.toolCalls);
  const streak = (index: number, stride: number): number => {
    let length = 1;
    for (let before = index - stride; before >= first && length <= LOOP_LENGTH; before -= stride, length++) {
      if (!isRerun({ transcript, index }, { transcript, index: before })) break;
    }
    return length;
  };
  const found: CallRecord[] = [];
  const stepLength = calls.length - stepFrom;
  for (let index = Math.max(stepFrom, first + LOOP_LENGTH - 1); index < calls.length; index++) {
    const inARow = streak(index, 1);
    const isFourth =
      inARow > 1 || stepLength === 1 ? inARow === LOOP_LENGTH : streak(index, stepLength) === LOOP_LENGTH;
    if (isFourth) found.push(calls[index] as CallRecord);
  }
  return found;
}

export const loopNote = (transcript: Transcript, record: CallRecord): string =>
  `[You have now made the same call to ${record.tool} (${partOf(transcript, record).toolCallId}) ${LOOP_LENGTH} times in a row, with the same result. Do not repeat it: do something else, or give your answer.]`;
