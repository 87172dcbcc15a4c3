// Generates paths from a production machine with @xstate/graph, replays each on live actors, and judges every step.
import { getShortestPaths } from '@xstate/graph';
import fc from 'fast-check';
import { type AnyActorRef, type AnyMachineSnapshot, type AnyStateMachine, createActor } from 'xstate';
import { wire } from '../../machines/effects.ts';
import { describeTransition, transitionsOf } from '../../machines/transitions.ts';

// biome-ignore lint/suspicious/noExplicitAny: laws read whichever fields an event, an input or an argument has
type Loose = Record<string, any>;
export type Event = { type: string } & Loose;

/** One event on live actors, and all that could be seen to follow from it. The first step of all is `START`. */
export interface Step {
  input: Loose;
  event: Event;
  /** Every event before this step. */
  history: Event[];
  before: AnyMachineSnapshot;
  after: AnyMachineSnapshot;
  /** The effects that were asked for, such as `execute` or `end ok`, and the events sent to other actors. */
  effects: string[];
  /** Every effect before this step. */
  earlier: string[];
  /** The effects of the whole path that can still report, because no `endScope` has followed them. */
  underWay: string[];
  /** The timers that are set afterwards, by the name of their delay. */
  timers: Record<string, number>;
  did(effect: string): boolean;
  /** What an effect of this name was last given, in this step or before it. */
  given(name: string): Loose[] | undefined;
}

export type Log = (name: string, ...details: unknown[]) => void;

export interface Subject {
  inputs: object[];
  /** What an effect may report, by the entry action that starts it. */
  reports: Record<string, Event[]>;
  /** What the host and other actors may send. */
  outside(snapshot: AnyMachineSnapshot): Event[];
  /** Leaves out the events that cannot come at this point, or that other paths cover. */
  mayCome(event: Event, snapshot: AnyMachineSnapshot): boolean;
  /** What tells one state from another, besides its value. */
  key(snapshot: AnyMachineSnapshot): unknown;
  /** The machine with its neighbour (parent or children) replaced by one that only listens. */
  alone(machine: AnyStateMachine, log: Log): AnyStateMachine;
  deliver?(actor: AnyActorRef, event: Event): boolean;
  laws: Record<string, (step: Step) => boolean>;
}

export interface Path {
  input: object;
  /** Empty for the path that only starts the actor. */
  events: Event[];
  /** The state that the last event comes in. */
  from: string | undefined;
}

export const START = 'xstate.init';

/** Stand-ins in inputs and events, for which fast-check supplies other values on each path. */
export const SOME_NUMBER = 1000;
const SOME_CAUSE = 'some cause';
export const errorOf = (code: string) => ({ code, cause: SOME_CAUSE });

export const named = (...types: string[]): Event[] => types.map((type) => ({ type }));

const data = fc.record({ number: fc.integer({ min: 10, max: 50_000 }), cause: fc.anything({ maxDepth: 1 }) });
const samples = fc.sample(data, { seed: 1, numRuns: 97 });

function vary(value, values) {
  if (value === SOME_NUMBER) return values.number;
  if (value === SOME_CAUSE) return values.cause;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => vary(item, values));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, vary(item, values)]));
}

const nameOf = (action) => (typeof action === 'string' ? action : `${action.type} ${action.params}`);
const stateOf = (subject: Subject, snapshot) => JSON.stringify([snapshot.value, subject.key(snapshot)]);

/** The effects that the current states started on entry, and whose reports they wait for. */
const awaitedIn = ({ reports }: Subject, snapshot: AnyMachineSnapshot): string[] =>
  snapshot._nodes.flatMap((node) => node.entry.map(nameOf)).filter((name) => name in reports);

/** Not filtered by `snapshot.can`: an event that is wrongly ignored must be tried too. */
export function eventsAt(subject: Subject, snapshot: AnyMachineSnapshot): Event[] {
  if (snapshot.status !== 'active') return [];
  const timers = new Set(snapshot._nodes.flatMap((node) => node.after.map(({ eventType }) => eventType)));
  return [
    ...awaitedIn(subject, snapshot).flatMap((name) => subject.reports[name]),
    ...[...timers].map((type) => ({ type })),
    ...subject.outside(snapshot),
  ].filter((event) => subject.mayCome(event, snapshot));
}

/** Shortest paths reach every state. Adding each event that can come there takes every transition. */
export function* pathsOf(production: AnyStateMachine, subject: Subject): Generator<Path> {
  const machine = subject.alone(production, () => {});
  const serializeState = (snapshot) => stateOf(subject, snapshot);
  let count = 0;
  for (const input of subject.inputs) {
    const pathOf = (events: Event[], from?: string): Path => ({
      ...vary({ input, events }, samples[count++ % samples.length]),
      from,
    });
    yield pathOf([]);
    const options = { input, serializeState, events: (snapshot) => eventsAt(subject, snapshot), limit: 200_000 };
    for (const { state, steps } of getShortestPaths(machine, options)) {
      const events = steps.slice(1).map(({ event }) => event);
      for (const last of eventsAt(subject, state)) yield pathOf([...events, last], serializeState(state));
    }
  }
}

const stoppedClock = { setTimeout: () => 0, clearTimeout: () => {} };

/** An actor that has not started, whose effects are only logged and whose timers never fire by themselves. */
export function actorOf(logic: AnyStateMachine, input: object, log: Log, inspect?): AnyActorRef {
  const actor = createActor(logic, { input, clock: stoppedClock, inspect });
  const effectsOf = (report) => new Proxy({}, { get: (_, name) => report.bind(undefined, name) });
  const runEffects = effectsOf((name, _run, ...details) => log(name, ...details));
  const callEffects = effectsOf((name, id, ...details) => log(name, ...details, { call: id }));
  wire(actor, { runEffects, callEffects, callOf: (_run, id) => id } as never, undefined);
  actor.subscribe({ error: () => {} });
  return actor;
}

export const scheduledIn = ({ system }: AnyActorRef) => Object.values(system.getSnapshot()._scheduledEvents);

/** Sends an event as its real sender would, so a timer is gone once it has fired. */
export function send(subject: Subject, actor: AnyActorRef, event: Event): void {
  const timer = scheduledIn(actor).find((each) => each.source === actor && each.event.type === event.type);
  if (timer) actor.system.scheduler.cancel(actor, timer.id);
  if (!subject.deliver?.(actor, event)) actor.send(event);
}

type Entry = [name: string, ...details: Loose[]];

function textOf([name, detail]: Entry): string {
  const word = typeof detail === 'object' ? (detail.status ?? detail.type) : detail;
  return word === undefined ? name : `${name} ${word}`;
}

const textsOf = (entries: Entry[]) => entries.map(textOf).filter((text) => text !== 'endScope');

export interface Judgement {
  /** False if the live actor was in another state than the path expects when the last event came. */
  followed: boolean;
  /** The first law that the last step broke, with the path. */
  broken: string | undefined;
  /** The transitions of the last step. */
  taken: string[];
}

export function judgeOf(production: AnyStateMachine, subject: Subject): (path: Path) => Judgement {
  let entries: Entry[] = [];
  const log = (...entry) => void entries.push(entry as Entry);
  const machine = subject.alone(production, log);
  // A bounding that is hurried goes on in the scope that it has.
  const opensScope = (entry: Entry) =>
    (entry[0] in subject.reports || textOf(entry) in subject.reports) && entry[1] !== true;
  const laws = Object.entries({
    'a machine never throws, and always comes to rest': ({ after }: Step) => after.status !== 'error',
    'an effect can report for exactly as long as the state that started it lasts': ({ after, underWay }: Step) =>
      underWay.length === awaitedIn(subject, after).length &&
      awaitedIn(subject, after).every((name) => underWay[0].startsWith(name)),
    'a state that is tagged as resting has no effect under way': ({ after, underWay }: Step) =>
      implies(after.hasTag('rests'), underWay.length === 0),
    ...subject.laws,
  });

  return ({ input, events, from }) => {
    const taken: string[] = [];
    const inspect = ({ type, _transitions = [] }) => {
      if (type !== '@xstate.microstep') return;
      for (const each of _transitions) if (each.source.machine === machine) taken.push(describeTransition(each).id);
    };
    entries = [];
    const [history, event = { type: START }] = [events.slice(0, -1), events.at(-1)];
    const actor = actorOf(machine, input, log, event.type === START ? inspect : undefined);
    actor.start();
    for (const each of history) send(subject, actor, each);
    const before = actor.getSnapshot();
    const count = event.type === START ? 0 : entries.length;
    if (event.type !== START) {
      if (before.status !== 'active' || stateOf(subject, before) !== from)
        return { followed: false, broken: undefined, taken };
      actor.system.inspect(inspect);
      send(subject, actor, event);
    }

    // `endScope` ends only the latest scope, so an earlier one that was left open stays so.
    const underWay: string[] = [];
    for (const entry of entries) {
      if (opensScope(entry)) underWay.push(textOf(entry));
      else if (entry[0] === 'endScope') underWay.pop();
    }
    const effects = textsOf(entries.slice(count));
    const step: Step = {
      input,
      event,
      history,
      before,
      after: actor.getSnapshot(),
      effects,
      earlier: textsOf(entries.slice(0, count)),
      underWay,
      timers: Object.fromEntries(
        scheduledIn(actor).map(({ event, delay }) => [event.type.split('.')[2] ?? event.type, delay]),
      ),
      did: (effect) => effects.some((each) => each === effect || each.startsWith(`${effect} `)),
      given: (name) => entries.findLast(([each]) => each === name)?.slice(1) as Loose[],
    };
    const [law] = laws.find(([, holds]) => !holds(step)) ?? [];
    const broken =
      law && `${law}\n${JSON.stringify({ input, events, effects, timers: step.timers, after: step.after.value })}`;
    return { followed: true, broken, taken };
  };
}

export interface Verdict {
  /** Each path that was judged, with the transitions of its last step. */
  paths: (Path & { taken: string[] })[];
  /** The first law that was broken, with its path. */
  broken: string | undefined;
  /** Transitions that no live actor took. */
  missed: string[];
}

export function checkPaths(machine: AnyStateMachine, subject: Subject): Verdict {
  const judge = judgeOf(machine, subject);
  const paths: Verdict['paths'] = [];
  for (const path of pathsOf(machine, subject)) {
    const { followed, broken, taken } = judge(path);
    if (!followed) throw new Error(`A live actor did not follow its generated path: ${JSON.stringify(path)}`);
    if (broken) return { paths, broken, missed: [] };
    paths.push({ ...path, taken });
  }
  const taken = new Set(paths.flatMap((path) => path.taken));
  const missed = transitionsOf(machine).flatMap(({ id }) => (taken.has(id) ? [] : id));
  return { paths, broken: undefined, missed };
}

export const implies = (condition: unknown, consequence: unknown): boolean => !condition || Boolean(consequence);
export const iff = (a: unknown, b: unknown): boolean => Boolean(a) === Boolean(b);
export const is = ({ event }: Step, ...types: string[]): boolean => types.includes(event.type);
export const fired = ({ event }: Step, delay: string): boolean => event.type.startsWith(`xstate.after.${delay}.`);
export const only = ({ effects }: Step, ...expected: string[]): boolean => effects.join() === expected.join();

/** The wait after `failures` failed tries: it doubles up to a minute, and jitter takes up to half of it off. */
export const backoffAfter = (failures: number, baseDelayMs: number, jitter: number): number =>
  Math.round(Math.min(baseDelayMs * 2 ** (failures - 1), 60_000) * (1 - jitter / 2));
