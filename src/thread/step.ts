import type { Fact, TranscriptFact } from './facts.ts';
import type { CallRecord, EndedCall, StepResult } from './format.ts';
import { isLoop, withLoopNote } from './loops.ts';
import { isLocalCall, type Message, type ToolOutput } from './messages.ts';
import { cut, cutText, fairShare, textResult } from './results.ts';
import { hasOpenStep, recordAt, type Thread, type Transcript } from './thread.ts';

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

/** What a Run that goes on should know about the step that it closes. */
export interface StepListener {
  onLoop(tool: string): void;
  /** The output that this tool gave to `ctx.finish` is not used, since an earlier call gave one too. */
  onSecondFinish(tool: string): void;
}

/**
 * Once every call of the open step has ended: records its end, with the results cut to fit `budget` together. With no
 * listener the turn is being stopped, and so what a tool gave to `ctx.finish` does not count.
 */
export function closeStep(recorder: Recorder, transcript: Transcript, budget: number, listener?: StepListener): void {
  if (!hasOpenStep(transcript)) return;
  const { openFrom } = transcript;
  const records = transcript.calls.slice(openFrom) as (EndedCall & { result: StepResult })[];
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
    const { result, tool } = record;
    let { output } = cut(result, share);
    if (listener && isLoop(transcript, openFrom + next)) {
      output = withLoopNote(result, share);
      listener.onLoop(tool);
    }
    if (output !== result.output) outputs.push([part.toolCallId, output]);
    if (result.finish && finish) listener?.onSecondFinish(tool);
    if (listener) finish ??= result.finish;
    if (record.edit) recordIn(recorder, transcript, { type: 'note', text: editNote(record, part.toolCallId) });
    next++;
  }
  const cuts = outputs.length > 0 && { outputs: Object.fromEntries(outputs) };
  recordIn(recorder, transcript, Object.assign({ type: 'step-end' } as const, cuts, finish && { finish }));
}
