import { createOpenAI } from '@ai-sdk/openai';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { serve } from '../model/server.ts';
import { agentWith, spy } from '../support/agents.ts';
import { watch } from '../support/runs.ts';

const chunk = (delta: object, finish_reason: string | null = null) => ({
  id: 'r',
  choices: [{ index: 0, delta, finish_reason }],
});
const streaming =
  (chunks: object[]) =>
  ({ response }) =>
    response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .end(chunks.map((each) => `data: ${JSON.stringify(each)}\n\n`).join(''));
const calling = (name: string, pieces: string[]) =>
  streaming([
    chunk({ tool_calls: [{ index: 0, id: `call_${name}`, type: 'function', function: { name, arguments: '' } }] }),
    ...pieces.map((text) => chunk({ tool_calls: [{ index: 0, function: { arguments: text } }] })),
    chunk({}, 'tool_calls'),
  ]);
const saying = (pieces: string[]) => streaming([...pieces.map((content) => chunk({ content })), chunk({}, 'stop')]);

async function eventsOf(config: object, ...replies: ReturnType<typeof streaming>[]) {
  const model = createOpenAI({ baseURL: (await serve(...replies)).url, apiKey: 'key' }).chat('m');
  const run = await watch(agentWith([spy('pay')], [], { model, ...config }).stream('Go.'));
  expect((await run.result).status).toBe('completed');
  return run;
}

test("a call's arguments come as they are written", async () => {
  const run = await eventsOf({}, calling('pay', ['{"order"', ':"A1"}']), saying(['Paid.']));
  expect(run.of('call-delta')).toEqual(
    ['{"order"', ':"A1"}'].map((text) => ({ type: 'call-delta', toolCallId: 'call_pay', tool: 'pay', text })),
  );
});

const PIECES = ['{"title":"Di', 'sk full","hosts":["a', '1","b2"]}'];
const report = z.object({ title: z.string(), hosts: z.array(z.string()) });

test.each([
  ['tool', calling('final_output', PIECES)],
  ['native', saying(PIECES)],
])('a typed output comes as far as it is written, in mode %s', async (outputMode, reply) => {
  const run = await eventsOf({ output: report, outputMode }, reply);
  expect(run.of('output-delta').map(({ partial }) => partial)).toEqual([
    { title: 'Di' },
    { title: 'Disk full', hosts: ['a'] },
    { title: 'Disk full', hosts: ['a1', 'b2'] },
  ]);
  expect(run.of('call-delta')).toEqual([]);
});

test('an output that is no object comes without its wrapping, and a long one is parsed less often', async () => {
  const pieces = ['{"value":["first"', ...Array(5000).fill(',"another one"'), ']}'];
  const run = await eventsOf({ output: z.array(z.string()) }, calling('final_output', pieces));
  expect([run.of('output-delta')[0]?.partial, run.of('output-delta').length < 500]).toEqual([['first'], true]);
});
