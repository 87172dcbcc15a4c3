import { type AnyActorRef, assign, sendParent, setup } from 'xstate';
import { backoffMs, type Outcome, type Ticket } from './domain.ts';
import { type CallEffects, runOf, wiringOf } from './effects.ts';
import type { CallMachineEvent } from './events.ts';
import { precompute } from './precompute.ts';

export interface CallInput {
  readonly ticket: Ticket;
  readonly durable: boolean;
  readonly baseDelayMs: number;
}

export interface CallMachineContext extends CallInput {
  /** Tries, in this Run or an earlier one, that gave no usable answer. */
  readonly failedTries: number;
}

interface Args {
  context: CallMachineContext;
  self: AnyActorRef;
  system: unknown;
}

const effect =
  <Params = undefined>(
    work: (effects: CallEffects<unknown>, call: unknown, params: Params, context: CallMachineContext) => void,
  ) =>
  ({ context, self, system }: Args, params: Params): void => {
    const wiring = wiringOf(system);
    work(wiring.callEffects, wiring.callOf(runOf(system), context.ticket.id, self), params, context);
  };

const mayHaveActed = ({ ticket, failedTries }: CallMachineContext): boolean => ticket.traits.acts && failedTries > 0;
const retryDelay = (context: CallMachineContext): number => backoffMs(context.baseDelayMs, context.failedTries);

/** Once a try may have had its effect, nothing but a result makes the outcome certain again. */
const giveUp = <Target extends Outcome>(outcome: Target) =>
  [{ guard: 'mayHaveActed', target: 'unknown' }, { target: outcome }] as const;

const finish = [{ guard: 'isOversized', target: 'bounding' }, { target: 'ok' }] as const;

const ending = <Name extends Outcome>(outcome: Name) =>
  ({ type: 'final', entry: { type: 'end', params: outcome } }) as const;

/** A wait that may have a deadline. When that is due, the call asks to be woken, and its effect finds it expired. */
const expiringWait = {
  initial: 'open',
  states: {
    open: {
      on: { unanswered: [{ guard: 'expires', target: 'expiring', actions: 'freeSlot' }, { actions: 'freeSlot' }] },
    },
    expiring: { after: { expiry: { actions: 'askToBeWoken' } } },
  },
} as const;

/** One tool call, from the model's arguments to a recorded outcome. */
export const toolCallMachine = setup({
  types: { input: {} as CallInput, context: {} as CallMachineContext, events: {} as CallMachineEvent },
  guards: {
    waitedForApproval: ({ context }) => context.ticket.waitedFor === 'approval',
    waitedForClient: ({ context }) => context.ticket.waitedFor === 'client',
    waitedForSubagent: ({ context }) => context.ticket.waitedFor === 'subagent',
    lostItsLastTry: ({ context }) => context.failedTries >= context.ticket.traits.maxTries,
    mayHaveActed: ({ context }) => mayHaveActed(context),
    deniedAfterActing: ({ context, event }) =>
      event.type === 'checked' && event.decision === 'deny' && mayHaveActed(context),
    isDenied: ({ event }) => event.type === 'checked' && event.decision === 'deny',
    needsApproval: ({ event }) => event.type === 'checked' && event.decision === 'ask' && !event.approved,
    runsOnClient: ({ context }) => context.ticket.traits.onClient,
    needsStarting: ({ context }) => context.durable || context.ticket.traits.needsCredentials,
    expires: ({ event }) => event.type === 'unanswered' && event.expiresInMs !== Infinity,
    hasTimeout: ({ context }) => context.ticket.traits.timeoutMs !== Infinity,
    mayRetry: ({ context, event }) =>
      !(event.type === 'threw' && event.deliberate) && context.failedTries + 1 < context.ticket.traits.maxTries,
    isOversized: ({ event }) => 'oversized' in event && event.oversized,
    isUncertain: ({ context, event }) =>
      mayHaveActed(context) || (event.type === 'threw' && !event.deliberate && context.ticket.traits.throwIsUncertain),
  },
  delays: {
    timeout: ({ context }) => context.ticket.traits.timeoutMs,
    backoff: ({ context }) => retryDelay(context),
    expiry: ({ event }) => (event.type === 'unanswered' ? event.expiresInMs : 0),
  },
  actions: {
    validate: effect((effects, call) => effects.validate(call)),
    check: effect((effects, call) => effects.check(call)),
    awaitApproval: effect((effects, call) => effects.awaitApproval(call)),
    awaitClient: effect((effects, call) => effects.awaitClient(call)),
    awaitSubagent: effect((effects, call) => effects.awaitSubagent(call)),
    start: effect((effects, call) => effects.start(call)),
    execute: effect((effects, call) => effects.execute(call)),
    abortOnCancel: effect((effects, call) => effects.abort(call, 'cancelled')),
    abortOnTimeout: effect((effects, call) => effects.abort(call, 'timeout')),
    announceRetry: effect((effects, call, _, context) => effects.announceRetry(call, retryDelay(context))),
    bound: effect((effects, call) => effects.bound(call, false)),
    boundAtOnce: effect((effects, call) => effects.bound(call, true)),
    end: effect<Outcome>((effects, call, outcome) => effects.end(call, outcome)),
    countFailedTry: assign(({ context }) => ({ failedTries: context.failedTries + 1 })),
    askToBeWoken: sendParent(({ context }) => ({ type: 'call.answered', id: context.ticket.id })),
    freeSlot: sendParent(({ context }) => ({ type: 'call.waiting', id: context.ticket.id })),
  },
}).createMachine({
  id: 'call',
  context: ({ input }) => ({
    ticket: input.ticket,
    durable: input.durable,
    baseDelayMs: input.baseDelayMs,
    failedTries: input.ticket.lostTries,
  }),
  initial: 'validating',
  on: {
    cancel: [{ guard: 'mayHaveActed', target: '.unknown' }, { target: '.cancelled' }],
    park: '.parked',
  },
  states: {
    validating: {
      description: 'A call that an earlier Run left open goes on from where it was saved.',
      entry: 'validate',
      on: {
        valid: 'checkingPolicy',
        invalid: giveUp('failed'),
        restored: [
          { guard: 'waitedForApproval', target: 'awaitingApproval' },
          { guard: 'waitedForClient', target: 'awaitingClient' },
          { guard: 'waitedForSubagent', target: 'awaitingSubagent' },
          { guard: 'lostItsLastTry', target: 'unknown' },
          { target: 'validating', reenter: true },
        ],
      },
    },
    checkingPolicy: {
      description: 'An approved call comes through here again: an approval answers `ask`, never `deny`.',
      entry: 'check',
      on: {
        checked: [
          { guard: 'deniedAfterActing', target: 'unknown' },
          { guard: 'isDenied', target: 'denied' },
          { guard: 'needsApproval', target: 'awaitingApproval' },
          { guard: 'runsOnClient', target: 'awaitingClient' },
          { guard: 'needsStarting', target: 'starting' },
          { target: 'executing' },
        ],
      },
    },
    awaitingApproval: {
      entry: 'awaitApproval',
      ...expiringWait,
      on: {
        wake: { target: 'awaitingApproval', reenter: true },
        approved: 'validating',
        denied: giveUp('denied'),
      },
    },
    awaitingClient: {
      entry: 'awaitClient',
      on: {
        unanswered: { actions: 'freeSlot' },
        wake: { target: 'awaitingClient', reenter: true },
        resolved: finish,
        rejected: 'failed',
      },
    },
    starting: {
      description:
        'If the intent cannot be saved, the Run fails and cancels the call here, before it has done anything.',
      entry: 'start',
      on: { started: 'executing', 'start.failed': giveUp('failed') },
    },
    executing: {
      entry: 'execute',
      initial: 'calling',
      states: {
        calling: { on: { slow: { guard: 'hasTimeout', target: 'timed' } } },
        timed: {
          after: {
            timeout: [
              { guard: 'mayRetry', target: '#call.backingOff', actions: 'abortOnTimeout' },
              { target: '#call.unknown', actions: 'abortOnTimeout' },
            ],
          },
        },
      },
      on: {
        returned: finish,
        threw: [
          { guard: 'mayRetry', target: 'backingOff' },
          { guard: 'isUncertain', target: 'unknown' },
          { target: 'failed' },
        ],
        'subagent.paused': 'awaitingSubagent',
        cancel: { target: 'unknown', actions: 'abortOnCancel' },
      },
    },
    backingOff: {
      entry: ['countFailedTry', 'announceRetry'],
      after: { backoff: [{ guard: 'needsStarting', target: 'starting' }, { target: 'executing' }] },
      on: { cancel: 'unknown' },
    },
    awaitingSubagent: {
      entry: 'awaitSubagent',
      ...expiringWait,
      on: {
        wake: { target: 'awaitingSubagent', reenter: true },
        'subagent.answered': 'validating',
      },
    },
    bounding: {
      description: 'The result is cut, spilled or refused. The work is done, so a cancel only hurries this up.',
      entry: 'bound',
      on: { bounded: 'ok', unusable: 'failed', cancel: { actions: 'boundAtOnce' } },
    },
    ok: ending('ok'),
    failed: ending('failed'),
    denied: ending('denied'),
    cancelled: ending('cancelled'),
    unknown: ending('unknown'),
    parked: { type: 'final', description: 'The Run suspended. The call is still open in the Thread.' },
  },
});

precompute(toolCallMachine.root);
