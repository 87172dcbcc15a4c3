import { capability, forkState, memoryStore, type RunInput, type RunOptions } from 'runchart';
import { expect, test } from 'vitest';
import { agentWith, calls, requestsOf, shown, spy, text, told } from '../support/agents.ts';
import { callPart, finishPart, streamingModel, textParts } from '../support/models.ts';
import { approve, refusal, resume, viaJson } from '../support/runs.ts';

test('a Thread continues from its state, which the Run leaves unchanged', async () => {
  const agent = agentWith([], ['One.', 'Two.']);
  const first = await agent.run('A?', { threadId: 'chat' });
  const before = viaJson(first.state);
  const second = await agent.run('B?', { state: first.state });
  expect(second).toMatchObject({ output: 'Two.', threadId: 'chat', state: { usage: { requests: 2 } } });
  expect(first.state).toEqual(before);
  expect(await resume(agent, second, [])).toMatchObject({ output: 'Two.', usage: { requests: 0 } });
});

test('signed reasoning, text and a waiting call make the same request after JSON as without a pause', async () => {
  const providerMetadata = { acme: { signature: 'sig==', nested: { id: 7 } } };
  const reply = [
    { type: 'reasoning-start', id: 'r' },
    { type: 'reasoning-delta', id: 'r', delta: ' Think. ' },
    { type: 'reasoning-end', id: 'r', providerMetadata },
    { type: 'reasoning-start', id: 'redacted', providerMetadata },
    ...textParts('Paying.'),
    { ...callPart('pay', '{"b":1,"a":2}', 'toolu_01'), providerMetadata },
    finishPart('tool-calls'),
  ];
  const [direct, paused] = [streamingModel(reply), streamingModel(reply)];
  await agentWith([spy('pay')], [], { model: direct }).stream('Pay.').result;
  const agent = agentWith([spy('pay', { permission: 'ask' })], [], { model: paused });
  const { state, pending } = await agent.stream('Pay.').result;
  await agent.stream({ answers: [approve(pending[0])] }, { state: viaJson(state) }).result;

  expect(JSON.stringify(paused.prompts[1])).toBe(JSON.stringify(direct.prompts[1]));
  const providerOptions = providerMetadata;
  expect((paused.prompts[1] as { content: unknown }[])[1]?.content).toEqual([
    { type: 'reasoning', text: ' Think. ', providerOptions },
    { type: 'reasoning', text: '', providerOptions },
    { type: 'text', text: 'Paying.' },
    { type: 'tool-call', toolCallId: 'toolu_01', toolName: 'pay', input: { b: 1, a: 2 }, providerOptions },
  ]);
});

test('blank text before a call is not sent back', async () => {
  const agent = agentWith([spy('look')], [{ text: '\n\n', ...calls('look') }]);
  await agent.run('Go.');
  expect(requestsOf(agent)[1]?.messages[1]?.content).toMatchObject([{ type: 'tool-call' }]);
});

test('a fork has a new id and no pending calls, and the original can still be approved', async () => {
  const pay = spy('pay', { permission: 'ask' });
  const agent = agentWith([pay], [calls('pay')], { store: memoryStore() });
  const paused = await agent.run('Pay.', { owner: 'a' });
  const options = { state: forkState(paused.state), owner: 'a' };
  const answers = [approve(paused.pending[0])];
  expect((await refusal(agent.run({ answers }, options))).code).toBe('unknown_call');
  expect((await refusal(agent.run('Hi.', { ...options, owner: 'b' }))).code).toBe('forbidden');
  expect((await agent.run('What if?', options)).threadId).not.toBe(paused.threadId);
  expect([told(agent), pay.runs]).toEqual([[text('not run')], []]);
  await resume(agent, paused, answers, { owner: 'a' });
  expect(pay.runs).toHaveLength(1);
});

test.each([1, 2, 5, 6])('a hook that keeps the last %i messages parts no call from its result', async (count) => {
  const trim = capability({ id: 'trim', prepareRequest: ({ messages }) => ({ messages: messages.slice(-count) }) });
  const agent = agentWith([spy('look')], () => (requestsOf(agent).length < 6 ? calls('look', 'look') : 'Done.'), {
    capabilities: [trim],
  });
  expect((await agent.run('Go.')).state.messages).toHaveLength(12);
  expect(told(agent)).toHaveLength(2 * Math.floor(count / 2));
});

test('files may be bytes, base64 or a data URL, and survive JSON', async () => {
  const agent = agentWith([], []);
  const forms = [
    new Uint8Array([9, 1, 2, 3]).subarray(1),
    new Uint8Array([1, 2, 3]).buffer,
    'AQID',
    'data:image/png;base64,AQID',
  ];
  const { state } = await agent.run(forms.map((data) => ({ type: 'file', mediaType: 'image/png', data })));
  await agent.run('Again \ud83d', { state: viaJson(state) });
  expect(shown(agent).match(/"data":"AQID"/g)).toHaveLength(4);
});

test.each<[unknown, unknown, string, string]>([
  [' ', {}, 'invalid_input', 'empty'],
  [[], {}, 'invalid_input', 'empty'],
  [undefined, {}, 'invalid_input', 'must be a string'],
  [{ prompt: 'Hi.' }, {}, 'invalid_input', 'answers'],
  [[{ role: 'user', content: 'Hi.' }], {}, 'invalid_input', 'prompt[0].role'],
  [[{ type: 'file', mediaType: 'image/png', data: '' }], {}, 'invalid_input', 'prompt[0].data'],
  [[{ type: 'file', mediaType: 'image/png', data: 'https://example.com/a.png' }], {}, 'unsupported_input', 'bytes'],
  [{ answers: [] }, { threadId: 'nowhere' }, 'not_found', 'nowhere'],
  ['Hi.', { policy: () => 'deny' }, 'invalid_input', 'options.policy'],
  ['Hi.', { limits: { concurrency: 0 } }, 'invalid_input', 'options.limits.concurrency'],
  ['Hi.', { owner: '' }, 'invalid_input', 'options.owner'],
])('the input %j with options %j is refused before any request', async (input, options, code, why) => {
  const agent = agentWith([], []);
  expect(await refusal(agent.run(input as RunInput, options as RunOptions))).toMatchObject({
    code,
    message: text(why),
  });
  expect(requestsOf(agent)).toEqual([]);
});
