import type { Answer, Decision, Outcome } from '../../machines/domain.ts';
import type { Json, JsonObject } from '../base/json.ts';
import type { Message, ToolOutput, UserPart } from './messages.ts';

export const FORMAT = 'runchart.thread';
export const FORMAT_VERSION = 1;

export interface Usage {
  readonly requests: number;
  readonly toolCalls: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
}

export const NO_USAGE: Usage = Object.freeze({ requests: 0, toolCalls: 0, inputTokens: 0, outputTokens: 0 });

export const addUsage = (a: Usage, b: Usage): Usage => ({
  requests: a.requests + b.requests,
  toolCalls: a.toolCalls + b.toolCalls,
  inputTokens: a.inputTokens + b.inputTokens,
  outputTokens: a.outputTokens + b.outputTokens,
});

export type Idempotency = 'none' | 'read-only' | 'key';

/** The strictest answer of a call's checks, and which check gave it. */
export interface Verdict {
  readonly decision: Decision;
  /**
   * `permission` is the tool's own, `rule` is the agent's `permissions`, `repeat` is an earlier equal call whose
   * outcome is unknown, and `default` is what happens when nothing else has a say.
   */
  readonly by: 'default' | 'permission' | 'rule' | 'resources' | 'policy' | 'reviewer' | 'repeat' | 'provider';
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
  readonly value?: Json | undefined;
  /** Set instead of `value` when a client answered with `toolContent`. */
  readonly content?: readonly UserPart[] | undefined;
}

export interface Waiting {
  readonly for: 'approval' | 'client' | 'subagent';
  readonly since: number;
  readonly expiresAt?: number | undefined;
  /** The validated arguments, where defaults or stripped keys make them differ from what the model sent. */
  readonly shown?: JsonObject | undefined;
  readonly answer?: SavedAnswer | undefined;
}

/** What the Thread knows about a call. Its arguments stay in the message that `message` and `part` point to. */
export interface CallRecord {
  readonly id: string;
  readonly tool: string;
  readonly toolId: string;
  readonly message: number;
  readonly part: number;
  /** Why it cannot run, known from the reply alone. */
  readonly problem?: { readonly code: 'invalid_arguments' | 'unknown_tool' | 'call_refused'; readonly message: string };
  /** Set when the provider runs the call and asked for approval. */
  readonly approvalId?: string;
  readonly verdict?: Verdict | undefined;
  readonly waiting?: Waiting | undefined;
  /** It paused while a policy was bound, so it does not resume without one. */
  readonly underPolicy?: boolean | undefined;
  readonly approved?: boolean | undefined;
  /** The arguments that the approver put in place of the model's. */
  readonly edit?: JsonObject | undefined;
  readonly answers?: readonly AnswerRecord[] | undefined;
  /** The intent: written before a try starts. */
  readonly started?: { readonly tries: number; readonly idempotency: Idempotency; readonly key?: string } | undefined;
  readonly outcome?: Outcome | undefined;
  /** An unknown outcome that the host, or a repeat under the same key, has since cleared up. */
  readonly settled?: boolean | undefined;
  /** The model's mistake: it counts against `retries`. Like `result`, it is dropped when the step closes. */
  readonly correctable?: boolean | undefined;
  readonly result?: BoundedResult | undefined;
}

export interface BoundedResult {
  readonly output: ToolOutput;
  /** Bytes of text in `output`. */
  readonly bytes: number;
  /** Bytes of text before it was cut, if it was. */
  readonly cutFrom?: number;
}

/** What counts from one prompt to its answer. */
export interface Turn {
  readonly usage: Usage;
  /** Steps in a row that had a call which the model must correct, in all and by tool. */
  readonly failingSteps: number;
  readonly failingTools: readonly (readonly [tool: string, steps: number])[];
  readonly failingOutputs: number;
}

export const NEW_TURN: Turn = Object.freeze({ usage: NO_USAGE, failingSteps: 0, failingTools: [], failingOutputs: 0 });

export interface TranscriptHead {
  readonly turn: Turn;
  /** Calls from this index on belong to a step whose results are not yet in `messages`. */
  readonly openFrom: number;
  /** Prompts and notes that wait for the next request. */
  readonly inbox: readonly UserPart[];
  /** Set once the turn has its output: the index of the message that holds it, or -1 for an empty reply. */
  readonly outputAt?: number | undefined;
}

export interface Namespace {
  readonly id: string;
  readonly version: number;
  readonly value: Json;
}

/** The conversation of one agent: the Thread's own, or a sub-agent's. */
export interface TranscriptState extends TranscriptHead {
  readonly messages: readonly Message[];
  readonly calls: readonly CallRecord[];
  readonly namespaces: readonly Namespace[];
}

export interface ThreadHead {
  readonly format: typeof FORMAT;
  readonly version: typeof FORMAT_VERSION;
  readonly threadId: string;
  readonly owner?: string | undefined;
  /** Goes up with every Run and every answer. */
  readonly revision: number;
  /** A store has this Thread, and decides whether a pause in it has been resumed. */
  readonly stored?: boolean | undefined;
  /** The total over all Runs, sub-agents included. */
  readonly usage: Usage;
}

/** One conversation as plain, versioned JSON. It is data, never authority. */
export interface ThreadState extends ThreadHead, TranscriptState {
  /** By the id of the call that started the sub-agent. */
  readonly subagents: { readonly [callId: string]: TranscriptState };
}
