import type { AnyActorRef } from 'xstate';
import type { Answer, Ending, Outcome, Prompt } from './domain.ts';

/**
 * What the Run machine needs done. Each effect does one job and reports with the events named here; it decides
 * nothing. Any of them may report `fault` instead, and any that writes reports `lease.taken` if it took the lease.
 */
export interface RunEffects<Run> {
  /**
   * Opens the Thread, binds tools, takes the input and claims the Thread: `prepared`. A history that ends in text
   * which was cut short gets a note that asks the model to go on.
   */
  prepare(run: Run): void;
  /** One try of a model request: `slow`, then `replied` or `request.failed`. */
  request(run: Run): void;
  /** How long the model has said nothing: `request.alive`, or `request.failed` once it is `limitMs`. */
  checkSilence(run: Run, limitMs: number): void;
  announceRetry(run: Run, delayMs: number): void;
  /** Computes tools and instructions again: `rebound`. */
  rebind(run: Run): void;
  /** Counts the calls of the latest reply against the limits. */
  countCalls(run: Run, count: number): void;
  /** Records that a call will never be dispatched. */
  dropCall(run: Run, id: string): void;
  /** Cancels a call of a sub-agent, if there is one with that id: `call.answered` if it was waiting. */
  cancelInside(run: Run, id: string): void;
  /** Checks and saves an answer: `call.answered` if it was accepted, then always `answer.handled`. */
  takeAnswer(run: Run, answer: Answer): void;
  /** Queues a prompt for the next request: `prompt.taken`, unless it was refused. */
  takePrompt(run: Run, prompt: Prompt): void;
  renewLease(run: Run): void;
  /** Saves the Thread and gives up its lease: `released`. */
  release(run: Run): void;
  announcePause(run: Run): void;
  /** Moves the step's results into history and saves it: `saved`. */
  save(run: Run): void;
  /** `output.valid` or `output.invalid`. */
  validateOutput(run: Run): void;
  /** Aborts whatever the Run itself has in flight. Its late reports are dropped. */
  abort(run: Run, ending: Ending): void;
  /** Leaves a history that can be continued, and saves it: `concluded`. */
  conclude(run: Run, ending: Ending): void;
  /** Closes plugins and waits for credentials to be released: `slow`, then `concluded`. */
  close(run: Run, ending: Ending): void;
}

/** What the call machine needs done. Reports that come after the call has moved on are dropped. */
export interface CallEffects<Call> {
  /** `valid` or `invalid`; but first `restored`, for a call that an earlier Run had begun. */
  validate(call: Call): void;
  /** Every permission check: `checked`. */
  check(call: Call): void;
  /** `approved`, `denied` (also when it has expired) or `unanswered`. */
  awaitApproval(call: Call): void;
  /** `resolved`, `rejected` or `unanswered`. */
  awaitClient(call: Call): void;
  /** `subagent.answered` or `unanswered`. */
  awaitSubagent(call: Call): void;
  /**
   * Acquires credentials and saves the intent: `started` or `start.failed`. The write must leave the lease held, and
   * it is the Run's `fault` if three in a row outlast it.
   */
  start(call: Call): void;
  /** One try of the tool: `slow`, then `returned`, `threw` or `subagent.paused`. */
  execute(call: Call): void;
  abort(call: Call, cause: 'cancelled' | 'timeout'): void;
  announceRetry(call: Call, delayMs: number): void;
  /** Brings an oversized result within its limit: `bounded` or `unusable`. In a hurry it reports at once. */
  bound(call: Call, hurry: boolean): void;
  /** Records the outcome and releases credentials. */
  end(call: Call, outcome: Outcome): void;
}

export interface Wiring<Run = unknown, Call = unknown> {
  readonly runEffects: RunEffects<Run>;
  readonly callEffects: CallEffects<Call>;
  callOf(run: Run, id: string, actor: AnyActorRef): Call;
}

const WIRING = Symbol('wiring');
const SUBJECT = Symbol('run');

interface Wired {
  [WIRING]: Wiring;
  [SUBJECT]: unknown;
}

/**
 * Gives a Run's actors their effects; call it before `start()`. They hang on the actor system because inspectors
 * see `input` and `context`, and because a `provide` for each Run would rebuild the whole machine.
 */
export function wire<Run, Call>(actor: AnyActorRef, wiring: Wiring<Run, Call>, run: Run): void {
  const system = actor.system as unknown as Wired;
  system[WIRING] = wiring;
  system[SUBJECT] = run;
}

/**
 * Lets go of a Run that has ended. Each XState microstep leaves a closure in V8's old generation, which keeps the
 * actor alive until the next full collection, and would keep the whole Thread with it.
 */
export function unwire(actor: AnyActorRef): void {
  (actor.system as unknown as Wired)[SUBJECT] = undefined;
}

export const wiringOf = (system: unknown): Wiring => (system as Wired)[WIRING];
export const runOf = (system: unknown): unknown => (system as Wired)[SUBJECT];
