import type { JsonObject } from '../base/json.ts';
import {
  type CallRecord,
  FORMAT,
  FORMAT_VERSION,
  NEW_TURN,
  NO_USAGE,
  type OwnWait,
  type Remembered,
  type Signal,
  type ThreadState,
  type TranscriptState,
  type Usage,
  type Wait,
} from './format.ts';
import type { ToolCallPart } from './messages.ts';
import { Size } from './size.ts';

export type Writable<Type> = { -readonly [Key in keyof Type]: Type[Key] };

/** One agent's conversation in a Thread that is open. A body has one too, with its steps as calls and no messages. */
export interface Transcript extends TranscriptState {
  /** The call whose sub-agent or body this is; `undefined` for the Thread's own transcript. */
  readonly parent: CallRef | undefined;
  /** The reopened calls of closed steps, its own or an ended sub-agent's, that this transcript's Run sees to. */
  readonly adopted: readonly CallRef[];
}

/** Points to a call, whose record is replaced as it goes from phase to phase. */
export interface CallRef {
  readonly transcript: Transcript;
  readonly index: number;
}

export const recordAt = ({ transcript, index }: CallRef): CallRecord => transcript.calls[index] as CallRecord;

export const waitOf = (record: CallRecord): Wait | undefined =>
  record.phase === 'waiting' ? record.waiting : undefined;

/** The wait of a call, unless that is only for something inside it. */
export function ownWaitOf(record: CallRecord): OwnWait | undefined {
  const wait = waitOf(record);
  return wait && 'shown' in wait ? wait : undefined;
}

export const partOf = (transcript: Transcript, { message, part, step }: CallRecord): ToolCallPart =>
  (step ? (transcript.parent as CallRef).transcript : transcript).messages[message]?.content[part] as ToolCallPart;

/** The call itself, or for a step the call that it is part of. */
export const callAt = (ref: CallRef): CallRef => (recordAt(ref).step ? (ref.transcript.parent as CallRef) : ref);

/** The arguments that stand for a call: the approver's if they were edited, else the model's. */
export function argsAt(ref: CallRef): JsonObject {
  const call = callAt(ref);
  const record = recordAt(call);
  return record.edit ?? partOf(call.transcript, record).input;
}

export const hasOpenStep = ({ openFrom, calls }: TranscriptState): boolean => openFrom < calls.length;

/** The calls of a transcript that have not ended, in the model's order. */
export function openCallsOf(transcript: Transcript): CallRef[] {
  const open: CallRef[] = transcript.adopted.slice();
  for (let index = transcript.openFrom; index < transcript.calls.length; index++) {
    if (transcript.calls[index]?.phase !== 'ended') open.push({ transcript, index });
  }
  return open;
}

/** The calls that lead to a call: the Thread's own first, then down through sub-agents to the call itself. */
export const pathTo = (ref: CallRef): CallRef[] =>
  ref.transcript.parent ? [...pathTo(ref.transcript.parent), ref] : [ref];

/** The nearest transcript to a call whose agent is still at work. */
export const hostOf = (ref: CallRef): Transcript =>
  (pathTo(ref).find((each) => recordAt(each).phase === 'ended') ?? ref).transcript;

export const isUnknown = (record: CallRecord): boolean => record.outcome === 'unknown' && !record.settled;

/** Whether a later call could repeat something that this one did, without the model knowing of it. */
export const isInDoubt = (record: CallRecord): boolean =>
  record.phase !== 'ended'
    ? record.reopened === true
    : isUnknown(record) ||
      record.unheard === true ||
      record.unfinished !== undefined ||
      ((record.cleared === true || (record.partial === true && record.acknowledged !== 'same')) && !record.settled);

const NONE: readonly never[] = [];

export const transcriptOf = (parent: CallRef | undefined, state?: Partial<TranscriptState>): Transcript => ({
  parent,
  adopted: NONE,
  turn: state?.turn ?? NEW_TURN,
  messages: state?.messages?.slice() ?? [],
  calls: state?.calls?.slice() ?? [],
  openFrom: state?.openFrom ?? 0,
  inbox: state?.inbox ?? NONE,
  marks: state?.marks?.slice() ?? [],
  withheld: state?.withheld?.length ? state.withheld : NONE,
  namespaces: state?.namespaces ?? NONE,
  turnFrom: state?.turnFrom ?? 0,
  compaction: state?.compaction,
  output: state?.output,
});

/** Gives a call that is open outside any step to the Run that will see to it. */
export function adopt(ref: CallRef): void {
  const host: Writable<Transcript> = hostOf(ref);
  host.adopted = [...host.adopted, ref];
}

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
  readonly isUnattended: boolean;
  readonly usage: Usage;
  readonly root: Transcript;
  readonly size: Size;
  /** By the id of the call that started each. */
  readonly subagents: ReadonlyMap<string, Transcript> | undefined;
  readonly bodies: ReadonlyMap<string, Transcript> | undefined;
  readonly signals: readonly Signal[];
  readonly remembered: readonly Remembered[];
  readonly isCancelling: boolean;
  readonly crashes: number;
  /** The calls of every open step and whatever else has not ended, by their ids and by the ids of their waits. */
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
    this.isUnattended = state?.unattended === true;
    this.usage = state?.usage ?? NO_USAGE;
    this.signals = state?.signals ?? NONE;
    this.remembered = state?.remembered ?? NONE;
    this.isCancelling = state?.isCancelling === true;
    this.crashes = state?.crashes ?? 0;
    this.root = transcriptOf(undefined, state);
    this.size = new Size(this, bytes);
    const open = new Map<string, CallRef>();
    this.open = open;
    if (state === undefined) return;

    const [subagents, doubts] = [new Map<string, Transcript>(), new Map<string, CallRef>()];
    const bodies = new Map<string, Transcript>();
    const hasSubagents = Object.keys(state.subagents).length > 0;
    const index = (transcript: Transcript): void => {
      for (let at = 0; at < transcript.calls.length; at++) {
        const record = transcript.calls[at] as CallRecord;
        const ref = { transcript, index: at };
        const isInStep = at >= transcript.openFrom && !record.step;
        if (isInStep || record.phase !== 'ended') open.set(record.id, ref).set(waitOf(record)?.id ?? record.id, ref);
        if (at < transcript.openFrom && record.phase !== 'ended') adopt(ref);
        if (isInDoubt(record)) doubts.set(record.id, ref);
        if (state.bodies && Object.hasOwn(state.bodies, record.id)) {
          const body = transcriptOf(ref, { calls: state.bodies[record.id] as readonly CallRecord[] });
          bodies.set(record.id, body);
          index(body);
        }
        if (!hasSubagents || !Object.hasOwn(state.subagents, record.id)) continue;
        const below = transcriptOf(ref, state.subagents[record.id]);
        subagents.set(record.id, below);
        index(below);
      }
    };
    index(this.root);
    if (hasSubagents) this.subagents = subagents;
    if (bodies.size > 0) this.bodies = bodies;
    if (doubts.size > 0) this.doubts = doubts;
  }

  transcripts(): Transcript[] {
    return this.subagents ? [this.root, ...this.subagents.values()] : [this.root];
  }

  subagent(callId: string): Transcript | undefined {
    return this.subagents?.get(callId);
  }

  body(callId: string): Transcript | undefined {
    return this.bodies?.get(callId);
  }

  /** What is inside a call: its sub-agent's transcript, or its body's. */
  below(callId: string): Transcript | undefined {
    return this.subagent(callId) ?? this.body(callId);
  }

  /** Finds a call of an open step, or one that is in doubt. */
  find(id: string): CallRef | undefined {
    return this.open.get(id) ?? this.doubts?.get(id);
  }

  /** The calls that have not ended, in the model's order, each followed by those inside it. */
  openCalls(transcript: Transcript = this.root): CallRef[] {
    const own = openCallsOf(transcript);
    if (this.subagents === undefined && this.bodies === undefined) return own;
    return own.flatMap((ref) => {
      const below = this.below(recordAt(ref).id);
      return below ? [ref, ...this.openCalls(below)] : ref;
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
    if (this.isUnattended) head.unattended = true;
    if (this.bodies) head.bodies = Object.fromEntries([...this.bodies].map(([id, { calls }]) => [id, calls.slice()]));
    if (this.signals.length > 0) head.signals = this.signals.slice();
    if (this.remembered.length > 0) head.remembered = this.remembered.slice();
    if (this.isCancelling) head.isCancelling = true;
    if (this.crashes > 0) head.crashes = this.crashes;
    return Object.assign(head, exportTranscript(this.root)) as ThreadState;
  }
}

/** Whether a Run would go on with nobody there. A person's answer that it has yet to act on counts as being there. */
export const isLeftUnattended = (thread: Thread): boolean =>
  thread.isUnattended &&
  !thread.openCalls().some((ref) => {
    const wait = waitOf(recordAt(ref));
    return wait?.answer && (wait.for === 'approval' || wait.for === 'client');
  });
