import type { JsonObject } from '../../base/json.ts';
import type { AssistantPart, ToolOutput } from '../../thread/messages.ts';
import { outputText } from '../../thread/results.ts';
import type { Pending } from '../../thread/view.ts';

/** What `part.approval.descriptor` holds while a call waits for approval. */
export interface ApprovalDescriptor {
  /** If false, show that the call waits, and no buttons. */
  readonly canAnswer: boolean;
  /** Why a check asked. It is written for the approver, and sent to nobody else. */
  readonly reason?: string | undefined;
  /** What a managed tool's call would touch. It too is sent only to an approver. */
  readonly resources?: readonly string[] | undefined;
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
  readonly callProviderMetadata?: { readonly runchart: { readonly idempotencyKey: string } } | undefined;
} & (
  | { readonly state: 'input-available' }
  /** A client call that a browser has been handed already. In this state it can be answered, and is not run again. */
  | { readonly state: 'input-streaming' }
  | { readonly state: 'approval-requested'; readonly approval: { id: string; descriptor: ApprovalDescriptor } }
  | { readonly state: 'output-available'; readonly output: unknown }
  | { readonly state: 'output-error'; readonly errorText: string }
  | { readonly state: 'output-denied'; readonly approval: { id: string; approved: false } }
);

export type ContentPart =
  | { readonly type: 'text' | 'reasoning'; readonly text: string; readonly state?: 'done' }
  | { readonly type: 'file'; readonly mediaType: string; readonly url: string; readonly filename?: string };

export type Step = readonly (CallPart | ContentPart)[];

export type ChatPart = CallPart | ContentPart | { readonly type: 'step-start' };

/** The AI SDK's `UIMessage`, as far as the handler makes one. */
export interface ChatMessage {
  readonly id: string;
  readonly role: 'user' | 'assistant';
  readonly parts: readonly ChatPart[];
}

/** A call as the browser knows it. */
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

export function waitingPart(call: ShownCall, pending: Pending, canAnswer: boolean): CallPart {
  const { id, kind, args, reason, resources, expiresAt, idempotencyKey } = pending;
  const part = { ...runningPart(call), input: args };
  if (kind === 'approval') {
    const descriptor = { canAnswer, ...(canAnswer && { reason, resources }), expiresAt };
    return { ...part, state: 'approval-requested', approval: { id, descriptor } };
  }
  const callProviderMetadata = idempotencyKey === undefined ? undefined : { runchart: { idempotencyKey } };
  const state = canAnswer ? 'input-available' : 'input-streaming';
  return { ...part, state, providerExecuted: false, callProviderMetadata };
}

/** `output` is what the model was given: bounded, and free of credentials and of the text of exceptions. */
export function endedPart(call: ShownCall, output: ToolOutput, deniedId?: string): CallPart {
  const part = runningPart(call);
  if (deniedId !== undefined) return { ...part, state: 'output-denied', approval: { id: deniedId, approved: false } };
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
