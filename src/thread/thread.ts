import type { JsonObject } from '../base/json.ts';
import {
  type CallRecord,
  FORMAT,
  FORMAT_VERSION,
  NEW_TURN,
  NO_USAGE,
  type ThreadState,
  type TranscriptState,
  type Usage,
  type Wait,
} from './format.ts';
import type { ToolCallPart } from './messages.ts';
import { Size } from './size.ts';

export type Writable<Type> = { -readonly [Key in keyof Type]: Type[Key] };

/** One agent's conversation in a Thread that is open. */
export interface Transcript extends TranscriptState {
  /** The call whose sub-agent this is; `undefined` for the Thread's own transcript. */
  readonly parent: CallRef | undefined;
}

/** Points to a call, whose record is replaced as it goes from phase to phase. */
export interface CallRef {
  readonly transcript: Transcript;
  readonly index: number;
}

export const recordAt = ({ transcript, index }: CallRef): CallRecord => transcript.calls[index] as CallRecord;

export const waitOf = (record: CallRecord): Wait | undefined =>
  record.phase === 'waiting' ? record.waiting : undefined;

export const partOf = ({ messages }: TranscriptState, { message, part }: CallRecord): ToolCallPart =>
  messages[message]?.content[part] as ToolCallPart;

/** The arguments that stand for a call: the approver's if they were edited, else the model's. */
export function argsAt(ref: CallRef): JsonObject {
  const record = recordAt(ref);
  return record.edit ?? partOf(ref.transcript, record).input;
}

export const hasOpenStep = ({ openFrom, calls }: TranscriptState): boolean => openFrom < calls.length;

/** The calls of a transcript that have not ended, in the model's order. */
export function openCallsOf(transcript: Transcript): CallRef[] {
  const open: CallRef[] = [];
  for (let index = transcript.openFrom; index < transcript.calls.length; index++) {
    if (transcript.calls[index]?.phase !== 'ended') open.push({ transcript, index });
  }
  return open;
}

/** The calls that lead to a call: the Thread's own first, then down through sub-agents to the call itself. */
export const pathTo = (ref: CallRef): CallRef[] =>
  ref.transcript.parent ? [...pathTo(ref.transcript.parent), ref] : [ref];

export const isUnknown = (record: CallRecord): boolean => record.outcome === 'unknown' && !record.settled;

/** Whether a later call could repeat something that this one did, without the model knowing of it. */
export const isInDoubt = (record: CallRecord): boolean =>
  record.phase === 'ended' &&
  (isUnknown(record) ||
    record.unheard === true ||
    (record.partial === true && record.acknowledged !== 'same' && !record.settled));

const NONE: readonly never[] = [];

export const transcriptOf = (parent: CallRef | undefined, state?: TranscriptState): Transcript => ({
  parent,
  turn: state?.turn ?? NEW_TURN,
  messages: state?.messages.slice() ?? [],
  calls: state?.calls.slice() ?? [],
  openFrom: state?.openFrom ?? 0,
  inbox: state?.inbox ?? NONE,
  marks: state?.marks.slice() ?? [],
  withheld: state?.withheld ?? NONE,
  namespaces: state?.namespaces ?? NONE,
  turnFrom: state?.turnFrom ?? 0,
  compaction: state?.compaction,
  output: state?.output,
});

function exportTranscript(transcript: Transcript): TranscriptState {
  const { turn, messages, calls, openFrom, inbox, marks, withheld, namespaces, output } = transcript;
  const state: Writable<TranscriptState> = {
    turn,
    messages: messages.slice(),
    calls: calls.slice(),
    openFrom,
    inbox: inbox.slice(),
    marks: marks.slice(),
    withheld: withheld.slice(),
    namespaces: namespaces.slice(),
    turnFrom: transcript.turnFrom,
  };
  if (transcript.compaction) state.compaction = transcript.compaction;
  if (output) state.output = output;
  return state;
}

/**
 * A Thread that is open. Only `apply` changes it, and that replaces messages and records instead of changing them, so
 * exported states and sent requests share them without copying.
 */
export class Thread {
  readonly id: string;
  readonly owner: string | undefined;
  readonly revision: number;
  readonly underPolicy: boolean;
  readonly underReviewer: boolean;
  readonly usage: Usage;
  readonly root: Transcript;
  readonly size: Size;
  /** By the id of the call that started each. */
  readonly subagents: ReadonlyMap<string, Transcript> | undefined;
  /** The calls of every open step, by their ids and by the ids of their waits. */
  readonly open: ReadonlyMap<string, CallRef>;
  /** The calls that are in doubt, sub-agents' included, so that starting a sub-agent again does not get round them. */
  readonly doubts: ReadonlyMap<string, CallRef> | undefined;

  /** `bytes` is at least the size of the state's JSON. */
  constructor(id: string, state?: ThreadState, bytes = 0) {
    this.id = id;
    this.owner = state?.owner;
    this.revision = state?.revision ?? 0;
    this.underPolicy = state?.underPolicy === true;
    this.underReviewer = state?.underReviewer === true;
    this.usage = state?.usage ?? NO_USAGE;
    this.root = transcriptOf(undefined, state);
    this.size = new Size(this, bytes);
    const open = new Map<string, CallRef>();
    this.open = open;
    if (state === undefined) return;

    const [subagents, doubts] = [new Map<string, Transcript>(), new Map<string, CallRef>()];
    const hasSubagents = Object.keys(state.subagents).length > 0;
    const index = (transcript: Transcript): void => {
      for (let at = 0; at < transcript.calls.length; at++) {
        const record = transcript.calls[at] as CallRecord;
        const ref = { transcript, index: at };
        if (at >= transcript.openFrom) open.set(record.id, ref).set(waitOf(record)?.id ?? record.id, ref);
        if (isInDoubt(record)) doubts.set(record.id, ref);
        if (!hasSubagents || !Object.hasOwn(state.subagents, record.id)) continue;
        const below = transcriptOf(ref, state.subagents[record.id]);
        subagents.set(record.id, below);
        index(below);
      }
    };
    index(this.root);
    if (hasSubagents) this.subagents = subagents;
    if (doubts.size > 0) this.doubts = doubts;
  }

  transcripts(): Transcript[] {
    return this.subagents ? [this.root, ...this.subagents.values()] : [this.root];
  }

  subagent(callId: string): Transcript | undefined {
    return this.subagents?.get(callId);
  }

  /** Finds a call of an open step, or one that is in doubt. */
  find(id: string): CallRef | undefined {
    return this.open.get(id) ?? this.doubts?.get(id);
  }

  /** The calls that have not ended, in the model's order, each followed by those of its sub-agent. */
  openCalls(transcript: Transcript = this.root): CallRef[] {
    const own = openCallsOf(transcript);
    if (this.subagents === undefined) return own;
    return own.flatMap((ref) => {
      const subagent = this.subagent(recordAt(ref).id);
      return subagent ? [ref, ...this.openCalls(subagent)] : ref;
    });
  }

  export(): ThreadState {
    const subagents: Record<string, TranscriptState> = {};
    for (const [callId, transcript] of this.subagents ?? NONE) subagents[callId] = exportTranscript(transcript);
    const { id: threadId, owner, revision, usage, underPolicy } = this;
    const head: Partial<Writable<ThreadState>> = {
      format: FORMAT,
      version: FORMAT_VERSION,
      threadId,
      revision,
      usage,
      subagents,
    };
    if (owner !== undefined) head.owner = owner;
    if (underPolicy) head.underPolicy = true;
    if (this.underReviewer) head.underReviewer = true;
    return Object.assign(head, exportTranscript(this.root)) as ThreadState;
  }
}
