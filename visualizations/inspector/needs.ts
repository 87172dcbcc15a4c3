// What a Thread needs from a person. The page and `runchart pending` both show exactly this.
import type { Answer } from '../../machines/domain.ts';
import type { JsonObject } from '../../src/base/json.ts';
import type { ThreadStatus } from '../../src/store/contract.ts';
import { dueAtOf } from '../../src/thread/due.ts';
import type { Thread } from '../../src/thread/thread.ts';
import { lostIn, type Pending, pendingIn, type UnknownCall, unknownCallsIn, unknownIn } from '../../src/thread/view.ts';
import { counted } from '../wording.ts';

/** A call, or something inside one, that waits or whose outcome is unknown. */
export type Need = (Pending | (UnknownCall & { readonly kind: 'unknown' })) & {
  readonly word: WaitWord | 'unknown';
  /** It follows the name of the tool. */
  readonly headline: string;
  /** What it can be sent now. A timer, and whatever has expired, takes nothing. */
  readonly takes: readonly (Answer['type'] | 'signal')[];
  /** Whole sentences about why. */
  readonly why: readonly string[];
  /** For the page: the arguments as the schema takes them, where validation has changed them. An edit starts from these. */
  readonly written?: JsonObject;
};

/** What a store's list knows of a Thread, which is enough to say how it stands. */
export interface Standing {
  readonly status: ThreadStatus;
  readonly pending: readonly Pending[];
  readonly unknownCount: number;
  /** A Run could go on with it now. */
  readonly isDue: boolean;
}

/** A wait is `sleeping` if it is for a signal or a timer, and so not for a person. */
export type WaitWord = 'waiting' | 'sleeping' | 'expired' | 'due';

export type ThreadWord = Exclude<ThreadStatus, 'suspended'> | Exclude<WaitWord, 'due'> | 'unknown' | 'needs resume';

const LAST_DATE = 8.64e15;

export const timeOf = (ms: number): string => new Date(Math.min(ms, LAST_DATE)).toISOString().replace(/\.\d+/, '');

const names = (list: readonly string[], type: 'conjunction' | 'disjunction'): string =>
  new Intl.ListFormat('en', { type }).format(list);

export const standingIn = (thread: Thread, status: ThreadStatus, now: number): Standing => ({
  status,
  pending: pendingIn(thread),
  unknownCount: unknownCallsIn(thread).length,
  isDue: status === 'crashed' || (status !== 'running' && status !== 'stuck' && dueAtOf(thread, status) <= now),
});

export function wordOfWait({ kind, expiresAt = Infinity }: Pending, now: number): WaitWord {
  if (now >= expiresAt) return kind === 'timer' ? 'due' : 'expired';
  return kind === 'event' || kind === 'timer' ? 'sleeping' : 'waiting';
}

function aboutApproval(pending: Pending, isOver: boolean, until: string | undefined) {
  const { name, reason, needs = 1, approvers, approvedBy = [] } = pending;
  const soFar =
    approvedBy.length > 0 ? `Approved so far by ${names(approvedBy, 'conjunction')}.` : 'Nobody has approved yet.';
  const why = [
    reason,
    name !== undefined && `The tool has begun, and asks this at '${name}'.`,
    needs > 1 && `It needs ${counted(needs, 'approval')}. ${soFar}`,
    approvers && `Only ${names(approvers, 'disjunction')} may answer.`,
    until && (isOver ? `Its approval expired at ${until}. A resume denies it.` : `It can be approved until ${until}.`),
  ];
  return {
    headline: isOver ? 'was not approved in time' : 'waits for approval',
    takes: ['approve', 'deny'],
    why,
  } as const;
}

function aboutWait(pending: Pending, isOver: boolean) {
  const { kind, name, reason, expiresAt } = pending;
  const until = expiresAt === undefined ? undefined : timeOf(expiresAt);
  if (kind === 'approval') return aboutApproval(pending, isOver, until);
  if (kind === 'client')
    return { headline: 'waits for an answer', takes: ['resolve', 'reject'], why: [reason] } as const;
  if (kind === 'timer')
    return {
      headline: `waits for the timer '${name}'`,
      takes: [],
      why: [until && `It ${isOver ? 'was' : 'is'} due at ${until}.`],
    } as const;
  const why = [reason, until && `It ${isOver ? 'gave' : 'gives'} up at ${until}.`];
  return { headline: `waits for the signal '${name}'`, takes: ['signal'], why } as const;
}

export function needOfPending(pending: Pending, now: number): Need {
  const word = wordOfWait(pending, now);
  const isOver = word === 'expired' || word === 'due';
  const { headline, takes, why } = aboutWait(pending, isOver);
  return { ...pending, word, headline, takes: isOver ? [] : takes, why: why.flatMap((sentence) => sentence || []) };
}

const needOfUnknown = (call: UnknownCall, ...why: string[]): Need => ({
  ...call,
  kind: 'unknown',
  word: 'unknown',
  headline:
    call.step === undefined
      ? 'may or may not have taken effect'
      : `has a step, '${call.step}', that may or may not have taken effect`,
  takes: ['resolve', 'reject'],
  why: [...why, `Its idempotency key is ${call.idempotencyKey}.`],
});

export const needsOf = (thread: Thread, status: ThreadStatus, now: number): Need[] => [
  ...(status === 'running' ? [] : lostIn(thread)).map((call) => needOfUnknown(call, 'Its Run died while it ran.')),
  ...pendingIn(thread).map((pending) => needOfPending(pending, now)),
  ...unknownIn(thread).map((call) => needOfUnknown(call)),
];

/** The one word for a Thread: what a person would most want to know of it. */
export function wordOf({ status, pending, unknownCount, isDue }: Standing, now: number): ThreadWord {
  const waits = pending.map((each) => wordOfWait(each, now));
  if (status === 'crashed' || status === 'stuck') return status;
  if (waits.includes('waiting')) return 'waiting';
  if (status === 'running') return waits.includes('sleeping') ? 'sleeping' : status;
  if (waits.includes('expired')) return 'expired';
  if (unknownCount > 0) return 'unknown';
  if (isDue || waits.includes('due')) return 'needs resume';
  return waits.length > 0 ? 'sleeping' : status === 'suspended' ? 'needs resume' : status;
}

/** Why a Thread that has work left does not go on, where its calls do not say so. */
export function noticeOf(
  { status, isDue }: Pick<Standing, 'status' | 'isDue'>,
  needs: readonly Need[],
): string | undefined {
  const words = needs.map(({ word }) => word);
  if (status === 'crashed' || status === 'stuck') {
    const what = status === 'stuck' ? 'Its Runs kept dying, so the workers have given up on it.' : 'Its Run died.';
    return words.includes('unknown')
      ? `${what} Find out whether each unknown call took effect and settle it, and then resume the Thread.`
      : `${what} A resume goes on from what was saved.`;
  }
  if (words.includes('waiting') || words.includes('sleeping'))
    return isDue ? 'Part of the Thread can go on, and does when it is resumed.' : undefined;
  return isDue || status === 'suspended'
    ? 'Nothing waits for an answer, and the Thread has not finished. It goes on when it is resumed.'
    : undefined;
}
