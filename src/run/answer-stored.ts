import type { Answer, Prompt } from '../../machines/domain.ts';
import type { Blueprint } from '../agent/blueprint.ts';
import { RunchartError } from '../errors.ts';
import { checkOptions, is } from '../options.ts';
import { Lease } from '../stores/lease.ts';
import { type Pending, Thread } from '../thread/thread.ts';
import { checkAnswers, type Desk, recordAnswer } from './answers.ts';
import { checkOwner, notFound, readFree } from './claim.ts';
import { checkFits, checkUrls, readInput } from './input.ts';
import { closedByPrompt, takeTurn } from './prompts.ts';
import type { World } from './world.ts';

export interface AnswerOptions {
  /** If given, it must be the Thread's owner. */
  readonly owner?: string | undefined;
  /** A prompt to leave for the next Run, as in `{ answers, prompt }`. It starts the Thread if there is none. */
  readonly prompt?: Prompt | undefined;
}

const SHAPE = { threadId: is.name, owner: is.name, prompt: is.anything };

/** Records answers in a stored Thread, in one fenced write, and runs nothing. */
export async function answerStored(
  blueprint: Blueprint,
  world: World,
  threadId: string,
  answers: readonly Answer[],
  options: AnswerOptions = {},
): Promise<{ pending: Pending[] }> {
  const store = world.store(blueprint);
  if (!store) {
    throw new RunchartError(
      'store_required',
      'agent.answer() needs an agent with a store. Without one, use agent.run({ answers }, { state }).',
    );
  }
  checkOptions('invalid_input', 'answer()', { ...options, threadId }, SHAPE, ['threadId']);
  const { owner } = options;
  const input = readInput({ answers, prompt: options.prompt });
  const found = await readFree(store, threadId, (thread) => checkOwner(thread, threadId, owner ?? thread.owner));
  if (!found && !input.prompt) throw notFound(threadId);
  const thread = found?.thread ?? new Thread(threadId, true);
  if (!input.prompt && answers.length === 0) return { pending: thread.pending() };

  const { fixedCatalog: catalog, limits, identity } = blueprint;
  const desk: Desk = {
    thread,
    catalog,
    complete: false,
    hasPolicy: undefined,
    resultBytes: limits.resultBytes,
    now: world.clock.now(),
  };
  const accepted = await checkAnswers(desk, input.answers);
  for (const answer of accepted) recordAnswer(desk, answer);
  if (input.prompt) {
    await checkUrls(input.prompt, world.model(blueprint));
    checkFits(thread, input.prompt);
    takeTurn(thread, input.prompt, closedByPrompt(thread, []));
  }
  thread.owner ??= owner;
  await new Lease(store, thread, found?.row.version, {
    id: world.newId(21),
    agent: identity.name,
    now: world.clock.now,
  }).save('suspended');
  return { pending: thread.pending() };
}
