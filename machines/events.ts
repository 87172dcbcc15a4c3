import type { Allowance, Approval, Command, Decision, Fault, Finish, OpenCall } from './domain.ts';

export type RunMachineEvent =
  // From the host.
  | Command
  // From effects.
  | { type: 'opened' | 'bound' | 'admissible' | 'compacted' }
  /** `isGuarded` is false if the Run resumes a pause that another process may be resuming too. */
  | { type: 'claimed'; isGuarded: boolean }
  /** `wasCutShort`: history ends in text that a cancel or a limit interrupted. */
  | { type: 'resumed'; calls: readonly OpenCall[]; hasOutput: boolean; wasCutShort: boolean; left: Allowance }
  | { type: 'replied'; finish: Finish; hasOutputCall: boolean; calls: readonly OpenCall[]; left: Allowance }
  | {
      type: 'request.failed';
      error: Fault;
      /** `busy` is a rate limit or an overload, which takes longer to pass than other `transient` trouble. `mended` is a refusal whose cause the next try leaves out. */
      kind: 'busy' | 'transient' | 'mended' | 'permanent';
      /** The request let the provider run a tool that acts, or passed on an approval for one. */
      mayHaveActed: boolean;
      retryAfterMs: number;
      jitter: number;
    }
  /** A read's arguments are whole, and no call before it in the reply acts or is exclusive. */
  | { type: 'call.arrived'; call: OpenCall }
  | { type: 'request.alive'; silentMs: number }
  | { type: 'rebound' }
  | { type: 'command.handled' }
  | { type: 'prompt.taken' }
  | { type: 'lease.taken' | 'lease.due' | 'released' }
  /** `hasOutput`: a tool of the step called `ctx.finish`. */
  | { type: 'saved'; hasOutput: boolean; left: Allowance }
  /** `hasNews`: a prompt or a note has come, which the model has not seen. */
  | { type: 'output.valid'; hasNews: boolean }
  | { type: 'output.invalid' }
  /** The Run cannot go on: its input is wrong, a host callback threw or a write failed. */
  | { type: 'fault'; error: Fault }
  /** The Run could not take its paused Thread back: someone else has resumed it, or the store is away. */
  | { type: 'thread.lost'; error: Fault }
  /** With an error, the last write failed. */
  | { type: 'concluded'; error?: Fault }
  | { type: 'closed' }
  // From and about calls.
  /** A call that waits is `ready` when it has an answer, or when its deadline has passed. */
  | { type: 'call.waiting' | 'call.ready'; id: string }
  | { type: 'call.stalled'; error: Fault }
  | { type: 'xstate.done.actor.*'; actorId: string }
  | { type: 'xstate.error.actor.*'; actorId: string; error: unknown };

export type CallMachineEvent =
  // From the Run. `park` stops the actor and leaves the call open in the Thread; `wake` gives it a slot again.
  | { type: 'cancel'; byPrompt?: boolean }
  /** `confirm`: the reply of a call that started early is now in history. */
  | { type: 'park' | 'wake' | 'confirm' }
  // From effects.
  | { type: 'valid' | 'invalid' }
  /** `isClaiming`: the Run has yet to hear that the Thread is its own, or its lease has run out. */
  | { type: 'checked'; decision: Decision; approval: Approval; isClaiming: boolean }
  | { type: 'unanswered'; expiresInMs: number }
  | { type: 'approved' | 'denied' | 'rejected' }
  /** `hasLease` is false if the write took so long that someone else may have the Thread by now. */
  | { type: 'started'; hasLease: boolean }
  | { type: 'start.failed' | 'expired' }
  /** The value has been turned into JSON, which may be over the call's limit. */
  | { type: 'returned' | 'resolved'; oversized: boolean }
  /** `deliberate`: a ToolError or ModelRetry, by which the tool says that this try did nothing. */
  | { type: 'threw'; deliberate: boolean }
  | { type: 'subagent.paused' }
  /** `byPerson`: someone answered a call inside it, as opposed to that call having expired or been cancelled. */
  | { type: 'subagent.answered'; byPerson: boolean }
  | { type: 'subagent.failed'; error: Fault }
  | { type: 'bounded' | 'unusable' };
