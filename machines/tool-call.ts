import type { Outcome, WaitReason } from './domain.ts';
import { doing } from './effects.ts';
import { callSetup } from './tool-call-setup.ts';

/** Once a try may have had its effect, nothing but a result makes the outcome certain again. */
const giveUp = <Target extends Outcome>(outcome: Target) =>
  [{ guard: 'mayHaveActed', target: 'unknown' }, { target: outcome }] as const;

const finish = [{ guard: 'isOversized', target: 'bounding' }, { target: 'ok' }] as const;

const ifEarly = { guard: 'isEarly', actions: 'defer' } as const;

const ending = <Name extends Outcome>(outcome: Name) =>
  ({ type: 'final', entry: { type: 'end', params: outcome } }) as const;

/**
 * Every wait is this one. It looks for an answer, and without one gives up its slot and sleeps. The Run wakes it when
 * an answer has come, or when it asks to be woken because its deadline has passed.
 */
const waitFor = (reason: WaitReason) =>
  ({
    initial: 'looking',
    states: {
      looking: {
        ...doing({ type: 'wait', params: reason }),
        on: { unanswered: { target: 'sleeping', actions: 'freeSlot' } },
      },
      sleeping: { tags: 'rests', after: { expiry: { actions: 'askToBeWoken' } }, on: { wake: 'looking' } },
    },
  }) as const;

/** While a body runs, its steps are actors of their own, and it hears from them through these. */
const watchingBody = {
  'call.ready': { actions: 'wakeStep' },
  'body.astray': { actions: ['endGrace', 'giveGrace'] },
  'body.overdue': { actions: 'judgeFit' },
} as const;

/**
 * One tool call, from the model's arguments to a recorded outcome, or one step inside a call. Its tags mean what the
 * Run's do.
 */
export const toolCallMachine = callSetup.createMachine({
  id: 'call',
  context: ({ input }) => ({
    call: input.call,
    durable: input.durable,
    baseDelayMs: input.baseDelayMs,
    failedTries: input.call.lostTries,
    clearedTries: 0,
    slowWrites: 0,
    answeredInside: false,
    isEarly: input.isEarly === true,
    deferred: undefined,
  }),
  initial: 'restoring',
  on: {
    cancel: [{ guard: 'mayHaveActed', target: '.unknown' }, { target: '.cancelled' }],
    park: '.parked',
    confirm: [{ guard: 'hasDeferred', actions: ['raiseDeferred', 'confirm'] }, { actions: 'confirm' }],
  },
  states: {
    restoring: {
      description: 'A call that an earlier Run left open goes on from where it was saved.',
      always: [
        { guard: 'isUnwinding', target: 'undoing' },
        { guard: 'waitedForApproval', target: 'awaitingApproval' },
        { guard: 'waitedForClient', target: 'awaitingClient' },
        { guard: 'waitedForSubagent', target: 'awaitingSubagent' },
        { guard: 'waitedForStep', target: 'awaitingStep' },
        { guard: 'waitedForEvent', target: 'awaitingEvent' },
        { guard: 'waitedForTimer', target: 'awaitingTimer' },
        { guard: 'lostAndReconciles', target: 'reconciling' },
        { guard: 'lostItsLastTry', target: 'unknown' },
        { guard: 'isStep', target: 'starting' },
        { target: 'validating' },
      ],
    },
    validating: {
      description:
        'Calls of a reply that was cut off, past the limit of a step or in a full Thread are invalid too. The model may correct them.',
      ...doing('validate'),
      on: { valid: 'checkingPolicy', invalid: [ifEarly, ...giveUp('failed')] },
    },
    checkingPolicy: {
      description:
        'A check that throws denies, and a call that may repeat an unknown one or its twin in the reply asks. An approved call comes through here again: an approval answers `ask`, never `deny`, and holds only for what the person saw.',
      ...doing('check'),
      on: {
        checked: [
          { guard: 'earlyAndNotAllowed', actions: 'defer' },
          { guard: 'deniedAfterActing', target: 'unknown' },
          { guard: 'isDenied', target: 'denied' },
          { guard: 'hasExpired', target: 'denied' },
          { guard: 'needsApproval', target: 'awaitingApproval' },
          { guard: 'needsStarting', target: 'starting' },
          { guard: 'runsOnClient', target: 'awaitingClient' },
          { target: 'executing' },
        ],
      },
    },
    awaitingApproval: {
      ...waitFor('approval'),
      on: { approved: [{ guard: 'isStep', target: 'ok' }, { target: 'validating' }], denied: giveUp('denied') },
    },
    starting: {
      description:
        'If the intent cannot be saved, the Run fails and cancels the call here, before it has done anything.',
      tags: 'writes',
      ...doing('start'),
      on: {
        started: [
          { guard: 'keepsLosingLease', actions: 'reportSlowStore' },
          { guard: 'lostLease', actions: ['countSlowWrite', 'saveAgain'] },
          { guard: 'runsOnClient', target: 'awaitingClient' },
          { target: 'executing' },
        ],
        'start.failed': giveUp('failed'),
        expired: 'denied',
      },
    },
    awaitingClient: {
      description: 'The client has been handed the call, and may have run it although no answer comes.',
      ...waitFor('client'),
      on: {
        resolved: finish,
        rejected: 'failed',
        cancel: { guard: 'acts', target: 'unknown' },
      },
    },
    executing: {
      description: 'A try that is given up on may still be running, so it is unknown even if it only reads.',
      ...doing('execute'),
      after: {
        timeout: [
          ifEarly,
          { guard: 'mayRetry', target: 'backingOff', actions: ['abortOnTimeout', 'countFailedTry'] },
          { guard: 'reconciles', target: 'reconciling', actions: ['abortOnTimeout', 'countFailedTry'] },
          { guard: 'hasSteps', target: 'failed', actions: 'abortOnTimeout' },
          { target: 'unknown', actions: 'abortOnTimeout' },
        ],
      },
      on: {
        returned: [ifEarly, ...finish],
        threw: [
          ifEarly,
          { guard: 'mayRetry', target: 'backingOff', actions: 'countFailedTry' },
          { guard: 'uncertainAndReconciles', target: 'reconciling', actions: 'countFailedTry' },
          { guard: 'isUncertain', target: 'unknown' },
          { target: 'failed' },
        ],
        'subagent.paused': { target: 'awaitingSubagent', actions: 'notePause' },
        'subagent.failed': [{ guard: 'isResumable', target: 'parked', actions: 'stallRun' }, { target: 'failed' }],
        ...watchingBody,
        'body.blocked': { target: 'awaitingStep', actions: 'endGrace' },
        'body.uncertain': 'unknown',
        cancel: [
          { guard: 'hasSteps', target: 'cancelled', actions: 'abortOnCancel' },
          { target: 'unknown', actions: 'abortOnCancel' },
        ],
        park: { target: 'parked', actions: 'abortOnPark' },
      },
    },
    backingOff: {
      tags: 'rests',
      entry: 'announceRetry',
      after: {
        backoff: [
          { guard: 'clearedCall', target: 'validating' },
          { guard: 'needsStarting', target: 'starting' },
          { target: 'executing' },
        ],
      },
      on: { cancel: [{ guard: 'wasCleared', target: 'cancelled' }, { target: 'unknown' }] },
    },
    reconciling: {
      description: 'The outside world is asked what became of a lost try, once this process no longer runs it.',
      initial: 'lingering',
      states: {
        lingering: { ...doing('awaitStop'), after: { grace: '#call.unknown' }, on: { stopped: 'asking' } },
        asking: { ...doing('reconcile'), after: { reconcileLimit: '#call.unknown' } },
      },
      on: {
        happened: finish,
        'did.not.happen': [{ guard: 'mayTryAgain', target: 'backingOff', actions: 'clearTries' }, { target: 'failed' }],
        'cannot.tell': 'unknown',
      },
    },
    awaitingStep: {
      description:
        'The body has been dropped. When one of its waits is over, it is checked and run again from the top.',
      ...waitFor('step'),
      on: { 'step.answered': 'validating' },
    },
    awaitingEvent: { ...waitFor('event'), on: { resolved: finish, rejected: 'failed' } },
    awaitingTimer: { ...waitFor('timer'), on: { resolved: 'ok', rejected: 'failed' } },
    undoing: {
      description:
        'A call that did not end well is reopened here if it has steps to undo. A cancel does not stop that.',
      ...doing('undo'),
      on: {
        'body.astray': watchingBody['body.astray'],
        'body.overdue': watchingBody['body.overdue'],
        undone: [
          { guard: 'leftUnknown', target: 'unknown' },
          { guard: 'wasDenied', target: 'denied' },
          { guard: 'wasCancelled', target: 'cancelled' },
          { target: 'failed' },
        ],
        cancel: {},
        park: { target: 'parked', actions: 'abortOnPark' },
      },
    },
    awaitingSubagent: {
      description: 'An answer to a call inside a sub-agent also counts as the approval of the sub-agent itself.',
      ...waitFor('subagent'),
      on: { 'subagent.answered': { target: 'validating', actions: 'noteAnswerInside' } },
    },
    bounding: {
      description: 'The result is cut, spilled or refused. The work is done, so a cancel only hurries this up.',
      ...doing('fitResult'),
      on: {
        bounded: 'ok',
        // The body cannot go on without the value, which the host may give when it settles the step.
        unusable: [{ guard: 'isActingStep', target: 'unknown' }, { target: 'failed' }],
        cancel: { actions: 'fitResultAtOnce' },
      },
    },
    ok: ending('ok'),
    failed: ending('failed'),
    denied: ending('denied'),
    cancelled: ending('cancelled'),
    unknown: {
      ...ending('unknown'),
      description: 'A late result, `reconcile`, a repeat under the same key or the host may settle it later.',
    },
    parked: { type: 'final', description: 'The actor has stopped, and the call is still open.', entry: 'park' },
  },
});
