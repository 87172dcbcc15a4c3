// Each fact on its own, with no Run: what it changes in a Thread, and what it leaves.
import { expect, test } from 'vitest';
import { apply } from '../../src/thread/apply.ts';
import { NO_USAGE } from '../../src/thread/format.ts';
import { Thread } from '../../src/thread/thread.ts';

const output = { type: 'text', value: 'done' };
const result = (id: string, outcome: string, more = {}) => ({
  type: 'result',
  id,
  outcome,
  result: { output, bytes: 4 },
  ...more,
});
const part = (id: string) => ({ type: 'tool-call', toolCallId: id, toolName: 'pay', input: {} });
const reply = (...ids: string[]) => ({
  type: 'reply',
  finish: 'stop',
  content: ids.map(part),
  calls: ids.map((id, part) => ({ id, tool: 'pay', toolId: 'tool/pay', part })),
});
const wait = (id: string, reason: string) => ({
  type: 'wait',
  id,
  wait: { for: reason, since: 1, shown: { objections: [] } },
});
const step = (name: string) => ({ type: 'step', id: 'a', stepId: name, step: { name, kind: 'work' } });
const approval = { type: 'approve', at: 2, by: 'ana' };
const approved = (answer = {}) => [
  wait('a', 'approval'),
  { type: 'answer', id: 'a', answer: { ...approval, ...answer } },
  { type: 'wait-end', id: 'a' },
];
const intent = { type: 'intent', id: 'a', intent: { tries: 1, idempotency: 'none', resources: ['order/1'] } };
const unwinding = { outcome: 'failed', code: 'tool_error', text: 'No.' };
const STEP_END = { type: 'step-end' };

/** A Thread that has had a reply with the one call `a`, and then these facts. */
function after(...facts: object[]) {
  const thread = new Thread('t');
  for (const fact of [reply('a'), ...facts]) apply(thread, fact as never);
  return thread;
}
const callAfter = (...facts: object[]) => after(...facts).export().calls[0];

test('usage counts for the Thread, for the turn, and for the turns above a sub-agent', () => {
  const request = { type: 'request', in: 'a', usage: { ...NO_USAGE, inputTokens: 7 } };
  const starts = [1, 2].map((attempt) => ({ type: 'request-start', in: 'a', attempt }));
  const state = after({ type: 'step-start', calls: 3 }, { type: 'subagent', id: 'a' }, ...starts, request).export();
  const usage = { ...NO_USAGE, requests: 1, inputTokens: 7, toolCalls: 3 };
  expect([state.usage, state.turn.usage, state.subagents.a?.turn.usage]).toEqual([
    usage,
    usage,
    { ...usage, toolCalls: 0 },
  ]);
});

test('a prompt and a note count toward the size of the state, with their marks', () => {
  const prompt = (id: string) => ({ type: 'prompt', id, content: [{ type: 'text', text: 'Hi.' }] });
  const thread = new Thread('t');
  for (const fact of [prompt('x'.repeat(50_000)), { type: 'note', text: 'y'.repeat(50_000) }]) {
    apply(thread, fact as never);
    expect(thread.size.atMost).toBeGreaterThanOrEqual(JSON.stringify(thread.export()).length);
  }
});

test('a call keeps why it asked, and not that it was allowed afterwards or by default', () => {
  const check = (decision: string, by: string) => ({ type: 'check', id: 'a', verdict: { decision, by } });
  expect(callAfter(check('allow', 'default')).verdict).toBeUndefined();
  expect(callAfter(check('allow', 'rule')).verdict).toEqual({ decision: 'allow', by: 'rule' });
  expect(callAfter(check('ask', 'policy'), check('allow', 'rule')).verdict).toEqual({ decision: 'ask', by: 'policy' });
  expect(callAfter(check('ask', 'policy'), check('deny', 'rule'), intent).verdict).toEqual({
    decision: 'deny',
    by: 'rule',
  });
});

test('an approval and its edit last through the intent and any other wait, until the call is asked about again', () => {
  const edited = [...approved({ args: { n: 1 }, remember: true }), intent];
  const kept = { edit: { n: 1 }, approval: { for: 'approval' }, started: intent.intent };
  expect(callAfter(...edited)).toMatchObject(kept);
  expect(callAfter(...edited).answers).toEqual([approval]);
  expect(callAfter(...edited, wait('a', 'step'), { type: 'wait-end', id: 'a' })).toMatchObject({
    ...kept,
    phase: 'active',
  });
  expect(callAfter(...edited, wait('a', 'approval')).approval).toBeUndefined();
  expect(callAfter(...edited, result('a', 'ok')).approval).toBeUndefined();
  expect(callAfter(...edited, result('a', 'unknown', { unfinished: 'yes' }), STEP_END)).toMatchObject(kept);
});

test('votes add up while a call waits for approval, and count for nothing at any other time', () => {
  const vote = (by: string) => ({ type: 'vote', id: 'a', answer: { ...approval, by } });
  const votes = [vote('ana').answer, vote('ben').answer];
  expect(callAfter(wait('a', 'approval'), vote('ana'), vote('ben'))).toMatchObject({
    answers: votes,
    waiting: { votes },
  });
  expect(callAfter(wait('a', 'client'), vote('ana'))).toEqual(callAfter(wait('a', 'client')));
  expect(callAfter(vote('ana'), { type: 'answer', id: 'a', answer: approval })).toEqual(callAfter());
});

test('a signal is used up by the wait that takes it, and the others are kept', () => {
  const signals = ['x', 'y'].map((name) => ({ type: 'signal', signal: { name, value: 1, at: 1 } }));
  const answer = { type: 'answer', id: 'a', answer: { type: 'resolve', at: 1 } };
  expect(after(...signals, wait('a', 'event'), { ...answer, signal: 1 }).signals).toEqual([signals[0].signal]);
  expect(after(...signals, wait('a', 'event'), answer).signals).toHaveLength(2);
});

test('steps are numbered in the order of their ends, and a call is not', () => {
  const thread = after(step('x'), step('y'), result('y', 'ok'), result('x', 'ok'), result('a', 'ok'));
  const { bodies, calls } = thread.export();
  expect([...bodies.a, ...calls].map(({ order }) => order)).toEqual([1, 0, undefined]);
  expect([...thread.open.keys()]).toEqual(['a']);
});

test.each([
  ['unknown', { unfinished: 'yes', unwinding }, true],
  ['unknown', {}, true],
  ['failed', { partial: true }, true],
  ['failed', { unfinished: 'yes' }, true],
  ['failed', { cleared: true }, false],
  ['ok', {}, false],
])('a call that ended %s with %j keeps that when its result moves into history', (outcome, remarks, keepsResources) => {
  const thread = after(intent, result('a', outcome, remarks), STEP_END);
  const { calls, messages } = thread.export();
  expect(calls).toMatchObject([{ phase: 'ended', outcome, ...remarks }]);
  expect([calls[0].result, thread.open.size, 'resources' in calls[0].started]).toEqual([undefined, 0, keepsResources]);
  expect(messages[1]?.content).toEqual([{ type: 'tool-result', toolCallId: 'a', toolName: 'pay', output }]);
});

test('a call that is reopened after its step is open until it ends again, and the model has yet to hear that it worked', () => {
  const reopened = [result('a', 'unknown'), STEP_END, { type: 'reopened', id: 'a' }];
  expect(after(...reopened).openCalls()).toHaveLength(1);
  const ended = after(...reopened, result('a', 'ok'));
  expect([ended.openCalls(), ended.root.adopted, ended.open.size]).toEqual([[], [], 0]);
  expect(ended.export().calls[0]).toMatchObject({ unheard: true });
  expect(ended.export().calls[0]).not.toHaveProperty('reopened');
  expect(callAfter(...reopened, result('a', 'failed'))).not.toHaveProperty('unheard');
});

test('only a request of its own transcript tells the model that a call was settled', () => {
  const settled = [
    result('a', 'unknown'),
    STEP_END,
    reply('b'),
    { type: 'subagent', id: 'b' },
    { type: 'settled', id: 'a', answer: { type: 'resolve', at: 3 } },
  ];
  expect(callAfter(...settled, { type: 'request-start', in: 'b', attempt: 1 })).toMatchObject({
    settled: true,
    unheard: true,
  });
  expect(callAfter(...settled, { type: 'request-start', attempt: 1 })).not.toHaveProperty('unheard');
});

test.each([
  [1, result('a', 'unknown')],
  [0, result('a', 'failed')],
  [0, reply('b')],
  [0, { type: 'run-end', status: 'suspended' }],
])('%i crashes still count after %j', (crashes, fact) => {
  expect(after({ type: 'run-start', afterCrash: true }, { type: 'run-start' }, fact).crashes).toBe(crashes);
});

test('a call to the output tool gets the result of its step, and then that of its verdict', () => {
  const given = { type: 'text', value: 'Not checked yet.' };
  const withOutput = [
    result('a', 'ok'),
    STEP_END,
    { ...reply('out'), calls: [] },
    { ...STEP_END, outputs: { out: given } },
  ];
  const resultOf = (output: object) => [{ type: 'tool-result', toolCallId: 'out', toolName: 'pay', output }];
  expect(after(...withOutput).export().messages[3]?.content).toEqual(resultOf(given));

  const judged = (verdict: string) =>
    after(...withOutput, { type: 'output', verdict, source: { message: 2 }, results: resultOf(output) }).export();
  expect(judged('final')).toMatchObject({ output: { message: 2 }, turn: { failingOutputs: 0 } });
  expect([judged('rejected').output, judged('rejected').turn.failingOutputs]).toEqual([undefined, 1]);
  expect(judged('accepted').messages[3]?.content).toEqual(resultOf(output));
});
