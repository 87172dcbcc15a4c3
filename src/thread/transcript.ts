import type { JsonObject } from '../base/json.ts';
import {
  type CallRecord,
  type Namespace,
  NEW_TURN,
  type TranscriptHead,
  type TranscriptState,
  type Turn,
} from './format.ts';
import type { Message, ToolCallPart, UserPart } from './messages.ts';
import type { Size } from './size.ts';

/** What a transcript tells its Thread about each change. */
export interface Journal {
  readonly size: Size;
  /** The parts written since the last save, by key. Left out when there is no store. */
  readonly changes: Map<string, unknown> | undefined;
  callChanged(transcript: Transcript, index: number): void;
}

export const partOf = ({ messages }: Pick<TranscriptState, 'messages'>, { message, part }: CallRecord): ToolCallPart =>
  messages[message]?.content[part] as ToolCallPart;

const EMPTY: TranscriptState = { turn: NEW_TURN, openFrom: 0, inbox: [], messages: [], calls: [], namespaces: [] };

/**
 * One agent's conversation while a Run works on it. Messages and records are never changed in place, so exported
 * states and sent requests share them without copying.
 */
export class Transcript {
  /** The call that started this sub-agent; undefined for the Thread's own transcript. */
  readonly callId: string | undefined;
  readonly messages: Message[];
  readonly calls: CallRecord[];
  readonly namespaces: Namespace[];
  readonly turn: Turn;
  readonly openFrom: number;
  readonly outputAt: number | undefined;
  readonly inbox: readonly UserPart[];
  readonly #journal: Journal;

  constructor(journal: Journal, callId: string | undefined, state: TranscriptState = EMPTY) {
    this.#journal = journal;
    this.callId = callId;
    this.messages = state.messages.slice();
    this.calls = state.calls.slice();
    this.namespaces = state.namespaces.slice();
    this.turn = state.turn;
    this.openFrom = state.openFrom;
    this.outputAt = state.outputAt;
    this.inbox = state.inbox;
  }

  get hasOpenStep(): boolean {
    return this.openFrom < this.calls.length;
  }

  /** The indexes of the calls that have not ended. */
  openCalls(): number[] {
    const open: number[] = [];
    for (let index = this.openFrom; index < this.calls.length; index++) {
      if (this.call(index).outcome === undefined) open.push(index);
    }
    return open;
  }

  call(index: number): CallRecord {
    return this.calls[index] as CallRecord;
  }

  partOf(record: CallRecord): ToolCallPart {
    return partOf(this, record);
  }

  /** The arguments that stand for a call: the approver's if they were edited, else the model's. */
  argsOf(record: CallRecord): JsonObject {
    return record.edit ?? this.partOf(record).input;
  }

  setMessage(index: number, message: Message): void {
    this.#journal.size.add(message, this.messages[index]);
    this.messages[index] = message;
    this.#journal.changes?.set(this.keyOf('messages', index), message);
  }

  addMessage(message: Message): void {
    this.setMessage(this.messages.length, message);
  }

  setCall(index: number, record: CallRecord): void {
    this.#journal.size.add(record, this.calls[index]);
    this.calls[index] = record;
    this.#journal.changes?.set(this.keyOf('calls', index), record);
    this.#journal.callChanged(this, index);
  }

  /** An `undefined` in `change` removes that field, so that a state equals its own JSON. */
  updateCall(index: number, change: Partial<CallRecord>): void {
    const merged: Record<string, unknown> = { ...this.calls[index], ...change };
    const record: Record<string, unknown> = {};
    for (const key in merged) if (merged[key] !== undefined) record[key] = merged[key];
    this.setCall(index, record as unknown as CallRecord);
  }

  setNamespace(namespace: Namespace): void {
    const found = this.namespaces.findIndex(({ id }) => id === namespace.id);
    const index = found < 0 ? this.namespaces.length : found;
    this.#journal.size.add(namespace, this.namespaces[index]);
    this.namespaces[index] = namespace;
    this.#journal.changes?.set(this.keyOf('namespaces', index), namespace);
  }

  updateHead(change: Partial<TranscriptHead>): void {
    const { failingTools } = this.turn;
    Object.assign(this, change);
    if (this.turn.failingTools !== failingTools) this.#journal.size.add(this.turn.failingTools, failingTools);
    this.#journal.changes?.set(this.keyOf('head'), this.head());
  }

  /** Queues a prompt or a note. It cannot go into history while a step's results are missing. */
  post(parts: readonly UserPart[]): void {
    this.#journal.size.add(parts);
    this.updateHead({ inbox: this.inbox.concat(parts), outputAt: undefined });
  }

  deliverInbox(): void {
    if (this.inbox.length === 0 || this.hasOpenStep) return;
    this.addMessage({ role: 'user', content: this.inbox });
    this.#journal.size.add([], this.inbox);
    this.updateHead({ inbox: [] });
  }

  keyOf(list: 'messages' | 'calls' | 'namespaces' | 'head', index = 0): string {
    return `${this.callId ?? ''}/${list}/${index}`;
  }

  head(): TranscriptHead {
    const { turn, openFrom, inbox, outputAt } = this;
    return outputAt === undefined ? { turn, openFrom, inbox } : { turn, openFrom, inbox, outputAt };
  }

  export(): TranscriptState {
    return Object.assign(this.head(), {
      messages: this.messages.slice(),
      calls: this.calls.slice(),
      namespaces: this.namespaces.slice(),
    });
  }
}
