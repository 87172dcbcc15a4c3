import { createAgent } from '../../src/agent/agent.ts';
import { RunchartError } from '../../src/base/errors.ts';
import { checkOptions, is } from '../../src/base/options.ts';
import type { Agent } from '../../src/define/agent.ts';
import { runEnded } from '../../src/runtime/live/commands.ts';
import type { Store } from '../../src/store/store.ts';
import { functionModel } from '../../src/testing/function-model.ts';
import type { PageCommand } from './protocol.ts';
import type { Resumes } from './resumes.ts';
import type { Threads } from './threads.ts';

const TYPES = is.oneOf('approve', 'deny', 'resolve', 'reject', 'signal', 'cancel', 'cancelCall', 'resume');

export interface Recipients {
  readonly threads: Threads;
  readonly resumes: Resumes;
  readonly agent: Agent<unknown> | undefined;
}

/** With the Thread's own agent, an edit is checked against its tool now. Otherwise the Run that resumes checks it. */
function agentFor({ threads, agent }: Recipients, key: string, store: Store, name: string): Agent<unknown> {
  const { byKey } = threads.recordings;
  const recorded = [...byKey.values(), byKey.get(key)].findLast(
    (each) => each?.blueprint.identity.name === name && each.blueprint.config.store === store,
  );
  if (recorded) return createAgent(recorded.blueprint.config);
  return agent?.name === name ? agent.with({ store }) : createAgent({ name, model: functionModel(() => ''), store });
}

/** Gives a command to the Thread's live Run, or else to its store. */
export async function deliver(recipients: Recipients, key: string, given: PageCommand): Promise<void> {
  checkOptions('invalid_input', 'command', { type: given?.type }, { type: TYPES }, ['type']);
  const { threads, resumes } = recipients;
  const { answersTo, line, status, history } = await threads.open(key);
  const recording = threads.recordings.byKey.get(key);
  const threadId = history.latest.id;
  if (given.type === 'resume') {
    if (answersTo !== 'store' || !resumes.isOffered)
      throw new RunchartError('invalid_input', 'Only a stored Thread can be resumed here, and only with onResume().');
    return resumes.ask('onResume', threadId);
  }
  const isAnswer = given.type !== 'cancel' && given.type !== 'cancelCall' && given.type !== 'signal';
  const command = isAnswer ? { ...given, by: given.by ?? 'inspector' } : given;
  if (answersTo === 'run' && recording?.live) return recording.live.tally.handle.send(command);
  const store = threads.storeOf(recording);
  if (!store || command.type === 'cancelCall') throw runEnded();

  const agent = agentFor(recipients, key, store, line.agent);
  // Whoever has the page is the operator, which is said by giving no `owner` key.
  if (command.type === 'cancel') await agent.cancel(threadId);
  else if (command.type === 'signal') await agent.signal(threadId, command.name, command.value);
  else await agent.answer(threadId, [command]);
  threads.scan?.expire();
  // Settling what a cancel left must not set the agent to work again. After a crash, a person says when it goes on.
  const hasDied = status === 'crashed' || status === 'stuck';
  // A Run that holds the Thread acts on the answer by itself.
  const holdsBack = status === 'cancelled' || status === 'running' || (hasDied && resumes.isOffered);
  if (command.type !== 'cancel' && !holdsBack) resumes.ask('onAnswer', threadId);
}
