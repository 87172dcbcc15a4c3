import type { CallRecord, ThreadState } from '../../thread/format.ts';
import type { Message, ToolCallPart, ToolOutput } from '../../thread/messages.ts';
import type { Pending } from '../../thread/thread.ts';
import { partOf } from '../../thread/transcript.ts';
import {
  type CallPart,
  type ChatMessage,
  type ChatPart,
  type ContentPart,
  contentPart,
  endedPart,
  runningPart,
  waitingPart,
} from './parts.ts';
import { turnsOf } from './turns.ts';

export type Step = readonly (CallPart | ContentPart)[];

/** The calls that wait, by id, each with whether this caller may answer it. */
export type Waits = ReadonlyMap<string, { readonly pending: Pending; readonly canAnswer: boolean }>;

/** The id of the assistant message that follows a turn. Turn -1 is what the host put in the Thread before the first. */
export const replyId = (turn: number): string => `reply-${turn + 1}`;

function outputsIn(messages: readonly Message[]): Map<string, ToolOutput> {
  const outputs = new Map<string, ToolOutput>();
  for (const { content } of messages) {
    for (const part of content) if (part.type === 'tool-result') outputs.set(part.toolCallId, part.output);
  }
  return outputs;
}

/** A Thread as a browser sees it. Everything between two of its messages is one assistant message. */
export class View {
  readonly #state: ThreadState;
  readonly #waits: Waits;
  readonly #outputs: Map<string, ToolOutput>;
  readonly #records: Map<ToolCallPart, CallRecord>;
  /** For each turn, the index of the message that holds it. */
  readonly #places: number[];

  constructor(state: ThreadState, waits: Waits) {
    const { messages, calls } = state;
    this.#state = state;
    this.#waits = waits;
    this.#outputs = outputsIn(messages);
    this.#records = new Map(calls.map((record) => [partOf(state, record), record]));
    this.#places = turnsOf(state).map(({ from }) => {
      let place = from;
      while (place < messages.length && messages[place]?.role !== 'user') place++;
      return place;
    });
  }

  steps(turn: number): Step[] {
    return this.#state.messages
      .slice(this.#places[turn] ?? 0, this.#places[turn + 1])
      .map((message) =>
        message.role === 'assistant'
          ? message.content.flatMap(
              (part): Step => (part.type === 'tool-call' ? this.#call(part) : listOf(contentPart(part))),
            )
          : [],
      )
      .filter((step) => step.length > 0);
  }

  messages(): ChatMessage[] {
    const { messages, inbox } = this.#state;
    const turns = turnsOf(this.#state);
    const latest = new Map(turns.map(({ id }, turn) => [id, turn]));
    const reply = (turn: number): ChatMessage[] => {
      const parts = this.steps(turn).flatMap((step): ChatPart[] => [{ type: 'step-start' }, ...step]);
      return parts.length > 0 ? [{ id: replyId(turn), role: 'assistant', parts }] : [];
    };
    const exchanges = turns.flatMap(({ id, start, end }, turn): ChatMessage[] => {
      const content = messages[this.#places[turn] as number]?.content ?? inbox;
      const parts = (content as typeof inbox)
        .slice(start, end)
        .flatMap((part) => listOf(part.type === 'text' ? { type: part.type, text: part.text } : contentPart(part)));
      // An edited message comes with the id of the one that it was meant to replace.
      return [{ id: latest.get(id) === turn ? id : `${id}-${turn}`, role: 'user', parts }, ...reply(turn)];
    });
    return [...reply(-1), ...exchanges];
  }

  #call(part: ToolCallPart): CallPart[] {
    const record = this.#records.get(part);
    const own = this.#partFor(part, record, this.#outputs.get(part.toolCallId));
    return record ? [own, ...this.#surfaced(record.id)] : [own];
  }

  /** Of a sub-agent's calls, only those that asked for an answer are shown. */
  #surfaced(callId: string): CallPart[] {
    const transcript = this.#state.subagents[callId];
    if (transcript === undefined) return [];
    const outputs = outputsIn(transcript.messages);
    return transcript.calls.flatMap((record) => {
      const { id, waiting, answers, verdict } = record;
      const below = this.#surfaced(id);
      if (!(waiting && waiting.for !== 'subagent') && !answers && verdict?.decision !== 'ask') return below;
      const part = partOf(transcript, record);
      return [this.#partFor({ ...part, toolCallId: id }, record, outputs.get(part.toolCallId)), ...below];
    });
  }

  #partFor(part: ToolCallPart, record: CallRecord | undefined, inHistory: ToolOutput | undefined): CallPart {
    const call = { ...part, input: record?.waiting?.answer?.args ?? record?.edit ?? part.input };
    const wait = record && this.#waits.get(record.id);
    if (wait) return waitingPart(call, wait.pending, wait.canAnswer);
    // An approved call of the provider's own goes on until the provider gives its result.
    const own = part.providerExecuted && record?.outcome === 'ok' ? undefined : record?.result?.output;
    const output = inHistory ?? own ?? (record?.outcome && record.outcome !== 'ok' ? NOT_RUN : undefined);
    return output ? endedPart(call, output, record) : runningPart(call);
  }
}

/** History keeps no result for a provider's call that was not approved. */
const NOT_RUN: ToolOutput = { type: 'error-text', value: 'The call was not run.' };

const listOf = <Item>(item: Item | undefined): Item[] => (item === undefined ? [] : [item]);
