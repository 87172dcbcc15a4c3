// The invariants that are always on guard the runtime itself, so each is shown to fail when the runtime is broken.
import { explore } from 'runchart/testing';
import { afterEach, expect, test, vi } from 'vitest';
import { WIRING } from '../../src/runtime/run/effects.ts';
import { LeaseSession } from '../../src/store/lease.ts';
import { agentWith, calls, spy } from '../support/agents.ts';

afterEach(() => vi.restoreAllMocks());

const { callEffects, runEffects } = WIRING;
const { end, check, execute, validate } = callEffects;
const { record } = LeaseSession.prototype;

const failuresOf = async (agent, scenario) =>
  (await explore(agent, scenario)).failures.map(({ invariant }) => invariant);

test.each([
  [
    'history is sendable',
    () =>
      vi.spyOn(LeaseSession.prototype, 'record').mockImplementation(function (fact) {
        record.call(this, fact);
        if (fact.type === 'step-end') this.thread.root.messages.pop();
      }),
    ['crash'],
  ],
  [
    'nothing denied or unapproved ran',
    () =>
      vi
        .spyOn(callEffects, 'check')
        .mockImplementation((call) => call.link.send({ type: 'checked', decision: 'allow', approval: 'none' })),
    [],
  ],
  [
    'no call that is unsafe to repeat ran twice',
    () =>
      vi
        .spyOn(callEffects, 'start')
        .mockImplementation(({ run, link }) =>
          run.workspace.session.save('running').then(() => link.send({ type: 'started', hasLease: true })),
        ),
    ['crash'],
  ],
  [
    'every Run can reach an ending',
    () => vi.spyOn(runEffects, 'takeCommand').mockImplementation((run) => run.link.send({ type: 'command.handled' })),
    ['cancel'],
  ],
  [
    'nothing is left running',
    () =>
      vi
        .spyOn(callEffects, 'end')
        .mockImplementation((call, outcome) => end(Object.assign(call, { credentials: undefined }), outcome)),
    [],
  ],
])('"%s" catches a runtime that breaks it', async (invariant, sabotage, faults) => {
  const managed = { id: 'bank/pay', effects: 'write', credentials: ['bank'] };
  const agent = agentWith([spy('pay', { permission: 'ask', managed })], [], { limits: { requests: 1 } });
  const scenario = { replies: [[calls('pay')], ['Done.']], results: { pay: ['paid'] }, faults, maxFaults: 1 };
  expect(await failuresOf(agent, scenario)).toEqual([]);
  sabotage();
  expect(await failuresOf(agent, scenario)).toContain(invariant);
});

const pay = (memo) => [calls(['pay', { order: 'A1', memo }])];

test.each([
  [
    'an unexpected exception counts as a certain failure',
    'no call that is unsafe to repeat ran twice',
    { replies: [pay('Refund'), pay('Refund'), ['Done.']] },
    () =>
      vi.spyOn(callEffects, 'execute').mockImplementation((call) => {
        const send = call.link.send.bind(call.link);
        call.link.send = (event) => send(event.type === 'threw' ? { ...event, deliberate: true } : event);
        execute(call);
      }),
  ],
  [
    'only equal arguments count as the same action',
    'no call that is unsafe to repeat ran twice',
    { replies: [pay('Refund'), pay('Refund (retry)'), ['Done.']] },
    // The runtime then tells calls apart by all their arguments, and the witness still reads the tool as it was defined.
    () => {
      const defined = new WeakMap();
      vi.spyOn(callEffects, 'validate').mockImplementation((call) => {
        defined.set(call, call.entry);
        call.entry = { ...call.entry, tool: { ...call.entry.tool, effectKey: JSON.stringify } };
        validate(call);
      });
      vi.spyOn(callEffects, 'execute').mockImplementation((call) =>
        execute(Object.assign(call, { entry: defined.get(call) })),
      );
    },
  ],
  [
    'the policy does not see a plain tool',
    'nothing denied or unapproved ran',
    { replies: [pay('Refund'), ['Done.']], bindings: { policy: () => 'deny' } },
    () =>
      vi.spyOn(callEffects, 'check').mockImplementation((call) => {
        call.run.workspace.bindings = { metadata: {} };
        check(call);
      }),
  ],
])('a plain tool gives a counterexample if %s', async (_, invariant, given, sabotage) => {
  const agent = agentWith([spy('pay')], []);
  const scenario = { ...given, results: { pay: ['paid'] }, faults: ['tool-error'] };
  expect(await failuresOf(agent, scenario)).toEqual([]);
  sabotage();
  expect(await failuresOf(agent, scenario)).toEqual([invariant]);
});
