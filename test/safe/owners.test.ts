import { type Agent, type Answer, memoryStore } from 'runchart';
import { describe, expect, test } from 'vitest';
import { post, saying, shop } from '../http/shop.ts';
import { agentWith, calls, spy, text } from '../support/agents.ts';
import { approve, refusal } from '../support/runs.ts';

async function paused(owned: { owner?: string }) {
  const store = memoryStore();
  const agent = agentWith([spy('pay', { permission: 'ask' })], [calls('pay')], { store });
  const { pending } = await agent.run('Pay.', { threadId: 't', ...owned });
  return { store, agent, answers: [approve(pending[0])], before: await store.get('t') };
}

type Method = (agent: Agent<unknown>, answers: Answer[], caller: { owner?: string }) => Promise<unknown>;

const methods: [string, Method][] = [
  ['answering', (agent, answers, caller) => agent.answer('t', answers, caller)],
  ['leaving a prompt', (agent, _, caller) => agent.answer('t', [], { ...caller, prompt: 'Stop.' })],
  ['cancelling', (agent, _, caller) => agent.cancel('t', caller)],
];
const others: [string, Method][] = [
  ['reading what waits', (agent, _, caller) => agent.answer('t', [], caller)],
  ['resuming', (agent, answers, caller) => agent.run({ answers }, { threadId: 't', ...caller })],
  ['prompting', (agent, _, caller) => agent.run('Stop.', { threadId: 't', ...caller })],
];

describe.each([...methods, ...others])('%s', (_, method) => {
  test.each([undefined, 'globex'])('is refused an owned Thread when the owner is %s', async (owner) => {
    const { store, agent, answers, before } = await paused({ owner: 'acme' });
    const refused = await refusal(method(agent, answers, { owner }));
    expect(refused).toMatchObject({ code: 'forbidden', message: text('owner') });
    expect(await store.get('t')).toEqual(before);
  });
});

describe.each(methods)('%s', (_, method) => {
  test.each([
    ['its owner', { owner: 'acme' }, { owner: 'acme' }],
    ['the operator, who leaves the key out', { owner: 'acme' }, {}],
    ['a caller with no owner, on a Thread with none', {}, { owner: undefined }],
  ])('is open to %s', async (_, owned, caller) => {
    const { store, agent, answers } = await paused(owned);
    await method(agent, answers, caller);
    const stored = await store.get('t');
    expect([stored?.pending, stored?.owner]).toEqual([[], (owned as { owner?: string }).owner]);
  });
});

describe('listing', () => {
  test.each([{}, { status: 'suspended' as const }])('with %j is refused to a caller with no owner', async (query) => {
    const { store } = await paused({ owner: 'acme' });
    const refused = await refusal(store.list({ ...query, owner: undefined }));
    expect(refused).toMatchObject({ code: 'forbidden', message: text('owner') });
  });

  test('gives the operator every Thread, and an owner its own', async () => {
    const { store, agent } = await paused({ owner: 'acme' });
    await agent.run('Pay.', { owner: 'globex' });
    const lists = await Promise.all([store.list(), store.list({ status: undefined }), store.list({ owner: 'acme' })]);
    expect(lists.map(({ threads }) => threads.length)).toEqual([2, 2, 1]);
  });
});

test('a chat whose authorize gives no owner starts nothing', async () => {
  const { handler, store } = shop(['Hello.'], { authorize: () => ({ owner: undefined as never }) });
  expect([(await handler(post(saying('Hello.')))).ok, (await store.list()).threads]).toEqual([false, []]);
});
