import { createStore, memoryStore } from 'runchart';
import { expect, test } from 'vitest';
import { agentWith, calls, requestsOf, spy } from '../support/agents.ts';

// The scripted model also refuses a request in which a call's id is repeated.
test('each Run on a long stored Thread sends all of it, whoever took the turn before', async () => {
  const store = memoryStore();
  const look = spy('look', { idempotency: 'read-only', execute: () => 'x'.repeat(20_000) });
  let turn = 0;
  // Each turn uses the provider's id of the turn before it, and a new one.
  const script = ({ messages }) =>
    messages.at(-1).role === 'tool'
      ? 'Done.'
      : calls(['look', { turn }, `id${turn - 1}`], ['look', { turn: ++turn }, `id${turn - 1}`]);
  const [here, there] = [store, createStore({ ...store.backend })].map((each) =>
    agentWith([look], script, { store: each }),
  );
  for (const agent of [here, here, here, here, there, here, here, there, there, here]) {
    const { state } = await agent.run(`Turn ${turn}.`, { threadId: 't' });
    expect(requestsOf(agent).at(-1)?.messages).toMatchObject(state.messages.slice(0, -1));
  }
  expect(look.runs).toHaveLength(20);
});
