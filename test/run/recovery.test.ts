import { capability } from 'runchart';
import { expect, onTestFinished, test, vi } from 'vitest';
import { agentWith, calls, requestsOf, spy, text, throws, told } from '../support/agents.ts';
import { advance, gate, never, useTestClock } from '../support/clock.ts';
import { callPart, finishPart, type RawPart, streamingModel, textParts } from '../support/models.ts';
import { outcomes, resume, watch } from '../support/runs.ts';

useTestClock();

const failure = (fields: object) => Object.assign(new Error('It broke.'), fields);
const HALF = [...textParts('Let me'), { type: 'tool-input-start', id: 'c', toolName: 'pay' }];

test.each<[string, RawPart[]]>([
  ['an overload error', [...HALF, { type: 'error', error: { type: 'overloaded_error' } }]],
  ['no finish', [...HALF, callPart('pay')]],
  ['a finish with no reason', [...HALF, callPart('pay', ''), finishPart('other')]],
  ['a finish that is an error', [...HALF, callPart('pay'), finishPart('error')]],
])('a stream that ends in %s is repeated alone, and its call does not run', async (_, broken) => {
  const [look, pay] = [spy('look'), spy('pay')];
  const model = streamingModel([callPart('look'), finishPart('tool-calls')], broken);
  const run = await watch(agentWith([look, pay], [], { model }).stream('Go.'));
  await advance(500);
  expect(await run.result).toMatchObject({ output: 'Done.', usage: { requests: 2 } });
  expect([look.runs.length, pay.runs.length]).toEqual([1, 0]);
  expect(model.prompts[2]).toEqual(model.prompts[1]);
  const seen = run.events.flatMap((event) =>
    event.type === 'text-delta' ? event.text : event.type === 'retry' ? '|' : [],
  );
  expect(seen).toEqual(['Let me', '|', 'Done.']);
});

test.each<[string, unknown, number[]]>([
  ['500', failure({ statusCode: 500 }), [500, 1000]],
  ['503', failure({ statusCode: 503 }), [500, 1000, 2000, 4000, 8000, 16_000, 32_000]],
  ['a dropped connection', failure({ cause: { code: 'ECONNRESET' } }), [500, 1000]],
  [
    'retry-after in seconds',
    failure({ statusCode: 429, responseHeaders: { 'retry-after': '7' } }),
    [7000, 7000, 7000, 7000, 8000, 16_000, 32_000],
  ],
  [
    'retry-after-ms',
    failure({ statusCode: 429, responseHeaders: { 'retry-after-ms': '800' } }),
    [800, 1000, 2000, 4000, 8000, 16_000, 32_000],
  ],
  ['retry-after of a day', failure({ statusCode: 429, responseHeaders: { 'retry-after': '86400' } }), []],
  ['401', failure({ statusCode: 401 }), []],
  ['a flag against the status', failure({ statusCode: 500, isRetryable: false }), []],
  ['a thrown null', null, []],
])('a provider that keeps failing with %s', async (_, error, delays) => {
  // These are the longest waits. Chance takes up to half off each.
  vi.spyOn(Math, 'random').mockReturnValue(0);
  onTestFinished(() => vi.restoreAllMocks());
  const times: number[] = [];
  const forRun = vi.fn();
  const fail = () => {
    times.push(Date.now());
    throw error;
  };
  const agent = agentWith([], fail, { capabilities: [capability({ id: 'c', forRun })] });
  const run = agent.run('Hi.');
  await advance(120_000);
  const result = await run;
  expect(result).toMatchObject({ status: 'failed', error: { code: 'provider_error', cause: error } });
  expect(times.slice(1).map((time, index) => time - (times[index] as number))).toEqual(delays);
  expect(forRun).toHaveBeenCalledTimes(delays.length + 1);
  expect((await resume(agentWith([], []), result, [])).output).toBe('Done.');
});

test('a stream may be silent for just under ten minutes, again and again', async () => {
  const [first, second] = [gate(), gate()];
  async function* slow() {
    await first.opened;
    yield 'a';
    await second.opened;
    yield 'b';
  }
  const run = agentWith([], [slow]).stream('Hi.');
  for (const { open } of [first, second]) await advance(599_999).then(open);
  expect((await run.result).output).toBe('ab');
});

test.each(['run', 'stream'] as const)('ten minutes of silence fail a try in %s(), naming the limit', async (mode) => {
  const agent = agentWith([], never, { recovery: { attempts: 2 } });
  const result = mode === 'run' ? agent.run('Hi.') : agent.stream('Hi.').result;
  await advance(1_200_500);
  expect((await result).error).toMatchObject({ code: 'provider_error', message: text('10 minutes') });
  expect(requestsOf(agent).map(({ abortSignal }) => abortSignal?.aborted)).toEqual([true, true]);
});

test('no call of a reply that the token limit cut off runs, and the model is told', async () => {
  const pay = spy('pay');
  const agent = agentWith([pay], [{ ...calls('pay', ['pay', '{"a":']), finishReason: 'length' }]);
  expect([outcomes(await agent.run('Go.')), pay.runs]).toEqual([['failed', 'failed'], []]);
  expect(told(agent)).toEqual([text('cut off'), text('cut off')]);
});

test('the model is told of a cut-off call that the provider never emitted', async () => {
  const model = streamingModel([...HALF, finishPart('length')]);
  expect((await agentWith([spy('pay')], [], { model }).stream('Go.').result).status).toBe('completed');
  expect(JSON.stringify(model.prompts[1])).toContain('cut off');
});

test('a paused turn is continued with no message in between, up to the request limit', async () => {
  const agent = agentWith([], [{ text: 'Searching.', finishReason: 'pause_turn' }, 'Found.']);
  expect((await agent.run('Go.')).output).toBe('Found.');
  expect(requestsOf(agent)[1]?.messages.map(({ role }) => role)).toEqual(['user', 'assistant']);
  const endless = agentWith([], () => ({ text: '.', finishReason: 'pause_turn' }), { limits: { requests: 3 } });
  expect((await endless.run('Go.')).error?.code).toBe('request_limit');
});

test('a file that the provider refuses is left out of later requests, so that the Thread can go on', async () => {
  const picky = agentWith([], ({ messages }) =>
    JSON.stringify(messages).includes('"file"') ? throws(failure({ statusCode: 400 }))() : 'Fine.',
  );
  const result = await picky.run([{ type: 'file', mediaType: 'video/x-odd', data: new Uint8Array(4) }]);
  expect(result.error?.code).toBe('unsupported_input');
  expect((await picky.run('Then without.', { state: result.state })).output).toBe('Fine.');
});

test.each([undefined, Number.NaN, -5, 1.5, 1e300])(
  'a token count of %d leaves a state that can be opened',
  async (count) => {
    const model = streamingModel([...textParts('Hi.'), { ...finishPart(), usage: { inputTokens: { total: count } } }]);
    const { state } = await agentWith([], [], { model }).stream('Hi.').result;
    expect((await agentWith([], []).run('Again.', { state })).status).toBe('completed');
  },
);

test.each<[string, unknown]>([
  ['nothing', undefined],
  ['no content', { finishReason: { unified: 'stop' } }],
  ['a part that is null', { content: [null], finishReason: { unified: 'stop' } }],
  ['text that is a number', { content: [{ type: 'text', text: 7 }], finishReason: { unified: 'stop' } }],
  ['warnings that are no list', { content: [callPart('pay')], finishReason: { unified: 'stop' }, warnings: 7 }],
])('a model that returns %s fails the Run with a state that continues', async (_, generation) => {
  const pay = spy('pay');
  const model = { ...streamingModel(), doGenerate: async () => generation };
  const result = await agentWith([pay], [], { model }).run('Hi.');
  expect([result.error?.code, pay.runs]).toEqual(['provider_error', []]);
  expect((await resume(agentWith([], []), result, [])).output).toBe('Done.');
});
