import { isThenable } from '../awaitable.ts';
import { reportAbandoned } from '../call/end.ts';
import { ticketsOf } from '../call/live-call.ts';
import { RunchartError } from '../errors.ts';
import { checkOptions } from '../options.ts';
import { conflict, Lease } from '../stores/lease.ts';
import type { Store } from '../stores/store.ts';
import { textPart } from '../thread/messages.ts';
import { markAllChanged } from '../thread/parts.ts';
import { readState, type SizedState } from '../thread/read-state.ts';
import { closeStep } from '../thread/step.ts';
import { type Place, recordAt, Thread } from '../thread/thread.ts';
import { withdrawApprovals } from '../thread/withdraw.ts';
import { type Accepted, checkAnswers, checkResumable, type Desk, recordAnswer } from './answers.ts';
import { bind, capabilitiesOf, checkServerRules, checkStrict } from './bind.ts';
import { checkBindings } from './bindings.ts';
import { checkOwner, claimPause, notFound, readFree, waitKeys } from './claim.ts';
import { migrateState } from './context.ts';
import { checkFits, checkUrls, type Input, OPTIONS_SHAPE, type RunInput, readInput } from './input.ts';
import type { LiveRun } from './live-run.ts';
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

function use(run: LiveRun, thread: Thread): void {
  run.thread = thread;
  run.transcript = thread.root;
}

function givenState({ options, threadId }: LiveRun): SizedState | undefined {
  if (options.state === undefined) return undefined;
  const given = readState(options.state);
  if (given.state.threadId !== threadId) {
    throw new RunchartError(
      'invalid_input',
      `options.threadId is '${threadId}', but the state is of Thread '${given.state.threadId}'. Pass only one, or use forkState().`,
    );
  }
  checkOwner(given.state, threadId, options.owner);
  return given;
}

/** A Thread that no store has. A pause that a store has had must not be resumed behind that store's back. */
function unstored(run: LiveRun, given: SizedState | undefined): Thread {
  const thread = new Thread(run.threadId, run.store !== undefined, given?.state, given?.bytes);
  if (given?.state.stored && thread.root.hasOpenStep) {
    throw new RunchartError(
      run.store ? 'not_found' : 'store_required',
      `Thread '${thread.id}' paused in a store, and ${run.store ? 'this store does not have it' : 'this agent has none'}. Use that store, or go on from forkState().`,
    );
  }
  return thread;
}

/** The store's copy is the one that is used: a given state only has to be of the same revision. */
async function openStored(run: LiveRun, store: Store, given: SizedState | undefined): Promise<boolean> {
  const { threadId, world } = run;
  const found = await readFree(store, threadId, (thread) => checkOwner(thread, threadId, run.options.owner));
  if (found && given && given.state.revision !== found.thread.revision) throw conflict(threadId);
  use(run, found?.thread ?? unstored(run, given));
  if (!found) markAllChanged(run.thread);
  run.lease = new Lease(store, run.thread, found?.row.version, {
    id: run.runId,
    agent: run.blueprint.identity.name,
    now: world.clock.now,
    onTaken: () => run.report({ type: 'lease.taken' }),
  });
  return found !== undefined;
}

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
  if (!isStored)
    claimPause(
      world,
      thread,
      accepted.map(({ place }) => place),
    );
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
  let isStored = false;
  if (run.parent === undefined) {
    checkOptions('invalid_input', 'options', run.options, OPTIONS_SHAPE);
    run.bindings = checkBindings(run.options.bindings);
    const given = givenState(run);
    if (run.store) {
      const opening = openStored(run, run.store, given);
      run.opening = opening;
      isStored = await opening;
    } else use(run, unstored(run, given));
  }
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
