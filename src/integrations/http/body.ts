// What the protocols share in reading a request.
import { z } from 'zod';
import type { Answer, PromptPart } from '../../../machines/domain.ts';
import { messageOf } from '../../base/errors.ts';
import { MAX_STATE_BYTES } from '../../base/limits.ts';
import { readPrompt } from '../../runtime/run/input.ts';
import { malformed, Refusal } from './refusal.ts';
import type { UserMessage } from './turns.ts';

export const ID = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,256}$/u, 'expected 1 to 256 characters, none of them a control character');

/** Lists are not given an item schema, which would report every one of a million bad items before it refused. */
export const LIST = z.custom<unknown[]>(Array.isArray, 'expected an array');

/** A provider would fetch other schemes, such as gs: and s3:, with the host's own credentials. */
export const FILE_URL = z
  .string()
  .regex(/^(data:[^,]{0,200};base64,|https:\/\/)/i, 'expected a base64 data URL or an https URL');

export function parse<Value>(schema: z.ZodType<Value>, value: unknown, path: string): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issue = result.error.issues[0] as z.core.$ZodIssue;
  throw malformed(`${[path, ...issue.path].join('.')} is not valid: ${issue.message}.`);
}

export async function readJson(request: Request): Promise<unknown> {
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

export function userMessage(id: string, parts: readonly PromptPart[], path: string): UserMessage {
  const prompt = parts.filter((part) => part.type !== 'text' || part.text.trim() !== '');
  try {
    return { id, prompt, content: readPrompt(prompt) };
  } catch (error) {
    throw malformed(`${path} is not valid: ${messageOf(error)}`);
  }
}

/** What a person says to a call that waits for approval. Who they are is never the browser's to say. */
export const DECISION = z.object({
  approved: z.boolean(),
  reason: z.string().optional(),
  remember: z.boolean().optional(),
});

export const decisionOf = (id: string, { approved, reason, remember }: z.infer<typeof DECISION>): Answer =>
  approved ? { type: 'approve', id, ...(remember && { remember }) } : { type: 'deny', id, reason };
