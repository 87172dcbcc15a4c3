import type { Answer } from '../../machines/domain.ts';
import { createAgent } from '../../src/agent/agent.ts';
import { RunchartError } from '../../src/errors.ts';
import { checkOptions, is } from '../../src/options.ts';
import { notFound } from '../../src/run/claim.ts';
import { runEnded } from '../../src/run/commands.ts';
import { functionModel } from '../../src/testing/function-model.ts';
import type { PageCommand } from './protocol.ts';
import type { Threads } from './threads.ts';

const TYPES = is.oneOf('approve', 'deny', 'resolve', 'reject', 'cancel', 'cancelCall');

const isAnswer = (command: PageCommand): command is Answer => !command.type.startsWith('cancel');

/** Gives a command to the Thread's live Run, or else records it in the store and returns the Thread's id. */
export async function deliver(threads: Threads, key: string, given: PageCommand): Promise<string | undefined> {
  checkOptions('invalid_input', 'command', { type: given?.type }, { type: TYPES }, ['type']);
  const command = isAnswer(given) ? { ...given, by: 'inspector' } : given;
  const recording = threads.recordings.byKey.get(key);
  if (recording?.live) return void (await recording.live.handle.send(command));

  const store = threads.storeOf(recording);
  if (!store) throw recording ? runEnded() : notFound(key);
  if (!isAnswer(command)) {
    throw new RunchartError('run_ended', 'Only a Run that is live in this process can be cancelled from here.');
  }
  const threadId = recording?.threadId ?? key;
  const stored = await store.get(threadId);
  if (!stored) throw notFound(threadId);
  // With the Thread's own agent, an edit is checked against its tool now. Otherwise the Run that resumes checks it.
  const blueprints = [...threads.recordings.byKey.values()].map(({ blueprint }) => blueprint);
  const own = blueprints.findLast(({ identity, config }) => identity.name === stored.agent && config.store === store);
  const agent = createAgent(
    recording?.blueprint.config ?? own?.config ?? { name: stored.agent, model: functionModel(() => ''), store },
  );
  await agent.answer(threadId, [command]);
  threads.rescan();
  return threadId;
}
