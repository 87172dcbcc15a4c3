import type { Answer, Outcome, Status } from '../../machines/domain.ts';
import type { ThreadStatus } from '../../src/store/contract.ts';
import type { Report } from '../../src/testing/report.ts';
import type { WalkReport } from '../../src/testing/walk.ts';
import type { Usage, Verdict } from '../../src/thread/format.ts';
import type { Pending, UnknownCall } from '../../src/thread/thread.ts';

export interface GivenAnswer {
  readonly type: Answer['type'];
  readonly by?: string | undefined;
  readonly reason?: string | undefined;
}

/** What is known about a call. Arguments and results are text, ready to show. */
export interface CallFacts {
  tool: string;
  toolId: string;
  args: string;
  /** The arguments that an approver put in their place. */
  edit?: string | undefined;
  checks: Verdict[];
  answers: GivenAnswer[];
  waitsFor?: Pending['kind'] | 'subagent' | undefined;
  tries: number;
  progress?: string | undefined;
  outcome?: Outcome | undefined;
  result?: string | undefined;
  error?: string | undefined;
  cutFrom?: number | undefined;
  /** What the model was given of a result that was cut. */
  given?: string | undefined;
}

export type Tokens = Pick<Usage, 'inputTokens' | 'outputTokens'>;

export type Happening =
  | { readonly type: 'start'; readonly runId: string; readonly agent: string }
  /** Like `start`, for a part of the Thread that is known only from its saved state. */
  | { readonly type: 'saved' }
  | { readonly type: 'transition'; readonly id: string; readonly callId?: string | undefined }
  | { readonly type: 'prompt'; readonly text: string }
  | { readonly type: 'request'; readonly step: number; readonly attempt: number; readonly model: string }
  | { readonly type: 'text-delta' | 'reasoning-delta'; readonly text: string }
  | { readonly type: 'retry'; readonly error: string }
  | { readonly type: 'reply'; readonly text: string; readonly reasoning: string; readonly tokens?: Tokens }
  /** `facts` replace what was known. `phase` begins a bar on the timeline. */
  | { readonly type: 'call'; readonly id: string; readonly facts: Partial<CallFacts>; readonly phase?: Phase }
  | { readonly type: 'call-checked'; readonly id: string; readonly verdict: Verdict }
  | { readonly type: 'answer'; readonly id: string; readonly answer: GivenAnswer; readonly edit?: string | undefined }
  | { readonly type: 'note'; readonly text: string }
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
