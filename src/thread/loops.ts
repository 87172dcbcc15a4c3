import { isSameJson } from '../base/json.ts';
import type { BoundedResult } from './format.ts';
import { type ToolOutput, textPart } from './messages.ts';
import { cut, outputText } from './results.ts';
import { argsAt, type CallRef, recordAt, type Transcript } from './thread.ts';
import { outputAt } from './view.ts';

/** How many equal calls in a row, with equal results, the model is told of. */
const LOOP_LENGTH = 4;

const NOTE = `[You have now made this same call ${LOOP_LENGTH} times in a row, with the same result. Do not repeat it: do something else, or give your answer.]`;

const isRerun = (a: CallRef, b: CallRef): boolean =>
  recordAt(a).tool === recordAt(b).tool && isSameJson(argsAt(a), argsAt(b)) && isSameJson(outputAt(a), outputAt(b));

/**
 * Whether a call of the open step, which has ended, is the fourth of its kind in a row: one after the other, or at the
 * same place in each of four steps. A prompt starts the count afresh, since it may well ask for the same again.
 */
export function isLoop(transcript: Transcript, index: number): boolean {
  const { calls, messages, turn, openFrom } = transcript;
  const first = Math.max(0, calls.length - turn.usage.toolCalls);
  if (index - first < LOOP_LENGTH - 1) return false;
  const streak = (stride: number): number => {
    let length = 1;
    for (let before = index - stride; before >= first && length <= LOOP_LENGTH; before -= stride, length++) {
      if (!isRerun({ transcript, index }, { transcript, index: before })) break;
      if (messages.slice(calls[before]?.message).some(({ role }) => role === 'user')) break;
    }
    return length;
  };
  const inARow = streak(1);
  const stepLength = calls.length - openFrom;
  return (inARow > 1 || stepLength === 1 ? inARow : streak(stepLength)) === LOOP_LENGTH;
}

/** The note goes inside the result, where every provider takes it. That also starts the count afresh. */
export function withLoopNote(result: BoundedResult, maxBytes: number): ToolOutput {
  const { output } = cut(result, maxBytes - NOTE.length - 1);
  if (output.type === 'content') return { ...output, value: [...output.value, textPart(NOTE)] };
  return { type: output.type.startsWith('error') ? 'error-text' : 'text', value: `${outputText(output)}\n${NOTE}` };
}
