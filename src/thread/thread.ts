import { copyPlain, type JsonObject } from '../base/json.ts';
import {
  type CallRecord,
  FORMAT,
  FORMAT_VERSION,
  NO_USAGE,
  type ThreadHead,
  type ThreadState,
  type TranscriptState,
  type Usage,
} from './format.ts';
import { Size } from './size.ts';
import { type Journal, Transcript } from './transcript.ts';

/** A call that waits for an answer. */
export interface Pending {
  readonly id: string;
  readonly kind: 'approval' | 'client';
  readonly tool: string;
  readonly toolId: string;
  readonly args: JsonObject;
  readonly reason?: string;
  /** Milliseconds since the epoch, as is `expiresAt`. */
  readonly createdAt: number;
  readonly expiresAt?: number;
}

/** A call that may or may not have had its effect. */
export interface UnknownCall {
  readonly id: string;
  readonly tool: string;
  readonly toolId: string;
  readonly args: JsonObject;
  readonly idempotencyKey: string;
}

export interface Place {
  readonly transcript: Transcript;
  readonly index: number;
}

export const recordAt = ({ transcript, index }: Place): CallRecord => transcript.call(index);

/** A Thread while a Run works on it: its own transcript and those of its sub-agents. */
export class Thread implements Journal {
  readonly id: string;
  readonly root: Transcript;
  readonly changes: Map<string, unknown> | undefined;
  owner: string | undefined;
  revision: number;
  usage: Usage;
  readonly size: Size;
  #subagents: Map<string, Transcript> | undefined;
  #unknown: Map<string, Place> | undefined;
  /** By call id, from the first `find` on. */
  #places: Map<string, Place> | undefined;

  constructor(id: string, stored: boolean, state?: ThreadState, bytes = 0) {
    this.id = id;
    this.owner = state?.owner;
    this.revision = state?.revision ?? 0;
    this.usage = state?.usage ?? NO_USAGE;
    this.size = new Size(this, bytes);
    this.changes = stored ? new Map() : undefined;
    this.root = new Transcript(this, undefined, state);
    if (state === undefined) return;
    for (const [callId, subagent] of Object.entries(state.subagents)) this.addSubagent(callId, subagent);
    for (const transcript of this.transcripts()) {
      for (let index = 0; index < transcript.calls.length; index++) this.callChanged(transcript, index);
    }
  }

  transcripts(): Transcript[] {
    return this.#subagents ? [this.root, ...this.#subagents.values()] : [this.root];
  }

  subagent(callId: string): Transcript | undefined {
    return this.#subagents?.get(callId);
  }

  addSubagent(callId: string, state?: TranscriptState): Transcript {
    const transcript = new Transcript(this, callId, state);
    if (state === undefined) this.size.addTranscript();
    this.#subagents ??= new Map();
    this.#subagents.set(callId, transcript);
    return transcript;
  }

  callChanged(transcript: Transcript, index: number): void {
    const { id, outcome, settled } = transcript.call(index);
    this.#places?.set(id, { transcript, index });
    if (outcome !== 'unknown') return;
    this.#unknown ??= new Map();
    if (settled) this.#unknown.delete(id);
    else this.#unknown.set(id, { transcript, index });
  }

  /** Sub-agents' calls are included, so that starting the sub-agent again does not get round them. */
  unknownPlaces(): Place[] {
    return this.#unknown ? [...this.#unknown.values()] : [];
  }

  unknown(): UnknownCall[] {
    return this.unknownPlaces().map((place) => {
      const record = recordAt(place);
      const { id, tool, toolId, started } = record;
      return {
        id,
        tool,
        toolId,
        args: copyPlain(place.transcript.argsOf(record), false),
        idempotencyKey: started?.key ?? id,
      };
    });
  }

  /** The calls that have not ended, in the model's order, each followed by those of its sub-agent. */
  openPlaces(transcript: Transcript = this.root): Place[] {
    return transcript.openCalls().flatMap((index) => {
      const subagent = this.subagent(transcript.call(index).id);
      return [{ transcript, index }, ...(subagent ? this.openPlaces(subagent) : [])];
    });
  }

  /** Finds a call of an open step, or one whose outcome is unknown. */
  find(id: string): Place | undefined {
    if (this.#places === undefined) {
      this.#places = new Map();
      for (const transcript of this.transcripts()) {
        for (let index = transcript.openFrom; index < transcript.calls.length; index++) {
          this.#places.set(transcript.call(index).id, { transcript, index });
        }
      }
    }
    const place = this.#places.get(id);
    return place && place.index >= place.transcript.openFrom ? place : this.#unknown?.get(id);
  }

  /** The calls that lead to a place: the Thread's own first, then down through sub-agents to the place itself. */
  pathTo(place: Place): Place[] {
    const parent = place.transcript.callId === undefined ? undefined : this.find(place.transcript.callId);
    return parent ? [...this.pathTo(parent), place] : [place];
  }

  pending(transcript: Transcript = this.root): Pending[] {
    return transcript.hasOpenStep ? this.openPlaces(transcript).flatMap((place) => pendingAt(place) ?? []) : [];
  }

  head(): ThreadHead {
    const head: ThreadHead = {
      format: FORMAT,
      version: FORMAT_VERSION,
      threadId: this.id,
      revision: this.revision,
      usage: this.usage,
    };
    if (this.owner !== undefined) Object.assign(head, { owner: this.owner });
    return this.changes ? Object.assign(head, { stored: true }) : head;
  }

  export(): ThreadState {
    const subagents: Record<string, TranscriptState> = {};
    if (this.#subagents) for (const [callId, transcript] of this.#subagents) subagents[callId] = transcript.export();
    return Object.assign(this.head(), this.root.export(), { subagents });
  }
}

export function pendingAt(place: Place): Pending | undefined {
  const record = recordAt(place);
  const { id, tool, toolId, waiting, verdict } = record;
  if (waiting === undefined || waiting.for === 'subagent' || waiting.answer) return undefined;
  return {
    id,
    kind: waiting.for,
    tool,
    toolId,
    args: copyPlain(waiting.shown ?? place.transcript.argsOf(record), false),
    ...(waiting.for === 'approval' && verdict?.reason !== undefined && { reason: verdict.reason }),
    createdAt: waiting.since,
    ...(waiting.expiresAt !== undefined && { expiresAt: waiting.expiresAt }),
  };
}
