// An index of a journal: where its Runs, requests and calls are. What a call or a reply *is* comes from the projection.
import type { JournalEntry } from '../../src/thread/facts.ts';
import { fold } from '../../src/thread/fold.ts';
import type { ThreadState } from '../../src/thread/format.ts';
import { callAt, recordAt, Thread, waitOf } from '../../src/thread/thread.ts';
import { type Entry, labelOf, viewOf } from '../../src/thread/view.ts';

export type EntryOf<Type> = Extract<JournalEntry, { type: Type }>;

/** One Run. What others wrote before the next one began, such as an answer, belongs to it too. */
export interface Chapter {
  readonly number: number;
  readonly runId: string;
  readonly first: JournalEntry;
  /** The last entry that the Run itself wrote. */
  last: JournalEntry;
  /** How it stood when someone else took the Thread, if it had not ended. */
  left: 'paused' | 'crashed' | undefined;
  requestCount: number;
}

/** One turn of a model: its tries, whatever its hooks sent, and its reply. */
export interface Request {
  readonly number: number;
  readonly chapter: Chapter;
  /** Counts the starts of requests within the Run, from 1. It is 0 if the journal does not have this one's. */
  readonly nth: number;
  readonly entries: JournalEntry[];
  reply: EntryOf<'reply'> | undefined;
}

/** Something that is shown in a transcript although history does not hold it. It comes after `position` of its parts. */
export interface Marker {
  readonly position: number;
  readonly entry: JournalEntry;
  readonly chapter?: Chapter;
  readonly request?: Request;
}

/** What the journal says of one transcript. */
export interface Lane {
  position: number;
  readonly markers: Marker[];
  /** By the number of the reply's message. */
  readonly replies: Map<number, Request>;
  request: Request | undefined;
}

export interface CallHistory {
  /** Its tool, or for a step its name. */
  readonly name: string;
  /** The call whose sub-agent made it. */
  readonly under: string | undefined;
  /** The entry that made the call or the step, or the import that brought it. */
  readonly first: JournalEntry;
  readonly entries: JournalEntry[];
}

/** The Thread is kept every so many entries, so that no moment costs more than these to reach. */
const CHECKPOINT = 1000;

/** Prompts are counted by their parts, since the projection joins those that follow each other. */
export const sizeOf = (entry: Entry): number => (entry.type === 'prompt' ? entry.content.length : 1);

export const transcriptIn = (entry: JournalEntry): string | undefined => ('in' in entry ? entry.in : undefined);

/** Whether nothing can go on without an answer. */
export function isPaused(thread: Thread): boolean {
  const waits = thread.openCalls().map((ref) => waitOf(recordAt(ref)));
  return waits.length > 0 && waits.every((wait) => wait && !wait.answer);
}

export class History {
  readonly entries: JournalEntry[] = [];
  readonly chapters: Chapter[] = [];
  /** By the call whose sub-agent has the transcript; `undefined` is the Thread's own. */
  readonly lanes = new Map<string | undefined, Lane>();
  readonly calls = new Map<string, CallHistory>();
  /** By the number of the entry that began each. */
  readonly requests = new Map<number, Request>();
  /** The entries after which a live Run was paused until it got an answer. */
  readonly pauses = new Set<number>();
  readonly #checkpoints: ThreadState[] = [];
  #latest: Thread | undefined;

  /** This history with the entries that it lacks, or a new one if they are no continuation of it. */
  following(entries: readonly JournalEntry[]): History {
    const fits = this.entries.every(({ runId, type }, at) => entries[at]?.runId === runId && entries[at].type === type);
    const history = fits ? this : new History();
    for (const entry of entries.slice(history.entries.length)) history.#add(entry);
    return history;
  }

  get latest(): Thread {
    return this.#latest as Thread;
  }

  threadAt(seq: number): Thread {
    if (seq === this.entries.length) return this.latest;
    const count = Math.floor(seq / CHECKPOINT);
    const state = this.#checkpoints[count - 1];
    const start = state && new Thread(state.threadId, state);
    return fold(start, count * CHECKPOINT, this.entries.slice(count * CHECKPOINT, seq));
  }

  chapterAt(seq: number): Chapter | undefined {
    return this.chapters.findLast(({ first }) => first.seq <= seq);
  }

  #add(entry: JournalEntry): void {
    const before = this.chapters.at(-1);
    if (before && entry.runId !== before.runId && before.last.type !== 'run-end')
      before.left ??= isPaused(this.latest) ? 'paused' : 'crashed';
    if (entry.type === 'resumed' && entry.runId === before?.runId && isPaused(this.latest))
      this.pauses.add(entry.seq - 1);

    this.#latest = fold(this.#latest, this.entries.length, [entry]);
    if (this.entries.push(entry) % CHECKPOINT === 0) this.#checkpoints.push(this.latest.export());

    // `agent.compact` does its work before it takes the Thread.
    if (entry.runId !== before?.runId && ['run-start', 'request', 'compacted'].includes(entry.type)) this.#begin(entry);
    const chapter = this.chapters.at(-1);
    if (chapter?.runId === entry.runId) [chapter.last, chapter.left] = [entry, undefined];
    this.#index(entry, this.#lane(transcriptIn(entry)));
  }

  #begin(entry: JournalEntry): void {
    const number = this.chapters.length + 1;
    const chapter = { number, runId: entry.runId, first: entry, last: entry, left: undefined, requestCount: 0 };
    this.chapters.push(chapter);
    const lane = this.#lane(undefined);
    lane.markers.push({ position: lane.position, entry, chapter });
  }

  #lane(under: string | undefined): Lane {
    if (!this.lanes.has(under))
      this.lanes.set(under, { position: 0, markers: [], replies: new Map(), request: undefined });
    return this.lanes.get(under) as Lane;
  }

  #request(lane: Lane, entry: JournalEntry, isNew: boolean): Request {
    const chapter = this.chapters.at(-1) as Chapter;
    if (isNew || lane.request?.chapter !== chapter) {
      const [number, nth] = [this.requests.size + 1, isNew ? ++chapter.requestCount : 0];
      lane.request = { number, chapter, nth, entries: [], reply: undefined };
      this.requests.set(entry.seq, lane.request);
      lane.markers.push({ position: lane.position, entry, request: lane.request });
    }
    lane.request.entries.push(entry);
    return lane.request;
  }

  #import(entry: JournalEntry): void {
    const thread = this.latest;
    for (const transcript of thread.transcripts()) {
      const lane = this.#lane(transcript.parent && recordAt(transcript.parent).id);
      lane.position = viewOf(thread, transcript).reduce((sum, each) => sum + sizeOf(each), 0);
    }
    for (const ref of [...thread.openCalls(), ...(thread.doubts?.values() ?? [])]) {
      const [{ id, tool, step }, { parent }] = [recordAt(ref), callAt(ref).transcript];
      this.calls.set(id, {
        name: step ? labelOf(step) : tool,
        under: parent && recordAt(parent).id,
        first: entry,
        entries: [],
      });
    }
    // A recording that has been shortened has no `run-start`.
    if (entry.runId.startsWith('run_')) this.#begin(entry);
  }

  #index(entry: JournalEntry, lane: Lane): void {
    const mark = (): void => void lane.markers.push({ position: lane.position, entry });
    switch (entry.type) {
      case 'imported':
        this.#import(entry);
        return;
      case 'prompt':
        lane.position += entry.content.length;
        return;
      case 'note':
        lane.position++;
        return;
      case 'request-start':
      case 'request':
        this.#request(lane, entry, entry.type === 'request-start' && entry.attempt === 1);
        return;
      case 'reply': {
        const request = this.#request(lane, entry, false);
        request.reply = entry;
        if (entry.content.length === 0) return;
        const { messages } = (entry.in !== undefined && this.latest.subagent(entry.in)) || this.latest.root;
        lane.replies.set(messages.length - 1, request);
        lane.position++;
        for (const { id, tool } of entry.calls)
          this.calls.set(id, { name: tool, under: entry.in, first: entry, entries: [] });
        return;
      }
      case 'step': {
        const under = this.calls.get(entry.id)?.under;
        this.calls.set(entry.stepId, { name: labelOf(entry.step), under, first: entry, entries: [] });
        return;
      }
      case 'signal':
      case 'remember':
      case 'compacted':
      case 'run-end':
        mark();
        return;
      case 'output':
        if (entry.verdict === 'final' && 'value' in entry.source) mark();
        return;
      default:
        if ('id' in entry) this.calls.get(entry.id)?.entries.push(entry);
    }
  }
}
