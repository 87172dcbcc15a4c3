// What must hold of the call machine on every path. The laws speak of events and effects, not of its transitions.
import {
  backoffAfter,
  type Event,
  errorOf,
  fired,
  iff,
  implies,
  is,
  named,
  only,
  SOME_NUMBER,
  START,
  type Step,
  type Subject,
} from './paths.ts';

export const plain = {
  exclusive: false,
  onClient: false,
  isSubagent: false,
  hasSteps: false,
  isStep: false,
  needsCredentials: false,
  acts: true,
  maxTries: 1,
  reconciles: false,
  maxReconciledTries: 3,
  timeoutMs: SOME_NUMBER,
};
const subagent = { isSubagent: true, timeoutMs: Infinity };
const KINDS = [
  [{}, false],
  [{ needsCredentials: true }, false],
  [{ maxTries: 3 }, true],
  [{ maxTries: 2 }, false],
  [{ acts: false, maxTries: 2 }, true],
  [{ onClient: true }, false],
  [{ onClient: true }, true],
  [{ onClient: true, acts: false }, true],
  [subagent, false],
  [subagent, true],
] as const;

/** What an earlier Run may have left. A deploy can turn a sub-agent into a plain tool while it waits. */
const savedFor = ({ onClient, acts }) => [
  {},
  { lostTries: 1 },
  { waitedFor: 'approval' },
  { waitedFor: 'approval', lostTries: 1 },
  onClient ? { waitedFor: 'client', lostTries: Number(acts) } : { waitedFor: 'subagent' },
];

const FRESH_OR_LOST = [{}, { lostTries: 1 }];
const DURABLE_KINDS = [
  [{ reconciles: true, maxReconciledTries: 2 }, true, FRESH_OR_LOST],
  [{ reconciles: true, maxTries: 2 }, false, [{}, { lostTries: 2 }]],
  [{ reconciles: true, maxReconciledTries: 0 }, false, [{ lostTries: 1 }]],
  [
    { hasSteps: true },
    true,
    [{}, { waitedFor: 'step' }, { isUnwinding: true }, { isUnwinding: true, waitedFor: 'step' }],
  ],
  [{ isStep: true }, false, [...FRESH_OR_LOST, ...['approval', 'event', 'timer'].map((waitedFor) => ({ waitedFor }))]],
  [{ isStep: true, acts: false, maxTries: 2 }, false, FRESH_OR_LOST],
  [{ isStep: true, reconciles: true, maxReconciledTries: 2 }, true, FRESH_OR_LOST],
] as const;

const unanswered = (expiresInMs: number) => ({ type: 'unanswered', expiresInMs });
const either = (type: string, field: string) => [false, true].map((value) => ({ type, [field]: value }));
const checked = (decision: string, approval: string, isClaiming = false) => ({
  type: 'checked',
  decision,
  approval,
  isClaiming,
});

const traitsOf = ({ input }: Step) => input.call.traits;
const outcomeOf = ({ effects }: Step) => effects.find((effect) => effect.startsWith('end '))?.slice(4);
/** What the call was doing when the event came. */
const lastWork = ({ earlier }: Step) => earlier.findLast((effect) => !effect.startsWith('parent')) ?? '';

/** Tries that gave no answer. A sub-agent that has paused has lost nothing, since its transcript says what it did. */
function lostTries({ input, earlier }: Step, since = earlier.lastIndexOf('wait subagent')): number {
  const followsLoss = (effect: string, index: number) =>
    effect === 'awaitStop' ? index > 0 : effect.startsWith('announceRetry') && earlier[index - 1] !== 'reconcile';
  const losses = earlier.filter((effect, index) => index > since && followsLoss(effect, index)).length;
  return losses + (since < 0 ? input.call.lostTries : 0);
}

/** The lost tries that `reconcile` has not shown to have done nothing. */
const doubtfulTries = (step: Step) =>
  lostTries(
    step,
    step.earlier.findLastIndex(
      (effect, index) => effect === 'wait subagent' || (effect === 'reconcile' && index < step.earlier.length - 1),
    ),
  );

const mayHaveActed = (step: Step) => traitsOf(step).acts && doubtfulTries(step) > 0;
const isFresh = (step: Step) => is(step, START) && !step.input.call.waitedFor && !step.input.call.isUnwinding;
const hasTryLeft = (step: Step) => traitsOf(step).isSubagent || lostTries(step) < traitsOf(step).maxTries;
const isCheckedAgain = (step: Step) => fired(step, 'backoff') && doubtfulTries(step) === 0 && !traitsOf(step).isStep;
const isApprovedStep = (step: Step) => is(step, 'approved') && traitsOf(step).isStep;
const unlessActed = (step: Step, outcome: string) => only(step, `end ${mayHaveActed(step) ? 'unknown' : outcome}`);
const lostTry = (step: Step) => fired(step, 'timeout') || (is(step, 'threw') && !step.event.deliberate);
const isRefused = ({ event }: Step) => event.decision === 'deny' || event.approval === 'expired';

function letThrough(step: Step): boolean {
  const { decision, approval } = step.event;
  if (!is(step, 'checked') || isRefused(step) || approval === 'stale') return false;
  const answeredInside = step.history.findLast(({ type }) => type === 'subagent.answered')?.byPerson;
  return decision === 'allow' || approval === 'valid' || (traitsOf(step).isSubagent && answeredInside);
}

/** How many writes in a row have outlasted the lease, up to and including this step. */
function slowWrites({ history, event }: Step): number {
  const events = [...history, event];
  return events.length - 1 - events.findLastIndex(({ hasLease }) => hasLease !== false);
}

/** The call's reply was still streaming when the event came. */
const wasEarly = ({ input, history }: Step) => input.isEarly && !history.some(({ type }) => type === 'confirm');
/** Whatever would make a call wait, try again or end of its own accord. */
const needsReply = ({ type, decision }: Event) =>
  ![START, 'valid', 'confirm', 'cancel', 'park'].includes(type) && decision !== 'allow';
const isKeptBack = (step: Step) => wasEarly(step) && needsReply(step.event);

const earlyLaws: Subject['laws'] = {
  'an early call is validated, checked and run, but neither waits, tries again nor ends until its reply is whole': (
    step,
  ) => implies(isKeptBack(step), only(step) && step.after.status === 'active'),
  'a call that is confirmed is early no longer, and work that is under way goes on undisturbed': (step) =>
    implies(is(step, 'confirm'), !step.after.context.isEarly && iff(step.history.some(needsReply), !only(step))),
};

/** An early call keeps every other law, as if the first thing that it kept back had come with its confirmation. */
function withEarlyCalls(laws: Subject['laws']): Subject['laws'] {
  const asIfNow = (step: Step) =>
    is(step, 'confirm') ? { ...step, event: step.history.find(needsReply) ?? step.event } : step;
  const delayed = Object.entries(laws).map(([name, holds]) => [
    name,
    (step) => isKeptBack(step) || holds(asIfNow(step)),
  ]);
  return { ...earlyLaws, ...Object.fromEntries(delayed) };
}

const EARLY_READS = [1, 2].map((maxTries) => ({
  call: { id: 'call', traits: { ...plain, acts: false, maxTries }, lostTries: 0, jitter: 0.5 },
  durable: maxTries === 2,
  baseDelayMs: SOME_NUMBER,
  isEarly: true,
}));

const reconciling: Subject['laws'] = {
  '`reconcile` is asked only once the lost try has stopped, which is waited for for a second': (step) =>
    iff(is(step, 'stopped'), step.did('reconcile')) &&
    implies(step.did('awaitStop'), traitsOf(step).reconciles && step.timers.grace === 1000) &&
    implies(step.did('reconcile'), step.timers.reconcileLimit === 60_000 && !('grace' in step.timers)),
  'a call is unknown if its try does not stop, or if `reconcile` cannot tell or takes too long': (step) =>
    implies(
      is(step, 'cannot.tell') || fired(step, 'grace') || fired(step, 'reconcileLimit'),
      only(step, 'end unknown'),
    ),
  'a call that did not happen is tried again while it has tries, and else has failed for certain': (step) => {
    if (!is(step, 'did.not.happen')) return true;
    const delay = backoffAfter(lostTries(step), step.input.baseDelayMs, step.input.call.jitter);
    return lostTries(step) < traitsOf(step).maxReconciledTries
      ? only(step, `announceRetry ${delay}`) && step.timers.backoff === delay
      : only(step, 'end failed');
  },
  'a call that did not happen is validated and checked again before its next try': (step) =>
    implies(isCheckedAgain(step), only(step, 'validate')),
};

const bodies: Subject['laws'] = {
  'a step is never validated or checked, since its call has been': (step) =>
    implies(traitsOf(step).isStep, !step.did('validate') && !step.did('check')),
  'a body that only waits is waited for, and one with an unknown step is unknown': (step) =>
    implies(is(step, 'body.blocked'), only(step, 'wait step')) &&
    implies(is(step, 'body.uncertain'), only(step, 'end unknown')),
  'a step whose time is up is woken, and its body runs on': (step) =>
    iff(is(step, 'call.ready'), step.did('wakeStep')) &&
    implies(is(step, 'call.ready'), only(step, `wakeStep ${step.event.id}`) && step.underWay.join() === 'execute'),
  'a body that has not come to its saved steps gets a second, and is then judged': (step) =>
    implies(is(step, 'body.astray'), only(step) && step.timers['body.overdue'] === 1000) &&
    iff(is(step, 'body.overdue'), step.did('judgeFit')),
  'a call that is left to be undone does nothing else, whatever it waited for, and ends as its undoing says': (step) =>
    iff(is(step, START) && step.input.call.isUnwinding, step.did('undo')) &&
    implies(step.did('undo'), only(step, 'undo')) &&
    implies(is(step, 'undone'), only(step, `end ${step.event.outcome}`)),
};

const inputsOf = (kind: object, durable: boolean, saved: readonly object[], index: number) =>
  saved.map((each) => ({
    call: { id: 'call', traits: { ...plain, ...kind }, lostTries: 0, isUnwinding: false, jitter: index / 10, ...each },
    durable,
    baseDelayMs: SOME_NUMBER,
  }));

export const callSubject: Subject = {
  inputs: [
    ...KINDS.flatMap(([kind, durable], index) => inputsOf(kind, durable, savedFor({ ...plain, ...kind }), index)),
    ...DURABLE_KINDS.flatMap(([kind, durable, saved], index) => inputsOf(kind, durable, saved, index)),
    ...EARLY_READS,
  ],
  reports: {
    validate: [{ type: 'valid' }, { type: 'invalid' }],
    check: [
      ...['allow', 'ask', 'deny'].flatMap((decision) =>
        ['none', 'valid', 'stale', 'expired'].map((approval) => checked(decision, approval)),
      ),
      checked('allow', 'none', true),
    ],
    'wait approval': [unanswered(Infinity), unanswered(SOME_NUMBER), { type: 'approved' }, { type: 'denied' }],
    'wait client': [unanswered(Infinity), ...either('resolved', 'oversized'), { type: 'rejected' }],
    'wait subagent': [unanswered(Infinity), unanswered(SOME_NUMBER), ...either('subagent.answered', 'byPerson')],
    'wait step': [unanswered(Infinity), unanswered(SOME_NUMBER), { type: 'step.answered' }],
    'wait event': [
      unanswered(Infinity),
      unanswered(SOME_NUMBER),
      ...either('resolved', 'oversized'),
      { type: 'rejected' },
    ],
    'wait timer': [unanswered(SOME_NUMBER), { type: 'resolved', oversized: false }, { type: 'rejected' }],
    // The slow write is first, so that the shortest paths have slow writes before good ones as well as after them.
    start: [...either('started', 'hasLease'), { type: 'start.failed' }, { type: 'expired' }],
    execute: [
      ...either('returned', 'oversized'),
      ...either('threw', 'deliberate'),
      { type: 'subagent.paused' },
      ...['provider_error', 'store_failed', 'request_limit'].map((code) => ({
        type: 'subagent.failed',
        error: errorOf(code),
      })),
      ...named('body.blocked', 'body.uncertain', 'body.astray'),
    ],
    undo: [
      ...['unknown', 'denied', 'cancelled', 'failed'].map((outcome) => ({ type: 'undone', outcome })),
      { type: 'body.astray' },
    ],
    awaitStop: named('stopped'),
    reconcile: [...either('happened', 'oversized'), ...named('did.not.happen', 'cannot.tell')],
    fitResult: [{ type: 'bounded' }, { type: 'unusable' }],
  },
  outside: ({ value, context }) => [
    ...named('cancel', 'park'),
    ...(Object.values(value).includes('sleeping') ? named('wake') : []),
    ...(context.isEarly ? named('confirm') : []),
    ...(['executing', 'undoing'].includes(value) ? named('body.overdue') : []),
    ...(value === 'executing' && context.call.traits.hasSteps ? [{ type: 'call.ready', id: 'step' }] : []),
  ],
  mayCome({ type, approval, hasLease, isClaiming }, { context: { call, failedTries, durable, isEarly, deferred } }) {
    // Nobody can have answered an early call, and it waits for no claim.
    if (isEarly && type === 'checked' && (approval !== 'none' || isClaiming)) return false;
    // An effect reports once and a timer fires once, but either may follow the other.
    const isTimer = (name: string) => name.startsWith('xstate.after.');
    if (deferred && !['cancel', 'park', 'confirm'].includes(type) && isTimer(type) === isTimer(deferred.type))
      return false;
    // An approval runs out only until the first try starts.
    if (type === 'expired' || approval === 'expired') return failedTries === 0;
    if (hasLease === false) return durable;
    if (type.startsWith('body.')) return call.traits.hasSteps;
    return call.traits.isSubagent || !['subagent.paused', 'subagent.failed'].includes(type);
  },
  key: ({ context }) => [
    context.failedTries,
    context.clearedTries,
    context.slowWrites,
    context.answeredInside,
    context.isEarly,
    context.deferred,
  ],
  alone: (machine, log) =>
    machine.provide({
      actions: {
        freeSlot: () => log('parent call.waiting'),
        askToBeWoken: () => log('parent call.ready'),
        stallRun: () => log('parent call.stalled'),
      },
    }),
  laws: withEarlyCalls({
    ...reconciling,
    ...bodies,
    'a restored call waits for what it waited for': (step) => {
      const { waitedFor, isUnwinding } = step.input.call;
      return implies(is(step, START) && waitedFor && !isUnwinding, only(step, `wait ${waitedFor}`));
    },
    'any other call begins if it has a try left or is a sub-agent, and is reconciled or unknown otherwise': (step) => {
      const { isStep, reconciles } = traitsOf(step);
      const [begin, giveUp] = [isStep ? 'start' : 'validate', reconciles ? 'awaitStop' : 'end unknown'];
      return implies(isFresh(step), only(step, hasTryLeft(step) ? begin : giveUp));
    },
    'valid arguments are checked, and nothing else is': (step) => iff(is(step, 'valid'), step.did('check')),
    'an answer leads back through validation and the checks': (step) =>
      implies(
        is(step, 'approved', 'subagent.answered', 'step.answered') && !isApprovedStep(step),
        only(step, 'validate'),
      ),
    'a call asks unless it is allowed or a person has approved it, and asks again if it is not what they saw': (step) =>
      implies(is(step, 'checked'), iff(!isRefused(step) && !letThrough(step), only(step, 'wait approval'))),
    'a denial ends the call, approved or not': (step) =>
      implies(step.event.decision === 'deny' || is(step, 'denied'), unlessActed(step, 'denied')),
    'an approval that runs out at any time before the call starts is a denial': (step) =>
      implies(step.event.approval === 'expired' || is(step, 'expired'), only(step, 'end denied')),
    'a call that cannot start fails': (step) =>
      implies(is(step, 'invalid', 'start.failed'), unlessActed(step, 'failed')),

    'every try first waits for its credentials, a claim and its saved intent, and for nothing that it does not need': (
      step,
    ) => {
      const { acts, onClient, needsCredentials, isStep } = traitsOf(step);
      const isDue =
        letThrough(step) ||
        (fired(step, 'backoff') && !isCheckedAgain(step)) ||
        (isStep && isFresh(step) && hasTryLeft(step));
      const isQuestion = onClient && !acts;
      const mustWait =
        needsCredentials || isStep || step.event.isClaiming || (step.input.durable && !isQuestion && !wasEarly(step));
      const goesAhead = (isDue && !mustWait) || step.event.hasLease;
      return (
        iff(step.did('start'), isDue && mustWait) &&
        iff(step.did('execute'), goesAhead && !onClient) &&
        implies(!is(step, START, 'wake'), iff(step.did('wait client'), goesAhead && onClient))
      );
    },
    'a write that outlasts the lease starts nothing: it is made again, and the third in a row fails the Run': (step) =>
      implies(step.event.hasLease === false, only(step, slowWrites(step) < 3 ? 'saveAgain' : 'reportSlowStore')),
    'a call that waits for the store says so in its tags': ({ after, underWay }) =>
      iff(underWay.includes('start'), after.hasTag('writes')),
    'a try has its timeout for as long as it runs': (step) =>
      implies(step.did('execute'), step.timers.timeout === traitsOf(step).timeoutMs) &&
      implies('timeout' in step.timers, step.underWay.includes('execute')),
    'a try that times out is aborted': (step) => iff(fired(step, 'timeout'), step.did('abort timeout')),
    'a lost try is repeated while tries remain, after a doubling and jittered wait, and nothing else is repeated': (
      step,
    ) => {
      if (is(step, 'did.not.happen')) return true;
      const repeats = lostTry(step) && lostTries(step) + 1 < traitsOf(step).maxTries;
      const delay = backoffAfter(lostTries(step) + 1, step.input.baseDelayMs, step.input.call.jitter);
      return (
        iff(repeats, step.did('announceRetry')) &&
        implies(repeats, step.timers.backoff === delay && step.did(`announceRetry ${delay}`))
      );
    },
    'a last try that may have acted or still runs is reconciled or unknown, and a body or any other try has failed': (
      step,
    ) => {
      if (step.did('announceRetry') || !(lostTry(step) || is(step, 'threw'))) return true;
      const { acts, hasSteps, reconciles } = traitsOf(step);
      const isUncertain = !hasSteps && (fired(step, 'timeout') || (lostTry(step) && acts) || mayHaveActed(step));
      if (isUncertain && reconciles) return step.did('awaitStop');
      return outcomeOf(step) === (isUncertain ? 'unknown' : 'failed');
    },
    'a value ends the call ok, once it is within its limit, and nothing else does': (step) =>
      is(step, 'returned', 'resolved', 'happened', 'bounded') || isApprovedStep(step)
        ? only(step, step.event.oversized ? 'fitResult false' : 'end ok')
        : outcomeOf(step) !== 'ok',
    'a result that cannot be used fails the call, but leaves a step that acted to be settled': (step) => {
      const isUnsettled = is(step, 'unusable') && traitsOf(step).isStep && traitsOf(step).acts;
      return implies(is(step, 'rejected', 'unusable'), only(step, isUnsettled ? 'end unknown' : 'end failed'));
    },

    'a paused sub-agent is waited for': (step) => implies(is(step, 'subagent.paused'), only(step, 'wait subagent')),
    'a sub-agent that the provider or the store stopped stays open and stalls its Run, and any other fails its call': (
      step,
    ) => {
      if (!is(step, 'subagent.failed')) return !step.did('parent call.stalled');
      return step.event.error.code === 'request_limit'
        ? only(step, 'end failed')
        : only(step, 'parent call.stalled', 'park');
    },
    'a call frees its slot when it finds no answer, whatever it waits for, and sleeps until its deadline': (step) =>
      iff(is(step, 'unanswered'), step.did('parent call.waiting')) &&
      implies(is(step, 'unanswered'), step.timers.expiry === step.event.expiresInMs && step.after.hasTag('rests')),
    'a call whose time is up needs a slot like any other': (step) =>
      implies(fired(step, 'expiry'), only(step, 'parent call.ready')),
    'a waiting call looks for its answer when it is woken': (step) =>
      implies(is(step, 'wake'), only(step, lastWork(step)) && !('expiry' in step.timers)),

    'a cancel ends the call at once: unknown if a try may have acted, and never losing a result or an undo': (step) => {
      if (!is(step, 'cancel') || lastWork(step) === 'wait client') return true;
      if (lastWork(step).startsWith('fitResult')) return only(step, 'fitResult true');
      if (lastWork(step) === 'undo') return only(step) && step.underWay.join() === 'undo';
      // A body's steps account for what it did.
      if (lastWork(step) === 'execute')
        return only(step, 'abort cancelled', traitsOf(step).hasSteps ? 'end cancelled' : 'end unknown');
      return lastWork(step).startsWith('announceRetry') && doubtfulTries(step) > 0
        ? only(step, 'end unknown')
        : unlessActed(step, 'cancelled');
    },
    'a client call that is closed with no answer is unknown if it acts, and cancelled if it only asks': (step) =>
      implies(
        is(step, 'cancel') && lastWork(step) === 'wait client',
        only(step, traitsOf(step).acts ? 'end unknown' : 'end cancelled'),
      ),
    'parking stops a call wherever it is, aborts a try that runs, and records no outcome': (step) =>
      implies(
        is(step, 'park'),
        ['execute', 'undo'].includes(lastWork(step)) ? only(step, 'abort parked', 'park') : only(step, 'park'),
      ),
    'a call is over exactly when it has one outcome or is parked, and then has no timer': (step) => {
      const isOver = step.after.status === 'done';
      const endings = step.effects.filter((effect) => effect === 'park' || effect.startsWith('end '));
      return endings.length === Number(isOver) && implies(isOver, Object.keys(step.timers).length === 0);
    },
    'a call never hangs: it has work under way or a timer, or has told its Run that it waits': (step) =>
      step.after.status === 'done' ||
      step.underWay.length > 0 ||
      'backoff' in step.timers ||
      [...step.earlier, ...step.effects].at(-1)?.startsWith('parent') === true,
  }),
};
