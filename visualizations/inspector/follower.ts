import type { Workspace } from '../../src/runtime/live/workspace.ts';
import type { CallRecord } from '../../src/thread/format.ts';
import { type CallRef, recordAt, type Transcript } from '../../src/thread/thread.ts';
import { unknownCallsIn, viewOf, viewOfCall } from '../../src/thread/view.ts';
import { factsOf, mayChange, newsIn } from './call-facts.ts';
import type { CallEntry, CallFacts, Entry } from './protocol.ts';
import { clipped } from './text.ts';

interface Seen {
  readonly ref: CallRef;
  /** Records are replaced and never changed, so the same one means that there is no news. */
  readonly record: CallRecord;
  readonly facts: CallFacts;
}

/** Reads the projection of a live Run's Thread, and tells what has changed since it last looked. */
export class Follower {
  readonly #workspace: Workspace;
  /** The calls that could still change. */
  readonly #calls = new Map<string, Seen>();
  readonly #notes = new Map<Transcript, { readonly marks: number; readonly notes: number }>();

  /** What the Thread holds by now is taken to be in the log. */
  constructor(workspace: Workspace) {
    this.#workspace = workspace;
    this.calls();
    this.allNotes();
  }

  /** `id` is a call's own or that of its wait. With `afresh`, all its facts are given, and not only the new ones. */
  call(id: string, afresh = false): CallEntry | undefined {
    const ref = this.#workspace.thread.find(id) ?? this.#calls.get(id)?.ref;
    if (afresh) this.#calls.delete(id);
    return ref && this.#look(ref);
  }

  /** Not every change has an event: a repeat may settle an earlier call, and a step's end may cut its results. */
  calls(): CallEntry[] {
    const { thread, transcript, session } = this.#workspace;
    if (session.isLost) return [];
    const known = [...this.#calls.values()].map(({ ref }) => ref);
    const unknown = unknownCallsIn(thread).filter((ref) => this.#isWithin(ref.transcript));
    const entries = [...known, ...thread.openCalls(transcript), ...unknown].map((ref) => this.#look(ref));
    for (const [id, { ref, facts }] of this.#calls) {
      if (!mayChange(facts) && ref.index < ref.transcript.openFrom) this.#calls.delete(id);
    }
    return entries.filter(({ facts }) => facts);
  }

  /** The new notes of a sub-agent, or of the Run itself. */
  notes(under: string | undefined): Entry[] {
    const { thread, transcript } = this.#workspace;
    const own = under === undefined ? transcript : thread.subagent(under);
    return own ? this.#notesIn(own) : [];
  }

  allNotes(): Entry[] {
    const transcripts = this.#workspace.thread.transcripts().filter((each) => this.#isWithin(each));
    return transcripts.flatMap((each) => this.#notesIn(each));
  }

  /** A plugin that only a sub-agent has sees that sub-agent's part of the Thread. */
  #isWithin(transcript: Transcript): boolean {
    const own = this.#workspace.transcript;
    return transcript === own || (transcript.parent !== undefined && this.#isWithin(transcript.parent.transcript));
  }

  #under(transcript: Transcript): string | undefined {
    return transcript === this.#workspace.transcript ? undefined : recordAt(transcript.parent as CallRef).id;
  }

  #look(ref: CallRef): CallEntry {
    const record = recordAt(ref);
    const { id } = record;
    const under = this.#under(ref.transcript);
    const seen = this.#calls.get(id);
    if (seen?.record === record) return { type: 'call', id, under };
    const facts = factsOf(viewOfCall(ref));
    this.#calls.set(id, { ref, record, facts });
    return { type: 'call', id, under, facts: newsIn(facts, seen?.facts) };
  }

  /** Every note adds a mark, so a transcript is read again only when it has a new one. */
  #notesIn(transcript: Transcript): Entry[] {
    const { thread, session } = this.#workspace;
    const { marks = 0, notes = 0 } = this.#notes.get(transcript) ?? {};
    if (marks === transcript.marks.length || session.isLost) return [];
    const all = viewOf(thread, transcript).filter((entry) => entry.type === 'note');
    this.#notes.set(transcript, { marks: transcript.marks.length, notes: all.length });
    return all.slice(notes).map(({ text }) => ({ type: 'note', text: clipped(text), under: this.#under(transcript) }));
  }
}
