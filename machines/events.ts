import type { Allowance, Command, Decision, Finish, Ticket } from './domain.ts';

/** The effect did not finish at once, so the machine should put a timer on it. */
type Slow = { type: 'slow' };

export type RunMachineEvent =
  | Command
  | Slow
  | { type: 'prepared'; tickets: readonly Ticket[]; hasOutput: boolean; left: Allowance }
  | {
      type: 'replied';
      finish: Finish;
      hasOutputCall: boolean;
      tickets: readonly Ticket[];
      left: Allowance;
    }
  | {
      type: 'request.failed';
      error: unknown;
      transient: boolean;
      /** The request passed on an approval, and so the provider may have run a tool of its own. */
      mayHaveActed: boolean;
      tries: number;
      retryAfterMs: number;
    }
  | { type: 'request.alive'; silentMs: number }
  | { type: 'rebound' }
  | { type: 'call.waiting'; id: string }
  | { type: 'call.answered'; id: string }
  | { type: 'answer.handled' }
  | { type: 'prompt.taken' }
  | { type: 'lease.taken' }
  | { type: 'lease.due' }
  | { type: 'released' }
  | { type: 'saved'; left: Allowance }
  | { type: 'output.valid'; hasPrompt: boolean }
  | { type: 'output.invalid' }
  /** The Run cannot go on: a host callback threw, a write failed or the lease was lost. */
  | { type: 'fault'; error: unknown }
  | { type: 'concluded'; mustClose?: boolean; error?: unknown }
  | { type: 'xstate.done.actor.*'; actorId: string }
  | { type: 'xstate.error.actor.*'; actorId: string; error: unknown };

export type CallMachineEvent =
  | Slow
  // From the Run.
  | { type: 'cancel' }
  | { type: 'park' }
  | { type: 'wake' }
  // From effects.
  | { type: 'restored' }
  | { type: 'valid' }
  | { type: 'invalid' }
  /** `approved`: a person approved this call or, if it is a sub-agent, has answered a call inside it. */
  | { type: 'checked'; decision: Decision; approved: boolean }
  | { type: 'unanswered'; expiresInMs: number }
  | { type: 'approved' }
  | { type: 'denied' }
  | { type: 'rejected' }
  | { type: 'started' }
  | { type: 'start.failed' }
  /** The value has been turned into JSON, which may be over the call's limit. */
  | { type: 'returned' | 'resolved'; oversized: boolean }
  /** `deliberate`: a ToolError or ModelRetry, by which the tool says that this try did nothing. */
  | { type: 'threw'; deliberate: boolean }
  | { type: 'subagent.paused' }
  | { type: 'subagent.answered' }
  | { type: 'bounded' }
  | { type: 'unusable' };
