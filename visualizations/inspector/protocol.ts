// What the server sends to the page. All of it is ready to show: the page folds no journal and derives nothing.
import type { Command, Outcome } from '../../machines/domain.ts';
import type { ThreadStatus } from '../../src/store/contract.ts';
import type { Report } from '../../src/testing/report.ts';
import type { WalkReport } from '../../src/testing/walk.ts';
import type { AnswerRecord, Usage, Verdict } from '../../src/thread/format.ts';
import type { MachineName } from '../graph.ts';
import type { Marks } from '../light.ts';
import type { Need, ThreadWord, WaitWord } from './needs.ts';

/** How many items of a long list are sent at once. */
export const WINDOW = 64;

/** A part of a list. Asking for no `from` gives its end. */
export interface Slice<Item> {
  readonly count: number;
  readonly from: number;
  readonly items: readonly Item[];
}

export type CallWord = Outcome | 'queued' | WaitWord | 'answered' | 'running' | 'retrying' | 'interrupted' | 'settled';

interface Placed {
  readonly key: string;
  /** How many sub-agents down. */
  readonly depth: number;
}

/** A `note` is what runchart wrote for the model, and a `notice` is for the reader of the page. */
export interface LineItem extends Placed {
  readonly kind: 'prompt' | 'note' | 'notice' | 'error' | 'output' | 'run' | 'compaction';
  readonly text: string;
}

/** One call to a provider. */
export interface Exchange {
  readonly model: string;
  readonly ms: number;
  readonly usage: Usage;
  /** Set if it failed. Only a Run in this process can say why, so it may be empty. */
  readonly error: string | undefined;
}

export interface RequestItem extends Placed {
  readonly kind: 'request';
  /** Left out for a reply that is older than the Thread's journal. */
  readonly number: number | undefined;
  /** The one that gave the reply. */
  readonly answered: Exchange | undefined;
  /** Tries that failed, and what hooks sent besides, such as the request for a summary. */
  readonly others: readonly Exchange[];
  readonly remark: string | undefined;
  readonly text: string;
  readonly reasoning: string;
}

/** What only a Run in this process can tell of a call. */
export interface CallExtras {
  readonly progress?: string | undefined;
  /** The host's error, which unlike the model's has what was thrown. */
  readonly error?: string | undefined;
  /** A result as it was before it was cut. */
  readonly uncut?: string | undefined;
}

/** The texts of a call that is not selected are only their beginnings. */
export interface CallItem extends Placed, CallExtras {
  readonly kind: 'call';
  readonly tool: string;
  /** Left out for a call that runchart does not dispatch: the provider's own, or the output's. */
  readonly toolId: string | undefined;
  readonly word: CallWord;
  readonly isOpen: boolean;
  readonly args: string;
  /** The arguments that an approver put in their place. */
  readonly edit: string | undefined;
  /** What the schema made of the latest of those, if a person was shown that and it differs. The tool gets this. */
  readonly validated: string | undefined;
  readonly verdict: Verdict | undefined;
  readonly answers: readonly AnswerRecord[];
  readonly tries: number;
  /** What the model is given. */
  readonly output: string | undefined;
  readonly cutFrom: number | undefined;
}

/** Something that a durable tool did or waits for. Its output is whole only while it is selected. */
export interface StepItem extends Placed, Pick<CallItem, 'word' | 'answers' | 'tries' | 'output'> {
  readonly kind: 'step';
  /** Such as `step charge`, `undo charge` or `signal delivered`. */
  readonly label: string;
  /** It does something, so an answer to it says whether it took effect. */
  readonly acts: boolean;
}

export type Item = LineItem | RequestItem | CallItem | StepItem;

/** A bar on the timeline, in milliseconds from the start of its Run. */
export interface Span {
  readonly phase: 'working' | 'waiting' | 'retrying';
  readonly start: number;
  readonly end: number;
}

export interface Row extends Placed {
  readonly kind: 'request' | 'call' | 'step';
  readonly label: string;
  readonly word: CallWord | undefined;
  readonly tries: number;
  readonly usage: Usage | undefined;
  readonly spans: readonly Span[];
}

export interface RunTab {
  readonly number: number;
  readonly runId: string;
  readonly status: ThreadStatus | 'paused';
  /** The last entry that the Run wrote. */
  readonly last: number;
}

export interface Timeline {
  /** The first Run, the last, and those near the one that is shown. */
  readonly runs: readonly RunTab[];
  /** The number of the Run that is shown; 0 before the first. */
  readonly run: number;
  /** How long it took, and how far into it the moment is. */
  readonly ms: number;
  readonly elapsed: number;
  readonly rows: Slice<Row>;
}

/** A request or a call, or with `inside` the Run of a call's sub-agent. */
export interface Focus {
  readonly key: string;
  readonly inside?: boolean | undefined;
}

export interface ChartView {
  readonly machine: MachineName;
  readonly marks: Marks;
  /** From the Thread's own Run, which has no `focus`, down to what is selected. */
  readonly crumbs: readonly { readonly name: string; readonly focus?: Focus; readonly isShown: boolean }[];
}

/** A Thread as it was after one entry of its journal. */
export interface Moment {
  readonly at: number;
  /** How many entries the journal has. */
  readonly length: number;
  /** That entry and a few before it, newest first. */
  readonly trail: readonly { readonly seq: number; readonly at: number; readonly text: string }[];
  readonly usage: Usage;
  readonly transcript: Slice<Item>;
  readonly timeline: Timeline;
  readonly chart: ChartView;
  /** Where the focus is in the transcript and on the timeline; -1 where it is not. */
  readonly selected: { readonly item: number; readonly row: number; readonly isOpenCall: boolean };
}

export interface MomentQuery {
  /** Left out for the latest. */
  readonly at?: number | undefined;
  readonly focus?: Focus | undefined;
  /** Where the slices begin. */
  readonly item?: number | undefined;
  readonly row?: number | undefined;
}

export interface ThreadLine {
  /** The Thread's id, unless two Runs were on it at once. */
  readonly key: string;
  readonly agent: string;
  /** The list and the heading both show this. */
  readonly word: ThreadWord;
  readonly updatedAt: number;
  readonly pendingCount: number;
  /** The tool of the first call that waits. */
  readonly waitingTool?: string | undefined;
}

/**
 * A request that sends `version` back is held until something changes, or for a moment. If it sends `digest` back too
 * and that still fits, these three are the whole reply.
 */
export interface Versioned {
  readonly version: string;
  readonly digest: string;
  /** How long the reply took to make. */
  readonly workMs: number;
}

export interface Listing {
  /** The Thread whose id is exactly the search. It is not in `threads`. */
  readonly exact: ThreadLine | undefined;
  readonly threads: readonly ThreadLine[];
  readonly total: number;
  /** The store has more Threads than were read. */
  readonly isPartial: boolean;
  readonly waiting: number;
  /** Titles, by the id of the report. */
  readonly reports: readonly (readonly [id: string, title: string])[];
  readonly problem?: string | undefined;
}

/** All but `moment` is about the present, wherever the slider is. */
export interface ThreadView {
  readonly line: ThreadLine;
  readonly threadId: string;
  readonly owner: string | undefined;
  /** Where answers go: to a live Run, to the store, or nowhere. */
  readonly answersTo: 'run' | 'store' | undefined;
  /** The first of them, with their whole arguments. */
  readonly needs: readonly Need[];
  readonly needCount: number;
  /** Why the Thread does not go on, if no call says so. */
  readonly notice: string | undefined;
  /** Why the latest attempt to resume it came to nothing. */
  readonly refusal: string | undefined;
  /** Left out unless a resume could do something. It is `elsewhere` if this inspector cannot start one. */
  readonly resume: 'offered' | 'elsewhere' | undefined;
  /** The tools of the calls that a cancel would close; left out if there is nothing to cancel. */
  readonly cancels: readonly (readonly [tool: string, count: number])[] | undefined;
  /** The finished steps that a cancel would undo. */
  readonly undoes: readonly string[];
  readonly moment: Moment;
}

export interface SentMessage {
  readonly heading: string;
  readonly text: string;
}

/** What a request held, or what a compaction took out of later ones. */
export interface Sent {
  readonly title: string;
  readonly remark: string;
  readonly messages: Slice<SentMessage>;
}

export type PageCommand = Exclude<Command, { type: 'steer' | 'suspend' }> | { readonly type: 'resume' };

/** From `explore` or from `walk`. */
export type PathReport = Report | WalkReport;

export interface TitledReport {
  readonly title: string;
  readonly report: PathReport;
}
