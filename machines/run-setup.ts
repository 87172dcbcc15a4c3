import { assign, cancel, raise, setup, stopChild } from 'xstate';
import {
  backoffMs,
  type Command,
  type Ending,
  type Fault,
  type Finish,
  isCallersMistake,
  isResumable,
  type OpenCall,
} from './domain.ts';
import { type RunEffects, runOf, wiringOf } from './effects.ts';
import type { CallMachineEvent, RunMachineEvent } from './events.ts';
import { toolCallMachine } from './tool-call.ts';
import {
  beginWaiting,
  endWaiting,
  fill,
  hasOneCall,
  isBlocked,
  keepQueued,
  liveCount,
  queued,
  type Seat,
  seatOf,
  seatsOf,
  vacate,
  type Window,
  withCalls,
  withReopened,
} from './window.ts';

/** A model that says nothing for this long has failed that try. */
const SILENCE_LIMIT_MS = 600_000;
/** A provider that asks for a longer wait than this is not waited for. */
const RETRY_AFTER_LIMIT_MS = 600_000;
/** A Run ends after this long even if a plugin has not closed. */
const CLOSE_LIMIT_MS = 5_000;

export interface RunMachineInput {
  /** Stay alive while calls wait for answers, instead of suspending. */
  readonly waits: boolean;
  /** Left out when there is no store. */
  readonly leaseMs: number | undefined;
  readonly concurrency: number;
  /** How often one request may be tried, by the kind of trouble that its last try met: 8 and 3 by default. */
  readonly attempts: { readonly busy: number; readonly transient: number };
  readonly baseDelayMs: number;
  /** The agent's model and its fallbacks. */
  readonly models: number;
  /** The Run is `agent.compact`'s, and runs no tool. */
  readonly onlyCompacts: boolean;
}

export interface RunMachineContext {
  readonly settings: RunMachineInput;
  readonly window: Window;
  /** Answers and prompts that are held, or being checked and saved. The Run neither pauses nor completes under them. */
  readonly commands: number;
  /** The ids of calls that were cancelled while no step was under way, as when the Run had yet to take them up. */
  readonly heldCancels: readonly string[];
  /** Tries of the current request that have failed. */
  readonly failedTries: number;
  /** The models that have given up on it, and how many of those tries were theirs. */
  readonly gaveUp: { readonly models: number; readonly tries: number };
  readonly suspendRequested: boolean;
  /** False if the Run resumes a pause that another process may be resuming too. */
  readonly isGuarded: boolean;
  /** What stopped a sub-agent that can be resumed. The Run fails with it once its other calls can go no further. */
  readonly stall: Fault | undefined;
  readonly ending: Ending | undefined;
}

export const NOBODY: RunMachineContext['gaveUp'] = { models: 0, tries: 0 };

interface Args {
  context: RunMachineContext;
  event: RunMachineEvent;
}

type EventOf<Type, Event = RunMachineEvent> = Event extends { type: infer Types }
  ? Type extends Types
    ? Event
    : never
  : never;

/** The chart uses each guard and action only on the events that it is written for. */
const as = <Type extends RunMachineEvent['type']>(event: RunMachineEvent) => event as EventOf<Type>;

/** A call may have ended while the news of that is still in the Run's mailbox. */
function tell(actor: Seat['actor'] | undefined, event: CallMachineEvent): void {
  if (actor?.getSnapshot().status === 'active') actor.send(event);
}

const effect =
  (work: (effects: RunEffects<unknown>, run: unknown, args: Args) => void) =>
  (args: Args & { system: unknown }): void =>
    work(wiringOf(args.system).runEffects, runOf(args.system), args);

const blocked = (context: RunMachineContext): boolean => context.commands === 0 && isBlocked(context.window);
const endingOf = (context: RunMachineContext): Ending => context.ending as Ending;
const closes = ({ leaves }: Ending, { traits }: OpenCall): boolean =>
  leaves === 'closed' || (leaves === 'resumablesOpen' && !traits.isSubagent && !traits.hasSteps);
const left = (event: RunMachineEvent) => as<'resumed' | 'replied' | 'saved'>(event).left;
const calls = (event: RunMachineEvent) => as<'resumed' | 'replied'>(event).calls;
const mayRequest = (event: RunMachineEvent): boolean =>
  left(event).requests > 0 && left(event).tokens > 0 && left(event).cost > 0;

/** A call to the output tool is validated however its reply ended, so one that was cut off is corrected. */
function stoppedEarly(event: RunMachineEvent, how: Finish): boolean {
  const { finish, hasOutputCall } = as<'replied'>(event);
  return finish === how && !hasOutputCall;
}

/** The provider's own time is kept to once. If that was not enough, Runs that were all given it are spread out after it. */
function retryDelay({ context, event }: Args): number {
  const { kind, retryAfterMs, jitter } = as<'request.failed'>(event);
  const tries = context.failedTries - context.gaveUp.tries;
  if (kind === 'mended' || tries === 0) return 0;
  const backoff = backoffMs(context.settings.baseDelayMs, tries, jitter);
  return Math.max(backoff, Math.round(retryAfterMs * (tries > 1 ? 1 + jitter / 4 : 1)));
}

/** The window after a step has begun or a child has ended, begun to wait or been answered. */
function changedWindow({ context: { window }, event }: Args): Window {
  if ('actorId' in event) return vacate(window, Number(event.actorId));
  if (event.type === 'call.waiting') return beginWaiting(window, event.id);
  if (event.type === 'call.ready') return endWaiting(window, event.id);
  if (event.type === 'call.arrived') return withCalls(window, [event.call]);
  if (event.type === 'calls.reopened') return withReopened(window, event.calls);
  return 'calls' in event ? withCalls(window, event.calls) : window;
}

/** The guards, delays and actions that the Run chart names. */
export const runSetup = setup({
  types: {
    input: {} as RunMachineInput,
    context: {} as RunMachineContext,
    events: {} as RunMachineEvent,
    tags: {} as 'writes' | 'rests',
  },
  actors: { call: toolCallMachine },
  guards: {
    notEnding: ({ context }) => context.ending === undefined,
    wasCancelled: ({ context }) => context.ending !== undefined,
    isCallersMistake: ({ event }) => isCallersMistake(as<'fault'>(event).error),
    isResumable: ({ context, event }) => context.ending === undefined && isResumable(as<'fault'>(event).error),
    onlyCompacts: ({ context }) => context.settings.onlyCompacts,
    hasCommands: ({ context }) => context.commands > 0,
    noCommands: ({ context }) => context.commands === 0,

    hasCalls: ({ event }) => calls(event).length > 0,
    hasOutput: ({ event }) => as<'resumed' | 'saved'>(event).hasOutput,
    isCancelling: ({ event }) => as<'resumed' | 'saved'>(event).isCancelling,
    cancelledElsewhere: ({ context, event }) =>
      context.ending === undefined && as<'thread.lost'>(event).error.code === 'cancelled',
    mayGoOn: ({ event }) => as<'resumed'>(event).wasCutShort && mayRequest(event),
    mayRequest: ({ event }) => mayRequest(event),

    mayStartEarly: ({ context: { window, settings, suspendRequested } }) =>
      !suspendRequested && liveCount(window) < settings.concurrency,
    wasFiltered: ({ event }) => as<'replied'>(event).finish === 'filtered',
    textWasCutOff: ({ event }) => stoppedEarly(event, 'cutOff'),
    turnWasPaused: ({ event }) => stoppedEarly(event, 'paused'),
    callsOverLimit: ({ event }) => calls(event).length > Math.max(left(event).toolCalls, 0),
    callsOverTokenLimit: ({ event }) => calls(event).length > 0 && left(event).tokens < 0,
    callsOverCostLimit: ({ event }) => calls(event).length > 0 && left(event).cost < 0,
    // Keyed calls too: each process would get a reply of its own from the model, and so a key of its own.
    callsActUnguarded: ({ context, event }) => !context.isGuarded && calls(event).some(({ traits }) => traits.acts),
    callsAfterSuspend: ({ context, event }) => calls(event).length > 0 && context.suspendRequested,
    mayRecover: ({ context: { settings, failedTries, gaveUp }, event }) => {
      const { kind, mayHaveActed, retryAfterMs } = as<'request.failed'>(event);
      const hasTries =
        kind === 'mended' || (kind !== 'permanent' && failedTries - gaveUp.tries + 1 < settings.attempts[kind]);
      return hasTries && !mayHaveActed && retryAfterMs <= RETRY_AFTER_LIMIT_MS;
    },
    mayFallBack: ({ context: { settings, gaveUp }, event }) =>
      gaveUp.models + 1 < settings.models && !as<'request.failed'>(event).mayHaveActed,

    hasHeldCancel: ({ context }) => context.heldCancels.length > 0,
    callIsLive: ({ context, event }) => seatOf(context.window, as<'cancelCall'>(event).id) !== undefined,
    callIsQueued: ({ context, event }) => queued(context.window).some(({ id }) => id === as<'cancelCall'>(event).id),
    someCallWaits: ({ context }) => context.window.waiting.length > 0,
    wasLastCall: ({ context }) => hasOneCall(context.window) && context.stall === undefined,
    isStalled: ({ context }) => context.stall !== undefined && (liveCount(context.window) === 0 || blocked(context)),
    mustSuspend: ({ context }) => (!context.settings.waits || context.suspendRequested) && blocked(context),
    blockedWithLease: ({ context }) => context.settings.leaseMs !== undefined && blocked(context),
    blocked: ({ context }) => blocked(context),
    unblocked: ({ context }) => !blocked(context),

    outOfToolRetries: ({ event }) => left(event).toolCorrections < 0,
    outOfOutputRetries: ({ event }) => left(event).outputCorrections < 0,
    outOfRequests: ({ event }) => left(event).requests <= 0,
    outOfTokens: ({ event }) => left(event).tokens <= 0,
    outOfMoney: ({ event }) => left(event).cost <= 0,
    suspendRequested: ({ context }) => context.suspendRequested,
    hasNews: ({ event }) => as<'output.valid'>(event).hasNews,

    stoppedWithNothingToSave: ({ context }) =>
      liveCount(context.window) === 0 && endingOf(context).leaves === 'asFound',
    // One that the ending has parked is only waiting for the news of its end.
    someCallUndoes: ({ context }) =>
      context.window.active.some(({ call }) => call.isUnwinding && closes(endingOf(context), call)),
    noLiveCalls: ({ context }) => liveCount(context.window) === 0,
    // The first failure is the one that explains the others.
    lastWriteFailed: ({ context, event }) =>
      as<'concluded'>(event).error !== undefined && endingOf(context).status !== 'failed',
    isCompleted: ({ context }) => endingOf(context).status === 'completed',
    isSuspended: ({ context }) => endingOf(context).status === 'suspended',
    isCancelled: ({ context }) => endingOf(context).status === 'cancelled',
  },
  delays: {
    silence: ({ event }) => SILENCE_LIMIT_MS - (event.type === 'request.alive' ? event.silentMs : 0),
    backoff: retryDelay,
    renewal: ({ context }) => (context.settings.leaseMs ?? Infinity) / 3,
    closeLimit: CLOSE_LIMIT_MS,
  },
  actions: {
    endScope: effect((effects, run) => effects.endScope(run)),
    open: effect((effects, run) => effects.open(run)),
    bind: effect((effects, run) => effects.bind(run)),
    admit: effect((effects, run) => effects.admit(run)),
    claim: effect((effects, run) => effects.claim(run)),
    resume: effect((effects, run) => effects.resume(run)),
    askToGoOn: effect((effects, run) => effects.askToGoOn(run)),
    holdCommand: effect((effects, run, { event }) => effects.holdCommand(run, event as Command)),
    takeHeldCommands: effect((effects, run) => effects.takeHeldCommands(run)),
    takeCommand: effect((effects, run, { event }) => effects.takeCommand(run, event as Command)),
    request: effect((effects, run, { context }) => effects.request(run, context.failedTries + 1)),
    checkSilence: effect((effects, run) => effects.checkSilence(run, SILENCE_LIMIT_MS)),
    announceRetry: effect((effects, run, args) =>
      effects.announceRetry(run, args.context.failedTries + 1, retryDelay(args)),
    ),
    fallBack: effect((effects, run) => effects.fallBack(run)),
    compact: effect((effects, run) => effects.compact(run)),
    rebind: effect((effects, run) => effects.rebind(run)),
    startStep: effect((effects, run, { event }) => effects.startStep(run, calls(event).length)),
    dropCall: effect((effects, run, { event }) => effects.dropCall(run, as<'cancelCall'>(event).id, false)),
    dropQueuedCalls: effect((effects, run, { context }) => {
      for (const { id } of queued(context.window)) effects.dropCall(run, id, true);
    }),
    cancelInside: effect((effects, run, { event }) => effects.cancelInside(run, as<'cancelCall'>(event).id)),
    renewLease: effect((effects, run) => effects.renewLease(run)),
    release: effect((effects, run) => effects.release(run)),
    announcePause: effect((effects, run) => effects.announcePause(run)),
    save: effect((effects, run) => effects.save(run)),
    validateOutput: effect((effects, run) => effects.validateOutput(run)),
    acceptOutput: effect((effects, run) => effects.acceptOutput(run, false)),
    acceptFinalOutput: effect((effects, run) => effects.acceptOutput(run, true)),
    abort: effect((effects, run, { context }) => effects.abort(run, endingOf(context))),
    conclude: effect((effects, run, { context }) => effects.conclude(run, endingOf(context))),
    close: effect((effects, run, { context }) => effects.close(run, endingOf(context))),

    fillWindow: assign((args) => {
      const { concurrency, leaseMs, baseDelayMs } = args.context.settings;
      const [durable, isEarly] = [leaseMs !== undefined, args.event.type === 'call.arrived'];
      return {
        window: fill(changedWindow(args), concurrency, (call, seat) =>
          args.spawn('call', { id: String(seat), input: { call, durable, baseDelayMs, isEarly } }),
        ),
      };
    }),
    // It copies the map of children. With a crowd of them waiting, one that has ended stays until its seat is taken.
    forgetChild: stopChild(({ context: { window, settings }, event }) =>
      liveCount(window) <= settings.concurrency ? (event as { actorId: string }).actorId : 'none',
    ),
    vacateSeat: assign((args) => ({ window: changedWindow(args) })),
    unqueueCall: assign(({ context, event }) => ({
      window: keepQueued(context.window, ({ id }) => id !== as<'cancelCall'>(event).id),
    })),
    clearQueue: assign(({ context }) => ({ window: keepQueued(context.window, () => false) })),
    wakeCalls: ({ context }) => {
      for (const { actor } of context.window.woken) actor.send({ type: 'wake' });
    },
    cancelCall: ({ context, event }) =>
      tell(seatOf(context.window, as<'cancelCall'>(event).id)?.actor, { type: 'cancel' }),
    settleEarlyCalls: ({ context, event }) => {
      for (const { actor, call } of context.window.active) {
        const isKept = event.type === 'replied' && event.calls.some(({ id }) => id === call.id);
        tell(actor, { type: isKept ? 'confirm' : 'cancel' });
      }
    },
    cancelWaitingCalls: ({ context }) => {
      for (const { actor } of context.window.waiting) tell(actor, { type: 'cancel', byPrompt: true });
    },
    // `stopChild` would run no exit actions and send no done event, so the children are asked and waited for.
    stopCalls: ({ context }) => {
      for (const { actor, call } of seatsOf(context.window))
        tell(actor, { type: closes(endingOf(context), call) ? 'cancel' : 'park' });
    },

    countCommand: assign(({ context }) => ({ commands: context.commands + 1 })),
    uncountCommand: assign(({ context }) => ({ commands: context.commands - 1 })),
    holdCancel: assign(({ context, event }) => ({ heldCancels: [...context.heldCancels, as<'cancelCall'>(event).id] })),
    raiseHeldCancel: raise(({ context }) => ({ type: 'cancelCall', id: context.heldCancels[0] as string }) as const),
    forgetHeldCancel: assign(({ context }) => ({ heldCancels: context.heldCancels.slice(1) })),
    countFailedTry: assign(({ context }) => ({ failedTries: context.failedTries + 1 })),
    forgetFailedTries: assign(() => ({ failedTries: 0, gaveUp: NOBODY })),
    countModel: assign(({ context: { gaveUp, failedTries } }) => ({
      gaveUp: { models: gaveUp.models + 1, tries: failedTries + 1 },
    })),
    noteGuard: assign(({ event }) => ({ isGuarded: as<'claimed'>(event).isGuarded })),
    noteStall: assign(({ context, event }) => ({ stall: context.stall ?? as<'call.stalled'>(event).error })),
    requestSuspend: assign(() => ({ suspendRequested: true })),
    decideEnding: assign(({ event }, ending: Ending) => ({
      ending: 'error' in event ? { ...ending, error: event.error as Fault } : ending,
    })),
    giveUpUndoing: assign(({ context, event }) => {
      const { status, failure, error } = endingOf(context);
      const cause = status === 'failed' ? { failure, error } : { error: as<'fault'>(event).error };
      return { ending: { status: 'failed', leaves: 'open', ...cause } as const };
    }),
    failWithStall: assign(({ context }) => ({
      ending: { status: 'failed', leaves: 'open', error: context.stall } as const,
    })),
    scheduleRenewal: raise({ type: 'lease.due' }, { id: 'renewal', delay: 'renewal' }),
    cancelRenewal: cancel('renewal'),
    stopWaiting: raise({ type: 'closed' }),
  },
});
