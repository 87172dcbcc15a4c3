import { runMachine, toolCallMachine, transitionsOf } from 'runchart/machines';
import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { callSubject } from './call-laws.ts';
import { actorOf, checkPaths, scheduledIn } from './paths.ts';
import { runSubject } from './run-subject.ts';

const machines = [
  { machine: toolCallMachine, subject: callSubject },
  { machine: runMachine, subject: runSubject },
];

test.each(machines)(
  'the paths of the $machine.id machine keep every law and take every transition',
  ({ machine, subject }) => {
    const { broken, missed, paths } = checkPaths(machine, subject);
    expect({ broken, missed }).toEqual({ broken: undefined, missed: [] });
    expect(paths.length).toBeGreaterThan(transitionsOf(machine).length);
  },
  180_000,
);

test.each(machines)(
  'each transition of the $machine.id machine has an id of its own, and a named guard if any',
  ({ machine }) => {
    const transitions = transitionsOf(machine);
    expect(new Set(transitions.map(({ id }) => id)).size).toBe(transitions.length);
    const guards = new Set(transitions.flatMap(({ guard }) => guard ?? []));
    expect([...guards].sort()).toEqual(Object.keys(machine.implementations.guards).sort());
  },
);

test('a new transition that no path takes is reported', () => {
  const { config, implementations } = toolCallMachine;
  const grown = createMachine({ ...config, on: { ...config.on, surprise: '.failed' } }, implementations);
  expect(checkPaths(grown, callSubject).missed).toEqual(['call: surprise']);
});

test('the grace of a body that then begins to wait does not run on into its next try', () => {
  const input = callSubject.inputs.find(({ call }) => call.traits.hasSteps);
  const actor = actorOf(
    callSubject.alone(toolCallMachine, () => {}),
    input,
    () => {},
  ).start();
  const timers = () => scheduledIn(actor).map(({ event }) => event.type);
  for (const type of ['valid', 'checked', 'started', 'body.astray'])
    actor.send({ type, decision: 'allow', hasLease: true });
  expect(timers()).toContain('body.overdue');
  actor.send({ type: 'body.blocked' });
  expect(timers()).toEqual([]);
});
