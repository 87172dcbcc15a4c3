// Generates paths from a production machine with @xstate/graph, replays each on live actors, and judges every step.
import { getShortestPaths } from '@xstate/graph';
import fc from 'fast-check';
import { type AnyActorRef, type AnyMachineSnapshot, type AnyStateMachine, createActor } from 'xstate';
import { wire } from '../../machines/effects.ts';
import { describeTransition, transitionsOf } from '../../machines/transitions.ts';

// biome-ignore lint/suspicious/noExplicitAny: laws read whichever fields the event of a step has
export type Event = { type: string } & Record<string, any>;

/** One event on live actors, and all that could be seen to follow from it. */
export interface Step {
  event: Event;
  before: AnyMachineSnapshot;
  after: AnyMachineSnapshot;
  /** The effects that were asked for, such as `execute` or `end ok`, and the events sent to other actors. */
  effects: string[];
  /** The timers that are set afterwards, by the name of their delay. */
  timers: Record<string, number>;
  /** Every effect before this step. */
  earlier: string[];
  did(effect: string): boolean;
}

export interface Subject {
  inputs: object[];
  /** What an effect may report, by the name of the entry action that starts it. */
  reports: Record<string, Event[]>;
  /** What the host and other actors may send. */
  outside(snapshot: AnyMachineSnapshot): Event[];
  /** All that the guards can read. */
  key(snapshot: AnyMachineSnapshot): unknown;
  /** The machine with its neighbour (parent or children) replaced by one that only listens. */
  alone(machine: AnyStateMachine, log: (effect: string) => void): AnyStateMachine;
  deliver?(actor: AnyActorRef, event: Event): boolean;
  laws: Record<string, (step: Step) => boolean>;
}

/** Stand-ins in inputs and events, for which fast-check supplies other values on each replay. */
export const SOME_NUMBER = 1000;
export const SOME_ERROR = 'some error';

const data = fc.record({
  number: fc.integer({ min: 10, max: 50_000 }),
  error: fc.anything().map((cause) => ({ cause })),
});

function vary(value, values) {
  if (value === SOME_NUMBER) return values.number;
  if (value === SOME_ERROR) return values.error;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => vary(item, values));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, vary(item, values)]));
}

const nameOf = (action) => (typeof action === 'string' ? action : action.type);

/** Not filtered by `snapshot.can`: an event that is wrongly ignored must be tried too. */
function eventsAt(subject: Subject, snapshot: AnyMachineSnapshot): Event[] {
  if (snapshot.status !== 'active') return [];
  return [
    ...snapshot._nodes.flatMap((node) => node.entry.flatMap((action) => subject.reports[nameOf(action)] ?? [])),
    ...snapshot._nodes.flatMap((node) =>
      [...new Set(node.after.map(({ eventType }) => eventType))].map((type) => ({ type })),
    ),
    ...subject.outside(snapshot),
  ];
}

function recorder(log: (effect: string) => void) {
  const describe = (name, detail) =>
    detail === undefined ? name : `${name} ${detail.status ?? detail.type ?? detail}`;
  const effects = new Proxy({}, { get: (_, name) => (_subject, detail) => log(describe(name, detail)) });
  return { runEffects: effects, callEffects: effects, callOf: () => undefined };
}

const stoppedClock = { setTimeout: () => 0, clearTimeout: () => {} };

export interface Verdict {
  paths: number;
  /** The first law that was broken, with its path. */
  broken: string | undefined;
  /** Transitions that no live actor took. */
  missed: string[];
}

export function checkPaths(production: AnyStateMachine, subject: Subject): Verdict {
  let effects: string[] = [];
  const log = (effect: string) => void effects.push(effect);
  const machine = subject.alone(production, log);
  const taken = new Set<string>();
  const serializeState = (snapshot) => JSON.stringify([snapshot.value, subject.key(snapshot)]);
  let paths = 0;

  function replay(input: object, events: Event[], values): { expected: string; step: Step } {
    let watching = false;
    const inspect = (event) => {
      if (!watching || event.type !== '@xstate.microstep' || event.actorRef !== actor) return;
      for (const transition of event._transitions) taken.add(describeTransition(transition).id);
    };
    const actor = createActor(machine, { input: vary(input, values), clock: stoppedClock });
    wire(actor, recorder(log) as never, undefined);
    actor.subscribe({ error: () => {} });
    const scheduled = () => Object.values(actor.system.getSnapshot()._scheduledEvents);
    const send = (event: Event) => {
      const timer = scheduled().find((each) => each.event.type === event.type);
      if (timer) actor.system.scheduler.cancel(actor, timer.id);
      if (!subject.deliver?.(actor, event)) actor.send(event);
    };

    effects = [];
    actor.start();
    const varied = events.map((event) => vary(event, values));
    const event = varied.pop();
    varied.forEach(send);
    const [before, earlier] = [actor.getSnapshot(), effects];
    effects = [];
    watching = true;
    actor.system.inspect(inspect);
    send(event);
    const own = effects;
    const timers = Object.fromEntries(
      scheduled().map(({ event, delay }) => [event.type.split('.')[2] ?? event.type, delay]),
    );
    const did = (effect: string) => own.some((each) => each === effect || each.startsWith(`${effect} `));
    return {
      expected: serializeState(before),
      step: { event, before, after: actor.getSnapshot(), effects: own, timers, earlier, did },
    };
  }

  const samples = fc.sample(data, { seed: 1, numRuns: 97 });
  for (const input of subject.inputs) {
    const options = { input, serializeState, events: (snapshot) => eventsAt(subject, snapshot), limit: 200_000 };
    // Shortest paths reach every state. Adding each event that can come there takes every transition.
    for (const { state, steps } of getShortestPaths(machine, options)) {
      for (const last of eventsAt(subject, state)) {
        const events = [...steps.slice(1).map(({ event }) => event), last];
        const { expected, step } = replay(input, events, samples[paths++ % samples.length]);
        const law =
          expected === serializeState(state) && step.after.status !== 'error'
            ? Object.keys(subject.laws).find((name) => !subject.laws[name](step))
            : 'the live actor follows the generated path';
        if (law)
          return {
            paths,
            missed: [],
            broken: `${law}\n${JSON.stringify({ input, events, effects: step.effects, timers: step.timers, after: step.after.value })}`,
          };
      }
    }
  }
  return {
    paths,
    broken: undefined,
    missed: transitionsOf(production)
      .map(({ id }) => id)
      .filter((id) => !taken.has(id)),
  };
}

export const implies = (condition: unknown, consequence: unknown): boolean => !condition || Boolean(consequence);
export const iff = (a: unknown, b: unknown): boolean => Boolean(a) === Boolean(b);
export const fired = ({ event }: Step, delay: string): boolean => event.type.startsWith(`xstate.after.${delay}.`);
