import type { Answer, Prompt, Status } from '../../machines/domain.ts';
import { RunchartError } from '../base/errors.ts';
import { checkOptions, is } from '../base/options.ts';
import type { Blueprint } from '../define/blueprint.ts';
import type { World } from '../runtime/live/world.ts';
import { checkAnswers, type Desk, recordAnswer } from '../runtime/run/answers.ts';
import { checkOwner, notFound, readFree } from '../runtime/run/claim.ts';
import { checkFits, checkUrls, readInput } from '../runtime/run/input.ts';
import { closedByPrompt, takeTurn } from '../runtime/run/prompts.ts';
import { Lease } from '../store/lease.ts';
import { type Pending, Thread } from '../thread/thread.ts';
import { stopTurn } from '../thread/withdraw.ts';

export interface AnswerOptions {
  /** If given, it must be the Thread's owner. */
  readonly owner?: string | undefined;
  /** A prompt to leave for the next Run, as in `{ answers, prompt }`. It starts the Thread if there is none. */
  readonly prompt?: Prompt | undefined;
}

const SHAPE = { threadId: is.name, owner: is.name, prompt: is.anything };

/** Reads a Thread that no Run holds, for one fenced write. */
async function openStored(
  blueprint: Blueprint,
  world: World,
  method: string,
  threadId: string,
  options: AnswerOptions,
) {
  const store = world.store(blueprint);
  if (!store) {
    throw new RunchartError(
      'store_required',
      `agent.${method}() needs an agent with a store. Without one, go on from the state with agent.run().`,
    );
  }
  checkOptions('invalid_input', `${method}()`, { ...options, threadId }, SHAPE, ['threadId']);
  const found = await readFree(store, threadId, (thread) =>
    checkOwner(thread, threadId, options.owner ?? thread.owner),
  );
  const holder = { id: world.newId('writer'), agent: blueprint.identity.name, now: world.clock.now };
  const save = (thread: Thread, status: Status) => new Lease(store, thread, found?.row.version, holder).save(status);
  return { found, save };
}

/** Records answers in a stored Thread, in one fenced write, and runs nothing. */
export async function answerStored(
  blueprint: Blueprint,
  world: World,
  threadId: string,
  answers: readonly Answer[],
  options: AnswerOptions = {},
): Promise<{ pending: Pending[] }> {
  const input = readInput({ answers, prompt: options?.prompt });
  const { found, save } = await openStored(blueprint, world, 'answer', threadId, options);
  if (!found && !input.prompt) throw notFound(threadId);
  const thread = found?.thread ?? new Thread(threadId, true);
  if (!input.prompt && answers.length === 0) return { pending: thread.pending() };

  const { fixedCatalog: catalog, limits } = blueprint;
  const desk: Desk = {
    thread,
    catalog,
    complete: false,
    hasPolicy: undefined,
    limits,
    now: world.clock.now(),
  };
  const accepted = await checkAnswers(desk, input.answers);
  for (const answer of accepted) recordAnswer(desk, answer);
  if (input.prompt) {
    await checkUrls(input.prompt, blueprint.config.model);
    checkFits(thread, input.prompt);
    takeTurn(thread, input.prompt, closedByPrompt(thread, []));
  }
  thread.owner ??= options.owner;
  // Settling a call that a cancel left unknown must not hand the Thread to whatever resumes suspended ones.
  await save(thread, found?.row.status === 'cancelled' && !input.prompt ? 'cancelled' : 'suspended');
  return { pending: thread.pending() };
}

/** Closes what a stored Thread has open, as cancelling its Run would have. One that has ended stays as it is. */
export async function cancelStored(
  blueprint: Blueprint,
  world: World,
  threadId: string,
  options: Pick<AnswerOptions, 'owner'> = {},
): Promise<void> {
  const { found, save } = await openStored(blueprint, world, 'cancel', threadId, options);
  if (!found) throw notFound(threadId);
  const { row, thread } = found;
  if (row.status !== 'suspended' && row.status !== 'crashed') return;
  stopTurn(thread, thread.root, 'the Run was cancelled', blueprint.limits.stepResultBytes);
  thread.revision++;
  await save(thread, 'cancelled');
}
