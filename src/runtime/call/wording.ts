// What the model is told about a call that did not end well.
import { finishedWork, type StepRecord } from '../../thread/body.ts';
import type { CallRecord, EndedCall } from '../../thread/format.ts';
import { outputText } from '../../thread/results.ts';
import { isUnknown, type Transcript } from '../../thread/thread.ts';
import { labelOf } from '../../thread/view.ts';

export const EXPIRED = 'its approval expired';
export const PROMPTED = 'the user sent a new message instead of answering';

const MAX_REASON_LENGTH = 8192;

export const nameOf = ({ id, tool, step }: CallRecord): string =>
  step ? `The step '${labelOf(step)}' (${id}) of '${tool}'` : `The call ${id} to '${tool}'`;

const NOT_RUN = 'The call was not run';

export const shortReason = (reason: string): string => reason.slice(0, MAX_REASON_LENGTH).toWellFormed();

/** What a sub-agent did before it stopped, for a model that will never see its transcript. */
export function doneBy(subagent: Transcript | undefined): string {
  const done = subagent?.calls.filter(({ outcome }) => outcome === 'ok' || outcome === 'unknown') ?? [];
  if (done.length === 0) return '';
  const list = done.slice(-20).map(({ tool, outcome }) => `${tool} (${outcome})`);
  return ` By then the sub-agent had made ${done.length} calls, ending with: ${list.join(', ')}.`;
}

export const notRun = (why: string, subagent?: Transcript): string =>
  subagent ? `The sub-agent was stopped: ${why}.${doneBy(subagent)}` : `${NOT_RUN}: ${why}.`;

export const mayHaveRun = (what = 'It was interrupted.', subagent?: Transcript): string =>
  `The outcome of this call is unknown. ${what} It may have taken effect. Do not assume that it failed, and check before you repeat it.${doneBy(subagent)}`;

export const deniedText = (by: string, reason: string | undefined): string =>
  `${notRun(`it was denied${by}`)}${reason ? ` The reason: ${reason}` : ''}`;

function listed(heading: string, steps: readonly StepRecord[]): string {
  const names = steps.slice(-20).map(({ step }) => labelOf(step));
  return steps.length === 0
    ? ''
    : ` ${heading}: ${steps.length > 20 ? `${steps.length - 20} steps, then ` : ''}${names.join(', ')}.`;
}

/** Why a body did not end well, and what became of its steps. */
export function withAccount(text: string, steps: readonly StepRecord[]): string {
  const work = finishedWork(steps).filter(([{ started }]) => started?.idempotency !== 'read-only');
  const those = (holds: (undo: StepRecord | undefined) => boolean) =>
    work.filter(([, undo]) => holds(undo)).map(([each]) => each);
  const refused = steps.find(({ step, outcome }) => step.kind === 'undo' && outcome === 'failed') as
    | (StepRecord & EndedCall)
    | undefined;
  const account =
    listed(
      'Done, and not undone',
      those((undo) => !undo || (undo.outcome !== 'ok' && !isUnknown(undo))),
    ) +
    listed(
      'Done, and then undone',
      those((undo) => undo?.outcome === 'ok'),
    ) +
    listed('Unknown, and may have taken effect', steps.filter(isUnknown)) +
    (refused?.result
      ? ` The undo of '${refused.step.name}' failed: ${shortReason(outputText(refused.result.output))}`
      : '');
  return account ? text.replace(NOT_RUN, 'The call was stopped') + account : text;
}
