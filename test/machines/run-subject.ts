// What can happen to the Run machine. Its children only listen here; explore tests the two machines together.
import { createMachine } from 'xstate';
import { plain } from './call-laws.ts';
import { type Event, errorOf, named, SOME_NUMBER, type Subject } from './paths.ts';
import { COMMANDS, queueOf, runLaws, seatsOf } from './run-laws.ts';

const call = (id: string, traits = {}) => ({ id, traits: { ...plain, ...traits }, lostTries: 0, jitter: 0 });
const READS = [call('a', { acts: false })];
const TWO = [call('a', { acts: false }), call('b', { isSubagent: true })];
const EARLY = ['a', 'c', 'd'].map((id) => call(id, { acts: false }));
const WITH_EXCLUSIVE = [call('a', { isSubagent: true }), call('x', { exclusive: true }), call('b')];

const UNDOS = ['r', 's'].map((id) => ({ ...call(id, { hasSteps: true }), isUnwinding: true }));
const WITH_BODY = [call('a', { hasSteps: true }), call('b')];
const REOPENED = { type: 'calls.reopened', calls: UNDOS };

const plenty = { requests: SOME_NUMBER, toolCalls: SOME_NUMBER, tokens: SOME_NUMBER, cost: SOME_NUMBER };
const left = (change = {}) => ({ ...plenty, toolCorrections: 0, outputCorrections: 0, ...change });
const resumed = (fields = {}, change = {}) => ({
  type: 'resumed',
  calls: [],
  hasOutput: false,
  wasCutShort: false,
  isCancelling: false,
  left: left(change),
  ...fields,
});
const replied = (finish: string, calls: object[] = [], change = {}) => ({
  type: 'replied',
  finish,
  hasOutputCall: false,
  calls,
  left: left(change),
});
const failed = (change = {}) => ({
  type: 'request.failed',
  error: errorOf('provider_error'),
  kind: 'transient',
  mayHaveActed: false,
  retryAfterMs: 0,
  jitter: 0.5,
  ...change,
});
const saved = (change = {}, hasOutput = false) => ({
  type: 'saved',
  hasOutput,
  isCancelling: false,
  left: left(change),
});

const isBeforeCalls = (snapshot) => ['preparing', 'catchingUp', 'resuming'].some((state) => snapshot.matches(state));

function fromChildren(snapshot): Event[] {
  return seatsOf(snapshot).flatMap(({ number, status, call: { id, traits } }) => {
    const actorId = String(number);
    const moves = { active: ['call.waiting'], waiting: ['call.ready'], ready: [] }[status];
    const stall = { type: 'call.stalled', error: errorOf(snapshot.context.stall ? 'lease_lost' : 'provider_error') };
    return [
      { type: `xstate.done.actor.${actorId}`, actorId },
      { type: `xstate.error.actor.${actorId}`, actorId, error: errorOf('internal') },
      ...moves.map((type) => ({ type, id })),
      ...(traits.isSubagent && status === 'active' ? [stall] : []),
    ];
  });
}

function outside(snapshot): Event[] {
  const { commands, settings } = snapshot.context;
  const isPreparing = snapshot.matches('preparing');
  const codes = ['store_failed', 'callback_failed', ...(isPreparing ? ['invalid_input', 'conflict'] : [])];
  const hasCalls = snapshot.matches('dispatching') || isBeforeCalls(snapshot);
  return [
    ...fromChildren(snapshot),
    ...named('cancel', 'suspend', ...(settings.leaseMs ? ['lease.taken', 'lease.due'] : [])),
    ...codes.map((code) => ({ type: 'fault', error: errorOf(code) })),
    // One command at a time is enough, except that a second may join one that was held.
    ...(commands === 0 ? named(...COMMANDS) : []),
    ...(commands === 1 && isBeforeCalls(snapshot) ? named('steer') : []),
    ...(commands > 0 && !isPreparing ? named('command.handled', 'prompt.taken') : []),
    ...(isPreparing ? [] : ['conflict', 'cancelled'].map((code) => ({ type: 'thread.lost', error: errorOf(code) }))),
    ...(snapshot.matches('dispatching') ? [REOPENED] : []),
    ...(hasCalls ? ['a', 'b'].map((id) => ({ type: 'cancelCall', id })) : []),
  ];
}

const settings = {
  waits: true,
  leaseMs: undefined,
  concurrency: 1,
  attempts: { transient: 2, busy: 3 },
  baseDelayMs: SOME_NUMBER,
  models: 1,
  onlyCompacts: false,
};

const isOneOf = ({ type }: Event, ...starts: string[]) => starts.some((start) => type.startsWith(start));
/** The shortest way to the first request, and on from any wait. */
const leadsOn = (event: Event) =>
  event.isGuarded ||
  (event.type === 'resumed' && event.calls.length === 0 && !event.hasOutput) ||
  isOneOf(event, 'opened', 'bound', 'admissible', 'xstate.after.backoff', 'rebound', 'saved', 'concluded', 'closed');

/** An input with a `focus` meets only the events that bear on it. */
const FOCUS = {
  fallback: (event: Event, { context }) =>
    leadsOn(event) ||
    (event.type === 'request.failed' && (event.kind !== 'mended' || context.failedTries < 4)) ||
    (event.finish === 'paused' && event.calls.length === 0),
  earlyReads(event: Event, snapshot) {
    const live = seatsOf(snapshot).length;
    if (event.type === 'call.arrived') return event.call.id === EARLY[live].id;
    // An early child neither waits nor ends by itself, and one that is cancelled ends before anything else happens.
    if (snapshot.matches('requesting'))
      return !isOneOf(event, 'xstate.done', 'call.', ...COMMANDS) && event.kind !== 'mended';
    return live > 0 ? isOneOf(event, 'xstate.done', 'xstate.error') : leadsOn(event);
  },
  undo(event: Event, snapshot) {
    if (event.type === 'resumed') return event.calls === WITH_BODY;
    if (isBeforeCalls(snapshot)) return leadsOn(event);
    const open = [...seatsOf(snapshot).map(({ call }) => call), ...queueOf(snapshot)];
    // Only an ending that closes its calls has any to undo.
    const { leaves = 'closed' } = snapshot.context.ending ?? {};
    if (event.type === REOPENED.type) return leaves === 'closed' && !open.some(({ isUnwinding }) => isUnwinding);
    // A call that undoes never waits.
    if (event.type === 'call.waiting') return event.id === 'a';
    if (event.type === 'saved') return event.isCancelling;
    return !isOneOf(event, 'suspend', 'cancelCall', ...COMMANDS);
  },
};

export const UNDO_SETTINGS = [
  { ...settings, focus: 'undo' },
  { ...settings, leaseMs: SOME_NUMBER, concurrency: 2, focus: 'undo' },
];

export const EARLY_SETTINGS = { ...settings, concurrency: 2, attempts: { transient: 2, busy: 2 }, focus: 'earlyReads' };

export const runSubject: Subject = {
  inputs: [
    settings,
    { ...settings, waits: false },
    { ...settings, leaseMs: SOME_NUMBER, concurrency: 2 },
    { ...settings, onlyCompacts: true },
    { ...settings, models: 3, focus: 'fallback' },
    EARLY_SETTINGS,
    ...UNDO_SETTINGS,
  ],
  reports: {
    open: named('opened'),
    bind: named('bound'),
    admit: named('admissible'),
    compact: named('compacted'),
    claim: [true, false].map((isGuarded) => ({ type: 'claimed', isGuarded })),
    resume: [
      resumed({ calls: WITH_EXCLUSIVE }),
      resumed({ calls: TWO, hasOutput: true }, { requests: 0 }),
      resumed({ calls: WITH_BODY, isCancelling: true }),
      resumed({ hasOutput: true, isCancelling: true }),
      resumed({ hasOutput: true }, { requests: 0 }),
      ...[{}, { requests: 0 }, { tokens: 0 }, { cost: 0 }].flatMap((change) =>
        [false, true].map((wasCutShort) => resumed({ wasCutShort }, change)),
      ),
    ],
    request: [
      ...EARLY.map((call) => ({ type: 'call.arrived', call })),
      { type: 'request.alive', silentMs: SOME_NUMBER },
      ...['stop', 'paused', 'cutOff', 'filtered'].flatMap((finish) => [replied(finish), replied(finish, TWO)]),
      replied('stop', READS),
      ...[{ toolCalls: 1 }, { toolCalls: 2 }, { tokens: -1 }, { tokens: 0 }, { cost: -0.01 }, { cost: 0 }].map(
        (change) => replied('stop', TWO, change),
      ),
      replied('stop', [], { tokens: -1, toolCalls: -1, cost: -0.01 }),
      ...['paused', 'cutOff', 'filtered'].map((finish) => ({ ...replied(finish), hasOutputCall: true })),
      ...[{}, { jitter: 0 }, { kind: 'busy' }, { kind: 'mended' }, { kind: 'permanent' }, { mayHaveActed: true }].map(
        failed,
      ),
      ...[1, 600_000, 600_001].map((retryAfterMs) => failed({ kind: 'busy', retryAfterMs })),
    ],
    rebind: named('rebound'),
    release: named('released'),
    save: [
      ...[{}, { requests: 0 }, { tokens: 0 }, { cost: 0 }, { toolCorrections: -1 }, { outputCorrections: -1 }].map(
        (change) => saved(change),
      ),
      saved({ requests: 0, toolCorrections: -1 }, true),
      { ...saved({}, true), isCancelling: true },
      REOPENED,
    ],
    validateOutput: [
      ...[true, false].map((hasNews) => ({ type: 'output.valid', hasNews })),
      { type: 'output.invalid' },
    ],
    conclude: [{ type: 'concluded' }, { type: 'concluded', error: errorOf('store_failed') }, REOPENED],
    close: named('closed'),
  },
  outside,
  // The later inputs are there for their steps and their lease, so only the first meets every other event.
  mayCome(event, snapshot) {
    const { type, isGuarded, kind } = event;
    const { waits, leaseMs, focus } = snapshot.context.settings;
    if (focus) return FOCUS[focus](event, snapshot);
    if (['call.arrived', REOPENED.type].includes(type) || kind === 'mended' || event.calls === WITH_BODY) return false;
    if (waits && leaseMs === undefined) return true;
    if (isBeforeCalls(snapshot) && ['approve', 'steer', 'cancelCall'].includes(type)) return false;
    return (
      isGuarded !== false &&
      !['replied', 'request.failed', 'deny', 'resolve', 'reject', 'signal', 'mail'].includes(type)
    );
  },
  // Each state is told apart by what bears on it, or the paths would be the product of everything.
  key(snapshot) {
    const { window, ending, commands, suspendRequested, failedTries, gaveUp, isGuarded, stall, heldCancels } =
      snapshot.context;
    const live = seatsOf(snapshot);
    if (snapshot.status !== 'active') return [];
    if (ending) {
      const seats = live.map(({ number, call }) => [number, call.isUnwinding]).sort();
      return [ending.status, ending.leaves, ending.refused, commands > 0, seats, queueOf(snapshot).length];
    }
    if (isBeforeCalls(snapshot)) return [commands, suspendRequested, isGuarded, [...new Set(heldCancels)].sort()];
    if (!snapshot.matches('dispatching'))
      return [commands, suspendRequested, isGuarded, failedTries, gaveUp, live.map(({ call }) => call.id)];
    const seats = live.map(({ number, call, status }) => [number, call.id, status]);
    return [commands, suspendRequested, Boolean(stall), seats, window.vacant, queueOf(snapshot).map(({ id }) => id)];
  },
  alone(machine, log) {
    const call = createMachine({
      context: ({ input }) => ({ id: input.call.id, isEarly: input.isEarly }),
      initial: 'live',
      states: { live: {}, done: { type: 'final' } },
      on: {
        finish: '.done',
        crash: {
          actions: ({ event }) => {
            throw event.error;
          },
        },
        '*': { actions: ({ context, event }) => log(event.type, context.id) },
      },
    });
    return machine.provide({ actors: { call } });
  },
  // The done and error events come from the children themselves.
  deliver(actor, { type, actorId, error }) {
    if (actorId !== undefined)
      actor.getSnapshot().children[actorId]?.send({ type: type.includes('done') ? 'finish' : 'crash', error });
    return actorId !== undefined;
  },
  laws: runLaws,
};
