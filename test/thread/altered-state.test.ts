import { clientTool, RunchartError, type ThreadState } from 'runchart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, spy } from '../support/agents.ts';
import { approve, refusal, resolve, resume, viaJson } from '../support/runs.ts';

type Change = (state: ThreadState, call: object) => unknown;

function altered(original: ThreadState, change: Change): ThreadState {
  const state = viaJson(original);
  change(state, state.calls[0] as object);
  return state;
}

async function pausedPayment() {
  const [pay, wire] = [spy('pay', { permission: 'ask' }), spy('wire', { permission: 'ask' })];
  const agent = agentWith([pay, wire], [calls(['pay', { amount: 5 }])]);
  return { agent, paused: await agent.run('Pay.'), runs: () => [...pay.runs, ...wire.runs] };
}

const partOf = (state: ThreadState) => state.messages[1]?.content[0] as object;

test.each<[string, Change]>([
  ['arguments', (state) => Object.assign(partOf(state), { input: { amount: 5000 } })],
  ['tool', (_, call) => Object.assign(call, { tool: 'wire', toolId: 'tool/app/wire' })],
  ['Thread', (state) => Object.assign(state, { threadId: 'other' })],
])('an approval is refused for a call whose %s changed in the saved state', async (_, change) => {
  const { agent, paused, runs } = await pausedPayment();
  const answers = [approve(paused.pending[0])];
  expect((await refusal(agent.run({ answers }, { state: altered(paused.state, change) }))).code).toBe('unknown_call');
  expect(runs()).toEqual([]);
  expect((await resume(agent, paused, answers)).status).toBe('completed');
});

function withSubagent(state: ThreadState): void {
  const transcript = { turn: state.turn, openFrom: 0, inbox: [], messages: [], calls: [], namespaces: [] };
  Object.assign(state.subagents, { [state.calls[0]?.id as string]: transcript });
}

test.each<[string, object, Change?]>([
  ['an approved flag', { approved: true, waiting: undefined }],
  ['an approval', { waiting: { for: 'approval', since: Date.now(), answer: { type: 'approve', at: 0 } } }],
  ['a verdict', { verdict: { decision: 'allow', by: 'policy' }, waiting: undefined }],
  ['a started try', { started: { tries: 1, idempotency: 'key' }, waiting: undefined }],
  ['a sub-agent', { waiting: undefined }, withSubagent],
  ['a wait for a sub-agent', { approved: true, waiting: { for: 'subagent', since: Date.now() } }, withSubagent],
])('%s written into a saved state approves nothing', async (_, fields, more) => {
  const { agent, paused, runs } = await pausedPayment();
  const state = altered(paused.state, (copy, call) => [Object.assign(call, fields), more?.(copy, call)]);
  await agent.run({ answers: [] }, { state }).catch((error) => expect(error).toBeInstanceOf(RunchartError));
  expect(runs()).toEqual([]);
});

test('an edit written into a saved state does not replace the approved arguments', async () => {
  const { agent, paused, runs } = await pausedPayment();
  const state = altered(paused.state, (_, call) => Object.assign(call, { edit: { amount: 5000 } }));
  await agent.run({ answers: [approve(paused.pending[0])] }, { state });
  expect(runs()).toEqual([{ amount: 5 }]);
});

test('changing the revision does not make a pause resumable twice', async () => {
  const { agent, paused, runs } = await pausedPayment();
  const answers = [approve(paused.pending[0])];
  await resume(agent, paused, answers);
  const state = altered(paused.state, (copy) => Object.assign(copy, { revision: 99 }));
  expect((await refusal(agent.run({ answers }, { state }))).code).toBe('conflict');
  expect(runs()).toHaveLength(1);
});

test("a client's result is refused for a call whose arguments changed in the saved state", async () => {
  const locate = clientTool({ name: 'locate', description: 'Locate.', input: z.object({ who: z.string() }) });
  const agent = agentWith([locate], [calls(['locate', { who: 'me' }])]);
  const paused = await agent.run('Where?');
  const state = altered(paused.state, (copy) => Object.assign(partOf(copy), { input: { who: 'you' } }));
  const answers = [resolve(paused.pending[0], 'here')];
  expect((await refusal(agent.run({ answers }, { state }))).code).toBe('unknown_call');
});
