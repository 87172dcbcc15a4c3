import { type Capability, capability, memoryStore, subagent } from 'runchart';
import { expect, test } from 'vitest';
import { agentWith, calls, requestsOf, shown, spy, throws } from '../support/agents.ts';
import { gate } from '../support/clock.ts';
import { refusal, watch } from '../support/runs.ts';
import { journalOf } from '../support/stores.ts';

const thread = { threadId: 't' };
const hook = (preparePrompt: Capability['preparePrompt'], id = 'hook') => capability({ id, preparePrompt });
const hide = hook(async (prompt) => String(prompt).replace('SECRET', '…'));
const guard = hook((prompt) => (String(prompt).includes('SECRET') ? throws(new Error('No secrets.'))() : undefined));

test('hooks run in order, and only what the last one gives is kept or sent', async () => {
  const store = memoryStore();
  const capabilities = [hide, hook((prompt) => `${prompt} Thanks.`, 'polite'), hook(() => undefined, 'idle')];
  const agent = agentWith([], [], { store, capabilities });
  const { state } = await agent.run('It is SECRET.', thread);
  expect(state.messages[0]?.content).toEqual([{ type: 'text', text: 'It is …. Thanks.' }]);
  expect(JSON.stringify(await journalOf(store, 't')) + shown(agent)).not.toContain('SECRET');
});

test("parts may be changed in place, and the host's own list stays as it was", async () => {
  const prompt = [{ type: 'text' as const, text: 'SECRET' }];
  const inPlace = hook((parts) => void Object.assign(parts[0] as object, { text: 'hidden' }));
  const { state } = await agentWith([], [], { capabilities: [inPlace] }).run(prompt);
  expect([state.messages[0]?.content, prompt[0]?.text]).toEqual([[{ type: 'text', text: 'hidden' }], 'SECRET']);
});

test('a refused prompt leaves the Thread and its waiting calls as they were', async () => {
  const store = memoryStore();
  const agent = agentWith([spy('pay', { permission: 'ask' })], [calls('pay')], { store, capabilities: [guard] });
  await agent.run('Pay.', thread);
  const before = await journalOf(store, 't');
  for (const sent of [() => agent.run('SECRET', thread), () => agent.answer('t', [], { prompt: 'SECRET' })])
    expect(await refusal(sent())).toMatchObject({ code: 'prompt_refused', cause: { message: 'No secrets.' } });
  expect(await journalOf(store, 't')).toEqual(before);

  await refusal(agent.run('SECRET', { threadId: 'new' }));
  expect(await store.get('new')).toBeUndefined();
});

test.each([[7], [''], [[]], [[{ type: 'song' }]], [{}]])('a prompt of %j is refused by name', async (given) => {
  const agent = agentWith([], [], { capabilities: [hook(() => given as never)] });
  const { error, state } = await agent.run('Hello.');
  expect([error?.code, state.messages, requestsOf(agent)]).toEqual(['callback_failed', [], []]);
  expect(error?.message).toContain("preparePrompt() of capability 'hook'");
});

test('a steer passes through the hooks, and one that is refused does not end the Run', async () => {
  const work = gate();
  const strict = hook((prompt) => (prompt === 'Stop.' ? throws(new Error('No.'))() : undefined), 'strict');
  const agent = agentWith([spy('work', { execute: () => work.opened })], [calls('work')], {
    capabilities: [hide, strict],
  });
  const run = await watch(agent.stream('Work.'));
  expect((await refusal(run.send({ type: 'steer', prompt: 'Stop.' }))).code).toBe('prompt_refused');
  await run.send({ type: 'steer', prompt: 'Use SECRET.' });
  work.open('done');
  const { status, state } = await run.result;
  expect([status, shown(agent).includes('Use ….')]).toEqual(['completed', true]);
  expect(JSON.stringify(state)).not.toMatch(/SECRET|Stop/);
});

test('a prompt that is left with a stored Thread passes through them once', async () => {
  const agent = agentWith([], [], { store: memoryStore(), capabilities: [hook((prompt) => `${prompt}!`)] });
  await agent.run('One', thread);
  await agent.answer('t', [], { prompt: 'Two' });
  const { state } = await agent.run({ answers: [] }, thread);
  expect(state.messages.filter(({ role }) => role === 'user').map(({ content }) => content[0])).toMatchObject([
    { text: 'One!' },
    { text: 'Two!' },
  ]);
});

test.each([
  { capability: hide, outcome: 'ok', requests: 1 },
  { capability: guard, outcome: 'failed', requests: 0 },
])("a sub-agent's own hook gets what its parent's model wrote, and the call ends $outcome", async (expected) => {
  const inner = agentWith([], [], { capabilities: [expected.capability] });
  const clerk = subagent({ name: 'clerk', description: 'Helps.', agent: inner });
  const result = await agentWith([clerk], [calls(['clerk', { prompt: 'Use SECRET.' }])]).run('Go.');
  expect([result.status, result.calls[0]?.outcome]).toEqual(['completed', expected.outcome]);
  expect(requestsOf(inner)).toHaveLength(expected.requests);
  expect(JSON.stringify(requestsOf(inner))).not.toContain('SECRET');
});
