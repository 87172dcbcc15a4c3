import { ModelRetry, ToolError, toolContent } from 'runchart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, shown, spy, type ToolOptions, text, throws, told } from '../support/agents.ts';
import { approve, outcomes, resume, viaJson, watch } from '../support/runs.ts';

const BIG = 'x'.repeat(2_000_000);
const bytesOf = (value: unknown): number => Buffer.byteLength(value as string);

async function callOnce(options: ToolOptions, args: unknown = {}) {
  const work = spy('work', options);
  const agent = agentWith([work], [calls(['work', args])]);
  const result = await agent.run('Go.');
  return { work, agent, result, call: result.calls[0], seen: told(agent)[0] };
}

test.each([
  ['{"a":', 'not valid JSON'],
  ['[1]', 'not an array'],
  ['null', 'not null'],
  ['"{\\"tags\\":[]}"', 'not a string'],
  ['{"tags":"[1,2]"}', 'tags: Invalid input: expected array, received string'],
  ['{"tags":[1,"x"]}', 'tags.1'],
  ['', 'tags'],
])('the arguments %s give the model a precise error', async (args, problem) => {
  const { work, call, seen } = await callOnce({ input: z.object({ tags: z.array(z.int()) }) }, args);
  expect([work.runs, call?.error?.code, seen]).toEqual([[], 'invalid_arguments', text(problem)]);
});

test.each(['', ' \n'])('blank arguments %j are an empty object', async (args) => {
  expect((await callOnce({}, args)).work.runs).toEqual([{}]);
});

test.each(['missing', 'constructor', '__proto__', 'no such tool!', ''])(
  "a valid call runs beside a call to '%s'",
  async (name) => {
    const agent = agentWith([spy('look')], [calls(name, 'look')]);
    expect((await agent.run('Go.')).calls).toMatchObject([{ error: { code: 'unknown_tool' } }, { outcome: 'ok' }]);
    expect(told(agent)[0]).toContain('The tools are: look');
  },
);

test('only an empty, repeated or illegal provider id is replaced, and each call keeps its own result', async () => {
  const echo = spy('echo', { execute: ({ n }) => n });
  const ids = ['', '', 'same', 'same', 'a b', 'toolu_01'];
  const step = (from: number) => calls(...ids.map((id, n): [string, unknown, string] => ['echo', { n: from + n }, id]));
  const agent = agentWith([echo], [step(0), step(6)]);
  const result = await agent.run('Go.');
  expect(told(agent)).toEqual([...Array(12).keys()]);
  expect(shown(agent).match(/"toolCallId":"(same|toolu_01)"/g)).toHaveLength(4);
  expect(new Set(result.calls.map(({ id }) => id)).size).toBe(12);
});

const cycle: Record<string, unknown> = {};
cycle.self = cycle;

test.each<[string, unknown, unknown]>([
  ['nothing', undefined, null],
  ['an empty text', '', ''],
  [
    'a Date and undefined',
    { at: new Date(0), no: undefined, list: [undefined] },
    { at: '1970-01-01T00:00:00.000Z', list: [null] },
  ],
  ['what JSON lacks', [1n, new Set([1]), new Map([['a', 1]]), Number.NaN], ['1', [1], { a: 1 }, 'NaN']],
  ['half a character', { 'k\ud800': 'a\udc00' }, { 'k\ufffd': 'a\ufffd' }],
  ['a cycle', cycle, text('not JSON')],
  ['a toJSON that throws', { toJSON: throws(new Error('no')) }, text('not JSON')],
  ['data that looks like content', { type: 'content', parts: [] }, { type: 'content', parts: [] }],
])('a result of %s is the same JSON live and resumed, and the host gets the value', async (_, value, json) => {
  const { agent, result, call, seen } = await callOnce({ execute: () => value });
  expect([call?.outcome, seen]).toEqual(['ok', json]);
  expect(call?.value).toBe(value);
  expect(result.state).toStrictEqual(viaJson(result.state));
  await agent.run('More.', { state: viaJson(result.state) });
  expect(told(agent)).toStrictEqual([seen]);
});

test('history is changed neither through a result, the arguments nor ctx.messages', async () => {
  const kept = { n: 1 };
  const meddle: ToolOptions['execute'] = (args, ctx) => {
    kept.n = 666;
    args.n = 666;
    Reflect.set(ctx.messages[0]?.content[0] as object, 'text', '666');
  };
  const agent = agentWith(
    [spy('get', { execute: () => kept }), spy('meddle', { execute: meddle })],
    [calls('get'), calls('meddle')],
  );
  await agent.run('Go.');
  expect(shown(agent)).not.toContain('666');
});

test.each<[string, () => unknown]>([
  ['text', () => BIG],
  ['JSON', () => ({ rows: [BIG] })],
  ['emoji', () => '😀'.repeat(500_000)],
  ['content', () => toolContent([{ type: 'text', text: BIG }])],
  ['a ToolError', throws(new ToolError(BIG))],
  ['a ModelRetry', throws(new ModelRetry(BIG))],
])('2 MB of %s is cut to 64 KiB with a mark, and the host gets all of it', async (_, execute) => {
  const { call, seen, result } = await callOnce({ execute });
  expect(bytesOf(seen)).toBeLessThanOrEqual(65_536);
  expect(bytesOf(seen)).toBeGreaterThan(65_000);
  expect(seen).toMatch(/\n\[cut: 2\d{6} bytes in all\]\n/);
  expect(seen).not.toContain('\ufffd');
  expect(bytesOf(JSON.stringify(call?.value ?? call?.error))).toBeGreaterThan(2_000_000);
  expect(JSON.stringify(result.state).length).toBeLessThan(70_000);
});

test.each([1, 8])('a long log keeps its start and its end, with %i of them in a step', async (count) => {
  const log = `Starting.\n${'näher 😀\n'.repeat(10_000)}FATAL`;
  const agent = agentWith([spy('logs', { execute: () => log })], [calls(...Array(count).fill('logs'))]);
  await agent.run('Go.');
  expect(told(agent)[0]).toMatch(/^Starting\.[^[\ufffd]+\[cut: 120015 bytes in all\][^[\ufffd]+FATAL$/);
});

test("a tool's own bound holds to the byte, and can fail the call", async () => {
  const sized = (size: number, overflow?: 'fail' | 'spill') =>
    callOnce({ execute: () => 'x'.repeat(size), result: { maxBytes: 100, overflow } });
  expect((await sized(100, 'fail')).seen).toBe('x'.repeat(100));
  expect(await sized(101)).toMatchObject({ seen: text(/^x{38}\n\[cut: 101 bytes in all\]\nx{37}$/) });
  expect(await sized(101, 'fail')).toMatchObject({ call: { outcome: 'failed', error: { code: 'result_too_large' } } });
  expect(await sized(101, 'spill')).toMatchObject({ seen: text('[cut'), result: { warnings: [text('environment')] } });
});

test("a step's results share one budget across a pause, and small ones stay whole", async () => {
  const tools = [
    spy('big', { execute: () => BIG }),
    spy('small'),
    spy('late', { permission: 'ask', execute: () => BIG }),
  ];
  const agent = agentWith(tools, [calls(...Array(7).fill('big'), 'late', 'small')]);
  const paused = await agent.run('Go.');
  await resume(agent, paused, [approve(paused.pending[0])]);
  const sizes = told(agent).map(bytesOf);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThanOrEqual(262_144);
  expect([new Set(sizes.slice(0, 8)).size, told(agent)[8]]).toEqual([1, 'small done']);
  expect((told(agent)[0] as string).match(/\[cut.*/g)).toEqual(['[cut: 2000000 bytes in all]']);
});

test('an image reaches the model as an image, outside the byte budgets', async () => {
  const data = Buffer.alloc(500_000, 7);
  const parts = [
    { type: 'text', text: 'The page:' },
    { type: 'file', mediaType: 'image/png', data },
  ] as const;
  const { seen } = await callOnce({ execute: () => toolContent(parts), result: { maxBytes: 100, overflow: 'fail' } });
  expect(seen).toEqual([parts[0], { type: 'image-data', mediaType: 'image/png', data: data.toString('base64') }]);
});

test.each([new ToolError('Out of stock.'), new ModelRetry('Out of stock.')])(
  'the model reads a $name',
  async (error) => {
    const { agent, call } = await callOnce({ execute: throws(error) });
    expect(requestsOf(agent)[1]?.results).toEqual([{ tool: 'work', value: 'Out of stock.', isError: true }]);
    expect(call).toMatchObject({ outcome: 'failed', error: { cause: error } });
  },
);

test.each<[string, ToolOptions, string]>([
  ['an Error', { execute: throws(new Error('db://hunter2')) }, 'unknown'],
  ['a string', { execute: async () => throws('db://hunter2')() }, 'unknown'],
  ['a schema', { input: z.looseObject({}).refine(throws(new Error('db://hunter2'))) }, 'failed'],
])('only the host reads what is thrown by %s', async (_, options, outcome) => {
  const { result, call } = await callOnce(options);
  expect([outcomes(result), call?.error?.message]).toEqual([[outcome], text('hunter2')]);
  expect(JSON.stringify(result.state)).not.toContain('hunter2');
});

test.each<[string, () => unknown]>([
  ['throws', () => throws(revoked())()],
  ['rejects with', () => Promise.reject(revoked())],
  ['returns', revoked],
])('a Run outlives a tool that %s a value which cannot be read', async (_, execute) => {
  const run = await watch(agentWith([spy('work', { execute })], [calls('work')]).stream('Go.'));
  expect(run.actor.getSnapshot().value).toBe('completed');
});

function revoked(): object {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  return proxy;
}
