import type { Finish, Outcome, Status } from '../../machines/domain.ts';
import type { ErrorCode } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import type {
  ActiveCall,
  AnswerRecord,
  Compaction,
  Intent,
  Likeness,
  Namespace,
  OutputSource,
  Remarks,
  Remembered,
  SavedAnswer,
  Signal,
  Step,
  StepResult,
  ThreadState,
  Unwinding,
  Usage,
  Verdict,
  Wait,
  Withheld,
} from './format.ts';
import type { AssistantPart, ToolOutput, ToolResultPart, UserPart } from './messages.ts';

/** A journal begins with one of these. */
export type Origin =
  | { readonly type: 'created'; readonly threadId: string }
  /** The Thread had a past before it had a journal: as a state that a host passed in, or in an older format. */
  | { readonly type: 'imported'; readonly state: ThreadState };

export type ThreadFact =
  | { readonly type: 'owned'; readonly owner: string }
  | {
      readonly type: 'run-start';
      readonly agent: string;
      readonly underPolicy: boolean;
      readonly underReviewer: boolean;
      /** Nobody is there, or nobody will be unless this Run says otherwise as it ends. */
      readonly unattended?: true;
      readonly afterCrash?: true;
    }
  /** A pause was taken up without a new Run: by an answer to a live one, or by closing a call that waited. */
  | { readonly type: 'resumed' }
  | { readonly type: 'signal'; readonly signal: Signal }
  | { readonly type: 'remember'; readonly remembered: Remembered }
  /** The Thread has been cancelled, and a Run has yet to see that through. */
  | { readonly type: 'cancel' }
  /** An error's text may quote a request or a secret, so only its code is kept. */
  | { readonly type: 'run-end'; readonly status: Status; readonly code?: ErrorCode; readonly unattended?: true };

export type NewCall = Pick<ActiveCall, 'id' | 'tool' | 'toolId' | 'part' | 'approvalId' | 'problem'>;

/** What happens in one conversation. `in` is the call whose sub-agent has it, and is left out for the Thread's own. */
export type TranscriptFact = { readonly in?: string } & (
  | { readonly type: 'prompt'; readonly content: readonly UserPart[]; readonly id?: string; readonly steers?: true }
  /** Words of runchart's own, for the model. */
  | { readonly type: 'note'; readonly text: string }
  /** The inbox goes into history. Only the first attempt counts as a request. */
  | { readonly type: 'request-start'; readonly attempt: number }
  /** A provider was asked, and has answered, failed or been abandoned. */
  | {
      readonly type: 'request';
      readonly provider: string;
      readonly model: string;
      readonly ms: number;
      readonly usage: Usage;
      readonly failed?: true;
    }
  /** `finish` is `interrupted` for the text that a cancel or a failure cut short. */
  | {
      readonly type: 'reply';
      readonly content: readonly AssistantPart[];
      readonly calls: readonly NewCall[];
      readonly finish: Finish | 'interrupted';
    }
  /** The calls of the latest reply were within the limits. */
  | { readonly type: 'step-start'; readonly calls: number }
  /** The results go into history. `outputs` has, by the provider's id, those that had to be cut and those of no call. */
  | {
      readonly type: 'step-end';
      readonly outputs?: { readonly [toolCallId: string]: ToolOutput };
      readonly finish?: { readonly value: Json };
    }
  /** `results` answer the output tool's calls. A `final` output ends the turn. */
  | {
      readonly type: 'output';
      readonly verdict: 'unchecked' | 'rejected' | 'accepted' | 'final';
      readonly source: OutputSource;
      readonly results?: readonly ToolResultPart[];
    }
  /** A cancel or a failure ended the turn early. */
  | { readonly type: 'turn-stopped' }
  | { readonly type: 'compacted'; readonly compaction: Compaction }
  /** The state is near its size limit, and gives up the large parts that the latest compaction no longer sends. */
  | { readonly type: 'shed' }
  | { readonly type: 'withheld'; readonly withheld: Withheld }
  | { readonly type: 'state'; readonly namespace: Namespace }
);

/** Earlier calls that are in doubt, each with how like it a later call is. */
export type Repeated = readonly (readonly [id: string, Likeness])[];

/** What happens to one call. */
export type CallFact = { readonly id: string } & (
  | { readonly type: 'check'; readonly verdict: Verdict; readonly resources?: readonly string[] }
  | { readonly type: 'wait'; readonly wait: Wait }
  /** With `signal`, the answer is the kept signal at that index, which is used up. */
  | { readonly type: 'answer'; readonly answer: SavedAnswer; readonly signal?: number }
  /** An approval that is not yet enough. */
  | { readonly type: 'vote'; readonly answer: AnswerRecord }
  /** The call's body has begun a step. The facts of a call then happen to `stepId`. */
  | { readonly type: 'step'; readonly stepId: string; readonly step: Step }
  /** A call or a step that had ended is open again: to be reconciled, to go on, or to undo its steps. */
  | { readonly type: 'reopened' }
  /** The call goes on: it was approved, or something inside its sub-agent was answered. */
  | { readonly type: 'wait-end' }
  /** `acknowledges` lists the earlier calls that a person knew this one might repeat. */
  | { readonly type: 'intent'; readonly intent: Intent; readonly acknowledges?: Repeated }
  /** A try has failed, and another follows in `ms`. */
  | { readonly type: 'backoff'; readonly code: ErrorCode; readonly ms: number }
  /** Its sub-agent has a transcript from now on. */
  | { readonly type: 'subagent'; readonly acknowledges?: Repeated }
  /** An unknown step gets a second result when it is settled, with the `answer` that did so. */
  | ({
      readonly type: 'result';
      readonly outcome: Outcome;
      readonly result: StepResult;
      readonly unwinding?: Unwinding;
      readonly answer?: AnswerRecord;
    } & Remarks)
  /** The call's unknown outcome has been cleared up. With no answer, a repeat under the same key did that. */
  | { readonly type: 'settled'; readonly answer?: AnswerRecord }
);

/** One thing that happened to a Thread. A Thread is nothing but its origin and its facts, applied in order. */
export type Fact = ThreadFact | TranscriptFact | CallFact;

/** `seq` counts from 1, and `at` is in milliseconds since the epoch. */
export type JournalEntry = { readonly seq: number; readonly at: number; readonly runId: string } & (Origin | Fact);
