// What can be done to a stored Thread without a Run. Each is one fenced write.
import type { Answer } from '../../machines/domain.ts';
import { RunchartError } from '../base/errors.ts';
import { checkOptions, is } from '../base/options.ts';
import type { AnswerOptions } from '../define/agent.ts';
import type { Blueprint } from '../define/blueprint.ts';
import { stopTurn } from '../runtime/call/abandon.ts';
import type { World } from '../runtime/live/live.ts';
import { admit, recordAdmission, recordArrears } from '../runtime/run/admit.ts';
import { readInput } from '../runtime/run/input.ts';
import { createRunBase } from '../runtime/run/launch.ts';
import { mailIn } from '../runtime/run/open-thread.ts';
import { LeaseSession } from '../store/lease.ts';
import { checkCaller } from '../store/owner.ts';
import { readThread } from '../store/read.ts';
import { busy, notFound } from '../store/session.ts';
import { hasOpenStep, Thread } from '../thread/thread.ts';
import { type Pending, pendingIn } from '../thread/view.ts';

const SHAPE = { threadId: is.name, owner: is.name, prompt: is.anything };

async function openStored(blueprint: Blueprint, world: World, method: string, threadId: string, given: AnswerOptions) {
  const store = world.store(blueprint);
  if (!store) {
    throw new RunchartError(
      'store_required',
      `agent.${method}() needs an agent with a store. Without one, go on from the state with agent.run().`,
    );
  }
  checkOptions('invalid_input', `${method}()`, { ...given, threadId }, SHAPE, ['threadId']);
  const found = await readThread(store.backend, threadId);
  if (found) checkCaller(found.thread, threadId, given);
  if (found?.row.status === 'running') throw busy(threadId);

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
  const holder = { id: runId, agent: identity.name, now: world.clock.now };
  run.workspace.open(new LeaseSession(store, found?.thread ?? new Thread(threadId), found, holder));
  run.workspace.bound = { capabilities, instructions: '', groups: [], catalog, isPartial: true };
  return { found, run };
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
  const { found, run } = await openStored(blueprint, world, 'answer', threadId, options);
  const { thread, session } = run.workspace;
  if (!found && !input.prompt) throw notFound(threadId);
  if (!input.prompt && answers.length === 0) return { pending: pendingIn(thread) };
  try {
    recordAdmission(run, await admit(run, input, mailIn(found)));
    // Settling a call that a cancel left unknown must not hand the Thread to whatever resumes suspended ones.
    await session.end(found?.row.status === 'cancelled' && !input.prompt ? 'cancelled' : 'suspended');
  } finally {
    await run.resources.close();
  }
  return { pending: pendingIn(thread) };
}

/** Closes what a stored Thread has open, as cancelling its Run would have. One that has ended stays as it is. */
export async function cancelStored(
  blueprint: Blueprint,
  world: World,
  threadId: string,
  options: Pick<AnswerOptions, 'owner'> = {},
): Promise<void> {
  const { found, run } = await openStored(blueprint, world, 'cancel', threadId, options);
  if (!found) throw notFound(threadId);
  const { session, transcript } = run.workspace;
  if (found.row.status !== 'suspended' && found.row.status !== 'crashed' && !hasOpenStep(transcript)) return;
  session.record({ type: 'resumed' });
  recordArrears(run, mailIn(found));
  stopTurn(session, transcript, 'the Run was cancelled', blueprint.limits);
  session.record({ type: 'run-end', status: 'cancelled' });
  await session.end('cancelled');
}
