// What the model is told about a call that did not end well.
import type { Transcript } from '../../thread/thread.ts';

export const EXPIRED = 'its approval expired';
export const PROMPTED = 'the user sent a new message instead of answering';

const MAX_REASON_LENGTH = 8192;

export const shortReason = (reason: string): string => reason.slice(0, MAX_REASON_LENGTH).toWellFormed();

/** What a sub-agent did before it stopped, for a model that will never see its transcript. */
export function doneBy(subagent: Transcript | undefined): string {
  const done = subagent?.calls.filter(({ outcome }) => outcome === 'ok' || outcome === 'unknown') ?? [];
  if (done.length === 0) return '';
  const list = done.slice(-20).map(({ tool, outcome }) => `${tool} (${outcome})`);
  return ` By then the sub-agent had made ${done.length} calls, ending with: ${list.join(', ')}.`;
}

export const notRun = (why: string, subagent?: Transcript): string =>
  subagent ? `The sub-agent was stopped: ${why}.${doneBy(subagent)}` : `The call was not run: ${why}.`;

export const mayHaveRun = (what = 'It was interrupted.', subagent?: Transcript): string =>
  `The outcome of this call is unknown. ${what} It may have taken effect. Do not assume that it failed, and check before you repeat it.${doneBy(subagent)}`;

export const deniedText = (by: string, reason: string | undefined): string =>
  `${notRun(`it was denied${by}`)}${reason ? ` The reason: ${reason}` : ''}`;
