// The effects of `dispatching` and `saving` that are the Run's own.
import { closeStep } from '../../thread/step.ts';
import { pendingIn } from '../../thread/view.ts';
import { abandonCall } from '../call/abandon.ts';
import { reportEnded } from '../call/end.ts';
import { offerReopened, reopenedCalls } from '../call/reopen.ts';
import { PROMPTED } from '../call/wording.ts';
import type { LiveCall, LiveRun } from '../live/live.ts';
import { allowanceOf } from './allowance.ts';

/** Moves the results of a step whose calls have all ended into history. */
export function endStep({ workspace, setup, reporter }: LiveRun): void {
  closeStep(workspace.session, workspace.transcript, setup.limits.stepResultBytes, {
    onLoop: (tool) =>
      reporter.warn(
        `The model keeps making the same call to '${tool}' and getting the same result. It has been told so.`,
      ),
    onSecondFinish: (tool) =>
      reporter.warn(`'${tool}' called ctx.finish() after another call of its step had. The first one counts.`),
  });
}

export const isCancelling = ({ parent, workspace }: LiveRun): boolean => !parent && workspace.thread.isCancelling;

export function save(run: LiveRun): void {
  const { session, transcript } = run.workspace;
  const scope = run.link.beginScope();
  const calls = reopenedCalls(run, 'ready');
  if (calls.length > 0) {
    scope.report({ type: 'calls.reopened', calls });
    return;
  }
  endStep(run);
  run.reporter.emit?.({ type: 'step-end', usage: run.tally.usageSince(transcript.turn.usage) });
  scope.run(
    () => session.save('running') ?? true,
    (isSaved) =>
      isSaved &&
      scope.report({
        type: 'saved',
        hasOutput: transcript.output !== undefined,
        isCancelling: isCancelling(run),
        left: allowanceOf(run),
      }),
  );
}

export function dropCall(run: LiveRun, id: string, byPrompt: boolean): void {
  const call = run.calls.get(id) as LiveCall;
  abandonCall(
    run.workspace.session,
    call,
    byPrompt ? PROMPTED : 'it was cancelled before it started',
    run.setup.limits,
  );
  reportEnded(run, [call]);
  offerReopened(run);
}

export function release(run: LiveRun): void {
  const scope = run.link.beginScope();
  scope.run(
    () => run.workspace.session.save('suspended'),
    (isSaved) => isSaved && scope.report({ type: 'released' }),
  );
}

export function announcePause({ reporter, workspace }: LiveRun): void {
  const { thread, transcript } = workspace;
  const pending = reporter.emit ? pendingIn(thread, transcript) : [];
  if (pending.length > 0)
    reporter.announcePause(`${thread.revision} ${pending.map(({ id }) => id)}`, { type: 'paused', pending });
}
