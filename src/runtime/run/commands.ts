import type { Answer, Command, Prompt } from '../../../machines/domain.ts';
import { settle } from '../../base/awaitable.ts';
import { asError, RunchartError } from '../../base/errors.ts';
import { abandonCall } from '../../thread/step.ts';
import { recordAt } from '../../thread/thread.ts';
import { checkAnswers, placeFor, recordAnswer } from './answers.ts';
import { claimClosed, claimPause } from './claim.ts';
import { checkFits, checkUrls, readPrompt } from './input.ts';
import type { LiveRun } from './live-run.ts';
import { deskOf } from './prepare.ts';
import { callsPending } from './prompts.ts';

export const runEnded = (): RunchartError =>
  new RunchartError(
    'run_ended',
    'The Run has ended. Start a new Run on its Thread, with the answers or the prompt as its input.',
  );

/** Settles the promise that `send` gave for a command. */
function acknowledge(run: LiveRun, key: Command | Prompt, thrown?: unknown): void {
  const receipts = run.receipts?.get(key);
  const receipt = receipts?.shift();
  if (receipts?.length === 0) run.receipts?.delete(key);
  if (thrown === undefined) {
    receipt?.resolve();
    return;
  }
  const error = asError(thrown, 'invalid_input', 'The command was refused');
  run.emit?.({ type: 'refused', error });
  receipt?.reject(error);
}

async function acceptAnswer(run: LiveRun, answer: Answer): Promise<void> {
  if (run.ending) throw runEnded();
  const { thread, lease } = run;
  const desk = deskOf(run);
  const accepted = await checkAnswers(desk, [answer]);
  if (run.ending) throw runEnded();
  // The call may have ended while the answer was being validated.
  const path = thread.pathTo(placeFor(thread, answer)).map((place) => recordAt(place).id);

  const before = lease && !lease.isHeld ? thread.export() : undefined;
  try {
    if (!lease)
      claimPause(
        run.world,
        thread,
        accepted.map(({ place }) => place),
      );
    thread.revision++;
    for (const each of accepted) recordAnswer(desk, each);
    await lease?.save('running');
  } catch (error) {
    // Without a store only the claim can fail, and that comes before any change.
    run.untouched = lease ? before : thread.export();
    // First, or the answer would only be told that the Run has ended.
    acknowledge(run, answer, error);
    run.fault(error);
    return;
  }
  run.emit?.({ type: 'answer', answer });
  acknowledge(run, answer);
  wake(run, path);
}

/** Tells each live Run on the way to a call, from the innermost out, that the call no longer waits. */
function wake(run: LiveRun, path: readonly string[]): void {
  const id = path.find((each) => run.calls.has(each));
  if (id === undefined) return;
  const subagent = run.calls.get(id)?.subagent;
  if (subagent) wake(subagent, path);
  run.report({ type: 'call.answered', id });
}

export function cancelInside(run: LiveRun, id: string): void {
  const { thread } = run;
  const live = run.withCall(id);
  const place = thread.find(id);
  if (live) live.report({ type: 'cancelCall', id });
  else if (place && recordAt(place).waiting) {
    // Its sub-agent has suspended, so the call has no actor.
    const path = thread.pathTo(place).map((each) => recordAt(each).id);
    claimClosed(run, place);
    abandonCall(thread, place, 'it was cancelled');
    run.save();
    wake(run, path);
  }
}

export function takeAnswer(run: LiveRun, answer: Answer): void {
  run.answering = run.answering
    ?.then(() => acceptAnswer(run, answer))
    .catch((error) => acknowledge(run, answer, error))
    .then(() => run.report({ type: 'answer.handled' }));
}

export function takePrompt(run: LiveRun, prompt: Prompt): void {
  const refuse = (error: unknown): void => acknowledge(run, prompt, error);
  const accept = (content: ReturnType<typeof readPrompt>): void => {
    if (run.ending) throw runEnded();
    if (run.thread) checkFits(run.thread, content);
    if (run.options.onPrompt === 'refuse' && run.thread?.pending().length) throw callsPending();
    if (run.admitted) run.transcript.post(content);
    else run.earlyPrompts = [...(run.earlyPrompts ?? []), content];
    run.emit?.({ type: 'prompt', content });
    if (run.admitted) run.save();
    acknowledge(run, prompt);
    run.report({ type: 'prompt.taken' });
  };
  settle(
    () => {
      const content = readPrompt(prompt);
      const check = () => checkUrls(content, run.world.model(run));
      // Answers that were sent first are taken first, or the prompt would close their calls.
      const checked = run.actor.getSnapshot().context.answersInFlight > 0 ? run.answering?.then(check) : check();
      return checked ? checked.then(() => accept(content)) : accept(content);
    },
    () => {},
    refuse,
  );
}
