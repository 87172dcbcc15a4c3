import { type Answer, type Command, memoryStore } from 'runchart';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, shown, spy, text, throws, told } from '../support/agents.ts';
import { advance, gate, useTestClock } from '../support/clock.ts';
import { approve, deny, idOf, outcomes, pendingIn, refusal, resume, viaJson, watch } from '../support/runs.ts';

useTestClock();

const AMOUNT = z.object({ amount: z.int() });
const managed = { id: 'bank/pay', effects: 'write' } as const;
const under = (decision: 'allow' | 'ask' | 'deny') => ({ bindings: { policy: () => decision } });

describe.each([
  ['without a store', () => undefined],
  ['with a store', () => memoryStore()],
])('%s', (_, storeOf) => {
  function bank(amounts = [500], options: Parameters<typeof spy>[1] = { permission: 'ask' }) {
    const pay = spy('pay', { input: AMOUNT, ...options });
    const reply = calls(...amounts.map((amount): [string, unknown] => ['pay', { amount }]));
    return { pay, agent: agentWith([pay], [reply], { store: storeOf() }) };
  }

  test('a call that asks suspends the Run, and runs once it is approved', async () => {
    const { pay, agent } = bank();
    const paused = await agent.run('Pay.');
    expect(paused).toMatchObject({ status: 'suspended', calls: [] });
    expect(paused.pending).toEqual([
      {
        id: text(/./),
        kind: 'approval',
        tool: 'pay',
        toolId: 'tool/app/pay',
        args: { amount: 500 },
        createdAt: Date.now(),
      },
    ]);
    expect(() => paused.outputOrThrow()).toThrow(/waiting for: pay/);
    expect(paused.state).toStrictEqual(viaJson(paused.state));
    expect(pay.runs).toEqual([]);

    const done = await resume(agent, paused, [approve(paused.pending[0], { by: 'manager' })]);
    expect(done).toMatchObject({ status: 'completed', threadId: paused.threadId, pending: [] });
    expect(done.runId).not.toBe(paused.runId);
    expect(done.calls).toMatchObject([{ id: idOf(paused.pending[0]), outcome: 'ok', answers: [{ by: 'manager' }] }]);
    expect(done.state.calls).toMatchObject([{ answers: [{ type: 'approve', by: 'manager' }] }]);
    expect(pay.contexts.map(({ approval }) => approval)).toEqual([{ by: 'manager' }]);
  });

  test('a denial is final, even if the policy now allows everything', async () => {
    const { pay, agent } = bank([500], { managed });
    const paused = await agent.run('Pay.', under('ask'));
    const done = await resume(agent, paused, [deny(paused.pending[0], 'Too much.')], under('allow'));
    expect([outcomes(done), pay.runs, told(agent)]).toEqual([['denied'], [], [text('Too much.')]]);
    expect((await refusal(resume(agent, done, [approve(paused.pending[0])]))).code).toBe('unknown_call');
  });

  test('a policy that now allows does not stand in for the answer', async () => {
    const { pay, agent } = bank([500], { managed });
    const paused = await agent.run('Pay.', under('ask'));
    expect((await resume(agent, paused, [], under('allow'))).pending).toEqual(paused.pending);
    expect(pay.runs).toEqual([]);
  });

  test('an approval is checked again, and needs a policy if it paused under one', async () => {
    const { pay, agent } = bank([500], { managed });
    const paused = await agent.run('Pay.', under('ask'));
    const answers = [approve(paused.pending[0])];
    expect((await refusal(resume(agent, paused, answers))).code).toBe('policy_required');
    expect(outcomes(await resume(agent, paused, answers, under('deny')))).toEqual(['denied']);
    expect(pay.runs).toEqual([]);
  });

  test('a free call runs once beside an approved and a denied one, and the results keep call order', async () => {
    const [a, b, c] = [spy('a'), spy('b', { permission: 'ask' }), spy('c', { permission: 'ask' })];
    const agent = agentWith([a, b, c], [calls('c', 'b', 'a')], { store: storeOf() });
    const paused = await agent.run('Go.');
    expect(paused.calls).toMatchObject([{ tool: 'a', outcome: 'ok' }]);
    const done = await resume(agent, paused, [approve(paused.pending[1]), deny(paused.pending[0])]);
    expect(outcomes(done)).toEqual(['denied', 'ok']);
    expect([a, b, c].map(({ runs }) => runs.length)).toEqual([1, 1, 0]);
    expect(told(agent)).toEqual([text('denied'), 'b done', 'a done']);
  });

  test('answers come in reverse order, and one that met a conflict can be sent again', async () => {
    const { pay, agent } = bank([1, 2]);
    const paused = await agent.run('Pay.');
    const half = await resume(agent, paused, [approve(paused.pending[1])]);
    expect(half).toMatchObject({ status: 'suspended', pending: [paused.pending[0]] });
    expect((await refusal(resume(agent, paused, [approve(paused.pending[0])]))).code).toBe('conflict');
    expect((await resume(agent, half, [approve(paused.pending[0])])).status).toBe('completed');
    expect(pay.runs).toEqual([{ amount: 2 }, { amount: 1 }]);
  });

  test('one pause approved many times at once runs once', async () => {
    const { pay, agent } = bank();
    const paused = await agent.run('Pay.');
    const again = () => resume(agent, paused, [approve(paused.pending[0])]).catch((error) => ({ status: error.code }));
    const statuses = (await Promise.all([again(), again(), again()])).map(({ status }) => status);
    expect([...statuses.sort(), (await again()).status]).toEqual(['completed', 'conflict', 'conflict', 'conflict']);
    expect(pay.runs).toHaveLength(1);
  });

  test('an invalid edit is refused and the call still waits; a valid one runs, and the model is told', async () => {
    const { pay, agent } = bank();
    const paused = await agent.run('Pay.');
    const edit = (amount: unknown) => resume(agent, paused, [approve(paused.pending[0], { args: { amount } })]);
    expect(await refusal(edit('fifty'))).toMatchObject({ code: 'invalid_answer', message: text('amount') });
    expect((await edit(50)).calls).toMatchObject([{ outcome: 'ok', args: { amount: 50 } }]);
    expect(pay.runs).toEqual([{ amount: 50 }]);
    expect(shown(agent)).toMatch(/edited.*amount\\":50\}/);
  });

  test('edited arguments go through the policy again', async () => {
    const { pay, agent } = bank([500], { managed });
    const bindings = {
      policy: ({ args }: { args: object }) => (AMOUNT.parse(args).amount > 999 ? 'deny' : 'ask'),
    } as const;
    const paused = await agent.run('Pay.', { bindings });
    const done = await resume(agent, paused, [approve(paused.pending[0], { args: { amount: 5000 } })], { bindings });
    expect([outcomes(done), pay.runs]).toEqual([['denied'], []]);
  });

  test('the approver sees the defaults that will apply', async () => {
    const { pay, agent } = bank([500], {
      permission: 'ask',
      input: AMOUNT.extend({ unit: z.string().default('EUR') }),
    });
    const paused = await agent.run('Pay.');
    await resume(agent, paused, [approve(paused.pending[0])]);
    expect(pay.runs).toEqual([{ amount: 500, unit: 'EUR' }]);
    expect(paused.pending[0]?.args).toEqual(pay.runs[0]);
  });

  test.each<[string, (id: string) => unknown, string]>([
    ['an unknown id', () => ({ type: 'approve', id: 'call_other' }), 'unknown_call'],
    ['the wrong kind', (id) => ({ type: 'resolve', id, value: 1 }), 'invalid_answer'],
    ['an unknown type', (id) => ({ type: 'accept', id }), 'invalid_answer'],
    ['a misspelt key', (id) => ({ type: 'approve', id, arguments: { amount: 1 } }), 'invalid_answer'],
    ['no object', () => null, 'invalid_answer'],
  ])('an answer with %s refuses the whole list and uses up nothing', async (_, bad, code) => {
    const { pay, agent } = bank([1, 2]);
    const paused = await agent.run('Pay.');
    const answers = [approve(paused.pending[0]), bad(idOf(paused.pending[1])) as Answer];
    expect((await refusal(resume(agent, paused, answers))).code).toBe(code);
    expect(pay.runs).toEqual([]);
    expect(
      outcomes(
        await resume(
          agent,
          paused,
          paused.pending.map((each) => approve(each)),
        ),
      ),
    ).toEqual(['ok', 'ok']);
  });

  test('a resume that cannot start leaves the pause as it was', async () => {
    const { pay, agent } = bank();
    const paused = await agent.run('Pay.', { owner: 'a' });
    const attempt = (on: typeof agent, options = {}) =>
      resume(on, paused, [approve(paused.pending[0])], { owner: 'a', ...options });

    expect((await refusal(attempt(agent, { owner: 'b' }))).code).toBe('forbidden');
    expect((await refusal(attempt(agent, { owner: undefined }))).code).toBe('forbidden');
    expect(await refusal(attempt(agent.with({ capabilities: [] })))).toMatchObject({ message: text("'pay'") });
    const broken = await attempt(agent.with({ instructions: throws(new Error('down')) }));
    expect(broken).toMatchObject({ status: 'failed', error: { code: 'callback_failed' }, state: paused.state });
    const aborted = await attempt(agent, { signal: AbortSignal.abort() });
    expect(aborted).toMatchObject({ status: 'cancelled', state: paused.state });
    expect(pay.runs).toEqual([]);
    expect(outcomes(await attempt(agent))).toEqual(['ok']);
  });

  test('an approval that comes too late is a denial', async () => {
    const { pay, agent } = bank([1, 2]);
    const paused = await agent.run('Pay.', { limits: { approvalTtlMs: 1000 } });
    await advance(1000);
    expect(outcomes(await resume(agent, paused, [approve(paused.pending[0])]))).toEqual(['denied', 'denied']);
    expect([pay.runs, told(agent)]).toEqual([[], [text('expired'), text('expired')]]);
  });

  test('a live Run denies an approval when it expires', async () => {
    const run = await watch(bank().agent.start('Pay.', { limits: { approvalTtlMs: 1000 } }));
    await advance(999);
    expect(run.actor.getSnapshot().matches({ dispatching: 'paused' })).toBe(true);
    await advance(1);
    expect(outcomes(await run.result)).toEqual(['denied']);
  });

  test('a new prompt closes the unanswered calls, unless it is to be refused', async () => {
    const { pay, agent } = bank([1, 2]);
    const { state, pending } = await agent.run('Pay.');
    expect((await refusal(agent.run('No.', { state, onPrompt: 'refuse' }))).code).toBe('calls_pending');
    const done = await agent.run({ answers: [approve(pending[1])], prompt: 'Only that one.' }, { state });
    expect([outcomes(done), pay.runs]).toEqual([['cancelled', 'ok'], [{ amount: 2 }]]);
    expect(told(agent)).toEqual([text('not run'), 'pay done']);
    expect(requestsOf(agent).at(-1)?.messages.at(-1)).toMatchObject({ content: [{ text: 'Only that one.' }] });
    expect((await refusal(agent.run({ answers: [approve(pending[0])] }, { state }))).code).toBe('conflict');
  });

  test('a live Run takes each answer once, and outlives a refused one', async () => {
    const { pay, agent } = bank([1, 2]);
    const run = await watch(agent.start('Pay.'));
    const [first, second] = pendingIn(run);
    expect((await refusal(run.send(approve(first, { args: { amount: 'x' } })))).code).toBe('invalid_answer');
    const sent = await Promise.allSettled([approve(second), approve(second), deny(second)].map(run.send));
    expect(sent.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'rejected']);
    await advance(0);
    expect(pendingIn(run)).toEqual([first]);
    await run.send(deny(first));
    expect([outcomes(await run.result), pay.runs]).toEqual([['denied', 'ok'], [{ amount: 2 }]]);
    expect((await refusal(run.send(approve(first)))).code).toBe('run_ended');
  });

  test('an answer takes effect while a sibling is still running', async () => {
    const slow = gate();
    const pay = spy('pay', { permission: 'ask', execute: () => slow.open() });
    const agent = agentWith([pay, spy('slow', { execute: () => slow.opened })], [calls('slow', 'pay')], {
      store: storeOf(),
    });
    const run = await watch(agent.stream('Go.'));
    await run.send(approve(run.of('call-waiting')[0]?.pending));
    expect(outcomes(await run.result)).toEqual(['ok', 'ok']);
  });

  test.each<[string, (id: string) => Command]>([
    ['approved', (id) => ({ type: 'approve', id })],
    ['denied', (id) => ({ type: 'deny', id })],
    ['closed by a prompt', () => ({ type: 'steer', prompt: 'Do not pay.' })],
    ['cancelled', (id) => ({ type: 'cancelCall', id })],
  ])('an exported pause cannot be resumed after the live call was %s', async (_, command) => {
    const { agent } = bank();
    const run = await watch(agent.start('Pay.'));
    const [state, [pending]] = [viaJson(run.exportState()), pendingIn(run)];
    await run.send(command(idOf(pending)));
    await run.result;
    const { code } = await refusal(agent.run({ answers: [approve(pending)] }, { state }));
    expect(['conflict', 'unknown_call']).toContain(code);
  });

  test('a live Run cannot be approved after its exported pause was resumed', async () => {
    const { pay, agent } = bank();
    const run = await watch(agent.start('Pay.'));
    const answer = approve(pendingIn(run)[0]);
    await agent.run({ answers: [answer] }, { state: run.exportState() });
    expect((await refusal(run.send(answer))).code).toBe('conflict');
    expect([(await run.result).status, pay.runs.length]).toEqual(['failed', 1]);
  });
});
