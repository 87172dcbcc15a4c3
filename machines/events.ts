import type { Allowance, Approval, Command, Decision, Fault, Finish, OpenCall, Outcome } from './domain.ts';
import type { Mail } from './effects.ts';

export type RunMachineEvent =
  // From the host.
  | Command
  | Mail
  // From effects.
  | { type: 'opened' | 'bound' | 'admissible' | 'compacted' }
  /** `isGuarded` is false if the Run resumes a pause that another process may be resuming too. */
  | { type: 'claimed'; isGuarded: boolean }
  /**
   * `wasCutShort`: history ends in text that a cancel or a limit interrupted. `isCancelling`: the Thread was cancelled,
   * and no Run has yet seen that through.
   */
  | {
      type: 'resumed';
      calls: readonly OpenCall[];
      hasOutput: boolean;
      wasCutShort: boolean;
      isCancelling: boolean;
      left: Allowance;
    }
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
  | { type: 'saved'; hasOutput: boolean; isCancelling: boolean; left: Allowance }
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
  /** Calls that had ended have more to do: steps to undo, or a body whose unknown step has been settled. */
  | { type: 'calls.reopened'; calls: readonly OpenCall[] }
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
  | { type: 'returned' | 'resolved' | 'happened'; oversized: boolean }
  /** `deliberate`: a ToolError or ModelRetry, by which the tool says that this try did nothing. */
  | { type: 'threw'; deliberate: boolean }
  | { type: 'subagent.paused' }
  /** `byPerson`: someone answered a call inside it, as opposed to that call having expired or been cancelled. */
  | { type: 'subagent.answered'; byPerson: boolean }
  | { type: 'subagent.failed'; error: Fault }
  /**
   * A body is `blocked` when it only waits, and `uncertain` when one of its steps is unknown. It is `astray` when it has
   * come to rest without reaching every step that was saved, and `overdue` a little later.
   */
  | { type: 'body.blocked' | 'body.uncertain' | 'body.astray' | 'body.overdue' | 'step.answered' }
  | { type: 'undone'; outcome: Outcome }
  | { type: 'stopped' | 'did.not.happen' | 'cannot.tell' }
  | { type: 'bounded' | 'unusable' }
  // From a step whose deadline has passed.
  | { type: 'call.ready'; id: string };
