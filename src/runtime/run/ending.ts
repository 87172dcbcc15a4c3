import type { Ending } from '../../../machines/domain.ts';
import { unexpected } from '../../base/errors.ts';
import { textOf, textPart } from '../../thread/messages.ts';
import { openCallsOf, recordAt } from '../../thread/thread.ts';
import { abandonCall, stopTurn } from '../call/abandon.ts';
import { reportEnded } from '../call/end.ts';
import type { LiveRun } from '../live/live.ts';
import { capabilitiesOf } from './bind.ts';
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
  keepPartialText(run);
  closeExchanges(run);
  run.resources.stop();
}

const whyStopped = ({ status, failure }: Ending): string =>
  status === 'cancelled' ? 'the Run was cancelled' : `the Run failed${failure ? ` (${failure})` : ''}`;

function closeCalls(run: LiveRun, ending: Ending): void {
  const { session, thread, transcript } = run.workspace;
  const { limits } = run.setup;
  const open = openCallsOf(transcript);
  const closed = open.filter((ref) => ending.leaves === 'closed' || !thread.subagent(recordAt(ref).id));
  for (const ref of closed) abandonCall(session, ref, whyStopped(ending), limits);
  reportEnded(run, closed);
  if (closed.length === open.length) stopTurn(session, transcript, whyStopped(ending), limits);
}

export function conclude(run: LiveRun, ending: Ending): void {
  const { session } = run.workspace;
  const { status, leaves } = ending;
  const scope = run.link.beginScope();
  const work = () => {
    if (leaves !== 'open') closeCalls(run, ending);
    if (run.parent) return;
    const code = errorCodeOf(ending);
    session.record(code ? { type: 'run-end', status, code } : { type: 'run-end', status });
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
  run.calls.clear();
  const closed = (): void => scope.report({ type: 'closed' });
  scope.run(() => run.resources.close({ type: 'finish', result }), closed, closed);
}
