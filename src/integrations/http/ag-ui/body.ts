import { z } from 'zod';
import type { PromptPart } from '../../../../machines/domain.ts';
import { isObject } from '../../../base/json.ts';
import { FILE_URL, ID, LIST, parse, readJson, userMessage } from '../body.ts';
import type { UserMessage } from '../turns.ts';

const BODY = z.object({ threadId: ID, runId: ID, messages: LIST, resume: LIST.nullish() });
const MESSAGE = z.object({ id: z.string(), role: z.string() });
const CONTENT = z.union([z.string(), LIST], 'expected a string or an array');
const USER = z.object({ id: ID, content: CONTENT });
const TOOL = z.object({ toolCallId: z.string(), content: CONTENT, error: z.string().nullish() });
const SOURCE = z.discriminatedUnion('type', [
  z.object({ type: z.literal('data'), value: z.base64(), mimeType: ID }),
  z.object({ type: z.literal('url'), value: FILE_URL, mimeType: ID.optional() }),
]);
const TEXT = z.object({ type: z.literal('text'), text: z.string() });
const PART = z.discriminatedUnion('type', [
  TEXT,
  z.object({ type: z.enum(['image', 'audio', 'video', 'document']), source: SOURCE }),
]);
const ENTRY = z.object({
  interruptId: z.string(),
  status: z.enum(['resolved', 'cancelled']),
  payload: z.unknown().optional(),
});

export type ResumeEntry = z.infer<typeof ENTRY>;

type ToolResult = { readonly text?: string; readonly error?: string };

/** The little that is taken from a `RunAgentInput`. Its tools, context and state are the browser's word, and are not. */
export interface RunInput {
  readonly threadId: string;
  readonly runId: string;
  /** The last message, if it is the user's. */
  readonly user: UserMessage | undefined;
  /** The user's messages right before that one, which the thread may never have got. */
  readonly earlier: readonly { readonly id: string; read(): UserMessage }[];
  readonly messageIds: readonly string[];
  /** By the id of the interrupt. */
  readonly resume: ReadonlyMap<string, ResumeEntry>;
  /** What the browser's tool messages say of a client call. */
  resultOf(toolCallId: string): ToolResult | undefined;
}

function readUser(given: unknown, path: string): UserMessage {
  const { id, content } = parse(USER, given, path);
  if (typeof content === 'string') return userMessage(id, [{ type: 'text', text: content }], path);
  const parts = content.map((each, index): PromptPart => {
    const part = parse(PART, each, `${path}.content.${index}`);
    if (part.type === 'text') return part;
    const { value, mimeType = part.type === 'document' ? 'application/pdf' : `${part.type}/*` } = part.source;
    return { type: 'file', mediaType: mimeType, data: value };
  });
  return userMessage(id, parts, path);
}

function readResult(given: unknown, path: string): ToolResult {
  const { content, error } = parse(TOOL, given, path);
  if (typeof error === 'string') return { error };
  const text =
    typeof content === 'string'
      ? [content]
      : content.map((part, index) => parse(TEXT, part, `${path}.content.${index}`).text);
  return { text: text.join('') };
}

export async function readRunInput(request: Request): Promise<RunInput> {
  const { threadId, runId, messages, resume } = parse(BODY, await readJson(request), 'body');
  const pathOf = (index: number): string => `body.messages.${index}`;
  const heads = messages.map((each, index) => parse(MESSAGE, each, pathOf(index)));
  const entries = (resume ?? []).map((each, index) => parse(ENTRY, each, `body.resume.${index}`));
  const last = messages.length - 1;
  const from = heads.findLastIndex(({ role }) => role !== 'user') + 1;
  return {
    threadId,
    runId,
    user: heads[last]?.role === 'user' ? readUser(messages[last], pathOf(last)) : undefined,
    earlier: heads
      .slice(from, last)
      .map(({ id }, at) => ({ id, read: () => readUser(messages[from + at], pathOf(from + at)) })),
    messageIds: heads.map(({ id }) => id),
    resume: new Map(entries.map((entry) => [entry.interruptId, entry])),
    resultOf(toolCallId) {
      const at = messages.findLastIndex(
        (each) => isObject(each) && each.role === 'tool' && each.toolCallId === toolCallId,
      );
      return at < 0 ? undefined : readResult(messages[at], pathOf(at));
    },
  };
}
