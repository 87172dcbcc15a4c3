// Sending to a Thread that a Run holds. Mail is safe once it is posted: if that Run does not take it, the next writer does.
import { hash } from 'node:crypto';
import { RunchartError } from '../base/errors.ts';
import { isSameJson } from '../base/json.ts';
import type { Signal } from '../thread/format.ts';
import type { ThreadRow } from './contract.ts';
import { entriesIn, type Inbox, inboxIn, inStore, MAIL, type Mail, newsAfter } from './layout.ts';
import { type Found, readRange } from './read.ts';
import type { Store } from './store.ts';
import { LOOK_MS, watchOf } from './watch.ts';

type MailedAnswer = Extract<Mail, { type: 'answer' }>;

/** How long a sender waits to hear what became of its mail. A Run that is alive takes it well within this. */
const PATIENCE_MS = 6 * LOOK_MS;
const POLL_MS = 25;

async function post({ backend }: Store, { threadId, version }: ThreadRow, inbox: Inbox): Promise<void> {
  for (const [key, mail] of inbox)
    await inStore(`write to Thread '${threadId}'`, () => backend.post(threadId, [key, JSON.stringify(mail)]));
  // A Run in this process need not wait for its next look.
  watchOf(backend).tell({ threadId, version, hasMail: true });
}

/** Reads what is new in a Thread until that satisfies `isDone`, no Run holds it, or patience runs out. */
async function newsUntil({ backend }: Store, { row, position }: Found, isDone: (inbox: Inbox) => boolean) {
  for (let waited = 0; ; waited += POLL_MS) {
    const read = await readRange(backend, row.threadId, newsAfter(position?.seq ?? 0));
    const inbox = inboxIn(read?.parts ?? []);
    if (read?.status !== 'running' || isDone(inbox) || waited >= PATIENCE_MS)
      return { status: read?.status, inbox, entries: entriesIn(read?.parts ?? [], position?.seq ?? 0) };
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}

/** One wait has one key, so the store keeps only the first answer to it. Each person has a key for a vote. */
function keyOf(found: Found, { id, answer }: MailedAnswer): string {
  const ref = found.thread.find(id);
  const record = ref?.transcript.calls[ref.index];
  const isVote = record?.phase === 'waiting' && 'quorums' in record.waiting;
  return `${MAIL}answer-${id}${isVote ? `-${hash('sha1', `${answer.type} ${answer.by}`)}` : ''}`;
}

/** Posts answers, and throws if the Run turns out to have had another answer first, or to have closed the call. */
export async function postAnswers(store: Store, found: Found, answers: readonly MailedAnswer[]): Promise<void> {
  const sent = answers.map((mail) => [keyOf(found, mail), mail] as const);
  await post(store, found.row, sent);
  const isThere = (inbox: Inbox, [key, mail]: (typeof sent)[number]) =>
    inbox.some((each) => isSameJson(each, [key, mail]));
  const { inbox, entries } = await newsUntil(store, found, (left) => !sent.some((each) => isThere(left, each)));
  const given = entries.flatMap((entry) => ('answer' in entry && entry.answer) || []);
  const lost = sent.find((each) => {
    const { type, by, at } = each[1].answer;
    const hadVoted =
      each[0] !== `${MAIL}answer-${each[1].id}` &&
      !entries.some((entry) => entry.type === 'answer' || entry.type === 'result');
    return (
      !isThere(inbox, each) &&
      !hadVoted &&
      !given.some((other) => other.type === type && other.by === by && other.at === at)
    );
  });
  if (lost === undefined) return;
  throw new RunchartError(
    'unknown_call',
    `The call ${lost[1].id} was answered or closed by someone else first, so this answer to it was not used. Read the Thread's pending calls again.`,
  );
}

let signals = 0;

/** The keys sort by time, and within a process by order. */
export function postSignal(store: Store, { row }: Found, signal: Signal, id: string): Promise<void> {
  const key = `${MAIL}signal-${String(signal.at).padStart(15, '0')}-${String(++signals).padStart(12, '0')}-${id}`;
  return post(store, row, [[key, { type: 'signal', signal }]]);
}

/** Says whether the Run let go of the Thread without having taken the cancel. */
export async function postCancel(store: Store, found: Found): Promise<boolean> {
  const key = `${MAIL}cancel`;
  await post(store, found.row, [[key, { type: 'cancel' }]]);
  const { status, inbox } = await newsUntil(store, found, () => false);
  return status !== 'running' && inbox.some(([each]) => each === key);
}
