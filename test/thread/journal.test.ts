import { capability, createStore, foldJournal, type KeyRange, memoryStore, type Store } from 'runchart';
import { describe, expect, test } from 'vitest';
import { agentWith, calls, requestsOf, spy, throws } from '../support/agents.ts';
import { approve, refusal } from '../support/runs.ts';
import { journalOf } from '../support/stores.ts';

const thread = { threadId: 't' };

test('a turn is told in order: the prompt, each request, the check, the answer, the intent and the result', async () => {
  const store = memoryStore();
  const agent = agentWith([spy('pay', { permission: 'ask' })], [calls(['pay', { amount: 5 }])], { store });
  const startedAt = Date.now();
  const paused = await agent.run('Pay.', thread);
  const done = await agent.run({ answers: [approve(paused.pending[0], { by: 'finance' })] }, thread);
  const entries = await journalOf(store, 't');

  const told = ['prompt', 'request', 'reply', 'check', 'wait', 'answer', 'intent', 'result', 'run-end'];
  expect(entries.filter(({ type }) => told.includes(type))).toMatchObject([
    { type: 'prompt', content: [{ text: 'Pay.' }], runId: paused.runId },
    { type: 'request', model: expect.any(String), ms: expect.any(Number), usage: { inputTokens: 1 } },
    { type: 'reply', content: [{ input: { amount: 5 } }] },
    { type: 'check' },
    { type: 'wait' },
    { type: 'run-end', status: 'suspended' },
    { type: 'answer', answer: { type: 'approve', by: 'finance' }, runId: done.runId },
    { type: 'check' },
    { type: 'intent' },
    { type: 'result', outcome: 'ok' },
    { type: 'request' },
    { type: 'reply' },
    { type: 'run-end', status: 'completed' },
  ]);
  expect(entries.every(({ at }) => at >= startedAt && at <= Date.now())).toBe(true);
  expect(await journalOf(store, 't', 7)).toEqual(entries.slice(7));
  expect(await journalOf(store, 't', entries.length)).toEqual([]);
  expect(foldJournal(entries.filter(({ runId }) => runId === paused.runId))).toEqual(paused.state);
});

test('it holds no binding, and no text of an error that may quote one', async () => {
  const store = memoryStore();
  const secret = 'sk-live-1234';
  const tools = [spy('pay', { execute: throws(new Error(`Bad key ${secret}`)) })];
  const agent = agentWith(tools, [calls('pay'), throws(new Error(`Bad key ${secret}`))], { store });
  const { status } = await agent.run('Pay.', { ...thread, bindings: { identity: { token: secret } } });
  const entries = await journalOf(store, 't');
  expect([status, entries.at(-1)]).toMatchObject(['failed', { type: 'run-end', code: 'provider_error' }]);
  expect(JSON.stringify(entries)).not.toContain(secret);
});

test('what a capability keeps is in it, and delete removes it all', async () => {
  const store = memoryStore();
  const counter = capability({ id: 'counter', prepareRequest: (_, ctx) => void ctx.deps.state.set({ count: 1 }) });
  const { state } = await agentWith([], [], { store, capabilities: [counter] }).run('Hello.', thread);
  expect(foldJournal(await journalOf(store, 't'))).toEqual(state);
  expect(JSON.stringify(state)).toContain('"count":1');
  await store.delete('t');
  expect([await journalOf(store, 't'), await store.backend.read('t')]).toEqual([[], undefined]);
});

test('a journal of many pages is read whole, as far as it went when the reading began', async () => {
  const store = memoryStore();
  const agent = agentWith([], [], { store });
  for (let turn = 0; turn < 200; turn++) await agent.run('Hello.', thread);
  const whole = await journalOf(store, 't');
  let last = 0;
  for await (const { seq } of store.journal('t')) {
    if (seq === 1) await agent.run('One more.', thread);
    last = seq;
  }
  expect(whole.length).toBeGreaterThan(1000);
  expect(last).toBe(whole.length);
});

test('entries with a gap do not fold', async () => {
  const store = memoryStore();
  await agentWith([], [], { store }).run('Hello.', thread);
  const entries = await journalOf(store, 't');
  expect(() => foldJournal(entries.toSpliced(2, 1))).toThrow(/entry 3/);
});

test('a prompt that is sent again under its id is refused, and the model is not asked', async () => {
  const store = memoryStore();
  const agent = agentWith([], [], { store });
  await agent.run('Pay.', { ...thread, promptId: 'p1' });
  const before = await journalOf(store, 't');
  expect((await refusal(agent.run('Pay.', { ...thread, promptId: 'p1' }))).code).toBe('conflict');
  expect([await journalOf(store, 't'), requestsOf(agent).length]).toEqual([before, 1]);
  expect((await agent.run('Pay.', { ...thread, promptId: 'p2' })).status).toBe('completed');
});

describe('a long Thread', () => {
  const LONG = 'word '.repeat(20_000);

  /** Another process's connection, which counts the characters that it reads. */
  function elsewhere(shared: Store) {
    const counted = { characters: 0 };
    const read = async (threadId: string, range?: KeyRange) => {
      const found = await shared.backend.read(threadId, range);
      for (const [, json] of found?.parts ?? []) counted.characters += json.length;
      return found;
    };
    const store = createStore({ ...shared.backend, read });
    return { store, counted, agent: agentWith([], [], { store }) };
  }

  test('is opened from its snapshot, and then read only for what is new', async () => {
    const shared = memoryStore();
    const [here, there] = [elsewhere(shared), elsewhere(shared)];
    await there.agent.run(LONG, thread);
    await here.agent.run('Second.', thread);
    expect(here.counted.characters).toBeLessThan(1.5 * LONG.length);

    await there.agent.run('Third.', thread);
    here.counted.characters = 0;
    const { state } = await here.agent.run('Fourth.', thread);
    expect(here.counted.characters).toBeLessThan(3000);
    expect([state.messages.length, state]).toEqual([8, foldJournal(await journalOf(shared, 't'))]);
  });

  test('that was deleted elsewhere and begun again is not taken for the old one', async () => {
    const shared = memoryStore();
    const [here, there] = [elsewhere(shared), elsewhere(shared)];
    await here.agent.run(LONG, thread);
    await there.store.delete('t');
    expect(await here.store.get('t')).toBeUndefined();

    await here.agent.run(LONG, thread);
    await there.store.delete('t');
    for (const prompt of ['A.', 'B.', 'C.']) await there.agent.run(prompt, thread);
    const { state } = await here.agent.run('D.', thread);
    expect([state.messages.length, JSON.stringify(state).includes('word')]).toEqual([8, false]);
  });

  test('is not changed by a host that changes a result', async () => {
    const { agent, store } = elsewhere(memoryStore());
    const { state } = await agent.run(LONG, thread);
    Reflect.set(state.messages[0]?.content[0] as object, 'text', 'Changed.');
    Reflect.set(state.messages, 'length', 0);
    expect((await store.get('t'))?.state.messages[0]?.content).toEqual([{ type: 'text', text: LONG }]);
  });
});
