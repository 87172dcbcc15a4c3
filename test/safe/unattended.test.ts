import { capability, createAgent, memoryStore, subagent, type Tool, tool } from 'runchart';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';

function setup() {
  const ran: string[] = [];
  const named = (name: string, options?: object) =>
    tool({ name, description: name, input: z.object({}), execute: () => ran.push(name), ...options });
  const calling = (...tools: Tool[]) =>
    createAgent({
      model: functionModel(({ results }) =>
        results.length > 0
          ? 'Done.'
          : { calls: tools.map(({ name }) => ({ tool: name, args: name === 'clerk' ? { prompt: 'Go.' } : {} })) },
      ),
      capabilities: [capability({ id: 'shop', tools })],
    });
  return { ran, named, calling };
}

const unattended = () => true;

test('with nobody there, a read runs, and a call that acts waits until it is approved', async () => {
  const { ran, named, calling } = setup();
  const agent = calling(named('look', { idempotency: 'read-only' }), named('pay'));
  const { pending, state } = await agent.run('Go.', { unattended });
  expect([ran, pending.map(({ tool }) => tool)]).toEqual([['look'], ['pay']]);

  const attended = await agent.run({ answers: [] }, { state });
  expect([ran, attended.pending]).toEqual([['look'], pending]);
  await agent.run({ answers: [{ type: 'approve', id: pending[0].id }] }, { state: attended.state, unattended });
  expect(ran).toEqual(['look', 'pay']);
});

test('a call that asks anyway keeps its own verdict', async () => {
  const { named, calling } = setup();
  const { state } = await calling(named('refund', { permission: 'ask' }), named('pay')).run('Go.', { unattended });
  expect(state.calls.map(({ verdict }) => verdict?.by)).toEqual(['permission', 'unattended']);
});

test('it is asked for each call, inside a sub-agent too', async () => {
  const { ran, named, calling } = setup();
  const inner = calling(named('pay', { exclusive: true }), named('mail', { exclusive: true }));
  const agent = calling(subagent({ name: 'clerk', description: 'Clerk', agent: inner }));
  const { pending } = await agent.run('Go.', { unattended: () => ran.length > 0 });
  expect([ran, pending.map(({ tool }) => tool)]).toEqual([['pay'], ['mail']]);
});

test.each([
  [true, []],
  [false, ['pay']],
])('a later Run goes by whether the last one ended unattended: %s', async (isGone, expected) => {
  const { ran, named, calling } = setup();
  const run = calling(named('pay')).stream('Go.', { unattended: () => isGone });
  for await (const { type } of run) if (type === 'start') run.send({ type: 'suspend' });
  const { state, status } = await run.result;
  expect([status, ran]).toEqual(['suspended', []]);
  await calling(named('pay')).run({ answers: [] }, { state: JSON.parse(JSON.stringify(state)) });
  expect(ran).toEqual(expected);
});

test('an approval that is remembered does not stand in for someone being there, nor the other way round', async () => {
  const { ran, named, calling } = setup();
  const model = functionModel(({ messages }) =>
    messages.at(-1)?.role === 'tool' ? 'Done.' : { calls: [{ tool: 'pay' }] },
  );
  const agent = calling(named('pay')).with({ store: memoryStore(), model });
  const asking = { threadId: 'one', bindings: { policy: () => 'ask' as const } };
  const always = ({ pending }: { pending: readonly { id: string }[] }) => ({
    answers: [{ type: 'approve' as const, id: pending[0].id, remember: true as const }],
  });

  await agent.run(always(await agent.run('Go.', { threadId: 'one', unattended })), { threadId: 'one' });
  await agent.run(always(await agent.run('Again.', asking)), asking);
  await agent.run('Once more.', asking);
  expect(ran).toHaveLength(3);
  const left = await agent.run('And again.', { ...asking, unattended });
  expect([ran.length, left.pending.length]).toEqual([3, 1]);
  await agent.run({ answers: [{ type: 'approve', id: left.pending[0].id }] }, asking);
  expect(ran).toHaveLength(4);
});
