import fc from 'fast-check';
import { forkState, type RunResult, type ThreadState } from 'runchart';
import { functionModel } from 'runchart/testing';
import { expect, test, vi } from 'vitest';
import { agentWith } from '../support/agents.ts';
import { useTestClock } from '../support/clock.ts';
import { historyProblems } from '../support/history.ts';
import { viaJson } from '../support/runs.ts';
import { agentIn, drive, nextInput, SEEDED, someWorld } from './worlds.ts';

useTestClock();

test('whatever the model, the tools and the host do, every request is one that providers accept', async () => {
  const endings = new Set<string>();
  const property = fc.asyncProperty(someWorld, async (world) => {
    const { agent, model, executed, ask } = agentIn(world);
    let result: RunResult<unknown> | undefined;
    for (const plan of world.runs) {
      const { input, state } = nextInput(plan, result);
      result = await drive(agent.stream(input, { state }), plan);
      expect(result.error?.code).not.toBe('internal');
      expect(result.state).toStrictEqual(viaJson(result.state));
      expect(vi.getTimerCount()).toBe(0);
      const stored = await agent.config.store?.get(result.threadId);
      if (stored) expect(stored.state).toEqual(result.state);
      for (const ending of [result.status, ...result.calls.map(({ outcome }) => `call ${outcome}`)])
        endings.add(ending);
    }
    const last = functionModel(() => 'Done.');
    expect(
      (
        await agentWith([], [], { model: last }).run('Well?', {
          state: forkState(viaJson(result?.state as ThreadState)),
        })
      ).output,
    ).toBe('Done.');
    for (const { messages } of [...model.requests, ...last.requests]) expect(historyProblems(messages)).toEqual([]);
    for (const { approval } of ask.contexts) expect(approval).toBeDefined();
    expect(executed, 'no call runs twice').toEqual([...new Set(executed)]);
  });
  await fc.assert(property, SEEDED);
  // Four endings of a Run and five of a call: the generators reach them all.
  expect(endings.size).toBe(9);
});

const user = { role: 'user', content: [{ type: 'text', text: 'Hi.' }] };
const asks = (...ids: string[]) => ({
  role: 'assistant',
  content: ids.map((toolCallId) => ({ type: 'tool-call', toolCallId, toolName: 'a', input: {} })),
});
const gives = (...ids: string[]) => ({
  role: 'tool',
  content: ids.map((toolCallId) => ({
    type: 'tool-result',
    toolCallId,
    toolName: 'a',
    output: { type: 'json', value: 1 },
  })),
});

test.each([
  ['no results', [user, asks('1')]],
  ['should answer', [user, asks('1', '2'), gives('2', '1')]],
  ['should answer', [user, gives('1')]],
  ['repeated', [user, asks('1'), gives('1'), asks('1'), gives('1')]],
  ['not legal', [user, asks(''), gives('')]],
  ['empty', [user, asks()]],
  ['well-formed', [{ role: 'user', content: [{ type: 'text', text: '\ud83d' }] }]],
])('the checker finds a history at fault: %s', (problem, messages) => {
  expect(historyProblems(messages).join()).toContain(problem);
});
