import type { Status } from '../../machines/domain.ts';
import { canGoOn, isAskedAgain, unfinishedIn } from './body.ts';
import type { OwnWait } from './format.ts';
import { type CallRef, ownWaitOf, pathTo, recordAt, type Thread, waitOf } from './thread.ts';

export const expiryOf = (wait: OwnWait): number => (wait.for === 'client' ? undefined : wait.expiresAt) ?? Infinity;

const isUnanswered = (ref: CallRef): boolean => {
  const wait = ownWaitOf(recordAt(ref));
  return wait !== undefined && !wait.answer;
};

/** No Run can get to a call while one above it waits for a person, or to a step while its body asks an earlier question again. */
function reachable(open: readonly CallRef[]): CallRef[] {
  const asking = open.filter((ref) => isAskedAgain(recordAt(ref)));
  return open.filter(
    (ref) =>
      !pathTo(ref).slice(0, -1).some(isUnanswered) &&
      (asking.includes(ref) || !asking.some(({ transcript }) => transcript === ref.transcript)),
  );
}

/** When a Run could go on with a Thread that none holds: 0 if it could now, and `Infinity` if only an answer will do. */
export function dueAtOf(thread: Thread, status: Status): number {
  if (unfinishedIn(thread).some((ref) => canGoOn(thread, ref))) return 0;
  const open = reachable(thread.openCalls()).map(recordAt);
  // A cancel may have closed all that a sub-agent waited for, and a Run that was suspended may have left a body at work.
  const canStart = open.some((record) => {
    const below = thread.below(record.id);
    return below && !ownWaitOf(record) && (!waitOf(record) || thread.openCalls(below).length === 0);
  });
  const waits = open.flatMap((record) => ownWaitOf(record) ?? []);
  if (status === 'suspended' && (waits.length === 0 || canStart)) return 0;
  return waits.reduce((first, wait) => Math.min(first, wait.answer ? 0 : expiryOf(wait)), Infinity);
}
