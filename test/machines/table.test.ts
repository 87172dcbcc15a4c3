// The transition table must be stock XState in all but speed, so everything that can be seen of the two is compared.
import fc from 'fast-check';
import { runMachine, toolCallMachine } from 'runchart/machines';
import { describe, expect, test } from 'vitest';
import { and, assign, createActor, createMachine, enqueueActions } from 'xstate';
import { markUnwatched, tabled } from '../../src/runtime/xstate/table.ts';
import { callSubject, plain } from './call-laws.ts';
import { actorOf, type Event, eventsAt, pathsOf, type Subject, scheduledIn, send } from './paths.ts';
import { EARLY_SETTINGS, runSubject, UNDO_SETTINGS } from './run-subject.ts';

const text = (value: unknown) => JSON.stringify(value, (_, item) => (item === Infinity ? 'Infinity' : item));

const viewOf = ({ value, context, status, error, tags, children }) =>
  text({ value, context, status, error, tags: [...tags], children: Object.keys(children) });

/** The root actor's id is its session id, which differs from one actor to the next. */
const nameOf = (actor) => actor && (actor._parent ? actor.id : 'root');

const inspectionOf = ({ type, actorRef, sourceRef, event, action, snapshot, _transitions }) =>
  `inspected ${type} ${text([nameOf(actorRef), nameOf(sourceRef), event, action]).replace(/"x:\d+"/g, '"root"')} ${
    _transitions?.map(({ source, eventType, guard, target }) => [source.id, eventType, guard, target?.[0].id]) ?? ''
  } ${snapshot ? viewOf(snapshot) : ''}`;

const WAYS = ['stock', 'inspected table', 'table'] as const;

/** One machine, run in each of the ways. The table takes a shorter way when nobody inspects it. */
function rigOf(build: (log, isTabled: boolean) => unknown, subject: Subject) {
  let lines: string[] | undefined;
  const log = (...entry) => void lines?.push(text(entry));
  const inspect = (event) => void lines?.push(inspectionOf(event));
  const [stock, table] = [build(log, false), build(log, true)];

  function record(work: () => unknown) {
    lines = [];
    const actor = work();
    const timers = scheduledIn(actor).map(({ source, id, event, delay }) => [nameOf(source), id, event, delay]);
    const children = Object.values(actor.getSnapshot().children).map((child) => viewOf(child.getSnapshot()));
    const seen = [...lines, viewOf(actor.getSnapshot()), text(timers), ...children];
    lines = undefined;
    return seen;
  }

  function start(way: string, input: object) {
    const actor = actorOf(way === 'stock' ? stock : table, input, log, way === 'table' ? undefined : inspect);
    if (way === 'table') markUnwatched(actor);
    actor.subscribe({
      next: ({ value }) => log('next', value),
      error: () => log('error'),
      complete: () => log('done'),
    });
    return actor.start();
  }

  function compare([expected, inspected, unwatched]: string[][], where: unknown) {
    const uninspected = expected.filter((line) => !line.startsWith('inspected'));
    // `toEqual` is too slow to call for every step, and is needed only to show a difference.
    if (inspected.join() === expected.join() && unwatched.join() === uninspected.join()) return;
    expect({ inspected, unwatched }, text(where)).toEqual({ inspected: expected, unwatched: uninspected });
  }

  /** Starts an actor in each way and sends it `events`. What the last of them did, or else the start, is compared. */
  function walk(input: object, events: Event[] = []) {
    const actors = [];
    const seen = WAYS.map((way, index) => {
      const begin = () => (actors[index] = start(way, input));
      if (events.length === 0) return record(begin);
      const actor = begin();
      for (const event of events.slice(0, -1)) send(subject, actor, event);
      return record(() => [send(subject, actor, events.at(-1)), actor][1]);
    });
    compare(seen, { input, events });
    /** Does one more thing to each actor, and compares that. */
    const step = (act: (actor) => void, where?: unknown) =>
      compare(
        actors.map((actor) => record(() => [act(actor), actor][1])),
        where,
      );
    return { actors, step };
  }
  return walk;
}

const aloneRig = (machine, subject: Subject) =>
  rigOf((log, isTabled) => {
    const alone = subject.alone(machine, log);
    return isTabled ? tabled(alone, alone.implementations.actors) : alone;
  }, subject);

const walkCall = aloneRig(toolCallMachine, callSubject);
const walkRun = aloneRig(runMachine, runSubject);
const walkBoth = rigOf(
  (_, isTabled) => (isTabled ? tabled(runMachine, { call: tabled(toolCallMachine) }) : runMachine),
  { ...runSubject, deliver: undefined },
);

// The beginning of a path is a path too, so comparing the last event of each compares every event of all.
test.each([
  { machine: toolCallMachine, subject: callSubject, walk: walkCall },
  { machine: runMachine, subject: runSubject, walk: walkRun },
])(
  'every path of the $machine.id machine is the same on the table',
  ({ machine, subject, walk }) => {
    const paths = [...pathsOf(machine, subject)];
    for (const { input, events } of paths) walk(input, events);
    expect(paths.length).toBeGreaterThan(1000);
  },
  180_000,
);

const callOf = (id: string, traits = {}, saved = {}) => ({
  id,
  traits: { ...plain, ...traits },
  lostTries: 0,
  jitter: 0.5,
  ...saved,
});
const CALLS = [
  callOf('again', { maxTries: 3 }),
  callOf('a', { isSubagent: true, timeoutMs: Infinity }),
  callOf('b', {}, { waitedFor: 'approval' }),
  callOf('lost', {}, { lostTries: 1 }),
  callOf('client', { onClient: true }),
  callOf('alone', { exclusive: true }),
];
const DURABLE_CALLS = [callOf('a', { hasSteps: true }), callOf('b', { reconciles: true }, { lostTries: 1 })];
const CLAIMED = [...['opened', 'bound', 'admissible'].map((type) => ({ type })), { type: 'claimed', isGuarded: true }];
const DISPATCHED = [...CLAIMED, { ...runSubject.reports.resume[0], calls: CALLS }];
const SETTINGS = runSubject.inputs[2];

test.each([
  {
    children: 'real children',
    inputs: runSubject.inputs.slice(0, 3),
    start: DISPATCHED,
    calls: CALLS,
    states: ['executing', 'backingOff', 'awaitingClient', 'parked', 'saving', 'requesting', 'ending'],
  },
  {
    children: 'bodies, undos and lost tries',
    inputs: UNDO_SETTINGS,
    start: [...CLAIMED, { ...runSubject.reports.resume[0], calls: DURABLE_CALLS }],
    states: ['executing', 'awaitingStep', 'reconciling', 'undoing', 'parked', 'ending'],
  },
  {
    children: 'reads that start early',
    inputs: [EARLY_SETTINGS],
    start: [...CLAIMED, { ...runSubject.reports.resume[0], calls: [] }],
    states: ['early executing', 'kept back returned', 'kept back checked', 'dispatching', 'recovering', 'ending'],
  },
])(
  'a Run with $children is the same on the table, whatever comes in whatever order',
  ({ inputs, start, calls, states }) => {
    const isFromChild = ({ type }: Event) =>
      /^xstate\.(done|error)/.test(type) || /^call\.(waiting|stalled)/.test(type);
    const stops = ({ type }: Event) => ['cancel', 'fault', 'thread.lost', 'suspend'].includes(type);
    const reached = new Set();

    function movesOf(actor, mayStop: boolean) {
      const snapshot = actor.getSnapshot();
      const own = eventsAt(runSubject, snapshot)
        .filter((event) => !isFromChild(event) && (mayStop || !stops(event)))
        .map((event) => ({ event: calls && event.calls?.length ? { ...event, calls } : event }));
      const children = Object.entries(snapshot.children).flatMap(([seat, child]) =>
        eventsAt(callSubject, child.getSnapshot())
          .filter(({ type }) => !['cancel', 'park', 'wake', 'confirm'].includes(type))
          .map((event) => ({ seat, event })),
      );
      // Most events end a request, so reads and their progress are given more chances than those.
      const arrivals = own.filter(({ event }) => event.type === 'call.arrived');
      const weight = calls ? 2 : 12;
      return [...own, ...Array.from({ length: weight }, () => [...arrivals, ...children]).flat()];
    }

    const picks = fc.array(fc.noBias(fc.nat(9972)), { minLength: 80, maxLength: 80 });
    fc.assert(
      fc.property(fc.constantFrom(...inputs), picks, (input, picks) => {
        const { actors, step } = walkBoth(input, start);
        for (const pick of picks) {
          const moves = movesOf(actors[0], pick % 5 === 0);
          if (moves.length === 0) break;
          const { seat, event } = moves[pick % moves.length];
          // A child that ends is forgotten within the step.
          const earlier = actors[0].getSnapshot().children;
          step((run) => send({} as Subject, seat ? run.getSnapshot().children[seat] : run, event), { seat, event });
          const { value, children } = actors[0].getSnapshot();
          for (const each of [
            value,
            ...Object.values({ ...children, ...earlier }).map((child) => child.getSnapshot().value),
          ])
            reached.add(typeof each === 'string' ? each : Object.keys(each)[0]);
          for (const { value, context } of Object.values(children).map((child) => child.getSnapshot()))
            if (context.isEarly)
              reached.add(context.deferred ? `kept back ${context.deferred.type}` : `early ${value}`);
        }
      }),
      { seed: 1, numRuns: 200, endOnFailure: true },
    );
    expect([...reached]).toEqual(expect.arrayContaining(states));
  },
);

describe('an event that the table has no row for', () => {
  const statusesOf = (actors) => actors.map((actor) => actor.getSnapshot().status);

  test('changes nothing if its type is unknown, and the Run goes on', () => {
    const { actors, step } = walkBoth(SETTINGS, DISPATCHED);
    for (const type of ['surprise', 'constructor', 'xstate.table.always', 'xstate.done.state.nothing', 'cancel'])
      step((actor) => actor.send({ type }), type);
    expect(actors.map((actor) => actor.getSnapshot().value)).toEqual(WAYS.map(() => ({ ending: 'saving' })));
  });

  test('stops the Run and its children if it is `xstate.stop`', () => {
    const { actors, step } = walkBoth(SETTINGS, DISPATCHED);
    const children = actors.map((actor) => actor.getSnapshot().children[0]);
    step((actor) => actor.stop());
    expect(new Set(statusesOf([...actors, ...children]))).toEqual(new Set(['stopped']));
  });

  test('fails the actor if it is an error that nothing handles', () => {
    const { actors, step } = walkCall(callSubject.inputs[0]);
    step((actor) => actor.send({ type: 'xstate.error.actor.0', actorId: '0', error: 'broken' }));
    expect(actors.map((actor) => actor.getSnapshot().error)).toEqual(WAYS.map(() => 'broken'));
    expect(statusesOf(actors)).toEqual(WAYS.map(() => 'error'));
  });
});

test('an inspector that comes late sees all that follows', () => {
  const seen = walkBoth(SETTINGS, DISPATCHED).actors.map((actor) => {
    const lines = [];
    actor.system.inspect((event) => lines.push(inspectionOf(event)));
    actor.send({ type: 'cancel' });
    return lines;
  });
  expect(seen).toEqual(WAYS.map(() => seen[0]));
  expect(seen[0].join()).toContain('@xstate.microstep');
});

describe('a snapshot of the table', () => {
  const PATH = [...DISPATCHED, { type: 'suspend' }, { type: 'cancel' }, { type: 'concluded' }, { type: 'closed' }];
  const STATES = ['preparing', { preparing: 'claiming' }, 'dispatching.running', 'ending', 'cancelled'];

  test.each(PATH.map(({ type }, index) => ({ type, events: PATH.slice(0, index + 1) })))(
    'answers as XState’s does after $type',
    ({ events }) => {
      const answers = walkBoth(SETTINGS, events).actors.map((actor) => {
        const snapshot = actor.getSnapshot();
        return {
          matches: STATES.filter((state) => snapshot.matches(state)),
          tags: ['writes', 'rests'].filter((tag) => snapshot.hasTag(tag)),
          meta: snapshot.getMeta(),
          json: JSON.parse(text(snapshot)),
          persisted: JSON.parse(text(actor.getPersistedSnapshot())),
          isOfMachine: snapshot.machine === runMachine,
        };
      });
      expect(answers).toEqual(WAYS.map(() => answers[0]));
    },
  );

  test('can be persisted, and goes on from there on the table', () => {
    const machine = createMachine(
      {
        context: () => ({ count: 0 }),
        initial: 'a',
        states: { a: { on: { go: 'b' } }, b: { entry: 'count', on: { go: 'a' } } },
      },
      { actions: { count: assign(({ context }) => ({ count: context.count + 1 })) } },
    );
    const logic = tabled(machine);
    const first = createActor(logic).start();
    first.send({ type: 'go' });
    const second = createActor(logic, { snapshot: JSON.parse(JSON.stringify(first.getPersistedSnapshot())) }).start();
    for (const _ of [1, 2]) second.send({ type: 'go' });
    expect(second.getSnapshot()).toMatchObject({ value: 'b', context: { count: 2 } });
  });
});

const on = (transition) => ({ on: { go: transition } });
const nested = (child) => ({ initial: 'first', states: { first: {}, child } });

test.each([
  ['a parallel state', { type: 'parallel', states: { x: {}, y: {} } }, 'parallel or history'],
  ['a history state', nested({ type: 'history' }), 'parallel or history'],
  ['a nested final state', nested({ type: 'final' }), 'nested final'],
  ['an output', { type: 'final', output: 1 }, 'outputs'],
  ['an invoked actor', { invoke: { src: 'child' } }, 'invoked actors'],
  ['the wildcard event', { on: { '*': 'other' } }, 'wildcard'],
  ['an inline guard', on({ guard: () => true }), 'not plain names'],
  ['a guard with parameters', on({ guard: { type: 'yes', params: 1 } }), 'not plain names'],
  ['a combination of guards', on({ guard: and(['yes', 'yes']) }), 'not plain names'],
  ['an eventless transition without a target', { always: { guard: 'yes' } }, 'without a target'],
  ['an inline action', on({ actions: () => {} }), 'inline actions'],
  ['an inline assignment', { entry: assign({}) }, 'inline actions'],
  ['computed parameters', { exit: { type: 'act', params: () => 1 } }, 'computed parameters'],
])('a machine with %s is refused when its table is built', (_, state, what) => {
  const machine = createMachine({ id: 'm', context: () => ({}), initial: 'other', states: { other: {}, odd: state } });
  expect(() => tabled(machine)).toThrow(new RegExp(`does not cover .*${what}.*, which 'm\\.odd`));
});

test.each([
  ['an action that enqueues others', { actions: { odd: enqueueActions(() => {}) } }],
  ['a combination of guards', { guards: { odd: and([]) } }],
])('a machine that names %s is refused too', (_, implementations) => {
  const machine = createMachine({ context: () => ({}), initial: 'only', states: { only: {} } }, implementations);
  expect(() => tabled(machine)).toThrow(/does not cover .* 'odd'/);
});
