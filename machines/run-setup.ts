import { assign, cancel, enqueueActions, raise, setup } from 'xstate';
import { type Answer, backoffMs, type Ending, type Finish } from './domain.ts';
import { type RunEffects, runOf, wiringOf } from './effects.ts';
import type { RunMachineEvent } from './events.ts';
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
  seatOf,
  seatsOf,
  vacate,
  type Window,
  windowOf,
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
  readonly attempts: number;
  readonly baseDelayMs: number;
}

export interface RunMachineContext {
  readonly settings: RunMachineInput;
  readonly window: Window;
  /** Answers that are being checked and saved. The Run does not pause or suspend under them. */
  readonly answersInFlight: number;
  readonly suspendRequested: boolean;
  readonly ending: Ending | undefined;
}

interface Args {
  context: RunMachineContext;
  event: RunMachineEvent;
}

type EventOf<Type extends RunMachineEvent['type']> = Extract<RunMachineEvent, { type: Type }>;

/** The chart uses each guard and action only on the events that it is written for. */
const as = <Type extends RunMachineEvent['type']>(event: RunMachineEvent) => event as EventOf<Type>;

const effect =
  (work: (effects: RunEffects<unknown>, run: unknown, args: Args) => void) =>
  (args: Args & { system: unknown }): void =>
    work(wiringOf(args.system).runEffects, runOf(args.system), args);

const blocked = (context: RunMachineContext): boolean => context.answersInFlight === 0 && isBlocked(context.window);
const endingOf = (context: RunMachineContext): Ending => context.ending as Ending;
const left = (event: RunMachineEvent) => as<'prepared' | 'replied' | 'saved'>(event).left;
const tickets = (event: RunMachineEvent) => as<'prepared' | 'replied'>(event).tickets;

/** A call to the output tool is validated however its reply ended, so one that was cut off is corrected. */
function stoppedEarly(event: RunMachineEvent, how: Finish): boolean {
  const { finish, hasOutputCall } = as<'replied'>(event);
  return finish === how && !hasOutputCall;
}

function retryDelay({ context, event }: Args): number {
  const { tries, retryAfterMs } = as<'request.failed'>(event);
  return Math.max(retryAfterMs, backoffMs(context.settings.baseDelayMs, tries));
}

/** The window after a step has begun or a child has ended, begun to wait or been answered. */
function changedWindow({ context: { window }, event }: Args): Window {
  if ('actorId' in event) return vacate(window, Number(event.actorId));
  if (event.type === 'call.waiting') return beginWaiting(window, event.id);
  if (event.type === 'call.answered') return endWaiting(window, event.id);
  return 'tickets' in event ? windowOf(event.tickets) : window;
}

/**
 * XState keeps a child that has ended until it is stopped. This goes from the last seat down, because deleting from
 * the front turns the map of children into a dictionary, which each later stop is far slower to copy.
 */
const forgetCalls = enqueueActions<
  RunMachineContext,
  RunMachineEvent,
  undefined,
  RunMachineEvent,
  never,
  never,
  never,
  never,
  never
>(({ context, enqueue }) => {
  for (let seat = context.window.vacant.length - 1; seat >= 0; seat--) enqueue.stopChild(String(seat));
});

/** The guards, delays and actions that the Run chart names. */
export const runSetup = setup({
  types: { input: {} as RunMachineInput, context: {} as RunMachineContext, events: {} as RunMachineEvent },
  actors: { call: toolCallMachine },
  guards: {
    notEnding: ({ context }) => context.ending === undefined,
    hasCalls: ({ event }) => tickets(event).length > 0,
    hasOutput: ({ event }) => as<'prepared'>(event).hasOutput,
    mayRequest: ({ event }) => left(event).requests > 0 && left(event).tokens > 0,
    wasFiltered: ({ event }) => as<'replied'>(event).finish === 'filtered',
    textWasCutOff: ({ event }) => stoppedEarly(event, 'cutOff'),
    turnWasPaused: ({ event }) => stoppedEarly(event, 'paused'),
    callsOverLimit: ({ event }) => tickets(event).length > Math.max(left(event).toolCalls, 0),
    callsOverTokenLimit: ({ event }) => tickets(event).length > 0 && left(event).tokens < 0,
    callsAfterSuspend: ({ context, event }) => tickets(event).length > 0 && context.suspendRequested,
    mayRecover: ({ context, event }) => {
      const { transient, mayHaveActed, tries, retryAfterMs } = as<'request.failed'>(event);
      return transient && !mayHaveActed && tries < context.settings.attempts && retryAfterMs <= RETRY_AFTER_LIMIT_MS;
    },
    callIsLive: ({ context, event }) => seatOf(context.window, as<'cancelCall'>(event).id) !== undefined,
    callIsQueued: ({ context, event }) => queued(context.window).some(({ id }) => id === as<'cancelCall'>(event).id),
    someCallWaits: ({ context }) => context.window.waiting.length > 0,
    wasLastCall: ({ context }) => hasOneCall(context.window),
    noLiveCalls: ({ context }) => liveCount(context.window) === 0,
    mustSuspend: ({ context }) => (!context.settings.waits || context.suspendRequested) && blocked(context),
    blockedWithLease: ({ context }) => context.settings.leaseMs !== undefined && blocked(context),
    blocked: ({ context }) => blocked(context),
    unblocked: ({ context }) => !blocked(context),
    outOfToolRetries: ({ event }) => left(event).toolCorrections < 0,
    outOfOutputRetries: ({ event }) => left(event).outputCorrections < 0,
    outOfRequests: ({ event }) => left(event).requests <= 0,
    outOfTokens: ({ event }) => left(event).tokens <= 0,
    suspendRequested: ({ context }) => context.suspendRequested,
    wasSteered: ({ event }) => as<'output.valid'>(event).hasPrompt,
    lastWriteFailed: ({ event }) => as<'concluded'>(event).error !== undefined,
    mustClose: ({ event }) => as<'concluded'>(event).mustClose === true,
    isCompleted: ({ context }) => endingOf(context).status === 'completed',
    isSuspended: ({ context }) => endingOf(context).status === 'suspended',
    isCancelled: ({ context }) => endingOf(context).status === 'cancelled',
  },
  delays: {
    silence: ({ event }) => SILENCE_LIMIT_MS - (event.type === 'request.alive' ? event.silentMs : 0),
    backoff: retryDelay,
    renewal: ({ context }) => (context.settings.leaseMs ?? 0) / 3,
    closeLimit: CLOSE_LIMIT_MS,
  },
  actions: {
    prepare: effect((effects, run) => effects.prepare(run)),
    request: effect((effects, run) => effects.request(run)),
    checkSilence: effect((effects, run) => effects.checkSilence(run, SILENCE_LIMIT_MS)),
    announceRetry: effect((effects, run, args) => effects.announceRetry(run, retryDelay(args))),
    rebind: effect((effects, run) => effects.rebind(run)),
    countCalls: effect((effects, run, { event }) => effects.countCalls(run, tickets(event).length)),
    dropCall: effect((effects, run, { event }) => effects.dropCall(run, as<'cancelCall'>(event).id)),
    dropQueuedCalls: effect((effects, run, { context }) => {
      for (const { id } of queued(context.window)) effects.dropCall(run, id);
    }),
    cancelInside: effect((effects, run, { event }) => effects.cancelInside(run, as<'cancelCall'>(event).id)),
    takeAnswer: effect((effects, run, { event }) => effects.takeAnswer(run, event as Answer)),
    takePrompt: effect((effects, run, { event }) => effects.takePrompt(run, as<'steer'>(event).prompt)),
    renewLease: effect((effects, run) => effects.renewLease(run)),
    release: effect((effects, run) => effects.release(run)),
    announcePause: effect((effects, run) => effects.announcePause(run)),
    save: effect((effects, run) => effects.save(run)),
    validateOutput: effect((effects, run) => effects.validateOutput(run)),
    abort: effect((effects, run, { context }) => effects.abort(run, endingOf(context))),
    conclude: effect((effects, run, { context }) => effects.conclude(run, endingOf(context))),
    close: effect((effects, run, { context }) => effects.close(run, endingOf(context))),

    fillWindow: assign((args) => {
      const { concurrency, leaseMs, baseDelayMs } = args.context.settings;
      const durable = leaseMs !== undefined;
      return {
        window: fill(changedWindow(args), concurrency, (ticket, seat) =>
          args.spawn('call', { id: String(seat), input: { ticket, durable, baseDelayMs } }),
        ),
      };
    }),
    vacateSeat: assign((args) => ({ window: changedWindow(args) })),
    unqueueCall: assign(({ context, event }) => ({
      window: keepQueued(context.window, ({ id }) => id !== as<'cancelCall'>(event).id),
    })),
    clearQueue: assign(({ context }) => ({ window: keepQueued(context.window, () => false) })),
    wakeCalls: ({ context }) => {
      for (const { child } of context.window.woken) child.send({ type: 'wake' });
    },
    cancelCall: ({ context, event }) =>
      seatOf(context.window, as<'cancelCall'>(event).id)?.child.send({ type: 'cancel' }),
    cancelWaitingCalls: ({ context }) => {
      for (const { child } of context.window.waiting) child.send({ type: 'cancel' });
    },
    // `stopChild` would run no exit actions and send no done event, so the children are asked and waited for.
    stopCalls: ({ context }) => {
      const type = endingOf(context).status === 'suspended' ? 'park' : 'cancel';
      for (const { child } of seatsOf(context.window)) child.send({ type });
    },
    forgetCalls,

    expectAnswer: assign(({ context }) => ({ answersInFlight: context.answersInFlight + 1 })),
    answerHandled: assign(({ context }) => ({ answersInFlight: context.answersInFlight - 1 })),
    requestSuspend: assign({ suspendRequested: true }),
    decideEnding: assign(({ event }, ending: Ending) => ({
      ending: 'error' in event ? { status: ending.status, error: event.error } : ending,
    })),
    scheduleRenewal: raise({ type: 'lease.due' }, { id: 'renewal', delay: 'renewal' }),
    cancelRenewal: cancel('renewal'),
    stopWaiting: raise({ type: 'concluded' }),
  },
});
