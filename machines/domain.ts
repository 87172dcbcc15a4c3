// A Thread is one saved conversation, and a Run is one spell of work on it. A step is one reply's calls, from when they
// are made until their results are in history. An intent is the saved fact that a try of a call is about to start. A
// lease is a Run's hold on a stored Thread, which runs out unless it is renewed. The host is the user's own program.
// A body is the `execute` of a durable tool. What it does through `ctx` are that call's own steps, and each of those
// is an actor of the call chart too.

/** How a Run ends. */
export type Status = 'completed' | 'suspended' | 'failed' | 'cancelled';

/** How a call ends. `unknown` means that it started, and that nobody knows how it ended or whether it has. */
export type Outcome = 'ok' | 'failed' | 'denied' | 'cancelled' | 'unknown';

/** How a reply ended. A `paused` one is a provider's own long turn, which goes on in the next request. */
export type Finish = 'stop' | 'paused' | 'cutOff' | 'filtered';

export type Decision = 'allow' | 'ask' | 'deny';

export type PromptPart =
  | { type: 'text'; text: string }
  | {
      type: 'file';
      mediaType: string;
      /** Bytes, base64, a data URL, or a URL that the model's provider fetches itself. */
      data: Uint8Array | ArrayBuffer | string | URL;
      filename?: string;
    };

export type Prompt = string | readonly PromptPart[];

/** `resolve` and `reject` answer a client call or a wait for an event, or settle an unknown outcome. */
export type Answer = { id: string; by?: string } & (
  | { type: 'approve'; args?: unknown; remember?: boolean }
  | { type: 'deny'; reason?: string }
  | { type: 'resolve'; value: unknown }
  | { type: 'reject'; message: string }
);

/** What a host may send to a live Run. */
export type Command =
  | Answer
  | { type: 'cancel' }
  | { type: 'cancelCall'; id: string }
  | { type: 'steer'; prompt: Prompt }
  | { type: 'signal'; name: string; value?: unknown }
  | { type: 'suspend' };

/** What the machines need to know about a tool. */
export interface Traits {
  /** It runs alone, in the order that the model gave. */
  readonly exclusive: boolean;
  /** The host executes it and sends the result as an answer. */
  readonly onClient: boolean;
  /** It is a Run of another agent, which can go on from its own transcript instead of starting again. */
  readonly isSubagent: boolean;
  /** Its body is run again from the top, and all that it does is in steps, which account for themselves. */
  readonly hasSteps: boolean;
  /** It is one of those steps. Its call has been checked, so it is not. */
  readonly isStep: boolean;
  readonly needsCredentials: boolean;
  /** It may change something, so a try that gave no answer may have had an effect. */
  readonly acts: boolean;
  /** 1, unless the tool is safe to dispatch again because it only reads or has an idempotency key. Then 3 by default. */
  readonly maxTries: number;
  /** It can ask the outside world what became of a lost try. */
  readonly reconciles: boolean;
  /** How many tries it may have in all, as long as each is found to have done nothing. */
  readonly maxReconciledTries: number;
  readonly timeoutMs: number;
}

/** What a call may wait for. While it waits it holds no slot, and its Run may suspend. */
export type WaitReason = 'approval' | 'client' | 'subagent' | 'step' | 'event' | 'timer';

/** A call that has not ended, as the Run hands it to a child actor. */
export interface OpenCall {
  readonly id: string;
  readonly traits: Traits;
  /** What an earlier Run left it waiting for. */
  readonly waitedFor: WaitReason | undefined;
  /** Tries that an earlier Run started and never heard back from. */
  readonly lostTries: number;
  /** Its body has failed or been stopped, and all that is left is to undo its finished steps. */
  readonly isUnwinding: boolean;
  /** A random number from 0 up to 1, which spreads its retries. */
  readonly jitter: number;
}

/**
 * How a person's approval stands when a call has been checked. It is `stale` if the arguments, the resources or the
 * reason are no longer what the person saw, or if it lacks the approvers that a check demands.
 * It stops expiring once a try has begun, so an expired call has never run.
 */
export type Approval = 'none' | 'valid' | 'stale' | 'expired';

/** What is left of each limit for the current prompt. */
export interface Allowance {
  readonly requests: number;
  readonly toolCalls: number;
  readonly tokens: number;
  readonly cost: number;
  readonly toolCorrections: number;
  readonly outputCorrections: number;
}

/** The failures that the Run machine decides on by itself. The others arrive as errors. */
export type Failure =
  | 'request_limit'
  | 'tool_call_limit'
  | 'token_limit'
  | 'cost_limit'
  | 'tool_retries_exhausted'
  | 'output_retries_exhausted'
  | 'content_filter'
  | 'output_cut_off'
  | 'store_required';

/** An error, as far as the machines read it. */
export interface Fault {
  readonly code: string;
}

/** The trouble is outside the conversation, so a later Run can go on from the very same point. */
export const isResumable = ({ code }: Fault): boolean =>
  ['provider_error', 'store_failed', 'lease_lost', 'conflict', 'store_required'].includes(code);

/** The caller asked for something that cannot be done, as opposed to something having broken on the way. */
export const isCallersMistake = ({ code }: Fault): boolean =>
  !['callback_failed', 'store_failed', 'internal'].includes(code);

/** What an ending does to the calls that have not ended. */
export type Leaves =
  /** They are ended, and the model is told. */
  | 'closed'
  /** Sub-agents and bodies stay open, so that the next Run goes on inside them. The other calls are ended. */
  | 'resumablesOpen'
  /** They all stay open for the next Run. */
  | 'open'
  /** The Thread is not this Run's to change, so nothing is recorded or saved. */
  | 'asFound';

export interface Ending {
  readonly status: Status;
  readonly leaves: Leaves;
  /** The result rejects with `error`, instead of holding it. */
  readonly refused?: boolean | undefined;
  readonly failure?: Failure | undefined;
  readonly error?: Fault | undefined;
}

/**
 * The wait before try number `failedTries + 1`. It doubles each time, up to a minute, and `jitter` takes up to half of
 * it off, so that Runs which failed together do not come back together.
 */
export function backoffMs(baseDelayMs: number, failedTries: number, jitter: number): number {
  const longest = Math.min(baseDelayMs * 2 ** (failedTries - 1), Math.max(baseDelayMs, 60_000));
  return Math.round(longest * (1 - jitter / 2));
}
