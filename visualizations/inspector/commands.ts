import type { Answer } from '../../machines/domain.ts';
import { createAgent } from '../../src/agent/agent.ts';
import { checkOptions, is } from '../../src/base/options.ts';
import type { Agent } from '../../src/define/agent.ts';
import { runEnded } from '../../src/runtime/live/commands.ts';
import type { Store } from '../../src/store/store.ts';
import { functionModel } from '../../src/testing/function-model.ts';
import type { PageCommand } from './protocol.ts';
import type { Recording } from './recordings.ts';
import { notFound, type Threads } from './threads.ts';

const TYPES = is.oneOf('approve', 'deny', 'resolve', 'reject', 'cancel', 'cancelCall');

const isAnswer = (command: PageCommand): command is Answer => !command.type.startsWith('cancel');

/** With the Thread's own agent, an edit is checked against its tool now. Otherwise the Run that resumes checks it. */
function agentFor(
  { recordings }: Threads,
  store: Store,
  name: string,
  recording: Recording | undefined,
): Agent<unknown> {
  const fits = ({ blueprint }: Recording): boolean =>
    blueprint.identity.name === name && blueprint.config.store === store;
  const own = recording && fits(recording) ? recording : [...recordings.byKey.values()].findLast(fits);
  return createAgent(own?.blueprint.config ?? { name, model: functionModel(() => ''), store });
}

/** Gives a command to the Thread's live Run, or else to its store. Returns the Thread's id if that has to be resumed. */
export async function deliver(threads: Threads, key: string, given: PageCommand): Promise<string | undefined> {
  checkOptions('invalid_input', 'command', { type: given?.type }, { type: TYPES }, ['type']);
  const command = isAnswer(given) ? { ...given, by: 'inspector' } : given;
  const recording = threads.recordings.byKey.get(key);
  if (recording?.live) return void (await recording.live.tally.handle.send(command));

  const store = threads.storeOf(recording);
  if (!store) throw recording ? runEnded() : notFound(key);
  const threadId = recording?.threadId ?? key;
  const stored = await store.get(threadId);
  if (!stored) throw notFound(threadId);
  const agent = agentFor(threads, store, stored.agent, recording);
  // Whoever has the page is the operator, which is said by giving no `owner` key.
  if (isAnswer(command)) await agent.answer(threadId, [command]);
  else if (command.type === 'cancel') await agent.cancel(threadId);
  else throw runEnded();
  threads.scan?.expire();
  // Settling a call that a cancel left unknown must not set the agent to work again.
  return isAnswer(command) && stored.status !== 'cancelled' ? threadId : undefined;
}
