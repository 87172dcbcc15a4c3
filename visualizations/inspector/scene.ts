import type { ThreadStatus } from '../../src/store/contract.ts';
import type { JournalEntry } from '../../src/thread/facts.ts';
import { recordAt, type Thread } from '../../src/thread/thread.ts';
import { type CallView, isInFlight, type StepView } from '../../src/thread/view.ts';
import { type Chapter, type History, isPaused } from './history.ts';
import { wordOfWait } from './needs.ts';
import type { CallWord, RunTab } from './protocol.ts';
import type { Sighting } from './sighting.ts';

/** A Thread's journal, with what the journal cannot know. */
export interface Subject {
  readonly history: History;
  /** It is `running` for as long as a Run in this process has it, paused or not. */
  readonly status: ThreadStatus;
  readonly isStored: boolean;
  /** By the id of the Run. */
  readonly sightings: ReadonlyMap<string, Sighting>;
}

const OPEN: readonly CallView['status'][] = ['queued', 'waiting', 'answered', 'started'];

export const isOpen = ({ id, status }: CallView | StepView): boolean => id !== undefined && OPEN.includes(status);

/** A Thread after one entry of its journal. */
export class Scene {
  readonly history: History;
  readonly at: number;
  readonly thread: Thread;
  readonly chapter: Chapter | undefined;
  readonly isLatest: boolean;
  readonly isStored: boolean;
  /** When this was. The latest entry still holds now. */
  readonly time: number;
  /** How the Run of `chapter` stood then. */
  readonly runStatus: RunTab['status'] | undefined;
  readonly #subject: Subject;

  constructor(subject: Subject, at: number | undefined, now: number) {
    const { history } = subject;
    this.#subject = subject;
    this.history = history;
    this.isStored = subject.isStored;
    this.at = Math.max(1, Math.min(at ?? Infinity, history.entries.length));
    this.thread = history.threadAt(this.at);
    this.chapter = history.chapterAt(this.at);
    this.isLatest = this.at === history.entries.length;
    this.time = this.isLatest ? now : (history.entries[this.at - 1] as JournalEntry).at;
    if (this.chapter && this.at >= this.chapter.last.seq) this.runStatus = this.statusOf(this.chapter);
    else if (this.chapter) this.runStatus = history.pauses.has(this.at) ? 'paused' : 'running';
    // The Thread is older than its journal, so only its status says how its last Run ended.
    else if (this.isLatest) this.runStatus = subject.status;
  }

  /** How a Run stands now, or how it ended. */
  statusOf({ last, left }: Chapter): RunTab['status'] {
    const { status, history } = this.#subject;
    if (last.type === 'run-end') return last.status;
    if (left) return left;
    if (status === 'crashed' || status === 'stuck') return 'crashed';
    return status !== 'running' || isPaused(history.latest) ? 'paused' : 'running';
  }

  /** Whether a Run may yet add to it in this very moment. */
  isUnderWay(chapter: Chapter): boolean {
    return this.#subject.status === 'running' && chapter.last.type !== 'run-end' && chapter.left === undefined;
  }

  sighting(runId: string | undefined): Sighting | undefined {
    return runId === undefined ? undefined : this.#subject.sightings.get(runId);
  }

  /** The entries about a call, up to this moment. */
  entriesOf({ id = '' }: CallView | StepView): JournalEntry[] {
    return this.history.calls.get(id)?.entries.filter(({ seq }) => seq <= this.at) ?? [];
  }

  wordOf(view: CallView | StepView): CallWord {
    const { id, status, pending } = view;
    const { settled = false, subagent = undefined, steps = [] } = 'steps' in view ? view : {};
    if (settled) return 'settled';
    if (pending && status === 'waiting') return wordOfWait(pending, this.time);
    if (status === 'waiting' && steps.some((step) => step.status === 'answered')) return 'answered';
    if (status !== 'started' && !(status === 'queued' && subagent)) return status;
    const isAtWork = this.runStatus === 'running';
    if (steps.some((step) => isOpen(step) && this.wordOf(step) === 'unknown')) return 'unknown';
    if (subagent || steps.length > 0 || id === undefined) return isAtWork ? 'running' : 'interrupted';
    const entries = this.entriesOf(view);
    const latestTry = entries.findLast(({ type }) => type === 'intent' || type === 'reopened');
    if (isAtWork && latestTry?.runId === this.chapter?.runId)
      return entries.at(-1)?.type === 'backoff' ? 'retrying' : 'running';
    const ref = this.thread.find(id);
    return ref && isInFlight(recordAt(ref)) ? 'unknown' : 'interrupted';
  }
}
