import type { Ending, OpenCall } from '../../../machines/domain.ts';
import type { Awaitable } from '../../base/awaitable.ts';
import { unexpected } from '../../base/errors.ts';
import { unfinishedIn } from '../../thread/body.ts';
import { textOf, textPart } from '../../thread/messages.ts';
import { openCallsOf, recordAt } from '../../thread/thread.ts';
import { abandonCall, stopTurn } from '../call/abandon.ts';
import { reportEnded } from '../call/end.ts';
import { reopenedCalls, reopenToCancel } from '../call/reopen.ts';
import { isUnattended } from '../call/unattended.ts';
import type { LiveRun } from '../live/live.ts';
import { capabilitiesOf } from './bind.ts';
import { leaveForNextRun } from './inherit.ts';
import { errorCodeOf, resultOf } from './result.ts';
import { closeExchanges } from './send.ts';
import { announcePause } from './step.ts';

/** The text that readers have seen of a reply that will not finish is kept, so that the model knows what it said. */
function keepPartialText(run: LiveRun): void {
  const { requests, tally, workspace } = run;
  const content = requests.exchanges.findLast(({ delta }) => delta)?.generation.content ?? [];
  const text = textOf(content).toWellFormed();
  if (text.trim() === '') return;
  tally.text = text;
  // A hook may be there to take something out of replies, and has not seen this one.
  const isUnseen = capabilitiesOf(run).some(({ wrapRequest }) => wrapRequest);
  if (!isUnseen && workspace.thread.size.fits(text))
    workspace.record({ type: 'reply', content: [textPart(text)], calls: [], finish: 'interrupted' });
}

export function abort(run: LiveRun, ending: Ending): void {
  run.tally.ending = ending;
  run.tally.stopWatching?.();
  keepPartialText(run);
  closeExchanges(run);
  run.resources.stop();
}

const whyStopped = ({ status, failure }: Ending): string =>
  status === 'cancelled' ? 'the Run was cancelled' : `the Run failed${failure ? ` (${failure})` : ''}`;

/** Ends the calls that the ending does not leave open. It gives those that must first be reopened to undo their steps. */
function closeCalls(run: LiveRun, ending: Ending): OpenCall[] {
  const { session, thread, transcript } = run.workspace;
  const { limits } = run.setup;
  const isCancel = ending.status === 'cancelled' && !run.parent;
  if (isCancel) reopenToCancel(session);
  const open = openCallsOf(transcript);
  const closed = open.filter((ref) => ending.leaves === 'closed' || !thread.below(recordAt(ref).id));
  for (const ref of closed) abandonCall(session, ref, whyStopped(ending), limits);
  reportEnded(run, closed);
  // The Run above a sub-agent may not wait for it, so that one does the undoing.
  const undos = run.parent || ending.leaves !== 'closed' ? [] : reopenedCalls(run, 'undos');
  if (isCancel && !thread.isCancelling && (undos.length > 0 || unfinishedIn(thread).length > 0))
    session.record({ type: 'cancel' });
  if (closed.length === open.length && undos.length === 0) stopTurn(session, transcript, whyStopped(ending), limits);
  return undos;
}

export function conclude(run: LiveRun, ending: Ending): void {
  const { session } = run.workspace;
  const { status, leaves } = ending;
  const scope = run.link.beginScope();
  const work = (): Awaitable<void> => {
    const calls = leaves === 'open' ? [] : closeCalls(run, ending);
    if (calls.length > 0) return scope.report({ type: 'calls.reopened', calls });
    if (run.parent) return;
    const code = errorCodeOf(ending);
    session.record({ type: 'run-end', status, ...(code && { code }), ...(isUnattended(run) && { unattended: true }) });
    return session.end((run.setup.onlyCompacts && run.intake.foundStatus) || status);
  };
  scope.run(
    work,
    () => {
      if (status === 'suspended') announcePause(run);
      scope.report({ type: 'concluded' });
    },
    (error) => scope.report({ type: 'concluded', error: unexpected(error) }),
  );
}

export function close(run: LiveRun, ending: Ending): void {
  const scope = run.link.beginScope();
  const result = resultOf(run, ending);
  run.tally.ending = ending;
  run.tally.result = result;
  leaveForNextRun(run);
  // A step whose own effect has ended the Run has yet to stop, and removes itself then.
  for (const [id, { step }] of run.calls) if (!step) run.calls.delete(id);
  const closed = (): void => scope.report({ type: 'closed' });
  scope.run(() => run.resources.close({ type: 'finish', result }), closed, closed);
}
