import type { Outcome } from '../../../machines/domain.ts';
import type { JsonObject } from '../../base/json.ts';
import type { AssistantPart, ToolOutput } from '../../thread/messages.ts';
import { outputText } from '../../thread/results.ts';
import type { Pending } from '../../thread/thread.ts';

/** What `part.approval.descriptor` holds while a call waits for approval. */
export interface ApprovalDescriptor {
  /** If false, show that the call waits, and no buttons. */
  readonly canAnswer: boolean;
  /** Why a check asked. It is written for the approver, and sent to nobody else. */
  readonly reason?: string | undefined;
  readonly expiresAt?: number | undefined;
}

export type CallPart = {
  readonly type: `tool-${string}`;
  readonly toolCallId: string;
  readonly input: JsonObject;
  /**
   * False only while the browser is to run the call. `useChat` passes every other call to `onToolCall`, checked or not,
   * and sends the chat again whenever such a call ends the last step.
   */
  readonly providerExecuted: boolean;
} & (
  | { readonly state: 'input-available' }
  | { readonly state: 'approval-requested'; readonly approval: { id: string; descriptor: ApprovalDescriptor } }
  | { readonly state: 'output-available'; readonly output: unknown }
  | { readonly state: 'output-error'; readonly errorText: string }
  | { readonly state: 'output-denied'; readonly approval: { id: string; approved: false } }
);

export type ContentPart =
  | { readonly type: 'text' | 'reasoning'; readonly text: string; readonly state?: 'done' }
  | { readonly type: 'file'; readonly mediaType: string; readonly url: string; readonly filename?: string };

export type ChatPart = CallPart | ContentPart | { readonly type: 'step-start' };

/** The AI SDK's `UIMessage`, as far as the handler makes one. */
export interface ChatMessage {
  readonly id: string;
  readonly role: 'user' | 'assistant';
  readonly parts: readonly ChatPart[];
}

/** A call as the browser knows it. A sub-agent's has its own id as `toolCallId`, since provider ids may repeat there. */
export interface ShownCall {
  readonly toolCallId: string;
  readonly toolName: string;
  readonly input: JsonObject;
}

export const runningPart = ({ toolCallId, toolName, input }: ShownCall): CallPart => ({
  type: `tool-${toolName}`,
  toolCallId,
  input,
  providerExecuted: true,
  state: 'input-available',
});

export function waitingPart(
  call: ShownCall,
  { id, kind, args, reason, expiresAt }: Pending,
  canAnswer: boolean,
): CallPart {
  const part = { ...runningPart(call), input: args };
  if (kind === 'client') return { ...part, providerExecuted: false };
  const descriptor = { canAnswer, reason: canAnswer ? reason : undefined, expiresAt };
  return { ...part, state: 'approval-requested', approval: { id, descriptor } };
}

/** `output` is what the model was given: bounded, and free of credentials and of the text of exceptions. */
export function endedPart(call: ShownCall, output: ToolOutput, ended?: { id: string; outcome?: Outcome }): CallPart {
  const part = runningPart(call);
  if (ended?.outcome === 'denied')
    return { ...part, state: 'output-denied', approval: { id: ended.id, approved: false } };
  if (output.type.startsWith('error')) return { ...part, state: 'output-error', errorText: outputText(output) };
  return { ...part, state: 'output-available', output: output.value };
}

/** Provider options stay behind: they hold signatures and encrypted reasoning. */
export function contentPart(part: AssistantPart): ContentPart | undefined {
  if (part.type === 'text' || part.type === 'reasoning')
    return part.text ? { type: part.type, text: part.text, state: 'done' } : undefined;
  if (part.type !== 'file') return undefined;
  const { mediaType, filename, data, url = `data:${mediaType};base64,${data}` } = part;
  return { type: 'file', mediaType, url, ...(filename && { filename }) };
}
