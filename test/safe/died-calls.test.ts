import { memoryStore } from 'runchart';
import { describe, expect, onTestFinished, test } from 'vitest';
import { agentWith, calls, requestsOf, spy, type ToolOptions } from '../support/agents.ts';
import { idle, never } from '../support/clock.ts';
import { refusal } from '../support/runs.ts';

/** A Thread whose process died during two calls, and an agent in another process. */
async function died(options: Omit<ToolOptions, 'input'> = {}) {
  const [mortal, store] = [memoryStore(), memoryStore()];
  const replies = [calls(['pay', { order: 1 }], ['pay', { order: 2 }])];
  const dying = spy('pay', { ...options, execute: never });
  const run = agentWith([dying], replies, { store: mortal }).stream('Pay.', { threadId: 't' });
  while (dying.runs.length < 2) await idle();
  // The store as it would be left, with a lease that has run out.
  const saved = await mortal.backend.read('t');
  await store.backend.write({ ...saved, expected: undefined, leaseMs: 0 });
  onTestFinished(() => run.send({ type: 'cancel' }));
  const pay = spy('pay', options);
  const ids = dying.contexts.map(({ callId }) => callId);
  return { store, pay, ids, agent: agentWith([pay], replies, { store }) };
}

describe('a call whose Run died', () => {
  test.each(['none', 'key'] as const)(
    'with idempotency %s is settled before any resume, and not run again',
    async (idempotency) => {
      const { store, pay, ids, agent } = await died({ idempotency });
      await agent.answer('t', [{ type: 'resolve', id: ids[0], value: 'receipt 7' }]);
      expect((await store.get('t'))?.status).toBe('crashed');
      await agent.answer('t', [{ type: 'reject', id: ids[1], message: 'It never arrived.' }]);
      expect((await store.get('t'))?.status).toBe('suspended');

      expect(await agent.run({ answers: [] }, { threadId: 't' })).toMatchObject({ status: 'completed', unknown: [] });
      expect(JSON.stringify(requestsOf(agent).at(-1)?.messages)).toMatch(/It took effect.*receipt 7.*It never arrived/);
      expect(pay.runs).toEqual([]);
    },
  );

  test('is settled by the Run that resumes, too', async () => {
    const { ids, agent } = await died();
    const answers = [{ type: 'resolve', id: ids[0], value: 7 }] as const;
    expect((await agent.run({ answers }, { threadId: 't' })).unknown).toMatchObject([{ id: ids[1] }]);
  });

  test('cannot be approved, and needs no settling if it only read', async () => {
    const acting = await died();
    expect((await refusal(acting.agent.answer('t', [{ type: 'approve', id: acting.ids[0] }]))).code).toBe(
      'unknown_call',
    );
    const { ids, agent } = await died({ idempotency: 'read-only' });
    expect((await refusal(agent.answer('t', [{ type: 'resolve', id: ids[0], value: 7 }]))).code).toBe('unknown_call');
  });
});

test('a call that is running cannot be settled, whether through its Run or through the store', async () => {
  const store = memoryStore();
  const pay = spy('pay', { execute: never });
  const agent = agentWith([pay], [calls('pay')], { store });
  const run = agent.start('Pay.', { threadId: 't' });
  while (pay.runs.length === 0) await idle();
  const answer = { type: 'reject', id: pay.contexts[0].callId, message: 'No.' } as const;
  expect((await refusal(run.send(answer))).code).toBe('unknown_call');
  await refusal(agent.answer('t', [answer]));
  run.send({ type: 'cancel' });
  expect((await run.result).unknown).toHaveLength(1);
});
