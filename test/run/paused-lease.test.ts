import { memoryStore } from 'runchart';
import { expect, test, vi } from 'vitest';
import { waitFor } from 'xstate';
import { agentWith, calls, spy } from '../support/agents.ts';

test('a paused Run whose one call is cancelled holds no lease while the other still waits', async () => {
  const store = memoryStore();
  const run = agentWith([spy('a', { permission: 'ask' }), spy('b', { permission: 'ask' })], [calls('a', 'b')], {
    store,
  }).start('Go.');
  await waitFor(run.actor, (snapshot) => snapshot.matches({ dispatching: 'paused' }));
  const [{ pending }] = (await store.list()).threads;
  await run.send({ type: 'cancelCall', id: pending[0].id });
  await vi.waitFor(async () =>
    expect((await store.list()).threads).toMatchObject([{ status: 'suspended', pending: [{ tool: 'b' }] }]),
  );
  await run.send({ type: 'approve', id: pending[1].id });
  expect((await run.result).calls.map(({ outcome }) => outcome)).toEqual(['cancelled', 'ok']);
});

test('an approval expires by the limit of the Run that resumes it, even if the state has no deadline', async () => {
  const pay = spy('pay', { permission: 'ask' });
  const agent = agentWith([pay], [calls('pay')]);
  const { state, pending } = await agent.run('Go.');
  await vi.waitFor(() => expect(Date.now()).toBeGreaterThan(pending[0].createdAt + 1));
  const result = await agent.run(
    { answers: [{ type: 'approve', id: pending[0].id }] },
    { state, limits: { approvalTtlMs: 1 } },
  );
  expect([result.calls[0].outcome, pay.runs]).toEqual(['denied', []]);
});
