import { type AgentConfig, type Capability, capability, memoryStore, subagent, ToolError } from 'runchart';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, spy, throws, told } from '../support/agents.ts';
import { gate, idle } from '../support/clock.ts';
import { approve, outcomes, resume, watch } from '../support/runs.ts';
import { journalOf } from '../support/stores.ts';

type Wrap = NonNullable<Capability['wrapCall']>;

const wrapping = (...hooks: Wrap[]): Partial<AgentConfig> => ({
  capabilities: hooks.map((wrapCall, index) => capability({ id: `hook${index}`, wrapCall })),
});
const PAY = calls(['pay', { amount: 5 }]);

describe('wrapCall', () => {
  test('the first hook is the outermost, and the model gets what it returns', async () => {
    const adds =
      (mark: string): Wrap =>
      async (_, next) =>
        `${await next()} ${mark}`;
    const agent = agentWith([spy('pay')], [PAY], wrapping(adds('a'), adds('b')));
    await agent.run('Pay.');
    expect(told(agent)).toEqual(['pay done b a']);
  });

  test('runs after the approval and after the intent is saved, and sees the arguments as edited', async () => {
    const store = memoryStore();
    const seen: unknown[] = [];
    const look: Wrap = async (call, next) => {
      seen.push(call.args, (await journalOf(store, 't')).at(-1)?.type);
      return next();
    };
    const agent = agentWith([spy('pay', { permission: 'ask' })], [PAY], { store, ...wrapping(look) });
    const paused = await agent.run('Pay.', { threadId: 't' });
    expect(seen).toEqual([]);
    await resume(agent, paused, [approve(paused.pending[0], { args: { amount: 3 } })]);
    expect(seen).toEqual([{ amount: 3 }, 'intent']);
  });

  test.each<[string, Wrap, string, number]>([
    ['answers by itself', () => 'cached', 'ok', 0],
    ['throws before the tool', throws(new Error('Down.')), 'failed', 0],
    ['refuses before the tool', throws(new ToolError('Closed.')), 'failed', 0],
    ['throws after the tool', (_, next) => next().then(throws(new Error('Down.'))), 'unknown', 1],
    ['refuses after the tool', (_, next) => next().then(throws(new ToolError('Too late.'))), 'unknown', 1],
    ['passes other arguments', (call, next) => Reflect.apply(next, null, [{ ...call, args: {} }]), 'failed', 0],
    [
      'changes the arguments in place',
      (call, next) => Object.assign(call.args as object, { amount: 9 }) && next(),
      'failed',
      0,
    ],
    ['runs the tool twice', (_, next) => next().then(() => next()), 'unknown', 1],
  ])('a hook that %s', async (_, hook, outcome, runs) => {
    const pay = spy('pay');
    const result = await agentWith([pay], [PAY], wrapping(hook)).run('Pay.');
    expect([outcomes(result), pay.runs.length]).toEqual([[outcome], runs]);
  });

  test("a tool's own refusal passes through as a failure", async () => {
    const agent = agentWith(
      [spy('pay', { execute: throws(new ToolError('No funds.')) })],
      [PAY],
      wrapping((_, next) => next()),
    );
    expect([outcomes(await agent.run('Pay.')), told(agent)]).toEqual([['failed'], ['No funds.']]);
  });

  test('a keyed tool may be run again, under the same key', async () => {
    const pay = spy('pay', { idempotency: 'key' });
    const result = await agentWith(
      [pay],
      [PAY],
      wrapping((_, next) => next().then(() => next())),
    ).run('Pay.');
    const keys = pay.contexts.map(({ idempotencyKey }) => idempotencyKey);
    expect([outcomes(result), keys]).toEqual([['ok'], [expect.any(String), keys[0]]]);
  });

  test('a call does not end while its tool is at work, even if the hook does not wait', async () => {
    const work = gate();
    const hasty: Wrap = (_, next) => void next();
    const run = await watch(
      agentWith([spy('pay', { execute: () => work.opened })], [PAY], wrapping(hasty)).stream('Pay.'),
    );
    expect(run.of('call-end')).toEqual([]);
    work.open();
    expect(outcomes(await run.result)).toEqual(['ok']);
  });

  test('a hook that goes on after a cancel starts no tool', async () => {
    const [held, pay] = [gate(), spy('pay')];
    const run = await watch(
      agentWith(
        [pay],
        [PAY],
        wrapping((_, next) => held.opened.then(() => next())),
      ).stream('Pay.'),
    );
    run.send({ type: 'cancel' });
    held.open();
    await run.result;
    await idle();
    expect(pay.runs).toEqual([]);
  });
});

describe('ctx.finish', () => {
  const finishing = (output: unknown, name = 'end', after = () => 'ended') =>
    spy(name, { execute: (_, ctx) => ctx.finish(output) ?? after() });
  const total = z.object({ total: z.coerce.number() });

  test('ends the turn with a validated output, and a later turn goes on from a whole history', async () => {
    const agent = agentWith([finishing({ total: '7' })], [calls('end'), { output: { total: 8 } }], { output: total });
    const first = await agent.run('Add.');
    expect([first.status, first.output, first.usage.requests]).toEqual(['completed', { total: 7 }, 1]);
    expect((await agent.run('Again.', { state: first.state })).output).toEqual({ total: 8 });
  });

  test.each([
    [{ total: 'many' }, total],
    [7, undefined],
  ])('fails the Run with %j, which is no output of this agent', async (given, output) => {
    const { status, error } = await agentWith([finishing(given)], [calls('end')], { output }).run('Add.');
    expect([status, error?.code]).toEqual(['failed', 'callback_failed']);
  });

  test('does not count if the call then fails', async () => {
    const agent = agentWith([finishing('Bye.', 'end', throws(new ToolError('No.')))], [calls('end')]);
    expect((await agent.run('Go.')).output).toBe('Done.');
  });

  test("outlasts a pause for the step's other call", async () => {
    const pay = spy('pay', { permission: 'ask' });
    const agent = agentWith([finishing('Bye.'), pay], [calls('end', 'pay')]);
    const paused = await agent.run('Go.');
    const { output } = await resume(agent, paused, [approve(paused.pending[0])]);
    expect([paused.status, output, pay.runs.length, requestsOf(agent).length]).toEqual(['suspended', 'Bye.', 1, 1]);
  });

  test('of two, the first counts and there is a warning', async () => {
    const { output, warnings } = await agentWith([finishing('A.', 'a'), finishing('B.', 'b')], [calls('a', 'b')]).run(
      'Go.',
    );
    expect([output, warnings.length]).toEqual(['A.', 1]);
  });

  test('gives way to a prompt that came meanwhile', async () => {
    const work = gate<string>();
    const run = await watch(
      agentWith([finishing('Bye.', 'end', () => work.opened as never)], [calls('end')]).stream('Go.'),
    );
    await run.send({ type: 'steer', prompt: 'One more thing.' });
    work.open('ended');
    expect((await run.result).output).toBe('Done.');
  });

  test("ends a sub-agent's turn, and not its parent's", async () => {
    const clerk = subagent({
      name: 'clerk',
      description: 'Helps.',
      agent: agentWith([finishing('Bye.')], [calls('end')]),
    });
    const agent = agentWith([clerk], [calls(['clerk', { prompt: 'Go.' }])]);
    expect([(await agent.run('Go.')).output, told(agent)]).toEqual(['Done.', ['Bye.']]);
  });
});
