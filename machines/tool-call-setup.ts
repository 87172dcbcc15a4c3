import { type AnyActorRef, assign, cancel, raise, sendParent, setup } from 'xstate';
import { backoffMs, isResumable, type OpenCall, type Outcome, type WaitReason } from './domain.ts';
import { type CallEffects, runOf, wiringOf } from './effects.ts';
import type { CallMachineEvent } from './events.ts';

/** A write that outlasts the lease leaves it expired. After this many in a row, the store is too slow for that lease. */
const MAX_SLOW_WRITES = 3;

/** How long a try that has been told to stop is waited for, and a body that has not yet reached its saved steps. */
const GRACE_MS = 1_000;
/** How long `reconcile` may take. */
const RECONCILE_LIMIT_MS = 60_000;

export interface CallInput {
  readonly call: OpenCall;
  /** The Thread is in a store, so the call's intent must be saved before it starts. */
  readonly durable: boolean;
  readonly baseDelayMs: number;
  /** Its reply is still streaming. Until that is confirmed it may run, but neither wait nor end. */
  readonly isEarly?: boolean;
}

export interface CallMachineContext extends CallInput {
  /** Tries, in this Run or an earlier one, that gave no usable answer. */
  readonly failedTries: number;
  /** How many of those are known to have done nothing. */
  readonly clearedTries: number;
  readonly slowWrites: number;
  /** A person has answered a call inside this sub-agent, and so wants it to go on. */
  readonly answeredInside: boolean;
  /** What happened to an early call, which it will act on when its reply is confirmed. */
  readonly deferred: CallMachineEvent | undefined;
}

interface Args {
  context: CallMachineContext;
  event: CallMachineEvent;
}

const effect =
  <Params = undefined>(work: (effects: CallEffects<unknown>, call: unknown, params: Params, args: Args) => void) =>
  (args: Args & { self: AnyActorRef; system: unknown }, params: Params): void => {
    const { context, self, system } = args;
    const wiring = wiringOf(system);
    work(wiring.callEffects, wiring.callOf(runOf(system), context.call.id, self), params, args);
  };

const mayHaveActed = ({ call, failedTries, clearedTries }: CallMachineContext): boolean =>
  call.traits.acts && failedTries > clearedTries;
const lostItsLastTry = ({ context: { call, failedTries } }: Args): boolean =>
  failedTries >= call.traits.maxTries && !call.traits.isSubagent;
const isUncertain = ({ context, event }: Args): boolean =>
  mayHaveActed(context) ||
  (event.type === 'threw' && !event.deliberate && context.call.traits.acts && !context.call.traits.hasSteps);
const endedAs =
  (outcome: Outcome) =>
  ({ event }: Args): boolean =>
    event.type === 'undone' && event.outcome === outcome;
const retryDelay = ({ baseDelayMs, failedTries, call }: CallMachineContext): number =>
  backoffMs(baseDelayMs, failedTries, call.jitter);
const isDenied = ({ event }: Args): boolean => event.type === 'checked' && event.decision === 'deny';
const hasExpired = ({ event }: Args): boolean => event.type === 'checked' && event.approval === 'expired';
const lostLease = ({ event }: Args): boolean => event.type === 'started' && !event.hasLease;

/** The guards, delays and actions that the call chart names. */
export const callSetup = setup({
  types: {
    input: {} as CallInput,
    context: {} as CallMachineContext,
    events: {} as CallMachineEvent,
    tags: {} as 'writes' | 'rests',
  },
  guards: {
    waitedForApproval: ({ context }) => context.call.waitedFor === 'approval',
    waitedForClient: ({ context }) => context.call.waitedFor === 'client',
    waitedForSubagent: ({ context }) => context.call.waitedFor === 'subagent',
    waitedForStep: ({ context }) => context.call.waitedFor === 'step',
    waitedForEvent: ({ context }) => context.call.waitedFor === 'event',
    waitedForTimer: ({ context }) => context.call.waitedFor === 'timer',
    isUnwinding: ({ context }) => context.call.isUnwinding,
    lostAndReconciles: (args) => lostItsLastTry(args) && args.context.call.traits.reconciles,
    lostItsLastTry,
    isStep: ({ context }) => context.call.traits.isStep,
    hasSteps: ({ context }) => context.call.traits.hasSteps,
    isEarly: ({ context }) => context.isEarly === true,
    earlyAndNotAllowed: ({ context, event }) =>
      context.isEarly === true && event.type === 'checked' && event.decision !== 'allow',
    hasDeferred: ({ context }) => context.deferred !== undefined,
    acts: ({ context }) => context.call.traits.acts,
    mayHaveActed: ({ context }) => mayHaveActed(context),

    deniedAfterActing: (args) => isDenied(args) && mayHaveActed(args.context),
    isDenied,
    hasExpired,
    needsApproval: ({ context, event }) =>
      event.type === 'checked' &&
      (event.approval === 'stale' ||
        (event.decision === 'ask' && event.approval === 'none' && !context.answeredInside)),
    // An early read and a question to the user need no intent: if either is lost, it is simply done again.
    needsStarting: ({ context: { call, durable, isEarly }, event }) =>
      (durable && !isEarly && (call.traits.acts || !call.traits.onClient)) ||
      call.traits.needsCredentials ||
      call.traits.isStep ||
      (event.type === 'checked' && event.isClaiming),
    runsOnClient: ({ context }) => context.call.traits.onClient,

    keepsLosingLease: (args) => lostLease(args) && args.context.slowWrites + 1 >= MAX_SLOW_WRITES,
    lostLease,

    mayRetry: ({ context, event }) =>
      !(event.type === 'threw' && event.deliberate) && context.failedTries + 1 < context.call.traits.maxTries,
    uncertainAndReconciles: (args) => isUncertain(args) && args.context.call.traits.reconciles,
    isUncertain,
    reconciles: ({ context }) => context.call.traits.reconciles,
    mayTryAgain: ({ context }) => context.failedTries < context.call.traits.maxReconciledTries,
    wasCleared: ({ context }) => context.failedTries === context.clearedTries,
    clearedCall: ({ context }) => context.failedTries === context.clearedTries && !context.call.traits.isStep,
    isActingStep: ({ context: { call } }) => call.traits.isStep && call.traits.acts,
    leftUnknown: endedAs('unknown'),
    wasDenied: endedAs('denied'),
    wasCancelled: endedAs('cancelled'),
    isResumable: ({ event }) => event.type === 'subagent.failed' && isResumable(event.error),
    isOversized: ({ event }) => 'oversized' in event && event.oversized,
  },
  delays: {
    timeout: ({ context }) => context.call.traits.timeoutMs,
    backoff: ({ context }) => retryDelay(context),
    grace: GRACE_MS,
    reconcileLimit: RECONCILE_LIMIT_MS,
    expiry: ({ event }) => (event.type === 'unanswered' ? event.expiresInMs : 0),
  },
  actions: {
    endScope: effect((effects, call) => effects.endScope(call)),
    validate: effect((effects, call) => effects.validate(call)),
    check: effect((effects, call) => effects.check(call)),
    wait: effect<WaitReason>((effects, call, reason) => effects.wait(call, reason)),
    start: effect((effects, call) => effects.start(call)),
    saveAgain: effect((effects, call) => effects.saveAgain(call)),
    reportSlowStore: effect((effects, call) => effects.reportSlowStore(call)),
    execute: effect((effects, call) => effects.execute(call)),
    wakeStep: effect((effects, call, _, { event }) => effects.wakeStep(call, (event as { id: string }).id)),
    judgeFit: effect((effects, call) => effects.judgeFit(call)),
    undo: effect((effects, call) => effects.undo(call)),
    awaitStop: effect((effects, call) => effects.awaitStop(call)),
    reconcile: effect((effects, call) => effects.reconcile(call)),
    abortOnCancel: effect((effects, call) => effects.abort(call, 'cancelled')),
    abortOnTimeout: effect((effects, call) => effects.abort(call, 'timeout')),
    abortOnPark: effect((effects, call) => effects.abort(call, 'parked')),
    announceRetry: effect((effects, call, _, { context }) => effects.announceRetry(call, retryDelay(context))),
    fitResult: effect((effects, call) => effects.fitResult(call, false)),
    fitResultAtOnce: effect((effects, call) => effects.fitResult(call, true)),
    end: effect<Outcome>((effects, call, outcome, { event }) =>
      effects.end(call, outcome, event.type === 'cancel' && event.byPrompt === true),
    ),
    park: effect((effects, call) => effects.park(call)),

    defer: assign(({ context, event }) => ({ deferred: context.deferred ?? event })),
    raiseDeferred: raise(({ context }) => context.deferred as CallMachineEvent),
    confirm: assign(() => ({ isEarly: false, deferred: undefined })),
    countFailedTry: assign(({ context }) => ({ failedTries: context.failedTries + 1, slowWrites: 0 })),
    clearTries: assign(({ context }) => ({ clearedTries: context.failedTries })),
    giveGrace: raise({ type: 'body.overdue' }, { id: 'grace', delay: 'grace' }),
    endGrace: cancel('grace'),
    countSlowWrite: assign(({ context }) => ({ slowWrites: context.slowWrites + 1 })),
    // It has a transcript to go on from, so the work of an earlier Run is no longer a lost try.
    notePause: assign(() => ({ failedTries: 0, slowWrites: 0 })),
    noteAnswerInside: assign(({ context, event }) => ({
      answeredInside: context.call.traits.isSubagent && event.type === 'subagent.answered' && event.byPerson,
    })),
    askToBeWoken: sendParent(({ context }) => ({ type: 'call.ready', id: context.call.id })),
    freeSlot: sendParent(({ context }) => ({ type: 'call.waiting', id: context.call.id })),
    stallRun: sendParent(({ event }) => ({ type: 'call.stalled', error: 'error' in event ? event.error : undefined })),
  },
});
