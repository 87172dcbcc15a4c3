// What other processes send to a Thread that they cannot take waits in its inbox, for the Run that holds it or the next.
import type { Answer } from '../../../machines/domain.ts';
import { RunchartError, unexpected } from '../../base/errors.ts';
import type { ThreadStatus } from '../../store/contract.ts';
import { entriesIn, inboxIn, type Mail, newsAfter } from '../../store/layout.ts';
import { LeaseSession } from '../../store/lease.ts';
import { readRange } from '../../store/read.ts';
import { conflict } from '../../store/session.ts';
import type { Store } from '../../store/store.ts';
import type { JournalEntry } from '../../thread/facts.ts';
import type { SavedAnswer } from '../../thread/format.ts';
import { type CallRef, recordAt, type Thread, waitOf } from '../../thread/thread.ts';
import { stopTurn } from '../call/abandon.ts';
import { recordLate } from '../call/late.ts';
import { offerReopened, reopenToCancel, stoppableIn } from '../call/reopen.ts';
import { goOnAfter } from '../call/wake.ts';
import type { LiveRun, RunBase } from '../live/live.ts';
import { callFor, recordAnswer } from './answers.ts';
import { recordSignal } from './signals.ts';

function answerOf(id: string, { type, by, args, value, content, reason }: SavedAnswer): Answer {
  const own = {
    approve: { args },
    deny: { reason },
    resolve: { value: content ?? value },
    reject: { message: reason },
  };
  return { type, id, ...(by !== undefined && { by }), ...own[type] } as Answer;
}

/** Records an answer, a signal or a late result. An answer whose call has moved on is dropped, and its sender finds that out. */
export function recordMail(run: RunBase, mail: Exclude<Mail, { type: 'cancel' }>): void {
  const { session, thread } = run.workspace;
  if (mail.type === 'late-result') recordLate(session, mail, run.setup);
  else if (mail.type === 'signal') {
    recordSignal(session, mail.signal);
    run.reporter.emit?.({ type: 'signal', name: mail.signal.name });
  } else {
    let ref: CallRef;
    try {
      ref = callFor(thread, { id: mail.id, type: mail.answer.type });
    } catch {
      return;
    }
    recordAnswer(run, { ref, saved: mail.answer });
    run.reporter.emit?.({ type: 'answer', answer: answerOf(mail.id, mail.answer) });
  }
}

/** One that has ended stays as it is, unless a body in it could still go on. */
export const isCancellable = (thread: Thread, status: ThreadStatus): boolean =>
  !['completed', 'failed', 'cancelled'].includes(status) || thread.openCalls().length + stoppableIn(thread).length > 0;

/** Closes what a Thread with no Run has open, as cancelling its Run would have. */
export function recordCancel({ workspace: { session, thread }, setup }: RunBase): void {
  reopenToCancel(session);
  stopTurn(session, thread.root, 'the Run was cancelled', setup.limits);
  session.record({ type: 'cancel' });
}

/** Has a Run that has just taken its Thread look for mail, and for answers that are written while it is paused. */
export function watchMail({ setup, workspace: { session }, tally, link }: LiveRun): void {
  if (!(session instanceof LeaseSession) || tally.ending) return;
  let seen: string | undefined;
  tally.stopWatching = setup.world.watch(setup.store as Store, setup.threadId, (glance) => {
    const isChanged = session.isResting && !session.knows(glance);
    // Whoever wrote is given one round to resume the Thread themselves.
    if (glance.hasMail ? session.knows(glance) || isChanged : isChanged && seen === glance.version)
      link.send({ type: 'mail' });
    seen = glance.version;
  });
}

/** What `agent.answer`, `agent.signal` and a late result write. A paused Run can go on from those. */
const FOLLOWED: readonly JournalEntry['type'][] = ['answer', 'vote', 'signal', 'settled', 'note', 'owned'];

function whyLost(thread: Thread, entries: readonly JournalEntry[]): RunchartError | undefined {
  if (entries.some((entry) => entry.type === 'cancel' || (entry.type === 'run-end' && entry.status === 'cancelled')))
    return new RunchartError('cancelled', 'The Run was cancelled.');
  const isOfStep = (entry: JournalEntry): boolean => entry.type === 'result' && thread.doubts?.has(entry.id) === true;
  return entries.every((entry) => FOLLOWED.includes(entry.type) || isOfStep(entry)) ? undefined : conflict(thread.id);
}

export async function takeMail(run: LiveRun): Promise<void> {
  const { setup, link, tally } = run;
  const session = run.workspace.session as LeaseSession;
  const { thread, seq } = session;
  const read = await readRange((setup.store as Store).backend, thread.id, newsAfter(seq)).catch(() => undefined);
  if (read === undefined || tally.ending) return;
  const isOwn = session.knows(read);
  if (!isOwn && !(session.isResting && session.seq === seq)) return;
  const entries = isOwn ? [] : entriesIn(read.parts, seq);
  const error = whyLost(thread, entries);
  if (error) return link.send({ type: 'thread.lost', error });
  if (!isOwn) session.follow(entries, read.version);
  for (const entry of entries)
    if (entry.type === 'answer') run.reporter.emit?.({ type: 'answer', answer: answerOf(entry.id, entry.answer) });

  const inbox = session.takeMail(inboxIn(read.parts)).map(([, mail]) => mail);
  if (inbox.length + entries.length === 0) return;
  const isCancel = inbox.some(({ type }) => type === 'cancel');
  try {
    const taken = session.take([], () => {
      session.record({ type: isCancel ? 'cancel' : 'resumed' });
      for (const mail of inbox) if (mail.type !== 'cancel') recordMail(run, mail);
    });
    if (isCancel) link.send({ type: 'cancel' });
    await taken;
  } catch (thrown) {
    return link.send({ type: session.isLost ? 'thread.lost' : 'fault', error: unexpected(thrown) });
  }
  offerReopened(run);
  for (const ref of thread.openCalls())
    if (waitOf(recordAt(ref))?.answer || thread.below(recordAt(ref).id)) goOnAfter(run, ref);
}
