import { z } from 'zod';
import type { Answer, PromptPart } from '../../../../machines/domain.ts';
import { isObject } from '../../../base/json.ts';
import type { PageAnswer } from '../../chat/protocol.ts';
import { DECISION, decisionOf, FILE_URL, ID, LIST, parse, readJson, userMessage } from '../body.ts';
import { malformed } from '../refusal.ts';
import type { Submission } from '../submit.ts';
import type { UserMessage, WaitingCall } from '../turns.ts';

/** An assistant message as the browser has it. It says what to send, and holds answers; it is never history. */
export interface BrowserReply {
  readonly id: string;
  readonly steps: number;
  readonly calls: readonly BrowserCall[];
}

const BODY = z.object({
  id: ID,
  trigger: z.enum(['submit-message', 'regenerate-message']).optional(),
  messageId: ID.nullish(),
  messages: LIST.optional(),
  message: z.unknown().optional(),
});
const MESSAGE = z.object({ id: ID, role: z.enum(['user', 'assistant']), parts: LIST });
const PART = z.object({ type: z.string() });
const USER_PART = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('file'), mediaType: ID, filename: ID.optional(), url: FILE_URL }),
]);
const CALL = z.object({
  toolCallId: z.string(),
  state: z.string(),
  providerExecuted: z.boolean().optional(),
  output: z.unknown().optional(),
  errorText: z.string().optional(),
  approval: DECISION.partial().extend({ id: z.string() }).optional(),
}) satisfies z.ZodType<PageAnswer>;

export type BrowserCall = z.infer<typeof CALL>;

function readUser({ id, parts }: z.infer<typeof MESSAGE>, path: string): UserMessage {
  const prompt = parts.flatMap((given, index): PromptPart[] => {
    if (parse(PART, given, `${path}.parts.${index}`).type.startsWith('data-')) return [];
    const part = parse(USER_PART, given, `${path}.parts.${index}`);
    if (part.type === 'text') return [part];
    return [{ type: 'file', mediaType: part.mediaType, filename: part.filename, data: part.url }];
  });
  return userMessage(id, prompt, path);
}

function readReply({ id, parts }: z.infer<typeof MESSAGE>, path: string): BrowserReply {
  const calls: BrowserCall[] = [];
  let steps = 0;
  for (const [index, part] of parts.entries()) {
    const { type } = parse(PART, part, `${path}.parts.${index}`);
    if (type === 'step-start') steps++;
    if (type.startsWith('tool-') || type === 'dynamic-tool') calls.push(parse(CALL, part, `${path}.parts.${index}`));
  }
  return { id, steps, calls };
}

/** An approval counts only for the wait that it names. */
function answerIn({ state, approval, output, errorText }: BrowserCall, { pending }: WaitingCall): Answer | undefined {
  const { id, kind } = pending;
  if (kind === 'client') {
    if (state === 'output-available') return { type: 'resolve', id, value: output };
    return state === 'output-error' ? { type: 'reject', id, message: errorText ?? '' } : undefined;
  }
  if (state !== 'approval-responded' || approval?.id !== id || approval.approved === undefined) return undefined;
  return decisionOf(id, { ...approval, approved: approval.approved });
}

function answering(calls: readonly BrowserCall[]): Submission['answerTo'] {
  const sent = new Map(calls.map((call) => [call.toolCallId, call]));
  return (waiting) => {
    const call = sent.get(waiting.toolCallId);
    return call && answerIn(call, waiting);
  };
}

/** Reads what `useChat` posts. `reply` is the message that it goes on with, unless it sends a new one. */
export async function readSubmission(request: Request): Promise<Submission & { chatId: string; reply?: BrowserReply }> {
  const body = parse(BODY, await readJson(request), 'body');
  const messages = body.messages ?? (body.message === undefined ? [] : [body.message]);
  if (messages.length === 0) throw malformed('body.messages is missing or empty.');
  const pathOf = (index: number): string => (body.messages ? `body.messages.${index}` : 'body.message');
  const messageAt = (index: number) => parse(MESSAGE, messages[index], pathOf(index));
  const lastReply = (id?: string | null): BrowserReply | undefined => {
    const index = messages.findLastIndex(
      (each) => isObject(each) && each.role === 'assistant' && (!id || each.id === id),
    );
    return index < 0 ? undefined : readReply(messageAt(index), pathOf(index));
  };

  const last = messageAt(messages.length - 1);
  const regenerate = body.trigger === 'regenerate-message';
  const named = body.messageId && !regenerate ? lastReply(body.messageId) : undefined;
  const reply = named ?? lastReply();
  const calls = reply?.calls ?? [];
  if (last.role !== 'user' || named) return { chatId: body.id, reply, replyId: reply?.id, answerTo: answering(calls) };
  // An approval that never arrived stays in the browser's history, and the new message may well take it back.
  const answerTo = answering(
    calls.filter(({ state, approval }) => state !== 'approval-responded' || !approval?.approved),
  );
  return { chatId: body.id, regenerate, user: readUser(last, pathOf(messages.length - 1)), answerTo };
}

export async function readAnswers(request: Request): Promise<Submission> {
  const { answers } = parse(z.object({ answers: LIST }), await readJson(request), 'body');
  return { answerTo: answering(answers.map((each, index) => parse(CALL, each, `body.answers.${index}`))) };
}
