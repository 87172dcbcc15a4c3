// What must hold of the call machine on every path. The laws speak of events and effects, not of its transitions.
import { fired, iff, implies, SOME_NUMBER, type Step, type Subject } from './paths.ts';

const plain = {
  exclusive: false,
  onClient: false,
  needsCredentials: false,
  acts: true,
  throwIsUncertain: false,
  maxTries: 1,
  timeoutMs: SOME_NUMBER,
};
const TRAITS = [
  plain,
  { ...plain, throwIsUncertain: true, needsCredentials: true },
  { ...plain, throwIsUncertain: true, maxTries: 3 },
  { ...plain, acts: false, maxTries: 2 },
  { ...plain, timeoutMs: Infinity },
  { ...plain, onClient: true },
];
const SAVED = [{}, { lostTries: 1 }, { waitedFor: 'approval' }, { waitedFor: 'client' }, { waitedFor: 'subagent' }];

const unanswered = (expiresInMs: number) => ({ type: 'unanswered', expiresInMs });
const valued = (type: string) => [true, false].map((oversized) => ({ type, oversized }));
const waits = [{ type: 'wake' }, { type: 'park' }, unanswered(Infinity)];

const traitsOf = ({ before }: Step) => before.context.ticket.traits;
const outcomeOf = ({ effects }: Step) => effects.find((effect) => effect.startsWith('end '))?.slice(4);
const mayHaveActed = (step: Step) => traitsOf(step).acts && step.before.context.failedTries > 0;
const is = ({ event }: Step, ...types: string[]) => types.includes(event.type);
const lastWork = ({ earlier }: Step) => earlier.findLast((effect) => !effect.startsWith('parent'))?.split(' ')[0];
const decided = ({ event }: Step, decision: string) => event.type === 'checked' && event.decision === decision;
const letThrough = (step: Step) => decided(step, 'allow') || (decided(step, 'ask') && step.event.approved);
const lostTry = (step: Step) => fired(step, 'timeout') || (is(step, 'threw') && !step.event.deliberate);
const unlessActed = (step: Step, outcome: string) => outcomeOf(step) === (mayHaveActed(step) ? 'unknown' : outcome);

export const callSubject: Subject = {
  inputs: TRAITS.flatMap((traits, index) =>
    SAVED.map((saved) => ({
      ticket: { id: 'call', traits, lostTries: 0, ...saved },
      durable: index === 2,
      baseDelayMs: SOME_NUMBER,
    })),
  ),
  reports: {
    validate: [{ type: 'valid' }, { type: 'invalid' }, { type: 'restored' }],
    check: ['allow', 'ask', 'deny'].flatMap((decision) =>
      [true, false].map((approved) => ({ type: 'checked', decision, approved })),
    ),
    awaitApproval: [...waits, unanswered(SOME_NUMBER), { type: 'approved' }, { type: 'denied' }],
    awaitClient: [...waits, ...valued('resolved'), { type: 'rejected' }],
    awaitSubagent: [...waits, unanswered(SOME_NUMBER), { type: 'subagent.answered' }],
    start: [{ type: 'started' }, { type: 'start.failed' }],
    execute: [
      { type: 'slow' },
      ...valued('returned'),
      { type: 'threw', deliberate: true },
      { type: 'threw', deliberate: false },
      { type: 'subagent.paused' },
    ],
    bound: [{ type: 'bounded' }, { type: 'unusable' }],
  },
  outside: () => [{ type: 'cancel' }],
  key: ({ context }) => context.failedTries,
  alone: (machine, log) =>
    machine.provide({
      actions: { freeSlot: () => log('parent call.waiting'), askToBeWoken: () => log('parent call.answered') },
    }),
  laws: {
    'a restored call waits for what it waited for': (step) => {
      const { waitedFor } = step.before.context.ticket;
      return implies(is(step, 'restored') && waitedFor, step.effects.join().toLowerCase() === `await${waitedFor}`);
    },
    'a restored call is checked again if it has a try left, and is unknown otherwise': (step) =>
      implies(
        is(step, 'restored') && !step.before.context.ticket.waitedFor,
        step.before.context.failedTries < traitsOf(step).maxTries
          ? step.did('validate')
          : outcomeOf(step) === 'unknown',
      ),
    'valid arguments are checked, and nothing else is': (step) => iff(is(step, 'valid'), step.did('check')),
    'an answer leads back through validation and the checks': (step) =>
      implies(is(step, 'approved', 'subagent.answered'), step.effects.join() === 'validate'),
    'a call that asks waits until it is approved': (step) =>
      implies(decided(step, 'ask') && !step.event.approved, step.effects.join() === 'awaitApproval'),
    'a denial ends the call, approved or not': (step) =>
      implies(decided(step, 'deny') || is(step, 'denied'), unlessActed(step, 'denied')),
    'a call that cannot start fails': (step) =>
      implies(is(step, 'invalid', 'start.failed'), unlessActed(step, 'failed')),
    'a client call is never executed here': (step) =>
      implies(letThrough(step) && traitsOf(step).onClient, step.effects.join() === 'awaitClient'),
    'with a store or credentials every try is started first, and otherwise it is not': (step) => {
      const due = (letThrough(step) && !traitsOf(step).onClient) || fired(step, 'backoff');
      const needsStart = step.before.context.durable || traitsOf(step).needsCredentials;
      return (
        iff(step.did('start'), due && needsStart) &&
        iff(step.did('execute'), is(step, 'started') || (due && !needsStart))
      );
    },
    'a slow try gets its timeout, if it has one': (step) =>
      implies(
        is(step, 'slow'),
        (step.timers.timeout ?? Infinity) === traitsOf(step).timeoutMs && step.timers.timeout !== Infinity,
      ),
    'a try that times out is aborted': (step) => iff(fired(step, 'timeout'), step.did('abort timeout')),
    'a lost try is repeated while tries remain, after a doubling wait, and nothing else is repeated': (step) => {
      const { failedTries, baseDelayMs } = step.before.context;
      const repeats = lostTry(step) && failedTries + 1 < traitsOf(step).maxTries;
      return (
        iff(repeats, step.did('announceRetry')) &&
        implies(repeats, step.timers.backoff === Math.min(baseDelayMs * 2 ** failedTries, 60_000))
      );
    },
    'a last try that gave no answer is unknown, and one that certainly did nothing failed': (step) => {
      if (step.did('announceRetry') || !(lostTry(step) || is(step, 'threw'))) return true;
      const isUncertain = fired(step, 'timeout') || (lostTry(step) && traitsOf(step).throwIsUncertain);
      return isUncertain ? outcomeOf(step) === 'unknown' : unlessActed(step, 'failed');
    },
    'a value ends the call ok, once it is within its limit': (step) =>
      implies(
        is(step, 'returned', 'resolved', 'bounded'),
        step.effects.join() === (step.event.oversized ? 'bound false' : 'end ok'),
      ),
    'a result that cannot be used fails the call': (step) =>
      implies(is(step, 'rejected', 'unusable'), outcomeOf(step) === 'failed'),
    'a paused sub-agent is waited for': (step) => implies(is(step, 'subagent.paused'), step.did('awaitSubagent')),
    'a waiting call frees its slot, and has a timer only if it expires': (step) =>
      implies(
        is(step, 'unanswered') && !step.earlier.at(-1)?.startsWith('parent'),
        step.did('parent call.waiting') &&
          (step.timers.expiry ?? Infinity) === step.event.expiresInMs &&
          step.timers.expiry !== Infinity,
      ),
    'a call whose time is up needs a slot like any other': (step) =>
      implies(fired(step, 'expiry'), step.effects.join() === 'parent call.answered'),
    'a waiting call looks for its answer when it is woken': (step) =>
      implies(is(step, 'wake'), step.effects.join() === lastWork(step)),
    'a cancel ends the call at once: unknown if a try had started, and never losing a result': (step) => {
      if (!is(step, 'cancel')) return true;
      if (lastWork(step) === 'bound') return step.effects.join() === 'bound true';
      if (lastWork(step) === 'execute') return step.effects.join() === 'abort cancelled,end unknown';
      return lastWork(step) === 'announceRetry' ? outcomeOf(step) === 'unknown' : unlessActed(step, 'cancelled');
    },
    'a call is over exactly when it has one outcome or is parked, and then has no timer': (step) =>
      iff(step.after.status === 'done', outcomeOf(step) || is(step, 'park')) &&
      implies(is(step, 'park'), step.effects.length === 0) &&
      implies(step.after.status === 'done', Object.keys(step.timers).length === 0),
  },
};
