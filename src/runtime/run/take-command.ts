import type { Answer, Command, Prompt } from '../../../machines/domain.ts';
import { type Awaitable, andThen, isThenable } from '../../base/awaitable.ts';
import { asError, unexpected } from '../../base/errors.ts';
import { pathTo, recordAt, waitOf } from '../../thread/thread.ts';
import { pendingIn } from '../../thread/view.ts';
import { abandonCall } from '../call/abandon.ts';
import { giveUpWaits, reportEnded } from '../call/end.ts';
import { PROMPTED } from '../call/wording.ts';
import { runEnded } from '../live/commands.ts';
import { type LiveRun, liveCallIn } from '../live/live.ts';
import { closedByPrompt } from './admit.ts';
import { callFor, checkAnswers, recordAnswer } from './answers.ts';
import { readPrompt } from './input.ts';
import { callsPending, checkPrompt } from './prompts.ts';

function refuse({ reporter, commands }: LiveRun, command: Command, thrown: unknown): void {
  const error = asError(thrown, 'invalid_input', 'The command was refused');
  reporter.emit?.({ type: 'refused', error });
  commands.acknowledge(command, error);
}

/** Tells each live Run on the way to a call, from the innermost out, that the call no longer waits. */
function wake(run: LiveRun, path: readonly string[]): void {
  const id = path.find((each) => run.calls.has(each));
  if (id === undefined) return;
  const subagent = run.calls.get(id)?.subagent;
  if (subagent) wake(subagent, path);
  run.link.send({ type: 'call.ready', id });
}

async function takeAnswer(run: LiveRun, answer: Answer): Promise<void> {
  const { session, thread } = run.workspace;
  const accepted = await checkAnswers(run, [answer]);
  if (run.tally.ending) throw runEnded();
  // The call may have ended while the answer was being validated.
  const ref = callFor(thread, answer);
  try {
    await session.take([ref], () => {
      session.record({ type: 'resumed' });
      for (const each of accepted) recordAnswer(run, each);
    });
  } catch (thrown) {
    // First, or the answer would only be told that the Run has ended.
    refuse(run, answer, thrown);
    run.link.send({ type: session.isLost ? 'thread.lost' : 'fault', error: unexpected(thrown) });
    return;
  }
  run.reporter.emit?.({ type: 'answer', answer });
  run.commands.acknowledge(answer);
  wake(
    run,
    pathTo(ref).map((each) => recordAt(each).id),
  );
}

function takePrompt(run: LiveRun, command: Command, given: Prompt): Awaitable<void> {
  const { workspace, setup } = run;
  return andThen(checkPrompt(run, { given, content: readPrompt(given) }), (content) => {
    if (run.tally.ending) throw runEnded();
    if (setup.options.onPrompt === 'refuse' && pendingIn(workspace.thread).length > 0) throw callsPending();
    // Until the Run has taken up the calls that it found, they have no actors for the chart to cancel.
    const closed = run.calls.size === 0 ? closedByPrompt(workspace.thread.openCalls(workspace.transcript), []) : [];
    for (const ref of closed) {
      giveUpWaits(run, ref);
      abandonCall(workspace.session, ref, PROMPTED, setup.limits);
    }
    reportEnded(run, closed);
    workspace.record({ type: 'prompt', content, steers: true });
    run.reporter.emit?.({ type: 'prompt', content });
    workspace.session.save();
    run.commands.acknowledge(command);
    run.link.send({ type: 'prompt.taken' });
  });
}

export function takeCommand(run: LiveRun, command: Command): void {
  const handled = (): void => run.link.send({ type: 'command.handled' });
  const refused = (thrown: unknown): void => {
    refuse(run, command, thrown);
    handled();
  };
  run.commands.inTurn(() => {
    try {
      if (run.tally.ending) throw runEnded();
      const taken =
        command.type === 'steer' ? takePrompt(run, command, command.prompt) : takeAnswer(run, command as Answer);
      return isThenable(taken) ? taken.then(handled, refused) : handled();
    } catch (thrown) {
      return refused(thrown);
    }
  });
}

/** For an id that is not in the window: a sub-agent's call, a second wait, or a call that a stall has set aside. */
export function cancelInside(run: LiveRun, id: string): void {
  const { thread, session } = run.workspace;
  const live = liveCallIn(run, id);
  const ref = thread.open.get(id);
  if (live && (live.run !== run || live.id !== id)) live.run.link.send({ type: 'cancelCall', id: live.id });
  else if (ref?.transcript === run.workspace.transcript) {
    abandonCall(session, ref, 'it was cancelled', run.setup.limits);
    reportEnded(run, [ref]);
  } else if (ref?.transcript.parent && waitOf(recordAt(ref))) {
    // Its sub-agent has suspended, so the call has no actor.
    giveUpWaits(run, ref);
    abandonCall(session, ref, 'it was cancelled', run.setup.limits);
    session.save();
    wake(
      run,
      pathTo(ref).map((each) => recordAt(each).id),
    );
  }
}
