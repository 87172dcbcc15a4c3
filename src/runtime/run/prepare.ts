import { isThenable } from '../../base/awaitable.ts';
import { RunchartError } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import { checkBindings } from '../../define/bindings.ts';
import { textPart } from '../../thread/messages.ts';
import { closeStep } from '../../thread/step.ts';
import { type Place, recordAt } from '../../thread/thread.ts';
import { withdrawApprovals } from '../../thread/withdraw.ts';
import { reportAbandoned } from '../call/end.ts';
import { ticketsOf } from '../call/live-call.ts';
import { migrateState } from '../live/context.ts';
import { type Accepted, checkAnswers, checkResumable, type Desk, recordAnswer } from './answers.ts';
import { bind, capabilitiesOf, checkServerRules, checkStrict } from './bind.ts';
import { claimPause, notFound, waitKeys } from './claim.ts';
import { checkFits, checkUrls, type Input, OPTIONS_SHAPE, type RunInput, readInput } from './input.ts';
import type { LiveRun } from './live-run.ts';
import { openThread } from './open-thread.ts';
import { startPlugins } from './plugins.ts';
import { callsPending, closedByPrompt, takeTurn } from './prompts.ts';

export const deskOf = (run: LiveRun): Desk => ({
  thread: run.thread,
  transcript: run.transcript,
  catalog: run.bound.catalog,
  complete: true,
  hasPolicy: run.bindings.policy !== undefined,
  limits: run.limits,
  now: run.world.clock.now(),
});

/** An answer that was saved while its tool's schema was not at hand may be invalid. Its call then waits again. */
async function checkOpenCalls(run: LiveRun, places: readonly Place[]): Promise<void> {
  const desk = deskOf(run);
  for (const place of places) {
    await checkResumable(desk, place).catch((error: RunchartError) => {
      const { waiting } = recordAt(place);
      if (error.code !== 'invalid_answer' || !waiting) throw error;
      const { answer: _, ...unanswered } = waiting;
      place.transcript.updateCall(place.index, { waiting: unanswered });
      run.world.ledger.release(waitKeys(place));
      run.warn(error.message);
    });
  }
}

/** Everything that can refuse the input comes before the first change to the Thread. */
async function checkInput(
  run: LiveRun,
  { answers, prompt }: Input,
): Promise<{ accepted: Accepted[]; closed: Place[] }> {
  const { thread } = run;
  const accepted = answers.length > 0 ? await checkAnswers(deskOf(run), answers) : [];
  const closed = prompt ? closedByPrompt(thread, accepted) : [];
  if (run.options.onPrompt === 'refuse' && closed.some((place) => recordAt(place).waiting)) throw callsPending();
  const dealtWith = new Set([...closed, ...accepted.map(({ place }) => place)].map((place) => recordAt(place).id));
  await checkOpenCalls(
    run,
    thread.openPlaces().filter((place) => !dealtWith.has(recordAt(place).id)),
  );
  return { accepted, closed };
}

const NOTHING = { accepted: [], closed: [] };

async function prepareRun(run: LiveRun, input: Input, isStored: boolean): Promise<void> {
  const { thread, transcript, world } = run;
  const { prompt } = input;
  if (!prompt && transcript.messages.length === 0 && transcript.inbox.length === 0) throw notFound(thread.id);
  if (prompt) {
    checkFits(thread, prompt);
    await checkUrls(prompt, world.model(run));
  } else await undefined; // No host callback runs before the caller has its Run.
  if (transcript.namespaces.length > 0)
    for (const capability of capabilitiesOf(run)) await migrateState(run, capability);
  if (run.blueprint.plugins.length > 0) await startPlugins(run);
  if (run.ending) return;
  const bound = bind(run);
  run.bound = isThenable(bound) ? await bound : bound;
  checkServerRules(run);

  if (run.parent) {
    await checkOpenCalls(run, thread.openPlaces(transcript));
    run.admitted = true;
    return;
  }
  const { accepted, closed } =
    transcript.hasOpenStep || input.answers.length > 0 ? await checkInput(run, input) : NOTHING;
  if (run.ending) return;
  const answered = accepted.map(({ place }) => place);
  if (!isStored) claimPause(world, thread, answered);
  if (run.lease) run.untouched = thread.export();

  run.admitted = true;
  thread.revision++;
  thread.owner ??= run.options.owner;
  for (const answer of accepted) recordAnswer(deskOf(run), answer);
  if (prompt) takeTurn(thread, prompt, closed);
  if (run.lease) await run.lease.save('running');
  run.untouched = undefined;
  if (run.ending) return;

  for (const answer of input.answers) run.emit?.({ type: 'answer', answer });
  if (prompt) run.emit?.({ type: 'prompt', content: prompt });
  reportAbandoned(run, closed);
}

function reportPrepared(run: LiveRun): void {
  if (run.ending) return;
  const { transcript } = run;
  for (const prompt of run.earlyPrompts?.splice(0) ?? []) transcript.post(prompt);
  withdrawApprovals(transcript);
  const tickets = ticketsOf(run);
  if (tickets.length === 0) closeStep(transcript, run.limits.stepResultBytes);
  // Text that a cancel or a limit cut short would be taken as the start of the next reply, which some models refuse.
  const last = transcript.messages.at(-1);
  const cutShort = last?.role === 'assistant' && !last.content.some((part) => part.type === 'tool-call');
  if (cutShort && transcript.outputAt === undefined && transcript.inbox.length === 0)
    transcript.post([textPart('[Go on.]')]);
  run.report({ type: 'prepared', tickets, hasOutput: transcript.outputAt !== undefined, left: run.allowance() });
}

async function open(run: LiveRun): Promise<void> {
  const input = readInput(run.input as RunInput);
  run.input = undefined;
  if (run.parent === undefined) {
    checkOptions('invalid_input', 'options', run.options, OPTIONS_SHAPE);
    run.bindings = checkBindings(run.options.bindings);
    run.opening = openThread(run);
  }
  const isStored = run.opening !== undefined && (await run.opening);
  checkStrict(run);
  await prepareRun(run, input, isStored);
}

/** Failures that are no mistake of the caller's. They end the Run `failed`; the others reject its result. */
const FAILURES = ['callback_failed', 'store_failed'];

export function prepare(run: LiveRun): void {
  run.answering = open(run)
    .then(() => reportPrepared(run))
    .catch((error) => {
      const isRefusal = error instanceof RunchartError && (!run.thread || !FAILURES.includes(error.code));
      if (isRefusal && (!run.ending || !run.thread)) run.refusal = error;
      run.fault(error);
    });
}
