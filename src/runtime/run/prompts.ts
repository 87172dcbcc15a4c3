import type { Prompt } from '../../../machines/domain.ts';
import { type Awaitable, andThen } from '../../base/awaitable.ts';
import { asError, messageOf, RunchartError } from '../../base/errors.ts';
import type { Model } from '../../model/spec.ts';
import type { UserPart } from '../../thread/messages.ts';
import { contextOf } from '../live/context.ts';
import type { Input } from '../live/intake.ts';
import type { RunBase } from '../live/live.ts';
import { checkFits, checkUrls, readPrompt } from './input.ts';

type Read = NonNullable<Input['prompt']>;

export const callsPending = (): RunchartError =>
  new RunchartError(
    'calls_pending',
    "Calls are waiting for answers, and `onPrompt` is 'refuse'. Answer them before you send a prompt.",
  );

async function prepared(run: RunBase, read: Read): Promise<readonly UserPart[]> {
  let { given, content } = read;
  for (const capability of run.workspace.bound.capabilities) {
    const name = `preparePrompt() of capability '${capability.id}'`;
    // A list of parts is copied, so that a hook may change it in place.
    const own: Prompt = typeof given === 'string' ? given : given.map((part) => ({ ...part }));
    try {
      given = (await capability.preparePrompt?.(own, contextOf(run, capability))) ?? own;
    } catch (thrown) {
      throw asError(thrown, 'prompt_refused', `${name} refused the prompt`);
    }
    try {
      if (capability.preparePrompt) content = readPrompt(given);
    } catch (error) {
      throw new RunchartError('callback_failed', `${name} gave a prompt that is not usable: ${messageOf(error)}`);
    }
  }
  return content;
}

/** What history will keep of a prompt, once the hooks have had it. It throws if the Thread cannot take that. */
export function checkPrompt(run: RunBase, read: Read): Awaitable<readonly UserPart[]> {
  const { workspace, setup } = run;
  const hasHooks = workspace.bound.capabilities.some(({ preparePrompt }) => preparePrompt);
  return andThen(hasHooks ? prepared(run, read) : read.content, (content) => {
    checkFits(workspace.thread, content);
    return andThen(checkUrls(content, setup.world.model(setup.blueprint.models[0] as Model, run)), () => content);
  });
}
