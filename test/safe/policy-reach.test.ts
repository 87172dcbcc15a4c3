import { askUser, clientTool, type PolicyRequest, subagent, type Tool } from 'runchart';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, spy, text, told } from '../support/agents.ts';
import { approve, outcomes, refusal, resume } from '../support/runs.ts';
import { lost, WRITE } from './fixtures/parts.ts';

const ACTS = { managed: false, resources: [], effects: ['write', 'external'] };
const READS = { managed: false, resources: [], effects: ['read'] };
const client = (options?: object) =>
  clientTool({ name: 'wipe', description: 'Wipes.', input: z.object({}), ...options });

describe.each(['policy', 'reviewer'])('a bound %s', (check) => {
  function recording(decision: string) {
    const seen: PolicyRequest[] = [];
    return { seen, bindings: { [check]: (request: PolicyRequest) => seen.push(request) && decision } };
  }

  test.each<[string, () => Tool, object]>([
    ['a plain tool', () => spy('wipe'), ACTS],
    ['a tool that allows itself', () => spy('wipe', { permission: 'allow' }), ACTS],
    ['a keyed tool', () => spy('wipe', { idempotency: 'key' }), ACTS],
    ['a read-only tool', () => spy('wipe', { idempotency: 'read-only' }), READS],
    ['a client tool', () => client(), ACTS],
    ['a read-only client tool', () => client({ idempotency: 'read-only' }), READS],
    ['a question to the user', () => askUser, READS],
    [
      'a managed tool',
      () => spy('wipe', { managed: { ...WRITE, resources: () => ['disk'] } }),
      { managed: true, resources: ['disk'], effects: ['write'], toolId: WRITE.id },
    ],
  ])('sees %s, and can deny it', async (_, makeTool, expected) => {
    const made = makeTool();
    const { seen, bindings } = recording('deny');
    const result = await agentWith([made], [calls([made.name, { question: 'Sure?' }])]).run('Go.', { bindings });
    expect([result.status, outcomes(result)]).toEqual(['completed', ['denied']]);
    expect(seen).toMatchObject([{ tool: made.name, toolId: `tool/app/${made.name}`, ...expected }]);
  });

  test('sees the validated arguments of a plain tool, and can allow it', async () => {
    const wipe = spy('wipe', { input: z.object({ disk: z.string().default('a') }) });
    const { seen, bindings } = recording('allow');
    await agentWith([wipe], [calls('wipe')]).run('Go.', { bindings });
    expect([seen.map(({ args }) => args), wipe.runs]).toEqual([[{ disk: 'a' }], [{ disk: 'a' }]]);
  });

  test('sees a client tool that is bound for one Run', async () => {
    const { seen, bindings } = recording('deny');
    await agentWith([], [calls('wipe')]).run('Go.', { bindings: { ...bindings, clientTools: [client()] } });
    expect(seen).toMatchObject([{ toolId: 'tool/client/wipe', ...ACTS }]);
  });

  test('sees the calls inside a sub-agent, and not the delegation', async () => {
    const wipe = spy('wipe');
    const clerk = subagent({ name: 'clerk', description: 'Helps.', agent: agentWith([wipe], [calls('wipe')]) });
    const { seen, bindings } = recording('deny');
    const result = await agentWith([clerk], [calls(['clerk', { prompt: 'Wipe.' }])]).run('Go.', { bindings });
    expect([seen.map(({ tool }) => tool), wipe.runs, outcomes(result)]).toEqual([['wipe'], [], ['ok']]);
  });

  test('is not asked about typed output', async () => {
    const { seen, bindings } = recording('deny');
    const agent = agentWith([], [{ output: { sum: 1 } }], { output: z.object({ sum: z.int() }) });
    expect([(await agent.run('Go.', { bindings })).output, seen]).toEqual([{ sum: 1 }, []]);
  });

  test('that throws denies a plain tool', async () => {
    const wipe = spy('wipe');
    const result = await agentWith([wipe], [calls('wipe')]).run('Go.', { bindings: { [check]: lost } });
    expect([outcomes(result), wipe.runs]).toEqual([['denied'], []]);
  });

  test('gives the model its reason to deny a plain tool', async () => {
    const agent = agentWith([spy('wipe')], [calls('wipe')]);
    await agent.run('Go.', { bindings: { [check]: () => ({ decision: 'deny', reason: 'Not on Fridays.' }) } });
    expect(told(agent)).toEqual([text('Not on Fridays.')]);
  });

  test("cannot relax a plain tool's own question", async () => {
    const agent = agentWith([spy('wipe', { permission: 'ask' })], [calls('wipe')]);
    expect((await agent.run('Go.', { bindings: recording('allow').bindings })).status).toBe('suspended');
  });
});

test('a plain tool that a policy made wait does not resume without one', async () => {
  const wipe = spy('wipe');
  const agent = agentWith([wipe], [calls('wipe')]);
  const bindings = { policy: () => 'ask' as const };
  const paused = await agent.run('Go.', { bindings });
  const answers = [approve(paused.pending[0])];
  expect([(await refusal(resume(agent, paused, answers))).code, wipe.runs]).toEqual(['policy_required', []]);
  expect(outcomes(await resume(agent, paused, answers, { bindings }))).toEqual(['ok']);
});

test('with no policy, a plain tool runs', async () => {
  expect(outcomes(await agentWith([spy('wipe')], [calls('wipe')]).run('Go.'))).toEqual(['ok']);
});
