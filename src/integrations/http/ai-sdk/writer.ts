import type { Awaitable } from '../../../base/awaitable.ts';
import { isSameJson } from '../../../base/json.ts';
import type { ThreadStatus } from '../../../store/contract.ts';
import { NEVER_MADE } from '../../chat/protocol.ts';
import type { Chat } from '../chat.ts';
import type { Connection } from '../connection.ts';
import type { Refusal } from '../refusal.ts';
import type { Change } from '../reply.ts';
import type { Subject, Writer } from '../stream.ts';
import { type Arguments, replyId } from '../turns.ts';
import type { BrowserCall, BrowserReply } from './body.ts';
import { type CallPart, callPart, waitingPart } from './parts.ts';

type Known = Pick<BrowserCall, 'state' | 'providerExecuted' | 'approval'> & Pick<CallPart, 'callProviderMetadata'>;

/** Whether a browser that has `known` of a call lacks nothing of `part`. */
function isUpToDate(known: Known, part: CallPart): boolean {
  if (part.providerExecuted !== (known.providerExecuted === true)) return false;
  // The browser that was handed a call keeps it as it is.
  if (!part.providerExecuted) return part.state === 'input-streaming' || part.state === known.state;
  if (part.state !== known.state) return false;
  if (part.state.startsWith('output')) return true;
  // A call that waits again does so under a new id.
  const isSameWait = part.state !== 'approval-requested' || part.approval.id === known.approval?.id;
  return isSameWait && isSameJson(part.callProviderMetadata, known.callProviderMetadata);
}

export interface Setting {
  /** The message that the browser goes on with. */
  readonly reply?: BrowserReply | undefined;
  readonly canReset: boolean;
}

/**
 * Writes one assistant message as chunks of the AI SDK's UI message stream. Older clients refuse a chunk with a field
 * that they do not know, so this uses only what the first release of version 6 has.
 */
export class UiMessageWriter implements Writer {
  readonly #chat: Chat;
  readonly #connection: Connection;
  readonly #canReset: boolean;
  readonly #calls: Map<string, Known>;
  /** Of the steps that the browser had, only the calls can have changed. */
  readonly #had: number;
  #steps: number;
  #isInStep = false;
  #block: { readonly type: 'text' | 'reasoning'; readonly id: string } | undefined;
  #blocks = 0;

  constructor(chat: Chat, connection: Connection, { turn, turns }: Subject, { reply, canReset }: Setting) {
    this.#chat = chat;
    this.#connection = connection;
    this.#canReset = canReset;
    this.#calls = new Map(reply?.calls.map((call) => [call.toolCallId, call]));
    this.#had = Math.min(reply?.steps ?? 0, turns[turn]?.steps.length ?? 0);
    this.#steps = this.#had;
    connection.send({ type: 'start', messageId: reply?.id ?? replyId(turn) });
  }

  write(change: Change): Awaitable<void> {
    const connection = this.#connection;
    if (change.step < this.#had && change.type !== 'call' && change.type !== 'progress') return;
    if (change.step >= this.#steps) this.#beginStep(change.step);
    switch (change.type) {
      case 'text':
      case 'reasoning':
        return this.#words(change.type, change.text);
      case 'arguments':
        return this.#arguments(change);
      case 'call':
        if (change.status !== 'waiting') return this.#call(callPart(change), change.step);
        // A browser that has gone is handed nothing.
        return waitingPart(change, this.#chat, async () => !connection.closed && this.#chat.handOver(change)).then(
          (part) => this.#call(part, change.step),
        );
      case 'drop':
        this.#calls.delete(change.toolCallId);
        return this.#add({ type: 'tool-output-error', toolCallId: change.toolCallId, errorText: NEVER_MADE });
      case 'retry':
        return this.#add(this.#canReset ? { type: 'reset-step' } : { type: 'data-retry', data: {} });
      case 'progress':
        return connection.send({ type: 'data-progress', id: change.toolCallId, data: change.progress });
      case 'output':
        return connection.send({ type: 'data-output', id: 'output', data: change.partial });
      default: {
        const { step: _, ...attachment } = change;
        return this.#add(attachment.type === 'file' ? { ...attachment, filename: undefined } : attachment);
      }
    }
  }

  end(status: ThreadStatus): void {
    const finishReason = status === 'suspended' ? 'tool-calls' : 'stop';
    this.#close(status === 'cancelled' ? { type: 'abort' } : { type: 'finish', finishReason });
  }

  fail({ message }: Refusal): void {
    this.#close({ type: 'error', errorText: message });
  }

  #words(type: 'text' | 'reasoning', delta: string): void {
    if (this.#block?.type !== type) {
      this.#add({ type: `${type}-start`, id: String(++this.#blocks) });
      this.#block = { type, id: String(this.#blocks) };
    }
    this.#connection.send({ type: `${type}-delta`, id: this.#block.id, delta });
  }

  #arguments({ toolCallId, tool: toolName, text }: Arguments): void {
    if (!this.#calls.has(toolCallId)) {
      this.#calls.set(toolCallId, { state: 'input-streaming', providerExecuted: true });
      this.#add({ type: 'tool-input-start', toolCallId, toolName, providerExecuted: true });
    }
    this.#connection.send({ type: 'tool-input-delta', toolCallId, inputTextDelta: text });
  }

  #call(part: CallPart, step: number): void {
    const { toolCallId, input, providerExecuted, callProviderMetadata, state } = part;
    const toolName = part.type.slice('tool-'.length);
    const known = this.#calls.get(toolCallId);
    if (known && isUpToDate(known, part)) return;
    this.#calls.set(toolCallId, part);
    const send = (type: string, fields?: object): void => this.#add({ type, toolCallId, ...fields });
    if (state === 'input-streaming') {
      send('tool-input-start', { toolName, providerExecuted });
      send('tool-input-delta', { inputTextDelta: JSON.stringify(input) });
      return;
    }
    // Only this chunk sets a part's input and metadata, or takes a client call back. A client looks for the part in the
    // last step alone, and would add another.
    const hasNews = !state.startsWith('output') || known?.state === 'input-streaming' || !known?.providerExecuted;
    if (!known || ((hasNews || callProviderMetadata || known.callProviderMetadata) && step === this.#steps - 1)) {
      const providerMetadata = callProviderMetadata ?? (known && { runchart: {} });
      send('tool-input-available', { toolName, input, providerExecuted, providerMetadata });
    }
    if (state === 'approval-requested') send('tool-approval-request', { approvalId: part.approval.id });
    else if (state === 'output-available') send('tool-output-available', { output: part.output, providerExecuted });
    else if (state === 'output-error') send('tool-output-error', { errorText: part.errorText, providerExecuted });
    else if (state === 'output-denied') send('tool-output-denied');
  }

  /** Sends a chunk that ends the text or reasoning before it. */
  #add(chunk: object): void {
    if (this.#block) this.#connection.send({ type: `${this.#block.type}-end`, id: this.#block.id });
    this.#block = undefined;
    this.#connection.send(chunk);
  }

  #beginStep(step: number): void {
    if (this.#isInStep) this.#add({ type: 'finish-step' });
    this.#add({ type: 'start-step' });
    this.#isInStep = true;
    this.#steps = step + 1;
  }

  #close(last: object): void {
    if (this.#isInStep) this.#add({ type: 'finish-step' });
    this.#add(last);
    this.#connection.end('[DONE]');
  }
}
