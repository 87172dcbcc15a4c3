import { type AgentConfig, ModelRetry, ToolError } from 'runchart';
import type { Reply } from 'runchart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, spy, text, throws } from '../support/agents.ts';
import { approve, outcomes, resume, viaJson } from '../support/runs.ts';

const output = z.object({ n: z.int() });
const usage = { inputTokens: 40, outputTokens: 10 };

test.each<[string, Reply, Partial<AgentConfig>, requests: number, runs: number]>([
  ['request_limit', calls('look'), {}, 100, 100],
  ['request_limit', calls('look'), { output, limits: { requests: 3 } }, 3, 3],
  ['request_limit', 'Hi.', { limits: { requests: 0 } }, 0, 0],
  ['tool_call_limit', calls('look', 'look'), { limits: { toolCalls: 5 } }, 3, 4],
  ['token_limit', { ...calls('look'), usage }, { limits: { tokens: 120 } }, 3, 2],
  ['tool_retries_exhausted', calls('nothing'), {}, 6, 0],
  ['tool_retries_exhausted', calls(['look', '['], 'look'), { retries: { tools: 1 } }, 2, 2],
  ['tool_retries_exhausted', calls('fussy', 'fussy'), { retries: { tools: 0 } }, 1, 0],
  ['tool_retries_exhausted', calls('patient'), { retries: { tools: 0 } }, 3, 0],
  ['request_limit', calls('broken'), { retries: { tools: 0 }, limits: { requests: 4 } }, 4, 0],
  ['output_retries_exhausted', { output: { n: 'x' } }, { output }, 4, 0],
  ['content_filter', { text: 'I ca', ...calls('look'), finishReason: 'content-filter' }, { output }, 1, 0],
  ['output_cut_off', { text: 'Once upon', finishReason: 'length' }, {}, 1, 0],
])('ends with %s and a state that continues: %j', async (code, reply, config, requests, runs) => {
  const look = spy('look');
  const tools = [
    look,
    spy('fussy', { execute: throws(new ModelRetry('Again.')) }),
    spy('patient', { execute: throws(new ModelRetry('Again.')), retries: 2 }),
    spy('broken', { execute: throws(new ToolError('No.')) }),
  ];
  const agent = agentWith(tools, () => reply, config);
  const result = await agent.run('Go.');
  expect(result).toMatchObject({ status: 'failed', error: { code }, usage: { requests }, pending: [] });
  expect([requestsOf(agent).length, look.runs.length]).toEqual([requests, runs]);
  expect(() => result.outputOrThrow()).toThrow(result.error);

  const next = agentWith([], () => 'Done.', { limits: { requests: 101 } });
  expect((await resume(next, result, [])).output).toBe('Done.');
  expect((await next.run('More.', { state: viaJson(result.state) })).output).toBe('Done.');
});

test('only failing steps in a row use up retries', async () => {
  const replies = [calls('nothing'), calls('look'), calls('nothing'), calls('look')];
  expect((await agentWith([spy('look')], replies, { retries: { tools: 1 } }).run('Go.')).status).toBe('completed');
});

test('a final answer is kept even if it passes the token limit', async () => {
  const result = await agentWith([], [{ text: 'Long.', usage }], { limits: { tokens: 10 } }).run('Go.');
  expect(result.output).toBe('Long.');
});

test('limits count across pauses, start afresh with a prompt, and can be raised for one Run', async () => {
  const agent = agentWith([spy('pay', { permission: 'ask' })], () => calls('pay'), { limits: { requests: 2 } });
  const first = await agent.run('Go.');
  const second = await resume(agent, first, [approve(first.pending[0])]);
  const third = await resume(agent, second, [approve(second.pending[0])]);
  expect([third.error?.code, outcomes(third)]).toEqual(['request_limit', ['ok']]);
  expect(third.error?.message).toEqual(text('limits.requests (2)'));
  expect((await resume(agent, third, [], { limits: { requests: 3 } })).status).toBe('suspended');
  const fresh = await agent.run('More.', { state: third.state });
  expect(fresh).toMatchObject({ status: 'suspended', usage: { requests: 1 }, state: { usage: { requests: 3 } } });
});

test('retries count across pauses', async () => {
  const agent = agentWith([spy('pay', { permission: 'ask' })], () => calls('pay', 'nothing'), {
    retries: { tools: 1 },
  });
  const first = await agent.run('Go.');
  const second = await resume(agent, first, [approve(first.pending[0])]);
  expect((await resume(agent, second, [approve(second.pending[0])])).error?.code).toBe('tool_retries_exhausted');
});
