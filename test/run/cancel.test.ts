import { getEventListeners } from 'node:events';
import { type AgentConfig, capability, memoryStore, plugin, type RunOptions } from 'runchart';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { agentWith, calls, requestsOf, spy, type ToolOptions, text, throws, told } from '../support/agents.ts';
import { advance, gate, idle, never, useTestClock } from '../support/clock.ts';
import { streamingModel, textParts } from '../support/models.ts';
import { idOf, outcomes, viaJson, watch } from '../support/runs.ts';

useTestClock();

const managed = { id: 'bank/pay', effects: 'write', credentials: ['bank'] } as const;
const busy = Object.assign(new Error('busy'), { statusCode: 503 });

type Stall = { tool?: ToolOptions; config?: Partial<AgentConfig>; bindings?: RunOptions['bindings'] };

const STALLS: [string, Stall, string[]][] = [
  ['instructions', { config: { instructions: never } }, []],
  ["a plugin's forRun", { config: { plugins: [plugin({ id: 'p', forRun: never })] } }, []],
  ['prepareRequest', { config: { capabilities: [capability({ id: 'c', prepareRequest: never })] } }, []],
  ['a stream', { config: { model: streamingModel(...Array(2).fill(['stall'])) } }, []],
  ['a back-off', { config: { model: streamingModel(...Array(2).fill([{ type: 'error', error: busy }])) } }, []],
  ['a schema', { tool: { input: z.looseObject({}).refine(never) } }, ['cancelled']],
  ['a permission', { tool: { permission: never } }, ['cancelled']],
  ['a policy', { tool: { managed }, bindings: { policy: never } }, ['cancelled']],
  ['an approver', { tool: { permission: 'ask' }, config: { limits: { approvalTtlMs: 1000 } } }, ['cancelled']],
  ['credentials', { tool: { managed, permission: 'allow' }, bindings: { credentials: never } }, ['cancelled']],
  ['a tool', { tool: { execute: never } }, ['unknown']],
  ["a tool's back-off", { tool: { idempotency: 'key', execute: throws(busy) } }, ['unknown']],
  ['validateOutput', { config: { validateOutput: never } }, ['ok']],
];

test.each(STALLS)('a cancel takes no time and leaves nothing behind while waiting for %s', async (_, stall, ended) => {
  for (const store of [undefined, memoryStore()]) {
    const controller = new AbortController();
    const agent = agentWith([spy('pay', stall.tool)], [calls('pay')], { ...stall.config, store });
    const run = await watch(agent.start('Pay.', { signal: controller.signal, bindings: stall.bindings }));
    controller.abort();
    const result = await run.result;
    expect([result.status, result.error?.code, outcomes(result)]).toEqual(['cancelled', 'cancelled', ended]);
    expect([getEventListeners(controller.signal, 'abort'), vi.getTimerCount()]).toEqual([[], 0]);
    const next = await agentWith([], [], { store }).run('Go on.', { state: viaJson(result.state) });
    expect(next.status).toBe('completed');
  }
});

test('a signal that was aborted before the start makes no request', async () => {
  const agent = agentWith([], []);
  const result = await agent.run('Hi.', { signal: AbortSignal.abort('why') });
  expect(result).toMatchObject({ status: 'cancelled', error: { cause: 'why' }, usage: { requests: 0 } });
  expect(requestsOf(agent)).toEqual([]);
});

test('a signal that outlives its Runs keeps none of their listeners', async () => {
  const { signal } = new AbortController();
  const agent = agentWith([spy('pay', { permission: 'ask' })], [calls('pay')]);
  await Promise.allSettled([
    agent.run('Hi.', { signal }),
    agent.run('', { signal }),
    agentWith([], []).run('Hi.', { signal }),
  ]);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

test('with one call done, one running and one queued, each gets one result', async () => {
  const late = gate();
  const stuck = spy('stuck', { execute: () => late.opened.then(throws(new Error('late'))) });
  const agent = agentWith([spy('quick'), stuck], [calls('quick', 'stuck', 'quick')], { limits: { concurrency: 1 } });
  const run = await watch(agent.stream('Go.'));
  run.send({ type: 'cancel' });
  const result = await run.result;
  late.open();
  expect(outcomes(result)).toEqual(['ok', 'unknown', 'cancelled']);
  expect(stuck.contexts[0]?.signal.aborted).toBe(true);
  await agent.run('Well?', { state: result.state });
  expect(told(agent)).toEqual(['quick done', text('may have'), text('not run')]);
});

test('a cancel during the third request keeps the usage and the partial text', async () => {
  const step = { ...calls('look'), usage: { inputTokens: 10, outputTokens: 2 } };
  async function* half() {
    yield 'Half a sen';
    await never();
  }
  const agent = agentWith([spy('look')], [step, step, half]);
  const run = await watch(agent.stream('Go.'));
  run.send({ type: 'cancel' });
  const result = await run.result;
  expect(result).toMatchObject({ text: 'Half a sen', usage: { requests: 3, inputTokens: 20, outputTokens: 4 } });
  expect(result.state.messages.at(-1)).toEqual({ role: 'assistant', content: [{ type: 'text', text: 'Half a sen' }] });
  expect(requestsOf(agent).at(-1)?.abortSignal?.aborted).toBe(true);
});

test('a cancel in the middle of a character keeps well-formed text', async () => {
  const run = await watch(
    agentWith([], [], { model: streamingModel([...textParts('a\ud83d'), 'stall']) }).stream('Hi.'),
  );
  run.send({ type: 'cancel' });
  expect((await run.result).text).toBe('a\ufffd');
});

test('a tool that aborts its own Run keeps its siblings from starting', async () => {
  const controller = new AbortController();
  const [stop, pay] = [spy('stop', { execute: () => controller.abort() }), spy('pay')];
  const result = await agentWith([stop, pay], [calls('stop', 'pay')]).run('Go.', { signal: controller.signal });
  expect([result.status, outcomes(result)[1], pay.runs]).toEqual(['cancelled', 'cancelled', []]);
});

test('cancelCall ends a running, a waiting and a queued call, and the Run goes on', async () => {
  const tools = [spy('ask', { permission: 'ask' }), spy('stuck', { execute: never }), spy('quick')];
  const agent = agentWith(tools, [calls('ask', 'stuck', 'quick', 'quick')], { limits: { concurrency: 1 } });
  const run = await watch(agent.start('Go.'));
  const [ask, stuck, queued] = run.exportState().calls;
  for (const id of ['call_nothing', idOf(queued), idOf(ask), idOf(stuck)]) run.send({ type: 'cancelCall', id });
  const result = await run.result;
  expect([result.status, outcomes(result)]).toEqual(['completed', ['cancelled', 'unknown', 'cancelled', 'ok']]);
});

test('what was still being acquired at a cancel is released when it arrives', async () => {
  const late = gate();
  const [release, close] = [vi.fn(), vi.fn()];
  const pay = spy('pay', { managed, permission: 'allow' });
  const credentials = () => late.opened.then(() => ({ value: 'token', release }));
  const plugins = [plugin({ id: 'p', forRun: () => late.opened, close })];
  for (const config of [{}, { plugins }]) {
    const run = await watch(agentWith([pay], [calls('pay')], config).start('Pay.', { bindings: { credentials } }));
    run.send({ type: 'cancel' });
    await run.result;
  }
  late.open();
  await idle();
  expect([release.mock.calls.length, close.mock.calls.length, pay.runs]).toEqual([1, 1, []]);
});

test('a plugin that never closes holds the result back for five seconds at most', async () => {
  const run = agentWith([], [], { plugins: [plugin({ id: 'p', forRun: () => 1, close: never })] }).run('Hi.');
  await advance(5000);
  expect((await run).status).toBe('completed');
});
