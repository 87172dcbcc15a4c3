import { z } from 'zod';
import type { Answer, PromptPart } from '../../../machines/domain.ts';
import { messageOf } from '../../base/errors.ts';
import { isObject } from '../../base/json.ts';
import { MAX_STATE_BYTES } from '../../base/limits.ts';
import { readPrompt } from '../../runtime/run/input.ts';
import type { Pending } from '../../thread/view.ts';
import { malformed, Refusal } from './refusal.ts';

export interface UserMessage {
  readonly id: string;
  readonly prompt: readonly PromptPart[];
}

/** An assistant message as the browser has it. It says what to send, and holds answers; it is never history. */
export interface BrowserReply {
  readonly id: string;
  readonly steps: number;
  readonly calls: readonly BrowserCall[];
}

/** The little that is taken from a `useChat` body: a new message, a reply to go on with, or answers beside either. */
export interface Submission {
  readonly chatId: string;
  readonly regenerate: boolean;
  readonly user: UserMessage | undefined;
  readonly reply: BrowserReply | undefined;
}

const id = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,256}$/u, 'expected 1 to 256 characters, none of them a control character');
/** Lists are not given an item schema, which would report every one of a million bad items before it refused. */
const list = z.custom<unknown[]>(Array.isArray, 'expected an array');

const BODY = z.object({
  id,
  trigger: z.enum(['submit-message', 'regenerate-message']).optional(),
  messageId: id.nullish(),
  messages: list.optional(),
  message: z.unknown().optional(),
});
const MESSAGE = z.object({ id, role: z.enum(['user', 'assistant']), parts: list });
const PART = z.object({ type: z.string() });
const USER_PART = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({
    type: z.literal('file'),
    mediaType: id,
    filename: id.optional(),
    // A provider would fetch other schemes, such as gs: and s3:, with the host's own credentials.
    url: z.string().regex(/^(data:[^,]{0,200};base64,|https:\/\/)/i, 'expected a base64 data URL or an https URL'),
  }),
]);
const CALL = z.object({
  toolCallId: z.string(),
  state: z.string(),
  providerExecuted: z.boolean().optional(),
  output: z.unknown().optional(),
  errorText: z.string().optional(),
  approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() }).optional(),
});

export type BrowserCall = z.infer<typeof CALL>;

function parse<Value>(schema: z.ZodType<Value>, value: unknown, path: string): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issue = result.error.issues[0] as z.core.$ZodIssue;
  throw malformed(`${[path, ...issue.path].join('.')} is not valid: ${issue.message}.`);
}

export const readChatId = (text: string): string => parse(id, text, 'The chat id');

async function readJson(request: Request): Promise<unknown> {
  // A page on another site can post other types with the user's cookies, and no preflight. It always has an origin.
  if (request.headers.has('origin') && !/^application\/json\s*(;|$)/i.test(request.headers.get('content-type') ?? '')) {
    throw new Refusal(415, 'invalid_input', 'The content-type must be application/json.');
  }
  const tooLarge = (): Refusal => new Refusal(413, 'invalid_input', 'The body is larger than the limit of 64 MiB.');
  if (Number(request.headers.get('content-length')) > MAX_STATE_BYTES) throw tooLarge();
  const reader = request.body?.getReader();
  const chunks: Uint8Array[] = [];
  for (let bytes = 0; reader; ) {
    const { done, value } = await reader.read().catch(() => Promise.reject(malformed('The body broke off.')));
    if (done) break;
    bytes += value.byteLength;
    if (bytes > MAX_STATE_BYTES) throw tooLarge();
    chunks.push(value);
  }
  try {
    return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)));
  } catch (error) {
    throw malformed(`The body is not JSON: ${messageOf(error)}`);
  }
}

function userMessage({ id, parts }: z.infer<typeof MESSAGE>, path: string): UserMessage {
  const prompt = parts.flatMap((given, index): PromptPart[] => {
    if (parse(PART, given, `${path}.parts.${index}`).type.startsWith('data-')) return [];
    const part = parse(USER_PART, given, `${path}.parts.${index}`);
    if (part.type === 'text') return part.text.trim() ? [part] : [];
    return [{ type: 'file', mediaType: part.mediaType, filename: part.filename, data: part.url }];
  });
  try {
    readPrompt(prompt);
  } catch (error) {
    throw malformed(`${path} is not valid: ${messageOf(error)}`);
  }
  return { id, prompt };
}

function browserReply({ id, parts }: z.infer<typeof MESSAGE>, path: string): BrowserReply {
  const calls: BrowserCall[] = [];
  let steps = 0;
  for (const [index, part] of parts.entries()) {
    const { type } = parse(PART, part, `${path}.parts.${index}`);
    if (type === 'step-start') steps++;
    if (type.startsWith('tool-') || type === 'dynamic-tool') calls.push(parse(CALL, part, `${path}.parts.${index}`));
  }
  return { id, steps, calls };
}

export async function readSubmission(request: Request): Promise<Submission> {
  const body = parse(BODY, await readJson(request), 'body');
  const messages = body.messages ?? (body.message === undefined ? [] : [body.message]);
  if (messages.length === 0) throw malformed('body.messages is missing or empty.');
  const pathOf = (index: number): string => (body.messages ? `body.messages.${index}` : 'body.message');
  const messageAt = (index: number) => parse(MESSAGE, messages[index], pathOf(index));
  const lastReply = (id?: string | null): BrowserReply | undefined => {
    const index = messages.findLastIndex(
      (each) => isObject(each) && each.role === 'assistant' && (!id || each.id === id),
    );
    return index < 0 ? undefined : browserReply(messageAt(index), pathOf(index));
  };

  const last = messageAt(messages.length - 1);
  const regenerate = body.trigger === 'regenerate-message';
  // The client goes on with the message that `messageId` names, which need not be the last.
  const named = body.messageId && !regenerate ? lastReply(body.messageId) : undefined;
  const user = last.role === 'user' && !named ? userMessage(last, pathOf(messages.length - 1)) : undefined;
  return { chatId: body.id, regenerate, user, reply: named ?? lastReply() };
}

/** The browser's answer to a call that waits, if it has given one. An approval counts only for the wait that it names. */
export function answerIn(call: BrowserCall, { id, kind }: Pending, by: string): Answer | undefined {
  const { state, approval, output, errorText } = call;
  if (kind === 'client') {
    if (state === 'output-available') return { type: 'resolve', id, value: output, by };
    return state === 'output-error' ? { type: 'reject', id, message: errorText ?? '', by } : undefined;
  }
  if (state !== 'approval-responded' || approval?.id !== id || approval.approved === undefined) return undefined;
  return approval.approved ? { type: 'approve', id, by } : { type: 'deny', id, reason: approval.reason, by };
}
