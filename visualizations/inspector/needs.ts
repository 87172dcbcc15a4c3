// What a Thread needs from a person. The page and `runchart pending` both show exactly this.
import type { Answer } from '../../machines/domain.ts';
import type { ThreadStatus } from '../../src/store/contract.ts';
import type { Thread } from '../../src/thread/thread.ts';
import { lostIn, type Pending, pendingIn, type UnknownCall, unknownIn } from '../../src/thread/view.ts';

/** A call that needs a person: one that waits, or one whose outcome is unknown. */
export type Need = (Pending | (UnknownCall & { readonly kind: 'unknown' })) & {
  /** The answers that it can take now. An approval that has expired takes none. */
  readonly takes: readonly Answer['type'][];
  /** Whole sentences about why. */
  readonly why: readonly string[];
};

/** What a store's list knows of a Thread, which is enough to say how it stands. */
export interface Standing {
  readonly status: ThreadStatus;
  readonly pending: readonly Pending[];
  readonly unknownCount: number;
}

export type ThreadWord = Exclude<ThreadStatus, 'suspended'> | 'waiting' | 'expired' | 'unknown' | 'needs resume';

export const timeOf = (ms: number): string => `${new Date(ms).toISOString().slice(0, 19)}Z`;

export const hasExpired = ({ expiresAt = Infinity }: Pending, now: number): boolean => now >= expiresAt;

export function needOfPending(pending: Pending, now: number): Need {
  const { kind, reason, expiresAt } = pending;
  const why = reason ? [reason] : [];
  if (kind === 'client') return { ...pending, takes: ['resolve', 'reject'], why };
  if (expiresAt === undefined) return { ...pending, takes: ['approve', 'deny'], why };
  return hasExpired(pending, now)
    ? { ...pending, takes: [], why: [...why, `Its approval expired at ${timeOf(expiresAt)}. A resume denies it.`] }
    : { ...pending, takes: ['approve', 'deny'], why: [...why, `It can be approved until ${timeOf(expiresAt)}.`] };
}

const needOfUnknown = (call: UnknownCall, ...why: string[]): Need => ({
  ...call,
  kind: 'unknown',
  takes: ['resolve', 'reject'],
  why: [...why, `Its idempotency key is ${call.idempotencyKey}.`],
});

export const needsOf = (thread: Thread, status: ThreadStatus, now: number): Need[] => [
  ...(status === 'running' ? [] : lostIn(thread)).map((call) => needOfUnknown(call, 'Its Run died while it ran.')),
  ...pendingIn(thread).map((pending) => needOfPending(pending, now)),
  ...unknownIn(thread).map((call) => needOfUnknown(call)),
];

/** The one word for a Thread: what a person would most want to know of it. */
export function wordOf({ status, pending, unknownCount }: Standing, now: number): ThreadWord {
  if (status === 'crashed') return status;
  if (pending.some((each) => !hasExpired(each, now))) return 'waiting';
  if (status === 'running') return status;
  if (pending.length > 0) return 'expired';
  if (unknownCount > 0) return 'unknown';
  return status === 'suspended' ? 'needs resume' : status;
}

/** Why a Thread that has work left does not go on, where its calls do not say so. */
export function noticeOf(status: ThreadStatus, needs: readonly Need[]): string | undefined {
  const hasUnknown = needs.some(({ kind }) => kind === 'unknown');
  if (status === 'crashed') {
    return hasUnknown
      ? 'Its Run died. Find out whether each unknown call took effect and settle it, and then resume the Thread.'
      : 'Its Run died. A resume goes on from what was saved.';
  }
  const waits = needs.some(({ kind, takes }) => kind !== 'unknown' && takes.length > 0);
  return status === 'suspended' && !waits
    ? 'Nothing waits for an answer, and the Thread has not finished. It goes on when it is resumed.'
    : undefined;
}
