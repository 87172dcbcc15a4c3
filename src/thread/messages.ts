import type { Json, JsonObject } from '../base/json.ts';

/** Signatures, item ids and the like, by provider. They go back to the provider unchanged. */
export type ProviderOptions = { readonly [provider: string]: JsonObject };

interface Part {
  readonly providerOptions?: ProviderOptions;
}

export interface TextPart extends Part {
  readonly type: 'text';
  readonly text: string;
}

export interface ReasoningPart extends Part {
  readonly type: 'reasoning';
  readonly text: string;
}

/** Holds either `data`, in base64, or `url`. */
export interface FilePart<Type = 'file'> extends Part {
  readonly type: Type;
  readonly mediaType: string;
  readonly data?: string;
  readonly url?: string;
  readonly filename?: string;
}

export interface CustomPart extends Part {
  readonly type: 'custom';
  readonly kind: string;
}

export interface ToolCallPart extends Part {
  readonly type: 'tool-call';
  /** The provider's id, which pairs the call with its result. It is not the id of the Call. */
  readonly toolCallId: string;
  readonly toolName: string;
  readonly input: JsonObject;
  readonly providerExecuted?: boolean;
}

export type ToolOutput =
  | { readonly type: 'text' | 'error-text'; readonly value: string }
  | { readonly type: 'json' | 'error-json'; readonly value: Json }
  | { readonly type: 'content'; readonly value: readonly (TextPart | FilePart)[] };

export interface ToolResultPart extends Part {
  readonly type: 'tool-result';
  readonly toolCallId: string;
  readonly toolName: string;
  readonly output: ToolOutput;
}

export interface ApprovalResponsePart extends Part {
  readonly type: 'tool-approval-response';
  readonly approvalId: string;
  readonly approved: boolean;
  readonly reason?: string;
}

export type UserPart = TextPart | FilePart;
export type AssistantPart =
  TextPart | ReasoningPart | FilePart | FilePart<'reasoning-file'> | CustomPart | ToolCallPart | ToolResultPart;

export interface UserMessage extends Part {
  readonly role: 'user';
  readonly content: readonly UserPart[];
}

export interface AssistantMessage extends Part {
  readonly role: 'assistant';
  readonly content: readonly AssistantPart[];
}

export interface ToolMessage extends Part {
  readonly role: 'tool';
  readonly content: readonly (ToolResultPart | ApprovalResponsePart)[];
}

/** History is kept so close to the provider spec that a message without files is sent as it is. */
export type Message = UserMessage | AssistantMessage | ToolMessage;

export const textPart = (text: string): TextPart => ({ type: 'text', text });

/** A call that we must answer, as opposed to one that the provider ran. */
export const isLocalCall = (part: Message['content'][number]): part is ToolCallPart =>
  part.type === 'tool-call' && part.providerExecuted !== true;

export function textOf(parts: readonly { readonly type: string; readonly text?: string }[]): string {
  let text = '';
  for (const part of parts) if (part.type === 'text') text += part.text;
  return text;
}

export const leftOut = (file: { mediaType: string }, why: string): TextPart =>
  textPart(`[A file of type ${file.mediaType.slice(0, 100).toWellFormed()} was left out: ${why}.]`);

export const toBase64 = (data: string | Uint8Array | ArrayBuffer): string =>
  typeof data === 'string' ? data : Buffer.from(data as ArrayBuffer).toString('base64');

/** The names and ids that every provider accepts. */
export const LEGAL_NAME = /^[A-Za-z_][\w-]{0,63}$/;
export const LEGAL_ID = /^[\w-]{1,64}$/;

/** The tool whose results are the user's own words. */
export const ASK_USER = 'ask_user';
