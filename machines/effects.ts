import type { AnyActorRef } from 'xstate';
import type { Command, Ending, Outcome, WaitReason } from './domain.ts';

/** Other processes have left answers, signals or a cancel for the Thread. */
export interface Mail {
  readonly type: 'mail';
}

/**
 * What the Run machine needs done. Each effect does one job and reports what it found with the events named
 * here, and never chooses the next state. Any of them may report `fault` instead, and any that writes reports `lease.taken` if it took the lease.
 */
export interface RunEffects<Run> {
  /** A state has been left. The effect that it started on entry reports nothing more. */
  endScope(run: Run): void;

  /** Reads the input and the options, and opens the Thread: `opened`. */
  open(run: Run): void;
  /** Starts plugins, and computes tools and instructions: `bound`. */
  bind(run: Run): void;
  /** Checks the prompt and the answers against the Thread, and changes nothing: `admissible`. */
  admit(run: Run): void;
  /** Takes the Thread for this Run, and records the input: `claimed`. */
  claim(run: Run): void;
  /** Finds where the Thread stands, and reopens the calls that have something left to do: `resumed`. */
  resume(run: Run): void;
  /** Adds a note that asks the model to go on. */
  askToGoOn(run: Run): void;

  /** Keeps an answer or a prompt until `takeHeldCommands`. */
  holdCommand(run: Run, command: Command | Mail): void;
  takeHeldCommands(run: Run): void;
  /**
   * Checks and saves an answer, a signal, a prompt or the mail, after those that came before it. If it is accepted, it reports
   * `call.ready` or `prompt.taken`; then always `command.handled`.
   */
  takeCommand(run: Run, command: Command | Mail): void;

  /** One try of a model request, counted from 1: `replied` or `request.failed`. */
  request(run: Run, attempt: number): void;
  /** How long the model has said nothing: `request.alive`, or `request.failed` once it is `limitMs`. */
  checkSilence(run: Run, limitMs: number): void;
  announceRetry(run: Run, attempt: number, delayMs: number): void;
  /** Makes the next model the one that takes requests. */
  fallBack(run: Run): void;
  /** Has history summarised, and sends no other request: `compacted`. */
  compact(run: Run): void;
  /** Computes tools and instructions again: `rebound`. */
  rebind(run: Run): void;

  /** Counts the calls of the latest reply against the limits. */
  startStep(run: Run, count: number): void;
  /** Ends a call that never got an actor. */
  dropCall(run: Run, id: string, byPrompt: boolean): void;
  /** Cancels a call of a sub-agent, if there is one with that id: `call.ready` if it was waiting. */
  cancelInside(run: Run, id: string): void;
  renewLease(run: Run): void;
  /** Saves the Thread and gives up its lease: `released`. */
  release(run: Run): void;
  announcePause(run: Run): void;
  /** Moves the step's results into history and saves it: `saved`. If a call has more to do first: `calls.reopened`. */
  save(run: Run): void;

  /** `output.valid` or `output.invalid`. */
  validateOutput(run: Run): void;
  /** Records the valid output. Unless it is final, the turn goes on. */
  acceptOutput(run: Run, isFinal: boolean): void;

  /** Aborts whatever the Run itself has in flight. */
  abort(run: Run, ending: Ending): void;
  /** Leaves the Thread as the ending says, and saves it: `concluded`. If steps must be undone first: `calls.reopened`. */
  conclude(run: Run, ending: Ending): void;
  /** Makes the result, closes plugins and waits for credentials to be released: `closed`. */
  close(run: Run, ending: Ending): void;
}

/** What the call machine needs done. */
export interface CallEffects<Call> {
  /** A state has been left. The effect that it started on entry reports nothing more. */
  endScope(call: Call): void;

  /** `valid` or `invalid`. */
  validate(call: Call): void;
  /** Every permission check: `checked`. */
  check(call: Call): void;
  /**
   * Begins a wait, or looks at it again: `unanswered`, or else what came. That is `approved` or `denied` (also when it
   * has expired) for an approval, `resolved` or `rejected` for a client, an event or a timer, and
   * `subagent.answered` or `step.answered` when something inside can go on.
   */
  wait(call: Call, reason: WaitReason): void;
  /** Acquires credentials and saves the intent: `started`, `start.failed`, or `expired` if the approval has by then. */
  start(call: Call): void;
  /** Writes again, to get the lease back: `started`. */
  saveAgain(call: Call): void;
  /** Tells the Run that the store is too slow for its lease, as a `fault`. */
  reportSlowStore(call: Call): void;
  /** One try of the tool: `returned`, `threw`, `subagent.paused`, `subagent.failed` or one of the `body` events. */
  execute(call: Call): void;
  /** Has a step that waits look again. */
  wakeStep(call: Call, id: string): void;
  /** A body that has still not come to the steps which were saved no longer fits them: `body.uncertain`. */
  judgeFit(call: Call): void;
  /** Runs the body again to find its undos, and runs those as steps, the last first: `undone`. */
  undo(call: Call): void;
  /** `stopped`, once this process no longer runs any try of the call. */
  awaitStop(call: Call): void;
  /** Asks what became of the lost tries: `happened`, `did.not.happen` or `cannot.tell`. */
  reconcile(call: Call): void;
  abort(call: Call, cause: 'cancelled' | 'timeout' | 'parked'): void;
  announceRetry(call: Call, delayMs: number): void;
  /** Brings an oversized result within its limit: `bounded` or `unusable`. In a hurry it reports at once. */
  fitResult(call: Call, hurry: boolean): void;
  /** Records the outcome and releases credentials. */
  end(call: Call, outcome: Outcome, byPrompt: boolean): void;
  /** Releases credentials, and records nothing. */
  park(call: Call): void;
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
 * Gives a Run's actors their effects; call it before `start()`. They hang on the actor system, because inspectors see
 * `input` and `context`, and those must hold no binding and no history.
 */
export function wire<Run, Call>(actor: AnyActorRef, wiring: Wiring<Run, Call>, run: Run): void {
  const system = actor.system as unknown as Wired;
  system[WIRING] = wiring;
  system[SUBJECT] = run;
}

export const wiringOf = (system: unknown): Wiring => (system as Wired)[WIRING];
export const runOf = (system: unknown): unknown => (system as Wired)[SUBJECT];

/** The entry and exit of a state whose effect may take a while. Whatever that reports after the exit is dropped. */
export const doing = <const Effect>(entry: Effect) => ({ entry, exit: 'endScope' }) as const;
