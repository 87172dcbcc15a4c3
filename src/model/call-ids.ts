// History keeps ids that are unique and that most providers take. Each model is sent the ids that it takes.
import { hash } from 'node:crypto';
import { type AssistantPart, isLocalCall, type ToolCallPart, type ToolResultPart } from '../thread/messages.ts';
import { type Dialect, KIMI } from './dialect.ts';
import type { Model, SpecMessage } from './spec.ts';

const PRINTABLE = /^[!-~]{1,4096}$/;
const KIMI_ID = /^functions\.[\w-]+:\d+$/;
const MISTRAL_ID = /^[A-Za-z\d]{9}$/;
const OPENAI_CHAT_LENGTH = 40;

/** A call remembers the id that its model gave, if history could not keep that id or fitting would replace it. */
export function withGivenId(part: ToolCallPart, given: unknown, modelId: string): ToolCallPart {
  if (given === part.toolCallId && !KIMI.test(modelId)) return part;
  if (typeof given !== 'string' || !PRINTABLE.test(given)) return part;
  return { ...part, providerOptions: { ...part.providerOptions, runchart: { givenId: given, modelId } } };
}

function idFor(
  part: ToolCallPart,
  used: ReadonlySet<string>,
  position: number,
  dialect: Dialect,
  model: Model,
): string {
  const { givenId, modelId } = part.providerOptions?.runchart ?? {};
  const own = modelId === model.modelId && typeof givenId === 'string' ? givenId : undefined;
  const isLegal = (id: string): boolean => dialect.family !== 'mistral' || MISTRAL_ID.test(id);
  if (own !== undefined && !used.has(own) && isLegal(own)) return own;
  // Kimi goes on from the ids that it sees, and stops calling tools after any other form.
  if (dialect.family === 'kimi') {
    let number = position;
    while (used.has(`functions.${part.toolName}:${number}`)) number++;
    return `functions.${part.toolName}:${number}`;
  }
  const isTooLong = dialect.isOpenAi && dialect.api === 'chat' && part.toolCallId.length > OPENAI_CHAT_LENGTH;
  let id = part.toolCallId;
  if (!isTooLong && !used.has(id) && isLegal(id)) return id;
  do id = hash('sha256', id, 'hex').slice(0, 9);
  while (used.has(id));
  return id;
}

function withId<Part extends ToolCallPart | ToolResultPart>(part: Part, toolCallId: string): Part {
  if (!part.providerOptions?.runchart) return toolCallId === part.toolCallId ? part : { ...part, toolCallId };
  const { runchart: _, ...providerOptions } = part.providerOptions;
  return { ...part, toolCallId, providerOptions };
}

/** An id depends only on what comes before it, so it is the same in every later request. */
export function fitIds(prompt: readonly SpecMessage[], dialect: Dialect, model: Model): SpecMessage[] {
  const ids = new Map<string, string>();
  const used = new Set<string>();
  let inReply = new Set<string>();

  function fitPart(part: AssistantPart): AssistantPart {
    if (part.type === 'tool-result') return withId(part, ids.get(part.toolCallId) ?? part.toolCallId);
    if (!isLocalCall(part)) return part;
    // Some hosts of Kimi count from 0 in each reply.
    const mayRepeat = KIMI_ID.test(String(part.providerOptions?.runchart?.givenId));
    const isOwn = part.providerOptions?.runchart?.modelId === model.modelId;
    const id = idFor(part, mayRepeat && isOwn ? inReply : used, ids.size, dialect, model);
    ids.set(part.toolCallId, id);
    used.add(id);
    inReply.add(id);
    return withId(part, id);
  }

  return prompt.map((message) => {
    if (message.role === 'system' || message.role === 'user') return message;
    if (message.role === 'assistant') inReply = new Set();
    return { ...message, content: (message.content as readonly AssistantPart[]).map(fitPart) };
  });
}
