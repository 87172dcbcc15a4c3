import type { Ending, Failure, Status } from './domain.ts';
import { precompute } from './precompute.ts';
import { runSetup } from './run-setup.ts';
import { NO_CALLS } from './window.ts';

const decide = (ending: Ending) => ({ type: 'decideEnding', params: ending }) as const;
const end = (status: Status) => ({ target: '#run.ending.saving', actions: decide({ status }) }) as const;
const fail = (failure: Failure) =>
  ({ target: '#run.ending.saving', actions: decide({ status: 'failed', failure }) }) as const;
/** The way out when calls may be live. */
const stop = (status: Status) => ({ target: '#run.ending', actions: decide({ status }) }) as const;

const answer = { guard: 'notEnding', actions: ['expectAnswer', 'takeAnswer'] } as const;
const refill = { actions: ['fillWindow', 'wakeCalls'] } as const;

/** One Run: requests and steps of calls, until it has an answer or has to stop. */
export const runMachine = runSetup.createMachine({
  id: 'run',
  context: ({ input }) => ({
    settings: input,
    window: NO_CALLS,
    answersInFlight: 0,
    suspendRequested: false,
    ending: undefined,
  }),
  initial: 'preparing',
  on: {
    cancel: { guard: 'notEnding', ...stop('cancelled') },
    fault: { guard: 'notEnding', ...stop('failed') },
    suspend: { actions: 'requestSuspend' },
    steer: { guard: 'notEnding', actions: 'takePrompt' },
    approve: answer,
    deny: answer,
    resolve: answer,
    reject: answer,
    'answer.handled': { actions: 'answerHandled' },
    'lease.taken': { actions: ['cancelRenewal', 'scheduleRenewal'] },
    'lease.due': { guard: 'notEnding', actions: ['renewLease', 'scheduleRenewal'] },
  },
  states: {
    preparing: {
      entry: 'prepare',
      on: {
        prepared: [
          { guard: 'hasCalls', target: 'dispatching' },
          { guard: 'hasOutput', target: 'validatingOutput' },
          { guard: 'mayRequest', target: 'requesting' },
          { target: 'saving' },
        ],
      },
    },
    requesting: {
      description: 'Stream deltas bypass the mailbox. Calls start only once the whole reply has finished cleanly.',
      entry: 'request',
      initial: 'sending',
      states: {
        sending: { on: { slow: { target: 'listening', actions: 'forgetCalls' } } },
        listening: {
          after: { silence: { actions: 'checkSilence' } },
          on: { 'request.alive': { target: 'listening', reenter: true } },
        },
      },
      on: {
        replied: [
          { guard: 'wasFiltered', ...fail('content_filter') },
          { guard: 'callsOverLimit', ...fail('tool_call_limit') },
          { guard: 'callsOverTokenLimit', ...fail('token_limit') },
          {
            guard: 'callsAfterSuspend',
            target: 'ending.saving',
            actions: ['countCalls', decide({ status: 'suspended' })],
          },
          { guard: 'hasCalls', target: 'dispatching', actions: 'countCalls' },
          { guard: 'textWasCutOff', ...fail('output_cut_off') },
          { guard: 'turnWasPaused', target: 'saving' },
          { target: 'validatingOutput' },
        ],
        'request.failed': [{ guard: 'mayRecover', target: 'recovering' }, end('failed')],
      },
    },
    recovering: {
      description: 'Only the request is repeated, with tools and instructions computed afresh.',
      entry: 'announceRetry',
      initial: 'backingOff',
      states: {
        backingOff: { after: { backoff: 'rebinding' } },
        rebinding: { entry: 'rebind', on: { rebound: '#run.requesting' } },
      },
    },
    dispatching: {
      description: 'One child actor for each call, spawned as slots free up.',
      entry: 'fillWindow',
      initial: 'running',
      on: {
        'xstate.done.actor.*': [{ guard: 'wasLastCall', target: 'saving', actions: 'vacateSeat' }, refill],
        'xstate.error.actor.*': { target: 'ending', actions: ['vacateSeat', decide({ status: 'failed' })] },
        'call.waiting': refill,
        'call.answered': refill,
        cancelCall: [
          { guard: 'callIsLive', actions: 'cancelCall' },
          { guard: 'callIsQueued', actions: ['dropCall', 'unqueueCall', 'fillWindow', 'wakeCalls'] },
          { actions: 'cancelInside' },
        ],
        'prompt.taken': { guard: 'someCallWaits', actions: ['dropQueuedCalls', 'clearQueue', 'cancelWaitingCalls'] },
      },
      states: {
        running: {
          always: [
            { guard: 'mustSuspend', ...stop('suspended') },
            { guard: 'blockedWithLease', target: 'releasing' },
            { guard: 'blocked', target: 'paused' },
          ],
        },
        releasing: {
          description: 'A paused Run holds no lease, so its Thread can be answered from anywhere.',
          entry: 'release',
          always: { guard: 'unblocked', target: 'running' },
          on: { released: 'paused' },
        },
        paused: {
          entry: ['cancelRenewal', 'announcePause'],
          always: [
            { guard: 'unblocked', target: 'running' },
            { guard: 'suspendRequested', ...stop('suspended') },
          ],
        },
      },
    },
    saving: {
      entry: 'save',
      on: {
        saved: [
          { guard: 'outOfToolRetries', ...fail('tool_retries_exhausted') },
          { guard: 'outOfOutputRetries', ...fail('output_retries_exhausted') },
          { guard: 'outOfRequests', ...fail('request_limit') },
          { guard: 'outOfTokens', ...fail('token_limit') },
          { guard: 'suspendRequested', ...end('suspended') },
          { target: 'requesting' },
        ],
      },
    },
    validatingOutput: {
      entry: 'validateOutput',
      on: {
        'output.valid': [{ guard: 'wasSteered', target: 'saving' }, end('completed')],
        'output.invalid': 'saving',
      },
    },
    ending: {
      description: 'Every way out comes through here.',
      entry: 'abort',
      initial: 'stoppingCalls',
      on: {
        concluded: [
          { guard: 'isCompleted', target: 'completed' },
          { guard: 'isSuspended', target: 'suspended' },
          { guard: 'isCancelled', target: 'cancelled' },
          { target: 'failed' },
        ],
      },
      states: {
        stoppingCalls: {
          entry: 'stopCalls',
          always: { guard: 'noLiveCalls', target: 'saving' },
          on: {
            'xstate.done.actor.*': { actions: 'vacateSeat' },
            'xstate.error.actor.*': { actions: 'vacateSeat' },
          },
        },
        saving: {
          entry: ['forgetCalls', 'conclude'],
          on: {
            concluded: [
              { guard: 'lastWriteFailed', target: 'closing', actions: decide({ status: 'failed' }) },
              { guard: 'mustClose', target: 'closing' },
            ],
          },
        },
        closing: {
          entry: 'close',
          initial: 'calling',
          states: {
            calling: { on: { slow: 'timed' } },
            timed: { after: { closeLimit: { actions: 'stopWaiting' } } },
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

precompute(runMachine.root);
