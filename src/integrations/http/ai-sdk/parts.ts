import type { JsonObject } from '../../../base/json.ts';
import { outputText } from '../../../thread/results.ts';
import type { CallMetadata } from '../../chat/protocol.ts';
import type { Chat } from '../chat.ts';
import type { Attachment, Call, KnownCall, WaitingCall } from '../turns.ts';

export type CallPart = {
  readonly type: `tool-${string}`;
  readonly toolCallId: string;
  readonly input: JsonObject;
  /**
   * False only while the browser is to run the call. `useChat` passes every other call to `onToolCall`, checked or not,
   * and sends the chat again whenever such a call ends the last step.
   */
  readonly providerExecuted: boolean;
  readonly callProviderMetadata?: { readonly runchart: CallMetadata } | undefined;
} & (
  | { readonly state: 'input-available' }
  /** A client call that a browser has been handed already. In this state it can be answered, and is not run again. */
  | { readonly state: 'input-streaming' }
  | { readonly state: 'approval-requested'; readonly approval: { id: string } }
  | { readonly state: 'output-available'; readonly output: unknown }
  | { readonly state: 'output-error'; readonly errorText: string }
  | { readonly state: 'output-denied'; readonly approval: { id: string; approved: false } }
);

export type ChatPart =
  | CallPart
  | Attachment
  | { readonly type: 'text' | 'reasoning'; readonly text: string; readonly state?: 'done' }
  | { readonly type: 'step-start' };

/** The AI SDK's `UIMessage`, as far as the handler makes one. */
export interface ChatMessage {
  readonly id: string;
  readonly role: 'user' | 'assistant';
  readonly parts: readonly ChatPart[];
}

const runningPart = ({ toolCallId, tool, input }: KnownCall, runchart?: CallMetadata): CallPart => ({
  type: `tool-${tool}`,
  toolCallId,
  input,
  providerExecuted: true,
  callProviderMetadata: runchart && { runchart },
  state: 'input-available',
});

/** `mayRun` says whether a client call is this browser's to run. */
export async function waitingPart(call: WaitingCall, chat: Chat, mayRun: () => Promise<boolean>): Promise<CallPart> {
  const { id, kind, idempotencyKey } = call.pending;
  if (kind === 'client') {
    const part = runningPart(call, idempotencyKey === undefined ? undefined : { idempotencyKey });
    return { ...part, state: (await mayRun()) ? 'input-available' : 'input-streaming', providerExecuted: false };
  }
  const part = runningPart(call, { wait: await chat.describe(call) });
  return kind === 'approval' ? { ...part, state: 'approval-requested', approval: { id } } : part;
}

export function callPart(call: Exclude<Call, WaitingCall>): CallPart {
  const { status } = call;
  const part = runningPart(call, status === 'cancelled' || status === 'unknown' ? { outcome: status } : undefined);
  if (status === 'running') return part;
  if (status === 'ok') return { ...part, state: 'output-available', output: call.output.value };
  if (status !== 'denied') return { ...part, state: 'output-error', errorText: outputText(call.output) };
  return { ...part, state: 'output-denied', approval: { id: call.id ?? call.toolCallId, approved: false } };
}
