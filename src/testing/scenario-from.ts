import type { Prompt, PromptPart } from '../../machines/domain.ts';
import { RunchartError } from '../base/errors.ts';
import type { ThreadState } from '../thread/format.ts';
import { textOf, type UserPart } from '../thread/messages.ts';
import { readState } from '../thread/read-state.ts';
import { outputText } from '../thread/results.ts';
import { Thread } from '../thread/thread.ts';
import { type CallView, type Entry, viewOf } from '../thread/view.ts';
import type { Scenario } from './explorer/scenario.ts';
import type { Recorded, Reply, ScriptedCall } from './function-model.ts';

const promptOf = (content: readonly UserPart[]): Prompt =>
  content.length === 1 && content[0]?.type === 'text'
    ? content[0].text
    : content.map(
        (part): PromptPart =>
          part.type === 'text'
            ? { type: 'text', text: part.text }
            : { type: 'file', mediaType: part.mediaType, data: part.data ?? (part.url as string) },
      );

function outcomeOf({ status, output, subagent }: CallView): Recorded {
  if (subagent) return { replies: turnsOf(subagent).replies };
  if (status === 'unknown') return { isLost: true };
  if (output === undefined) return {};
  if (status === 'failed') return { error: outputText(output) };
  return status === 'ok' ? { value: output.type === 'content' ? outputText(output) : output.value } : {};
}

function callOf(call: CallView): ScriptedCall {
  const { tool, written: args, id, status, tries, answers, edit, subagent } = call;
  // The output's own call is not dispatched.
  if (id === undefined) return { tool, args };
  if (status === 'failed' && tries === 0 && answers.length === 0 && !subagent) return { tool, args, invalid: true };
  const answer = answers.findLast(({ type }) => type === 'approve' || type === 'deny')?.type as Recorded['answer'];
  const by = answers.flatMap((each) => (each.type === 'approve' ? (each.by ?? []) : []));
  const said = { ...(answer && { answer }), ...(by.length > 0 && { by }), ...(edit && { edit }) };
  return { tool, args, recorded: { ...outcomeOf(call), ...said } };
}

/** A turn that was cut short, by a cancel or by the next prompt, is given an answer so that it can end. */
function turnsOf(entries: readonly Entry[]): { prompts: Prompt[]; replies: Reply[] } {
  const [prompts, replies]: [Prompt[], Reply[]] = [[], []];
  let isOpen = false;
  for (const entry of entries) {
    if (entry.type === 'prompt') {
      if (isOpen) replies.push('Done.');
      prompts.push(promptOf(entry.content));
      isOpen = true;
    } else if (entry.type === 'reply') {
      const calls = entry.parts.filter((part): part is CallView => part.type === 'call' && !part.providerExecuted);
      const text = textOf(entry.parts.filter((part) => part.type === 'text'));
      replies.push(calls.length > 0 ? { ...(text && { text }), calls: calls.map(callOf) } : text || 'Done.');
      isOpen = calls.some(({ id }) => id !== undefined);
    }
  }
  return { prompts, replies: isOpen ? [...replies, 'Done.'] : replies };
}

/**
 * A recorded Thread as a scenario: its prompts, and call by call its replies, results and answers. It is plain JSON.
 * Add `bindings` and `invariants`, and `results` for the tools whose real bodies should run.
 *
 * @example
 * const { state } = await store.get('order-17');
 * const { failures } = await explore(agent, { ...scenarioFrom(state), bindings, invariants });
 */
export function scenarioFrom(
  state: ThreadState,
): Pick<Scenario, 'prompt' | 'followUps'> & { readonly replies: readonly (readonly Reply[])[] } {
  const checked = readState(state, () => true).state;
  const { prompts, replies } = turnsOf(viewOf(new Thread(checked.threadId, checked)));
  const [prompt, ...followUps] = prompts;
  if (prompt === undefined)
    throw new RunchartError('invalid_input', 'The Thread has no prompt, so there is nothing to play again.');
  return { prompt, ...(followUps.length > 0 && { followUps }), replies: replies.map((reply) => [reply]) };
}
