import type { Answer, Status } from '../../machines/domain.ts';
import type { ThreadStatus } from '../../src/store/contract.ts';
import type { Report } from '../../src/testing/report.ts';
import type { WalkReport } from '../../src/testing/walk.ts';
import type { AnswerRecord, Usage, Verdict } from '../../src/thread/format.ts';
import type { CallView, Pending, UnknownCall } from '../../src/thread/view.ts';

/** A `CallView` as text that is ready to show. A fact may cease to hold, which only `null` can say in JSON. */
export interface CallFacts extends Pick<CallView, 'tool' | 'status' | 'settled' | 'tries'> {
  readonly toolId: string;
  readonly args: string;
  /** The arguments that an approver put in their place. */
  readonly edit: string | null;
  readonly waitsFor: Pending['kind'] | 'subagent' | null;
  readonly verdict: Verdict | null;
  readonly answers: readonly AnswerRecord[];
  /** What the model is given. */
  readonly output: string | null;
}

/** What only the events of a live Run tell of a call. */
export interface CallExtras {
  readonly progress?: string | undefined;
  /** The host's error, which unlike the model's has what was thrown. */
  readonly error?: string | undefined;
  readonly cutFrom?: number | undefined;
  /** A result as it was before it was cut. */
  readonly uncut?: string | undefined;
}

export type Tokens = Pick<Usage, 'inputTokens' | 'outputTokens'>;

export type Happening =
  | { readonly type: 'start'; readonly runId: string; readonly agent: string }
  /** Like `start`, for a part of the Thread that is known only from its saved state. */
  | { readonly type: 'saved' }
  | { readonly type: 'transition'; readonly id: string; readonly callId?: string | undefined }
  /** A `note` is what runchart wrote for the model, and a `notice` is for the reader of the page. */
  | { readonly type: 'prompt' | 'note' | 'notice'; readonly text: string }
  | { readonly type: 'request'; readonly step: number; readonly attempt: number; readonly model: string }
  | { readonly type: 'text-delta' | 'reasoning-delta'; readonly text: string }
  | { readonly type: 'retry'; readonly error: string }
  | { readonly type: 'reply'; readonly text: string; readonly reasoning: string; readonly tokens?: Tokens }
  /** `facts` and `extras` replace what was known. `phase` begins a bar on the timeline. */
  | {
      readonly type: 'call';
      readonly id: string;
      readonly facts?: Partial<CallFacts> | undefined;
      readonly extras?: CallExtras;
      readonly phase?: Phase;
    }
  | {
      readonly type: 'finish';
      readonly status: Status;
      readonly error?: string | undefined;
      readonly output?: string | undefined;
    };

export type Phase = 'working' | 'waiting' | 'retrying';

/** One line of a Thread's log. Entries made from a saved state have no time. */
export type Entry = Happening & {
  readonly at?: number;
  /** The call whose sub-agent this happened in. */
  readonly under?: string | undefined;
};

export type CallEntry = Extract<Entry, { type: 'call' }>;

export interface ThreadLine {
  /** The Thread's id, unless two Runs were on it at once. */
  readonly key: string;
  readonly agent: string;
  readonly status: ThreadStatus | 'paused';
  readonly updatedAt: number;
  readonly usage: Usage;
  readonly pendingCount: number;
  readonly unknownCount: number;
  /** The tool of the first call that waits. */
  readonly waitingTool?: string | undefined;
}

/** A request that sends `version` back is held until something changes, or for a moment. */
export interface Versioned {
  readonly version: string;
}

export interface Listing extends Versioned {
  readonly threads: readonly ThreadLine[];
  readonly total: number;
  readonly waiting: number;
  /** Titles, by the id of the report. */
  readonly reports: readonly (readonly [id: string, title: string])[];
  readonly problem?: string | undefined;
}

export interface ThreadView extends Versioned {
  readonly line: ThreadLine;
  /** Where answers go: to a live Run, to the store, or nowhere. */
  readonly answersTo: 'run' | 'store' | undefined;
  /** The store has it with work left to do, and no Run is on it. */
  readonly isLeftOpen: boolean;
  /** The first of these, with their whole arguments. */
  readonly pending: readonly Pending[];
  readonly unknown: readonly UnknownCall[];
  /** Changes whenever the log is not a continuation of what was sent before. */
  readonly edition: string;
  /** Where in the log `entries` belong. */
  readonly from: number;
  readonly entries: readonly Entry[];
}

export type PageCommand = Answer | { readonly type: 'cancel' } | { readonly type: 'cancelCall'; readonly id: string };

/** From `explore` or from `walk`. */
export type PathReport = Report | WalkReport;

export interface TitledReport {
  readonly title: string;
  readonly report: PathReport;
}
