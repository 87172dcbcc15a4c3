import type { ErrorCode, Pending, Run, RunchartError, RunEvent, RunResult } from 'runchart';
import { messageOf } from '../src/base/errors.ts';
import { argsAt, Thread } from '../src/thread/thread.ts';
import { printError } from './terminal/print.ts';
import type { Decide } from './terminal/questions.ts';
import type { RunView } from './terminal/run-view.ts';

const MENDABLE: readonly ErrorCode[] = ['invalid_answer', 'forbidden'];

/** What a person can answer comes before what waits for a signal, and the timer that is due first comes last. */
function firstOf(waiting: readonly Pending[]): Pending | undefined {
  const timers = waiting.filter(({ kind }) => kind === 'timer');
  return (
    waiting.find(({ kind }) => kind === 'approval' || kind === 'client') ??
    waiting.find(({ kind }) => kind === 'event') ??
    timers.sort((a, b) => (a.expiresAt ?? Infinity) - (b.expiresAt ?? Infinity))[0]
  );
}

/** Puts one call to `decide` until an answer is accepted, or the question is no longer open. */
async function answer(run: Run<unknown>, pending: Pending, decide: Decide, signal: AbortSignal): Promise<void> {
  const ref = signal.aborted ? undefined : new Thread(run.threadId, run.exportState()).find(pending.id);
  while (ref && !signal.aborted) {
    const command = await decide({ ...pending, written: argsAt(ref) }, signal);
    if (command === undefined || signal.aborted) return;
    try {
      return await run.send(command);
    } catch (error) {
      // Any other refusal ends the Run, whose result tells of it.
      if (!MENDABLE.includes((error as RunchartError).code)) return;
      printError(messageOf(error));
    }
  }
}

/**
 * The inspector, an expiry or a cancel can move the Run on while a question is still on the screen. An answer to a call
 * that does not wait is a late result, and no new pause follows it.
 */
function movesOn(event: RunEvent<unknown>, waiting: readonly Pending[]): boolean {
  if (event.type === 'subagent') return movesOn(event.event, waiting);
  if (event.type === 'answer') return waiting.some(({ id }) => id === event.answer.id);
  if (event.type === 'call-step') return event.step.pending === undefined;
  return ['paused', 'signal', 'call-end', 'finish'].includes(event.type);
}

/** Shows a live Run to its end, and answers its calls one at a time whenever it pauses. */
export async function drive(run: Run<unknown>, view: RunView, decide: Decide): Promise<RunResult<unknown>> {
  let question: AbortController | undefined;
  let waiting: readonly Pending[] = [];
  try {
    for await (const event of run) {
      if (movesOn(event, waiting)) question?.abort();
      view.show(event);
      if (event.type !== 'paused') continue;
      waiting = event.pending;
      const first = firstOf(waiting);
      if (first === undefined) continue;
      question = new AbortController();
      const { signal } = question;
      // After the events that are already queued, so that none is printed into the question.
      setImmediate(() =>
        answer(run, first, decide, signal).catch((error) => {
          printError(messageOf(error));
          run.send({ type: 'cancel' });
        }),
      );
    }
  } finally {
    question?.abort();
  }
  return run.result;
}
