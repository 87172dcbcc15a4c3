import type { Ending, Failure, Leaves, Status } from './domain.ts';
import { doing } from './effects.ts';
import { NOBODY, runSetup } from './run-setup.ts';
import { NO_CALLS } from './window.ts';

const decide = (ending: Ending) => ({ type: 'decideEnding', params: ending }) as const;
/** Every way out leads through `ending`, and says what becomes of the calls that are still open. */
const end = (status: Status, leaves: Leaves, more?: Partial<Ending>) =>
  ({ target: '#run.ending', actions: decide({ status, leaves, ...more }) }) as const;
const fail = (failure: Failure) => end('failed', 'closed', { failure });
const refuse = end('failed', 'asFound', { refused: true });

const hold = { actions: ['countCommand', 'holdCommand'] } as const;
const take = { guard: 'notEnding', actions: ['countCommand', 'takeCommand'] } as const;
const giveUpUndoing = { guard: 'someCallUndoes', actions: ['giveUpUndoing', 'clearQueue', 'stopCalls'] } as const;
const refill = { actions: ['fillWindow', 'wakeCalls'] } as const;

/**
 * One Run: requests and steps of calls, until it has an answer or has to stop. A state is tagged `writes` if it may
 * wait for the store, and `rests` if it waits for nothing but a timer, an answer or its children.
 */
export const runMachine = runSetup.createMachine({
  id: 'run',
  context: ({ input }) => ({
    settings: input,
    window: NO_CALLS,
    commands: 0,
    heldCancels: [],
    failedTries: 0,
    gaveUp: NOBODY,
    suspendRequested: false,
    isGuarded: true,
    stall: undefined,
    ending: undefined,
  }),
  initial: 'preparing',
  on: {
    cancel: { guard: 'notEnding', ...end('cancelled', 'closed') },
    fault: [
      { guard: 'isResumable', ...end('failed', 'resumablesOpen') },
      { guard: 'notEnding', ...end('failed', 'closed') },
    ],
    'thread.lost': [
      { guard: 'cancelledElsewhere', ...end('cancelled', 'asFound') },
      { guard: 'notEnding', ...end('failed', 'asFound') },
    ],
    suspend: { actions: 'requestSuspend' },
    cancelCall: { actions: 'holdCancel' },
    steer: take,
    approve: take,
    deny: take,
    resolve: take,
    reject: take,
    signal: take,
    mail: take,
    'xstate.done.actor.*': { actions: ['forgetChild', 'vacateSeat'] },
    'xstate.error.actor.*': {
      target: '#run.ending',
      actions: ['vacateSeat', decide({ status: 'failed', leaves: 'closed' })],
    },
    'command.handled': { actions: 'uncountCommand' },
    'lease.taken': { actions: ['cancelRenewal', 'scheduleRenewal'] },
    'lease.due': { guard: 'notEnding', actions: ['renewLease', 'scheduleRenewal'] },
  },
  states: {
    preparing: {
      description: 'The Thread is not yet this Run’s, so every way out of here leaves it as it was found.',
      initial: 'opening',
      on: {
        cancel: end('cancelled', 'asFound'),
        fault: [{ guard: 'isCallersMistake', ...refuse }, end('failed', 'asFound')],
        steer: hold,
        approve: hold,
        deny: hold,
        resolve: hold,
        reject: hold,
        signal: hold,
        mail: hold,
      },
      states: {
        opening: {
          description: 'A result must hold the Thread, so a cancel waits for it, and any fault is a refusal.',
          ...doing('open'),
          on: {
            cancel: { actions: decide({ status: 'cancelled', leaves: 'asFound' }) },
            fault: refuse,
            opened: [{ guard: 'wasCancelled', target: '#run.ending' }, { target: 'binding' }],
          },
        },
        binding: { ...doing('bind'), on: { bound: 'admitting' } },
        admitting: {
          description: 'Answers are checked. A prompt closes the calls that still wait, unless `onPrompt` refuses it.',
          ...doing('admit'),
          on: { admissible: [{ guard: 'onlyCompacts', target: 'compacting' }, { target: 'claiming' }] },
        },
        compacting: {
          description: 'For `agent.compact`. In any other Run, compaction is middleware of the request that needs it.',
          ...doing('compact'),
          on: { compacted: 'claiming' },
        },
        claiming: {
          description: 'The input may be saved at any moment now, so a cancel waits to hear whether it was.',
          tags: 'writes',
          ...doing('claim'),
          on: {
            cancel: { actions: decide({ status: 'cancelled', leaves: 'closed' }) },
            claimed: [
              { guard: 'wasCancelled', target: '#run.ending' },
              { guard: 'onlyCompacts', ...end('suspended', 'open') },
              { guard: 'hasCommands', target: '#run.catchingUp', actions: ['noteGuard', 'takeHeldCommands'] },
              { target: '#run.resuming', actions: 'noteGuard' },
            ],
          },
        },
      },
    },
    catchingUp: {
      description: 'Answers and prompts that were sent while the Run prepared are taken before it goes on.',
      tags: 'writes',
      always: { guard: 'noCommands', target: 'resuming' },
    },
    resuming: {
      description: 'A new Thread, a pause and a crash all go on from what the Thread holds.',
      ...doing('resume'),
      on: {
        resumed: [
          { guard: 'hasCalls', target: 'dispatching' },
          { guard: 'isCancelling', ...end('cancelled', 'closed') },
          { guard: 'hasOutput', target: 'validatingOutput' },
          { guard: 'mayGoOn', target: 'requesting', actions: 'askToGoOn' },
          { guard: 'mayRequest', target: 'requesting' },
          { target: 'saving' },
        ],
      },
    },
    requesting: {
      description:
        'Stream deltas bypass the mailbox. A read may start while the reply streams, and is cancelled if the reply fails. Every other call waits for all of it.',
      entry: 'request',
      exit: ['endScope', 'settleEarlyCalls'],
      initial: 'listening',
      states: {
        listening: {
          after: { silence: { actions: 'checkSilence' } },
          on: { 'request.alive': { target: 'listening', reenter: true } },
        },
      },
      on: {
        'call.arrived': { guard: 'mayStartEarly', actions: 'fillWindow' },
        replied: [
          { guard: 'wasFiltered', ...fail('content_filter') },
          { guard: 'callsOverLimit', ...fail('tool_call_limit') },
          { guard: 'callsOverTokenLimit', ...fail('token_limit') },
          { guard: 'callsOverCostLimit', ...fail('cost_limit') },
          {
            guard: 'callsActUnguarded',
            target: 'ending',
            actions: ['startStep', decide({ status: 'failed', leaves: 'open', failure: 'store_required' })],
          },
          {
            guard: 'callsAfterSuspend',
            target: 'ending',
            actions: ['startStep', decide({ status: 'suspended', leaves: 'open' })],
          },
          { guard: 'hasCalls', target: 'dispatching', actions: 'startStep' },
          { guard: 'textWasCutOff', ...fail('output_cut_off') },
          { guard: 'turnWasPaused', target: 'saving' },
          { target: 'validatingOutput' },
        ],
        'request.failed': [
          { guard: 'mayRecover', target: 'recovering' },
          { guard: 'mayFallBack', target: 'recovering', actions: ['countModel', 'fallBack'] },
          end('failed', 'closed'),
        ],
      },
    },
    recovering: {
      description: 'Only the request is repeated, with tools and instructions computed afresh.',
      entry: ['countFailedTry', 'announceRetry'],
      initial: 'backingOff',
      states: {
        backingOff: { tags: 'rests', after: { backoff: 'rebinding' } },
        rebinding: { ...doing('rebind'), on: { rebound: '#run.requesting' } },
      },
    },
    dispatching: {
      description: 'One child actor for each call, spawned as slots free up.',
      entry: 'fillWindow',
      initial: 'running',
      on: {
        'xstate.done.actor.*': [
          { guard: 'wasLastCall', target: 'saving', actions: ['forgetChild', 'vacateSeat'] },
          { actions: ['forgetChild', ...refill.actions] },
        ],
        'call.waiting': refill,
        'call.ready': refill,
        'calls.reopened': refill,
        'call.stalled': { actions: ['noteStall', 'clearQueue'] },
        cancelCall: [
          { guard: 'callIsLive', actions: 'cancelCall' },
          { guard: 'callIsQueued', actions: ['dropCall', 'unqueueCall', 'fillWindow', 'wakeCalls'] },
          { actions: 'cancelInside' },
        ],
        'prompt.taken': { guard: 'someCallWaits', actions: ['dropQueuedCalls', 'clearQueue', 'cancelWaitingCalls'] },
      },
      states: {
        running: {
          tags: 'rests',
          always: [
            { guard: 'hasHeldCancel', target: 'running', actions: ['raiseHeldCancel', 'forgetHeldCancel'] },
            { guard: 'isStalled', target: '#run.ending', actions: 'failWithStall' },
            { guard: 'mustSuspend', ...end('suspended', 'open') },
            { guard: 'blockedWithLease', target: 'releasing' },
            { guard: 'blocked', target: 'paused' },
          ],
        },
        releasing: {
          description: 'A paused Run holds no lease, so its Thread can be answered from anywhere.',
          tags: 'writes',
          ...doing('release'),
          always: { guard: 'unblocked', target: 'running' },
          on: { released: 'paused' },
        },
        paused: {
          tags: 'rests',
          entry: ['cancelRenewal', 'announcePause'],
          always: [
            { guard: 'unblocked', target: 'running' },
            { guard: 'suspendRequested', ...end('suspended', 'open') },
          ],
        },
      },
    },
    saving: {
      tags: 'writes',
      ...doing('save'),
      on: {
        'calls.reopened': 'dispatching',
        saved: [
          { guard: 'isCancelling', ...end('cancelled', 'closed') },
          { guard: 'hasOutput', target: 'validatingOutput' },
          { guard: 'outOfToolRetries', ...fail('tool_retries_exhausted') },
          { guard: 'outOfOutputRetries', ...fail('output_retries_exhausted') },
          { guard: 'outOfRequests', ...fail('request_limit') },
          { guard: 'outOfTokens', ...fail('token_limit') },
          { guard: 'outOfMoney', ...fail('cost_limit') },
          { guard: 'suspendRequested', ...end('suspended', 'open') },
          { target: 'requesting', actions: 'forgetFailedTries' },
        ],
      },
    },
    validatingOutput: {
      initial: 'checking',
      states: {
        checking: {
          ...doing('validateOutput'),
          on: {
            'output.valid': [
              { guard: 'hasCommands', target: 'catchingUp' },
              { guard: 'hasNews', target: '#run.saving', actions: 'acceptOutput' },
              {
                target: '#run.ending',
                actions: ['acceptFinalOutput', decide({ status: 'completed', leaves: 'open' })],
              },
            ],
            'output.invalid': '#run.saving',
          },
        },
        catchingUp: {
          description: 'A prompt that is still being checked may yet make the turn go on.',
          tags: 'writes',
          always: { guard: 'noCommands', target: 'checking' },
        },
      },
    },
    ending: {
      description: 'Every way out comes through here.',
      entry: 'abort',
      initial: 'stoppingCalls',
      on: {
        'xstate.error.actor.*': { actions: 'vacateSeat' },
        'lease.due': { guard: 'someCallUndoes', actions: ['renewLease', 'scheduleRenewal'] },
        fault: giveUpUndoing,
        'thread.lost': giveUpUndoing,
      },
      states: {
        stoppingCalls: {
          entry: ['clearQueue', 'stopCalls'],
          always: [
            { guard: 'stoppedWithNothingToSave', target: 'closing' },
            { guard: 'noLiveCalls', target: 'saving' },
          ],
        },
        undoing: {
          description: 'The calls that were stopped undo their finished steps.',
          tags: 'rests',
          entry: ['cancelRenewal', 'scheduleRenewal', 'fillWindow'],
          always: { guard: 'noLiveCalls', target: 'saving' },
          on: {
            'xstate.done.actor.*': { actions: ['forgetChild', 'fillWindow'] },
            'xstate.error.actor.*': { actions: ['vacateSeat', ...giveUpUndoing.actions] },
          },
        },
        saving: {
          tags: 'writes',
          ...doing('conclude'),
          on: {
            'calls.reopened': 'undoing',
            concluded: [
              { guard: 'lastWriteFailed', target: 'closing', actions: decide({ status: 'failed', leaves: 'open' }) },
              { target: 'closing' },
            ],
          },
        },
        closing: {
          ...doing('close'),
          after: { closeLimit: { actions: 'stopWaiting' } },
          on: {
            closed: [
              { guard: 'isCompleted', target: '#run.completed' },
              { guard: 'isSuspended', target: '#run.suspended' },
              { guard: 'isCancelled', target: '#run.cancelled' },
              { target: '#run.failed' },
            ],
          },
        },
      },
    },
    completed: { type: 'final' },
    suspended: { type: 'final' },
    failed: { type: 'final' },
    cancelled: { type: 'final' },
  },
});
