// Once the person for whom a turn runs has gone, no call that acts starts until a person says so.
import type { ApprovalWait } from '../../thread/format.ts';
import { type Checked, type LiveCall, type RunBase, rootOf } from '../live/live.ts';

const KEY = 'unattended';
const REASON = 'The conversation was stopped or left before this call began.';

/** A Run that cannot tell by itself, such as a worker's, goes by what the Thread says. */
export const isUnattended = ({ setup, workspace }: RunBase): boolean =>
  setup.options.unattended ? setup.options.unattended() === true : workspace.thread.isUnattended;

/** This comes last, so that it asks only about a call that would otherwise start. */
export function askIfUnattended({ entry, run }: LiveCall, checked: Checked): Checked {
  const acts = entry?.traits.acts && !entry.traits.isSubagent;
  if (checked.verdict.decision !== 'allow' || !acts || !isUnattended(rootOf(run))) return checked;
  const verdict = { decision: 'ask', by: 'unattended', reason: REASON } as const;
  return { ...checked, verdict, reason: REASON, objections: [...checked.objections, KEY], quorums: [] };
}

/** Such an approval says only that someone is there, which is nothing to remember. */
export const wasUnattended = ({ shown }: ApprovalWait): boolean => shown.objections.includes(KEY);
