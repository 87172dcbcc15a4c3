import { askUser, clientTool, toolContent } from 'runchart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, text, told } from '../support/agents.ts';
import { idle, useTestClock } from '../support/clock.ts';
import { approve, outcomes, pendingIn, refusal, reject, resolve, resume, watch } from '../support/runs.ts';

useTestClock();

const definition = {
  name: 'locate',
  description: 'Where the user is.',
  input: z.object({ exact: z.boolean().optional() }),
};
const locate = clientTool({ ...definition, output: z.object({ city: z.string().trim() }) });

test('a client call is pending until it is resolved with a valid value', async () => {
  const agent = agentWith([locate], [calls('locate')]);
  const paused = await agent.run('Where?');
  const [call] = paused.pending;
  expect(call).toMatchObject({ kind: 'client', toolId: 'tool/app/locate' });
  for (const answer of [resolve(call, { city: 5 }), resolve(call, undefined), approve(call)]) {
    expect((await refusal(resume(agent, paused, [answer]))).code).toBe('invalid_answer');
  }
  const done = await resume(agent, paused, [{ ...resolve(call, { city: ' Oslo ', more: 1 }), by: 'browser' }]);
  expect(done.calls).toMatchObject([{ outcome: 'ok', value: { city: 'Oslo' }, answers: [{ by: 'browser' }] }]);
  expect(told(agent)).toEqual([{ city: 'Oslo' }]);
  expect((await refusal(resume(agent, paused, [resolve(call, { city: 'Rome' })]))).code).toBe('conflict');
});

test("a client's results and errors are bounded, and its images are images", async () => {
  const agent = agentWith(
    [clientTool({ ...definition, result: { maxBytes: 99 } })],
    [calls('locate', 'locate', 'locate')],
  );
  const paused = await agent.run('Where?');
  const [a, b, c] = paused.pending;
  const map = toolContent([{ type: 'file', mediaType: 'image/png', data: 'AAAA' }]);
  const done = await resume(agent, paused, [
    resolve(a, 'x'.repeat(1e6)),
    reject(b, 'No GPS. '.repeat(1e5)),
    resolve(c, map),
  ]);
  expect(outcomes(done)).toEqual(['ok', 'failed', 'ok']);
  expect(told(agent)).toMatchObject([text(/^x{1,99}\n\[cut/), text(/^No GPS.{1,99}\n\[cut/), [{ type: 'image-data' }]]);
});

test('invalid arguments never reach the client', async () => {
  const result = await agentWith([locate], [calls(['locate', { exact: 'yes' }])]).run('Where?');
  expect([result.status, outcomes(result)]).toEqual(['completed', ['failed']]);
});

test('a client tool of one Run must be bound again to resume, and no other Run has it', async () => {
  const agent = agentWith([], [calls('locate')]);
  const bindings = { clientTools: [locate] };
  const paused = await agent.run('Where?', { bindings });
  const answers = [resolve(paused.pending[0], { city: 'Oslo' })];
  expect(paused.pending).toMatchObject([{ toolId: 'tool/client/locate' }]);
  expect((await refusal(resume(agent, paused, answers))).message).toContain("'locate'");
  expect(outcomes(await resume(agent, paused, answers, { bindings }))).toEqual(['ok']);
  expect(outcomes(await agent.run('Where?'))).toEqual(['failed']);
});

test('a client tool of one Run cannot take the name of a tool that the agent has', async () => {
  const run = agentWith([locate], []).run('Hi.', { bindings: { clientTools: [locate] } });
  expect((await refusal(run)).message).toContain("Two tools are named 'locate'");
});

test('a client tool that asks waits first for approval and then for the client', async () => {
  const run = await watch(
    agentWith([clientTool({ ...definition, permission: 'ask' })], [calls('locate')]).start('Where?'),
  );
  const [call] = pendingIn(run);
  expect((await refusal(run.send(resolve(call, 'Oslo')))).code).toBe('invalid_answer');
  await run.send(approve(call, { args: { exact: false } }));
  await idle();
  expect(pendingIn(run)).toMatchObject([{ id: call?.id, kind: 'client', args: { exact: false } }]);
  await run.send(resolve(call, 'Oslo'));
  expect(outcomes(await run.result)).toEqual(['ok']);
});

test.each([
  [{}, 'anything', 7],
  [{ choices: ['tea', 'milk'] }, 'tea', 'beer'],
  [{ choices: ['tea', 'milk'], multiple: true }, ['tea', 'milk'], ['tea', 'beer']],
])('askUser with %j takes %j and refuses %j', async (question, good, bad) => {
  const agent = agentWith([askUser], [calls(['ask_user', { question: 'Which?', ...question }])]);
  const paused = await agent.run('Go.');
  expect((await refusal(resume(agent, paused, [resolve(paused.pending[0], bad)]))).code).toBe('invalid_answer');
  await resume(agent, paused, [resolve(paused.pending[0], good)]);
  expect(told(agent)).toEqual([good]);
});
