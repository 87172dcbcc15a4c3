import type { Answer, Prompt } from '../../../machines/domain.ts';
import { type Awaitable, andThen, isThenable } from '../../base/awaitable.ts';
import { asError, unexpected } from '../../base/errors.ts';
import { type CallRef, callAt, recordAt, waitOf } from '../../thread/thread.ts';
import { pendingIn } from '../../thread/view.ts';
import { abandonCall } from '../call/abandon.ts';
import { giveUpWaits, reportEnded } from '../call/end.ts';
import { goOnAfter } from '../call/wake.ts';
import { PROMPTED } from '../call/wording.ts';
import { type Command, runEnded } from '../live/commands.ts';
import type { Accepted } from '../live/intake.ts';
import { type LiveRun, liveCallIn } from '../live/live.ts';
import { closedByPrompt } from './admit.ts';
import { callFor, checkAnswers, decidedBy, recordAnswer } from './answers.ts';
import { readPrompt } from './input.ts';
import { takeMail } from './mail.ts';
import { callsPending, checkPrompt } from './prompts.ts';
import { checkSignal, recordSignal, waitingFor } from './signals.ts';

function refuse({ reporter, commands }: LiveRun, command: Command, thrown: unknown): void {
  const error = asError(thrown, 'invalid_input', 'The command was refused');
  reporter.emit?.({ type: 'refused', error });
  commands.acknowledge(command, error);
}

/** Takes the Thread back for a command, and records that. If it cannot, the Run ends. */
async function takeFor(
  run: LiveRun,
  command: Command,
  waits: readonly CallRef[],
  change: () => void,
): Promise<boolean> {
  const { session } = run.workspace;
  try {
    await session.take(waits, () => {
      session.record({ type: 'resumed' });
      change();
    });
    return true;
  } catch (thrown) {
    // First, or the command would only be told that the Run has ended.
    refuse(run, command, thrown);
    run.link.send({ type: session.isLost ? 'thread.lost' : 'fault', error: unexpected(thrown) });
    return false;
  }
}

async function takeAnswer(run: LiveRun, answer: Answer): Promise<void> {
  const [{ saved }] = (await checkAnswers(run, [answer])) as [Accepted];
  if (run.tally.ending) throw runEnded();
  // The call may have ended while the answer was being validated.
  const ref = callFor(run.workspace.thread, answer);
  const decided = decidedBy([{ ref, saved }]);
  if (!(await takeFor(run, answer, decided, () => recordAnswer(run, { ref, saved })))) return;
  run.reporter.emit?.({ type: 'answer', answer });
  run.commands.acknowledge(answer);
  if (decided.length > 0) goOnAfter(run, ref);
}

async function takeSignal(run: LiveRun, command: Extract<Command, { type: 'signal' }>): Promise<void> {
  const { session, thread } = run.workspace;
  const signal = checkSignal(run, command.name, command.value);
  const ref = waitingFor(thread, signal.name);
  if (!(await takeFor(run, command, ref ? [ref] : [], () => recordSignal(session, signal)))) return;
  run.reporter.emit?.({ type: 'signal', name: signal.name });
  run.commands.acknowledge(command);
  if (ref) goOnAfter(run, ref);
}

function takePrompt(run: LiveRun, command: Command, given: Prompt): Awaitable<void> {
  const { workspace, setup } = run;
  return andThen(checkPrompt(run, { given, content: readPrompt(given) }), (content) => {
    if (run.tally.ending) throw runEnded();
    if (setup.options.onPrompt === 'refuse' && pendingIn(workspace.thread).length > 0) throw callsPending();
    // Until the Run has taken up the calls that it found, they have no actors for the chart to cancel.
    // The calls of a reply that a listener has only just heard of were not found, and go on.
    const hasFound = run.calls.size === 0 && !run.link.actor?.getSnapshot().matches('requesting');
    const closed = hasFound ? closedByPrompt(workspace.thread.openCalls(workspace.transcript), []) : [];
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

function take(run: LiveRun, command: Command): Awaitable<void> {
  if (command.type === 'mail') return takeMail(run);
  if (run.tally.ending) throw runEnded();
  if (command.type === 'signal') return takeSignal(run, command);
  return command.type === 'steer' ? takePrompt(run, command, command.prompt) : takeAnswer(run, command as Answer);
}

export function takeCommand(run: LiveRun, command: Command): void {
  const handled = (): void => run.link.send({ type: 'command.handled' });
  const refused = (thrown: unknown): void => {
    refuse(run, command, thrown);
    handled();
  };
  run.commands.inTurn(() => {
    try {
      const taken = take(run, command);
      return isThenable(taken) ? taken.then(handled, refused) : handled();
    } catch (thrown) {
      return refused(thrown);
    }
  });
}

/**
 * For an id that is not in the window: a sub-agent's call, a second wait, a call that a stall has set aside, or a step,
 * which stands for its call.
 */
export function cancelInside(run: LiveRun, id: string): void {
  const { thread, session } = run.workspace;
  const named = thread.open.get(id);
  const ref = named && callAt(named);
  const live = liveCallIn(run, ref ? recordAt(ref).id : id);
  if (live && (live.run !== run || live.id !== id)) live.run.link.send({ type: 'cancelCall', id: live.id });
  else if (ref?.transcript === run.workspace.transcript) {
    abandonCall(session, ref, 'it was cancelled', run.setup.limits);
    reportEnded(run, [ref]);
  } else if (ref?.transcript.parent && waitOf(recordAt(ref))) {
    // Its sub-agent has suspended, so the call has no actor.
    giveUpWaits(run, ref);
    abandonCall(session, ref, 'it was cancelled', run.setup.limits);
    session.save();
    goOnAfter(run, ref);
  }
}
