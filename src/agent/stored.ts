// What can be done to a stored Thread without a Run: one fenced write, or mail for the Run that holds it.
import type { Answer } from '../../machines/domain.ts';
import { isA, RunchartError } from '../base/errors.ts';
import { checkOptions, is, type Shape } from '../base/options.ts';
import type { AnswerOptions, CancelOptions } from '../define/agent.ts';
import { checkBindings } from '../define/bindings.ts';
import type { Blueprint } from '../define/blueprint.ts';
import { entryIfAny } from '../runtime/call/entry-for.ts';
import { boundNames } from '../runtime/call/start.ts';
import type { Arrears } from '../runtime/live/intake.ts';
import type { RunBase, World } from '../runtime/live/live.ts';
import { admit, recordAdmission, recordArrears } from '../runtime/run/admit.ts';
import { checkAnswers, recordAnswer } from '../runtime/run/answers.ts';
import { readInput } from '../runtime/run/input.ts';
import { createRunBase, startIfDue } from '../runtime/run/launch.ts';
import { isCancellable, recordCancel } from '../runtime/run/mail.ts';
import { openMail } from '../runtime/run/open-thread.ts';
import { checkSignal, recordSignal } from '../runtime/run/signals.ts';
import { summaryIn } from '../store/layout.ts';
import { LeaseSession } from '../store/lease.ts';
import { checkCaller } from '../store/owner.ts';
import { postAnswers, postCancel, postSignal } from '../store/post.ts';
import { type Found, readThread } from '../store/read.ts';
import { busy, notFound } from '../store/session.ts';
import type { Store } from '../store/store.ts';
import { canGoOn, unfinishedIn } from '../thread/body.ts';
import { recordAt, Thread } from '../thread/thread.ts';
import { lostIn, type Pending, pendingIn } from '../thread/view.ts';

interface Request {
  readonly method: string;
  readonly threadId: string;
  readonly given: Pick<AnswerOptions, 'owner'>;
  readonly shape?: Shape;
}

interface Opened {
  readonly store: Store;
  readonly found: Found | undefined;
  readonly run: RunBase;
  readonly arrears: Arrears;
}

export function storeOf(blueprint: Blueprint, world: World, method: string): Store {
  const store = world.store(blueprint);
  if (store) return store;
  throw new RunchartError(
    'store_required',
    `agent.${method}() needs an agent with a store. Without one, go on from the state with agent.run().`,
  );
}

async function openStored(
  blueprint: Blueprint,
  world: World,
  { method, threadId, given, shape }: Request,
): Promise<Opened> {
  const store = storeOf(blueprint, world, method);
  checkOptions(
    'invalid_input',
    `${method}()`,
    { ...given, threadId },
    { threadId: is.name, owner: is.name, ...shape },
    ['threadId'],
  );
  const found = await readThread(store.backend, threadId);
  if (found) checkCaller(found.thread, threadId, given);

  const { limits, capabilities, fixedCatalog: catalog, identity } = blueprint;
  const runId = world.newId('writer');
  const run = createRunBase({
    blueprint,
    world,
    mode: 'run',
    options: { owner: given.owner },
    limits,
    store,
    threadId,
    runId,
  });
  // An answer from another program leaves the Thread to the workers of the agent that ran it.
  const agent =
    found && !('prompt' in given && given.prompt !== undefined) ? summaryIn(found.row).agent : identity.name;
  run.workspace.open(
    new LeaseSession(store, found?.thread ?? new Thread(threadId), found, {
      id: runId,
      agent,
      now: world.clock.now,
      leavesWatched: found && summaryIn(found.row).isWatched,
    }),
  );
  run.workspace.bound = { capabilities, instructions: '', groups: [], catalog, isPartial: true };
  return { store, found, run, arrears: { results: found ? openMail(run, found) : [], namespaces: [] } };
}

const MOST_TRIES = 8;

const hasCode = (error: unknown, code: string): error is RunchartError =>
  isA(error, RunchartError) && error.code === code;

/** Tries again when someone else has written first. If that has used up what this was for, it reports the race. */
async function change<Value>(
  blueprint: Blueprint,
  world: World,
  request: Request,
  make: (opened: Opened) => Promise<Value>,
): Promise<Value> {
  let lost: RunchartError | undefined;
  for (let tries = 1; ; tries++) {
    const opened = await openStored(blueprint, world, request);
    try {
      return await make(opened);
    } catch (error) {
      if (
        !hasCode(error, 'conflict') ||
        !(opened.run.workspace.session as LeaseSession).isFenced ||
        tries === MOST_TRIES
      )
        throw lost && hasCode(error, 'unknown_call') ? lost : error;
      lost = error;
    } finally {
      await opened.run.resources.close();
    }
  }
}

/** Records answers in a stored Thread, and runs nothing. */
export async function answerStored(
  blueprint: Blueprint,
  world: World,
  threadId: string,
  answers: readonly Answer[],
  options: AnswerOptions = {},
): Promise<{ pending: Pending[] }> {
  const input = readInput({ answers, prompt: options?.prompt });
  const request = { method: 'answer', threadId, given: options, shape: { prompt: is.anything } };
  return change(blueprint, world, request, async ({ store, found, run, arrears }) => {
    const { thread, session } = run.workspace;
    if (!found && !input.prompt) throw notFound(threadId);
    if (!input.prompt && answers.length === 0) return { pending: pendingIn(thread) };
    if (found?.row.status === 'running') {
      if (input.prompt) throw busy(threadId);
      const accepted = await checkAnswers(run, input.answers, arrears.results);
      await postAnswers(
        store,
        found,
        accepted.map(({ answer, saved }) => ({ type: 'answer', id: answer.id, answer: saved })),
      );
      for (const each of accepted) recordAnswer(run, each);
    } else {
      recordAdmission(run, await admit(run, input, arrears));
      // Settling a call that a cancel left unknown must not hand the Thread to whatever resumes suspended ones.
      const staysCancelled = found?.row.status === 'cancelled' && !input.prompt;
      // Only its status tells a list that a Thread has calls whose Run died.
      const staysCrashed =
        (found?.row.status === 'crashed' || found?.row.status === 'stuck') && lostIn(thread).length > 0;
      await session.end(staysCancelled || staysCrashed ? found.row.status : 'suspended');
    }
    return { pending: pendingIn(thread) };
  });
}

export const signalStored = (
  blueprint: Blueprint,
  world: World,
  threadId: string,
  name: string,
  value: unknown,
  given: Pick<AnswerOptions, 'owner'> = {},
): Promise<void> =>
  change(blueprint, world, { method: 'signal', threadId, given }, async ({ store, found, run, arrears }) => {
    if (!found) throw notFound(threadId);
    const signal = checkSignal(run, name, value);
    if (found.row.status === 'running') return postSignal(store, found, signal, run.setup.runId);
    recordArrears(run, arrears);
    recordSignal(run.workspace.session, signal);
    await run.workspace.session.end(found.row.status);
  });

/** Cancels a stored Thread, and runs nothing. It gives the owner if there are steps that these bindings could undo. */
export async function closeStored(
  blueprint: Blueprint,
  world: World,
  threadId: string,
  options: CancelOptions = {},
): Promise<{ owner: string | undefined } | undefined> {
  const request = { method: 'cancel', threadId, given: options, shape: { bindings: is.object } };
  const given = boundNames(checkBindings(options?.bindings));
  const cancel = async ({
    store,
    found,
    run,
    arrears,
  }: Opened): Promise<'released' | { owner: string | undefined } | undefined> => {
    if (!found) throw notFound(threadId);
    const { session, thread } = run.workspace;
    const { status } = found.row;
    if (status === 'running') return (await postCancel(store, found)) ? 'released' : undefined;
    const isMailed = found.mail.some(([, { type }]) => type === 'cancel');
    if (!isCancellable(thread, status) && !isMailed) return undefined;
    session.record({ type: 'resumed' });
    recordArrears(run, arrears);
    if (!isMailed) recordCancel(run);
    const owing = unfinishedIn(thread).filter((ref) => canGoOn(thread, ref));
    const isTooLate = status === 'completed' && !thread.isCancelling;
    if (thread.isCancelling) session.record({ type: 'run-end', status: 'cancelled' });
    await session.end(isTooLate ? status : 'cancelled');
    const isEquipped = owing.every(
      (ref) =>
        (blueprint.computesTools || entryIfAny(run, ref) !== undefined) &&
        (recordAt(ref).started?.bound?.every((name) => given.includes(name)) ?? true),
    );
    return owing.length > 0 && isEquipped ? { owner: thread.owner } : undefined;
  };
  let left = await change(blueprint, world, request, cancel);
  // The Run let go of the Thread before it had seen the cancel.
  if (left === 'released') left = await change(blueprint, world, request, cancel);
  return typeof left === 'object' ? left : undefined;
}

/** Cancels a stored Thread, and undoes its steps if it can. One that has ended stays as it is. */
export async function cancelStored(
  blueprint: Blueprint,
  world: World,
  threadId: string,
  options: CancelOptions = {},
): Promise<{ warnings: readonly string[] }> {
  const left = await closeStored(blueprint, world, threadId, options);
  if (left === undefined) return { warnings: [] };
  // If this cannot undo them, the Thread is still due.
  const undoing = startIfDue(blueprint, world, { threadId, owner: left.owner, bindings: options.bindings });
  return undoing.tally.handle.result.then(
    ({ warnings }) => ({ warnings }),
    () => ({ warnings: [] }),
  );
}

/** Marks a crashed Thread so that no worker takes it again. */
export const giveUpOn = (blueprint: Blueprint, world: World, threadId: string): Promise<boolean> =>
  change(blueprint, world, { method: 'work', threadId, given: {} }, async ({ found, run, arrears }) => {
    if (found?.row.status !== 'crashed') return false;
    recordArrears(run, arrears);
    run.workspace.session.record({ type: 'run-end', status: 'failed', code: 'keeps_crashing' });
    await run.workspace.session.end('stuck');
    return true;
  });
