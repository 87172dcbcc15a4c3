/** How a Run ends. */
export type Status = 'completed' | 'suspended' | 'failed' | 'cancelled';

/** How a call ends. `unknown` means that it started and may have had its effect. */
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

/** `resolve` and `reject` answer a client call, or settle a call whose outcome is unknown. */
export type Answer = { id: string; by?: string } & (
  | { type: 'approve'; args?: unknown }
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
  | { type: 'suspend' };

/** What the machines need to know about a tool. */
export interface Traits {
  /** Runs alone, in the order that the model gave. */
  readonly exclusive: boolean;
  /** The host executes it and sends the result as an answer. */
  readonly onClient: boolean;
  readonly needsCredentials: boolean;
  /** Not declared read-only: a try that gave no answer may have changed something. */
  readonly acts: boolean;
  /** An unexpected exception does not show that nothing happened. */
  readonly throwIsUncertain: boolean;
  /** 1 unless the tool is safe to dispatch again. */
  readonly maxTries: number;
  readonly timeoutMs: number;
}

/** One call that has not ended, as the Run hands it to a child. */
export interface Ticket {
  readonly id: string;
  readonly traits: Traits;
  /** What an earlier Run left it waiting for. */
  readonly waitedFor: 'approval' | 'client' | 'subagent' | undefined;
  /** Tries that an earlier Run started and never heard back from. */
  readonly lostTries: number;
}

/** What is left of each limit for the current prompt. */
export interface Allowance {
  readonly requests: number;
  readonly toolCalls: number;
  readonly tokens: number;
  readonly toolCorrections: number;
  readonly outputCorrections: number;
}

/** The failures that the Run machine decides on by itself. The others arrive as errors. */
export type Failure =
  | 'request_limit'
  | 'tool_call_limit'
  | 'token_limit'
  | 'tool_retries_exhausted'
  | 'output_retries_exhausted'
  | 'content_filter'
  | 'output_cut_off';

export interface Ending {
  readonly status: Status;
  readonly failure?: Failure | undefined;
  readonly error?: unknown;
}

/** The wait before try number `failedTries + 1`: it doubles each time, up to a minute. */
export function backoffMs(baseDelayMs: number, failedTries: number): number {
  return Math.min(baseDelayMs * 2 ** (failedTries - 1), Math.max(baseDelayMs, 60_000));
}
