import type { Answer, Decision, Outcome } from '../../machines/domain.ts';
import type { CallErrorCode } from '../base/errors.ts';
import type { Json, JsonObject } from '../base/json.ts';
import type { Message, ToolOutput, UserPart } from './messages.ts';

export const FORMAT = 'runchart.thread';
export const FORMAT_VERSION = 2;

export interface Usage {
  readonly requests: number;
  readonly toolCalls: number;
  /** All of them, the cached ones included. */
  readonly inputTokens: number;
  /** All of them, the reasoning included. */
  readonly outputTokens: number;
  readonly cacheReadTokens: number;
  readonly cacheWriteTokens: number;
  readonly reasoningTokens: number;
  /** In dollars, once a request has been priced. */
  readonly cost?: number;
}

export const NO_USAGE: Usage = Object.freeze({
  requests: 0,
  toolCalls: 0,
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  reasoningTokens: 0,
});

/** `a` and `b` together, or with a `sign` of -1 what `a` has more than `b`. */
export function addUsage(a: Usage, b: Usage, sign: 1 | -1 = 1): Usage {
  const total = {
    requests: a.requests + sign * b.requests,
    toolCalls: a.toolCalls + sign * b.toolCalls,
    inputTokens: a.inputTokens + sign * b.inputTokens,
    outputTokens: a.outputTokens + sign * b.outputTokens,
    cacheReadTokens: a.cacheReadTokens + sign * b.cacheReadTokens,
    cacheWriteTokens: a.cacheWriteTokens + sign * b.cacheWriteTokens,
    reasoningTokens: a.reasoningTokens + sign * b.reasoningTokens,
  };
  return a.cost === undefined && b.cost === undefined
    ? total
    : { ...total, cost: (a.cost ?? 0) + sign * (b.cost ?? 0) };
}

export type Idempotency = 'none' | 'read-only' | 'key' | 'steps';

/** The strictest answer of a call's checks, and which check gave it. */
export interface Verdict {
  readonly decision: Decision;
  /**
   * `permission` is the tool's own, and `rule` is the agent's `permissions`. `repeat` is an earlier call that may have
   * been the same action, `remembered` is an earlier approval that said so, and `default` is what happens when nothing else has a say.
   */
  readonly by:
    | 'default'
    | 'permission'
    | 'rule'
    | 'resources'
    | 'policy'
    | 'reviewer'
    | 'repeat'
    | 'provider'
    | 'remembered'
    | 'unattended';
  readonly reason?: string | undefined;
}

/** Who answered what, and when. */
export interface AnswerRecord {
  readonly type: Answer['type'];
  readonly by?: string | undefined;
  readonly at: number;
  /** The reason of a `deny`, or the message of a `reject`. */
  readonly reason?: string | undefined;
}

/** An answer that has been accepted and has not yet taken effect. */
export interface SavedAnswer extends AnswerRecord {
  readonly args?: JsonObject | undefined;
  readonly remember?: boolean | undefined;
  readonly value?: Json | undefined;
  /** Set instead of `value` when a client answered with `toolContent`. */
  readonly content?: readonly UserPart[] | undefined;
}

/** What a person is shown of a call, and so what their approval is for. */
export interface Shown {
  /** The validated arguments, where they differ from those that were written. */
  readonly args?: JsonObject | undefined;
  /** For a managed tool. */
  readonly resources?: readonly string[] | undefined;
  /** One for each check that asked: its `code`, or else its reason. */
  readonly objections: readonly string[];
}

interface WaitOf<Reason> {
  readonly for: Reason;
  readonly since: number;
  /** Set when the call waits again. An answer must then name this id, and not the call's own. */
  readonly id?: string | undefined;
  readonly reason?: string | undefined;
  readonly answer?: SavedAnswer | undefined;
}

/** What one check demands of an approval: this many people, and if it names any, only those. */
export interface Quorum {
  readonly needs: number;
  readonly approvers?: readonly string[] | undefined;
}

export interface ApprovalWait extends WaitOf<'approval'> {
  readonly shown: Shown;
  readonly quorums?: readonly Quorum[] | undefined;
  /** The approvals so far, while they are too few. */
  readonly votes?: readonly AnswerRecord[] | undefined;
  /** What a body gave to `ctx.ask`. */
  readonly details?: Json | undefined;
  readonly expiresAt?: number | undefined;
  /** It paused while a policy was bound, so it does not resume without one. */
  readonly underPolicy?: boolean | undefined;
}

export interface ClientWait extends WaitOf<'client'> {
  readonly shown: Shown;
}

/** A step that waits for a signal, or for its deadline alone. */
export interface TimedWait extends WaitOf<'event' | 'timer'> {
  readonly shown: Shown;
  readonly expiresAt?: number | undefined;
}

/** A wait that takes an answer of its own. */
export type OwnWait = ApprovalWait | ClientWait | TimedWait;

/** The others wait for something inside the call. */
export type Wait = OwnWait | WaitOf<'subagent'> | WaitOf<'step'>;

/** What a body began through `ctx`. An `undo` has the name of the `work` that it undoes. */
export interface Step {
  readonly name: string;
  readonly kind: 'work' | 'undo' | 'ask' | 'event' | 'timer';
  readonly hasUndo?: boolean | undefined;
  readonly reconciles?: boolean | undefined;
  /** The signal that an `event` waits for, if that is not its own name. */
  readonly signal?: string | undefined;
}

export const signalOf = ({ name, signal }: Step): string => signal ?? name;

/** Why a body was stopped, kept until its steps have been undone. */
export interface Unwinding {
  readonly outcome: Exclude<Outcome, 'ok' | 'unknown'>;
  readonly code: CallErrorCode;
  readonly text: string;
}

/** A signal that no `ctx.waitFor` has taken yet. */
export interface Signal {
  readonly name: string;
  readonly value: Json;
  readonly at: number;
}

/** An approval that also holds for later calls of a tool. */
export interface Remembered {
  readonly toolId: string;
  /** The resources; or with none, a digest of the `effectKey` or of the arguments. */
  readonly covers: readonly string[];
  /** The `code`s of the checks that asked. Another code is a new objection. */
  readonly codes: readonly string[];
  readonly by?: string | undefined;
}

/** That a try was about to start. It is written first, so that no crash can hide an effect. */
export interface Intent {
  readonly tries: number;
  /** `read-only` for every tool that does not act. */
  readonly idempotency: Idempotency;
  /** Set when the call took over the key of an earlier, equal one. */
  readonly key?: string | undefined;
  /** Kept until the outcome is certain. */
  readonly resources?: readonly string[] | undefined;
  /** For a body: the names of the bindings that it had, and that its undos may need. */
  readonly bound?: readonly string[] | undefined;
}

export interface BoundedResult {
  readonly output: ToolOutput;
  /** Bytes of text in `output`. */
  readonly bytes: number;
  /** Bytes of text before it was cut, if it was. */
  readonly cutFrom?: number;
}

/** Why a call cannot run, known from the reply alone. */
export interface Problem {
  readonly code: 'invalid_arguments' | 'unknown_tool' | 'call_refused';
  readonly message: string;
}

/** What the Thread knows about a call in every phase. */
export interface CallCore {
  readonly id: string;
  readonly tool: string;
  readonly toolId: string;
  /** The number of the message, and of its part, that holds the model's arguments. */
  readonly message: number;
  readonly part: number;
  /** Set when the provider runs the call and asked for approval. */
  readonly approvalId?: string | undefined;
  readonly verdict?: Verdict | undefined;
  /** The arguments that an approver put in place of the model's. */
  readonly edit?: JsonObject | undefined;
  readonly answers?: readonly AnswerRecord[] | undefined;
  readonly started?: Intent | undefined;
  /** Set if this is a step. Its tool, message and part are those of its call. */
  readonly step?: Step | undefined;
  readonly unwinding?: Unwinding | undefined;
  /** The wait that a person ended by approving it. It is kept for as long as the call may go on. */
  readonly approval?: ApprovalWait | undefined;
  /** It had ended, and is open again. Until it has ended anew it stays in doubt. */
  readonly reopened?: boolean | undefined;
  /** A person has approved a call that may repeat this one, so calls of that likeness no longer ask because of it. */
  readonly acknowledged?: Likeness | undefined;
}

/** A call that is queued, being checked or running. */
export interface ActiveCall extends CallCore {
  readonly phase: 'active';
  readonly outcome?: undefined;
  readonly problem?: Problem | undefined;
}

export interface WaitingCall extends CallCore {
  readonly phase: 'waiting';
  readonly outcome?: undefined;
  readonly waiting: Wait;
}

/** What an ended call holds until its result moves into history. A step, or a call that was reopened, keeps it. */
export interface StepResult extends BoundedResult {
  /** The model's mistake: it counts against `retries`. */
  readonly correctable?: boolean | undefined;
  /** What the tool gave to `ctx.finish`. */
  readonly finish?: { readonly value: Json } | undefined;
}

/** A `same` call has equal arguments or an equal `effectKey`. A `similar` one only cannot be shown to differ. */
export type Likeness = 'same' | 'similar';

/** What else an ending says. */
export interface Remarks {
  /** A sub-agent or a body that did not finish, although something inside it acted and was not undone. */
  readonly partial?: boolean | undefined;
  /** Its body has more to do, now or once a step is settled. If it is `astray`, it no longer fits its saved steps. */
  readonly unfinished?: 'yes' | 'astray' | undefined;
  /** `reconcile` found that it did nothing, so an equal call takes over its key. */
  readonly cleared?: boolean | undefined;
}

export interface EndedCall extends CallCore, Remarks {
  /** For a step: how many of its call's steps ended before it. A body that runs again hears of them in this order. */
  readonly order?: number | undefined;
  readonly phase: 'ended';
  readonly outcome: Outcome;
  readonly result?: StepResult | undefined;
  /** An unknown outcome that has since been cleared up: by the host, a late result, or a repeat under the same key. */
  readonly settled?: boolean | undefined;
  /** It is now known to have taken effect, and no request has told the model yet. Its calls until then may be repeats. */
  readonly unheard?: boolean | undefined;
}

export type CallRecord = ActiveCall | WaitingCall | EndedCall;

/** What counts from one prompt to its answer. */
export interface Turn {
  readonly usage: Usage;
  /** Steps in a row that had a call which the model must correct, in all and by tool. */
  readonly failingSteps: number;
  readonly failingTools: readonly (readonly [tool: string, steps: number])[];
  readonly failingOutputs: number;
}

export const NEW_TURN: Turn = Object.freeze({ usage: NO_USAGE, failingSteps: 0, failingTools: [], failingOutputs: 0 });

export interface Namespace {
  readonly id: string;
  readonly version: number;
  readonly value: Json;
}

/** Says what some parts of a user message are. Parts without a mark are prompts that have no id. */
export interface Mark {
  /** Left out while the parts are still in the inbox. */
  readonly message?: number | undefined;
  readonly start: number;
  readonly end: number;
  /** The id of a prompt. A mark without one is a note that runchart wrote for the model. */
  readonly promptId?: string | undefined;
}

/** Something that history keeps and that requests leave out. */
export type Withheld =
  /**
   * The model refused them. If it did not say that they were the reason, they are sent again until the host moves on
   * with a new prompt, which would be message number `ifPromptAt`. `file` picks one of the message's files, from 0.
   */
  | {
      readonly what: 'files';
      readonly message: number;
      readonly model: string;
      readonly ifPromptAt?: number;
      readonly file?: number;
    }
  /**
   * In this message and all before it: the reasoning that the model no longer accepts, or that and everything else
   * that refers to an item which its provider no longer stores.
   */
  | { readonly what: 'reasoning' | 'items'; readonly message: number; readonly model: string }
  /** The provider may have acted on them already, and would act again. */
  | { readonly what: 'approvals'; readonly message: number };

export type PartAt = readonly [message: number, part: number];

/** What requests hold of a history that has been compacted. History itself stays as it is, unless it has to shed. */
export interface Compaction {
  /** The number of the first message that is still sent. */
  readonly from: number;
  /** The messages before this one are sent without their large results. */
  readonly cleared: number;
  /** The model's own account of the messages before `from`. */
  readonly summary: string;
  /** What stands in for those: the parts of earlier prompts and of the current one, and runchart's own text. */
  readonly earlier: readonly PartAt[];
  readonly current: readonly PartAt[];
  readonly text: string;
  /** The state no longer has the large parts that are not sent. The journal does. */
  readonly isShed?: boolean | undefined;
}

/** Where a turn's output is: in a reply (-1 for an empty one), or in what a tool gave to `ctx.finish`. */
export type OutputSource = { readonly message: number } | { readonly value: Json };

/** The conversation of one agent: the Thread's own, or a sub-agent's. A message's number is its place in `messages`. */
export interface TranscriptState {
  readonly turn: Turn;
  readonly messages: readonly Message[];
  readonly calls: readonly CallRecord[];
  /** Calls from this index on belong to a step whose results are not yet in `messages`. */
  readonly openFrom: number;
  /** Prompts and notes that wait for the next request. */
  readonly inbox: readonly UserPart[];
  readonly marks: readonly Mark[];
  readonly withheld: readonly Withheld[];
  readonly namespaces: readonly Namespace[];
  /** The current prompt is in no message before this one. */
  readonly turnFrom: number;
  readonly compaction?: Compaction | undefined;
  readonly output?: OutputSource | undefined;
}

/** One conversation as plain, versioned JSON. It is data, never authority. */
export interface ThreadState extends TranscriptState {
  readonly format: typeof FORMAT;
  readonly version: typeof FORMAT_VERSION;
  readonly threadId: string;
  readonly owner?: string | undefined;
  /** Goes up with every Run, and whenever a live Run takes up a pause. */
  readonly revision: number;
  /** The total over all Runs, sub-agents included. */
  readonly usage: Usage;
  /** By the id of the call that started the sub-agent. */
  readonly subagents: { readonly [callId: string]: TranscriptState };
  /** The steps of each body, in the order that they began, by the id of its call. */
  readonly bodies?: { readonly [callId: string]: readonly CallRecord[] } | undefined;
  readonly signals?: readonly Signal[] | undefined;
  readonly remembered?: readonly Remembered[] | undefined;
  /** It was cancelled, and a body has yet to finish. A Run without a prompt sees to that, and asks no model. */
  readonly isCancelling?: boolean | undefined;
  /** How many Runs in a row have taken it over from a crash without getting any further. */
  readonly crashes?: number | undefined;
  /** The turn began under a policy, so a Run that goes on with it and binds none must not run whatever it likes. */
  readonly underPolicy?: boolean | undefined;
  /** The same, for a reviewer. */
  readonly underReviewer?: boolean | undefined;
  /** The person for whom the turn runs has gone, or will have if its Run crashes. */
  readonly unattended?: boolean | undefined;
  /** A store has this Thread, and decides whether a pause in it has been resumed. */
  readonly stored?: boolean | undefined;
  /** The id of a Run that could not save its ending. This state may hold results that the store lacks. */
  readonly unsaved?: string | undefined;
  /** For a pause that no store has: the process that made it, which alone remembers whether it has been resumed. */
  readonly pausedIn?: string | undefined;
}
