// Anyone who held a state's JSON could have written an approval into it. So only a store is believed about approvals,
// and the memory of the process that took them.
import { canonical, type Json } from '../base/json.ts';
import type { AnswerRecord, ApprovalWait, CallRecord, ThreadState } from './format.ts';
import { waitOf } from './thread.ts';

/** Whether this process has itself recorded what the text says. */
export type Vouches = (text: string) => boolean;

export const approvalText = ({ id, edit, approval }: CallRecord): string => canonical([id, edit, approval] as Json);

export const voteText = (waitId: string, vote: AnswerRecord): string => canonical([waitId, { ...vote }]);

/** The wait with no approval, apart from the votes that are vouched for. */
function unapproved(id: string, { answer, votes, ...wait }: ApprovalWait, vouches: Vouches): ApprovalWait {
  const kept = votes?.filter((vote) => vouches(voteText(wait.id ?? id, vote))) ?? [];
  return { ...wait, ...(answer?.type === 'deny' && { answer }), ...(kept.length > 0 && { votes: kept }) };
}

/** Takes out whatever would let a call run without a fresh answer. */
function stripped(call: CallRecord, vouches: Vouches): CallRecord {
  const wait = waitOf(call);
  if ((call.phase === 'ended' && !call.unfinished) || wait?.for === 'client') return call;
  const hasSteps = call.started?.idempotency === 'steps';
  if (hasSteps && call.approval && wait?.for !== 'approval' && vouches(approvalText(call))) return call;
  const { approval: _, edit, ...rest } = call;
  // A body must go on with the arguments that it began with. It is checked with them, and asks again.
  const kept = edit && (hasSteps || wait?.id !== undefined) ? { ...rest, edit } : rest;
  if (edit && call.started && !wait && !hasSteps)
    return { ...rest, edit, started: { ...call.started, idempotency: 'none' } };
  if (kept.phase !== 'waiting' || wait?.for !== 'approval') return kept;
  return { ...kept, waiting: unapproved(call.id, wait, vouches) };
}

/** A body does not go on from its saved approvals alone: unless it waits for one anyway, it asks the last one again. */
function strippedSteps(steps: readonly CallRecord[], vouches: Vouches): CallRecord[] {
  const isAsking = steps.some((step) => waitOf(step)?.for === 'approval');
  const unproved = steps.findLast(
    (each) => each.step?.kind === 'ask' && each.outcome === 'ok' && !vouches(approvalText(each)),
  );
  return steps.map((each) => {
    if (each !== unproved || isAsking) return stripped(each, vouches);
    const { id, tool, toolId, message, part, step, answers } = each;
    return { id, tool, toolId, message, part, step, ...(answers && { answers }), phase: 'active' };
  });
}

/** Changes a private copy of a state in place. */
export function withoutAuthority(state: ThreadState, vouches: Vouches): ThreadState {
  const bodies = state.bodies as Record<string, readonly CallRecord[]> | undefined;
  for (const transcript of [state, ...Object.values(state.subagents)]) {
    const calls = transcript.calls as CallRecord[];
    for (let index = 0; index < calls.length; index++) {
      const call = calls[index] as CallRecord;
      if (call.phase === 'ended' && !call.unfinished) continue;
      calls[index] = stripped(call, vouches);
      const steps = bodies && Object.hasOwn(bodies, call.id) && bodies[call.id];
      if (steps && !call.unwinding) bodies[call.id] = strippedSteps(steps, vouches);
    }
  }
  if (state.remembered === undefined) return state;
  const { remembered: _, ...rest } = state;
  return rest;
}
