import { nanoid } from 'nanoid';
import { isObject, type JsonObject } from '../../base/json.ts';
import { checkOptions, is } from '../../base/options.ts';
import { noteAbout } from '../../model/provider-calls.ts';
import { hasSubstance, legalName } from '../../model/reply.ts';
import { sealedId } from '../../thread/call-id.ts';
import type { EndedCall, Mark, ThreadState } from '../../thread/format.ts';
import {
  type AssistantPart,
  LEGAL_ID,
  type Message,
  type ToolCallPart,
  type ToolResultPart,
} from '../../thread/messages.ts';
import { readState } from '../../thread/read-state.ts';
import { Thread } from '../../thread/thread.ts';
import { promptIdOf } from '../http/turns.ts';
import { type Exchange, endingOf, exchangesIn, refuseAt } from './exchanges.ts';
import { readMessages, type SavedMessage, type SavedPart } from './parts.ts';

export interface StateFromMessagesOptions {
  /** The id of the Thread, such as the chat's own. By default it is new. */
  readonly threadId?: string | undefined;
  readonly owner?: string | undefined;
}

/** A Thread's history, as far as it has been read. */
interface Draft {
  readonly threadId: string;
  readonly exchanges: ReadonlyMap<SavedPart, Exchange>;
  readonly messages: Message[];
  readonly calls: EndedCall[];
  readonly marks: Mark[];
  readonly usedIds: Set<string>;
}

/** `ai` keeps the text of arguments that were not JSON, and history always has an object. */
const inputOf = ({ call: { input } }: Exchange): JsonObject => (isObject(input) ? (input as JsonObject) : {});

function resultOf(exchange: Exchange, { toolCallId, toolName }: ToolCallPart): ToolResultPart {
  const providerOptions = exchange.result?.providerOptions;
  return { type: 'tool-result', toolCallId, toolName, output: endingOf(exchange)[1], providerOptions };
}

/** A provider runs its own call when it is sent the approval, so such a call is kept only as words. */
function providerParts(exchange: Exchange, isCall: boolean): AssistantPart[] {
  const call: ToolCallPart = { ...exchange.call, input: inputOf(exchange), providerExecuted: true };
  const result = resultOf(exchange, call);
  if (exchange.responses) return isCall ? [noteAbout(call), noteAbout(result)] : [];
  if (!isCall) return [result];
  return exchange.resultIn ? [call, result] : [call];
}

/** Records a call as one that has ended, so that no Run can dispatch it. */
function addCall({ threadId, messages, calls, usedIds }: Draft, exchange: Exchange, part: number): ToolCallPart {
  const { toolCallId: given, toolName, providerOptions } = exchange.call;
  const input = inputOf(exchange);
  const tool = legalName(toolName);
  const subject = { tool, toolId: `imported/${tool}` };
  const id = sealedId(nanoid(), threadId, subject, input);
  const toolCallId = LEGAL_ID.test(given) && !usedIds.has(given) ? given : id;
  usedIds.add(toolCallId);
  const [outcome] = endingOf(exchange);
  const started =
    outcome === 'denied' || outcome === 'cancelled' ? undefined : ({ tries: 1, idempotency: 'none' } as const);
  calls.push({ id, ...subject, message: messages.length, part, phase: 'ended', outcome, started });
  return { type: 'tool-call', toolCallId, toolName: tool, input, providerOptions };
}

function addReply(draft: Draft, saved: Extract<SavedMessage, { role: 'assistant' }>): void {
  const content: AssistantPart[] = [];
  const results: ToolResultPart[] = [];
  let ofResults: Message['providerOptions'];
  for (const part of saved.content) {
    if (part.type === 'tool-approval-request') continue;
    if (part.type !== 'tool-call' && part.type !== 'tool-result') {
      if (part.type !== 'text' || part.text !== '' || part.providerOptions) content.push(part);
      continue;
    }
    const exchange = draft.exchanges.get(part) as Exchange;
    if (exchange.call.providerExecuted) content.push(...providerParts(exchange, part.type === 'tool-call'));
    else if (part.type === 'tool-call') {
      const call = addCall(draft, exchange, content.length);
      content.push(call);
      results.push(resultOf(exchange, call));
      ofResults = exchange.resultIn?.providerOptions ?? ofResults;
    }
  }
  if (content.some(hasSubstance)) draft.messages.push({ ...saved, content });
  if (results.length > 0) draft.messages.push({ role: 'tool', content: results, providerOptions: ofResults });
}

/** A state carries no authority, so a system message becomes a note to the model, in the place where it stood. */
function addPrompt({ messages, marks }: Draft, saved: Extract<SavedMessage, { role: 'user' | 'system' }>): void {
  const content = saved.content.filter((part) => part.type !== 'text' || part.text.trim() !== '');
  if (content.length === 0) return;
  const mark = { message: messages.length, start: 0, end: content.length };
  // A chat shows only the prompts that have the id of a message.
  const id = `imported-${messages.length}`;
  marks.push(saved.role === 'system' ? mark : { ...mark, promptId: promptIdOf({ id, prompt: content }) });
  messages.push({ ...saved, role: 'user', content });
}

/**
 * A Thread whose history is these `ModelMessage`s of `ai` 6 or 7. Every call in them has ended, so none runs again, and
 * no approval in them is acted on. A call that may have run and has no result is `unknown`.
 *
 * @example
 * await agent.run('And the second order?', { state: stateFromMessages(saved) });
 */
export function stateFromMessages(
  messages: readonly { readonly role: string; readonly content: unknown }[],
  options: StateFromMessagesOptions = {},
): ThreadState {
  checkOptions('invalid_input', 'stateFromMessages(): options', options, { threadId: is.name, owner: is.name });
  if (Array.isArray(messages) && messages.some((each) => isObject(each) && 'parts' in each && !('content' in each)))
    refuseAt('messages', "are UIMessages. Convert them with convertToModelMessages() of 'ai' first");
  const saved = readMessages(messages, 'stateFromMessages(): messages');
  const { threadId = `thread_${nanoid()}`, owner } = options;
  const draft: Draft = {
    threadId,
    exchanges: exchangesIn(saved),
    messages: [],
    calls: [],
    marks: [],
    usedIds: new Set(),
  };
  let turnFrom = 0;
  for (const message of saved) {
    if (message.role === 'user') turnFrom = draft.messages.length;
    if (message.role === 'assistant') addReply(draft, message);
    else if (message.role !== 'tool') addPrompt(draft, message);
  }
  const { messages: history, calls, marks } = draft;
  const output = history.at(-1)?.role === 'assistant' ? { message: history.length - 1 } : undefined;
  const state = {
    ...new Thread(threadId).export(),
    owner,
    messages: history,
    calls,
    openFrom: calls.length,
    marks,
    turnFrom,
    output,
  };
  return readState(state).state;
}
