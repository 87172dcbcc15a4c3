import type { Awaitable } from '../../../base/awaitable.ts';
import type { ThreadStatus } from '../../../store/contract.ts';
import type { Chat } from '../chat.ts';
import type { Connection } from '../connection.ts';
import type { Refusal } from '../refusal.ts';
import type { Change, Reply } from '../reply.ts';
import type { Subject, Writer } from '../stream.ts';
import { type Call, callsOf, type Turn, type WaitingCall, waitingIn } from '../turns.ts';
import type { RunInput } from './body.ts';
import { interruptOf } from './interrupts.ts';
import { messagesOf, reasoningId, resultOf, stepId } from './messages.ts';

export function startRun(connection: Connection, { threadId, runId }: RunInput): void {
  connection.send({ type: 'RUN_STARTED', threadId, runId, protocolVersion: '1.0' });
}

export function failRun(connection: Connection, { message, code }: Refusal): void {
  connection.send({ type: 'RUN_ERROR', message, code });
  connection.end();
}

/** Writes one turn as AG-UI's events. What the chat had before goes as a snapshot, and what happens now as it happens. */
export class AgUiWriter implements Writer {
  readonly #chat: Chat;
  readonly #connection: Connection;
  readonly #input: RunInput;
  readonly #turn: number;
  readonly #turns: readonly Turn[];
  /** The steps that the browser has, or got in the first snapshot. Only their calls can change. */
  readonly #had: number;
  readonly #calls: Map<string, Call['status'] | 'writing'>;
  #block: { readonly type: 'text' | 'reasoning'; readonly messageId: string } | undefined;

  constructor(chat: Chat, connection: Connection, { turn, turns }: Subject, input: RunInput) {
    this.#chat = chat;
    this.#connection = connection;
    this.#input = input;
    this.#turn = turn;
    this.#turns = turns;
    this.#had = turns[turn]?.steps.length ?? 0;
    this.#calls = new Map(callsOf(turns.slice(turn)).map(({ toolCallId, status }) => [toolCallId, status]));

    const messages = messagesOf(turns);
    const had = new Set(input.messageIds);
    if (messages.every(({ id }) => had.has(id))) return;
    // A client adds what it lacks after what it has, wherever that belongs.
    if (had.size > 0) connection.send({ type: 'MESSAGES_SNAPSHOT', messages: [] });
    connection.send({ type: 'MESSAGES_SNAPSHOT', messages });
  }

  write(change: Change, { steps }: Reply): Awaitable<void> {
    if (change.step < this.#had && change.type !== 'call' && change.type !== 'progress') return;
    switch (change.type) {
      case 'text':
      case 'reasoning':
        return this.#words(change.type, change.step, change.text);
      case 'arguments':
        if (!this.#calls.has(change.toolCallId)) this.#beginCall(change);
        return this.#add({ type: 'TOOL_CALL_ARGS', toolCallId: change.toolCallId, delta: change.text });
      case 'call':
        return this.#call(change);
      case 'drop':
        this.#calls.delete(change.toolCallId);
        return this.#add({ type: 'TOOL_CALL_END', toolCallId: change.toolCallId });
      case 'retry':
        return this.#snapshot(this.#turns.with(this.#turn, { ...this.#turns[this.#turn], steps }));
      default: {
        const { type, step: _, ...value } = change;
        return this.#connection.send({ type: 'CUSTOM', name: `runchart:${type}`, value });
      }
    }
  }

  async end(status: ThreadStatus, turns: readonly Turn[]): Promise<void> {
    const { threadId, runId } = this.#input;
    const outcome = status === 'cancelled' ? { type: 'cancelled' } : await this.#outcomeOf(waitingIn(turns));
    this.#snapshot(turns);
    this.#add({ type: 'RUN_FINISHED', threadId, runId, outcome });
    this.#connection.end();
  }

  fail(refusal: Refusal): void {
    this.#endBlock();
    failRun(this.#connection, refusal);
  }

  /** A run has one outcome, so client calls are handed over only once no interrupt is left. */
  async #outcomeOf(waiting: readonly WaitingCall[]): Promise<object> {
    let blocking = waiting.filter(({ pending }) => pending.kind !== 'client');
    if (blocking.length === 0 && !this.#connection.closed) {
      const handed: string[] = [];
      for (const call of waiting) if (await this.#chat.handOver(call)) handed.push(call.toolCallId);
      if (handed.length > 0) return { type: 'success', pendingToolCallIds: handed };
      blocking = [...waiting];
    }
    if (blocking.length === 0) return { type: 'success' };
    return { type: 'interrupt', interrupts: await Promise.all(blocking.map((call) => interruptOf(call, this.#chat))) };
  }

  #words(type: 'text' | 'reasoning', step: number, delta: string): void {
    const messageId = (type === 'text' ? stepId : reasoningId)(this.#turn, step);
    if (this.#block?.messageId !== messageId) {
      if (type === 'text') this.#add({ type: 'TEXT_MESSAGE_START', messageId, role: 'assistant' });
      else {
        this.#add({ type: 'REASONING_START', messageId });
        this.#add({ type: 'REASONING_MESSAGE_START', messageId, role: 'reasoning' });
      }
      this.#block = { type, messageId };
    }
    this.#connection.send({ type: `${type.toUpperCase()}_MESSAGE_CONTENT`, messageId, delta });
  }

  #beginCall({ toolCallId, tool, step }: { toolCallId: string; tool: string; step: number }): void {
    this.#calls.set(toolCallId, 'writing');
    this.#add({ type: 'TOOL_CALL_START', toolCallId, toolCallName: tool, parentMessageId: stepId(this.#turn, step) });
  }

  #call(call: Call & { step: number }): void {
    const { toolCallId, status } = call;
    const known = this.#calls.get(toolCallId);
    if (known === undefined) {
      this.#beginCall(call);
      this.#add({ type: 'TOOL_CALL_ARGS', toolCallId, delta: JSON.stringify(call.input) });
    }
    if (known === undefined || known === 'writing') this.#add({ type: 'TOOL_CALL_END', toolCallId });
    this.#calls.set(toolCallId, status);
    if (known === status || !('output' in call)) return;
    const { id: messageId, ...result } = resultOf(call);
    this.#add({ type: 'TOOL_CALL_RESULT', messageId, ...result });
  }

  /** This also takes back what a retry has dropped, and brings what has changed in earlier turns. */
  #snapshot(turns: readonly Turn[]): void {
    this.#add({ type: 'MESSAGES_SNAPSHOT', messages: messagesOf(turns) });
  }

  #endBlock(): void {
    if (!this.#block) return;
    const { type, messageId } = this.#block;
    this.#block = undefined;
    this.#connection.send({ type: `${type.toUpperCase()}_MESSAGE_END`, messageId });
    if (type === 'reasoning') this.#connection.send({ type: 'REASONING_END', messageId });
  }

  #add(event: object): void {
    this.#endBlock();
    this.#connection.send(event);
  }
}
