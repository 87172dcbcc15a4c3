import type { Status } from '../../machines/domain.ts';
import { canGoOn, unfinishedIn } from './body.ts';
import type { OwnWait } from './format.ts';
import { ownWaitOf, recordAt, type Thread, waitOf } from './thread.ts';

export const expiryOf = (wait: OwnWait): number => (wait.for === 'client' ? undefined : wait.expiresAt) ?? Infinity;

/** When a Run could go on with a Thread that none holds: 0 if it could now, and `Infinity` if only an answer will do. */
export function dueAtOf(thread: Thread, status: Status): number {
  if (unfinishedIn(thread).some((ref) => canGoOn(thread, ref))) return 0;
  const open = thread.openCalls().map(recordAt);
  // A cancel may have closed all that a sub-agent waited for, and a Run that was suspended may have left a body at work.
  const canStart = open.some((record) => {
    const below = thread.below(record.id);
    return below && !ownWaitOf(record) && (!waitOf(record) || thread.openCalls(below).length === 0);
  });
  const waits = open.flatMap((record) => ownWaitOf(record) ?? []);
  if (status === 'suspended' && (waits.length === 0 || canStart)) return 0;
  return waits.reduce((first, wait) => Math.min(first, wait.answer ? 0 : expiryOf(wait)), Infinity);
}
