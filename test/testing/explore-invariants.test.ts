// The invariants that are always on guard the runtime itself, so each is shown to fail when the runtime is broken.
import { explore } from 'runchart/testing';
import { afterEach, expect, test, vi } from 'vitest';
import { WIRING } from '../../src/runtime/run/effects.ts';
import { Transcript } from '../../src/thread/transcript.ts';
import { agentWith, calls, spy } from '../support/agents.ts';

afterEach(() => vi.restoreAllMocks());

const { callEffects, runEffects } = WIRING;
const { end } = callEffects;
const { addMessage } = Transcript.prototype;

test.each([
  [
    'history is sendable',
    () =>
      vi.spyOn(Transcript.prototype, 'addMessage').mockImplementation(function (message) {
        if (message.role !== 'tool') addMessage.call(this, message);
      }),
    ['cancel'],
  ],
  [
    'nothing denied or unapproved ran',
    () =>
      vi
        .spyOn(callEffects, 'check')
        .mockImplementation((call) => call.report({ type: 'checked', decision: 'allow', approved: false })),
    [],
  ],
  [
    'no call that is unsafe to repeat ran twice',
    () =>
      vi
        .spyOn(callEffects, 'start')
        .mockImplementation((call) => call.run.save('running').then(() => call.report({ type: 'started' }))),
    ['crash'],
  ],
  [
    'every Run can reach an ending',
    () => vi.spyOn(runEffects, 'takeAnswer').mockImplementation((run) => run.report({ type: 'answer.handled' })),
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
  expect((await explore(agent, scenario)).failures).toEqual([]);
  sabotage();
  expect((await explore(agent, scenario)).failures.map((failure) => failure.invariant)).toContain(invariant);
});
