import { capability, createAgent, memoryStore, subagent, tool } from 'runchart';
import { describeTransition } from 'runchart/machines';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import type { Story } from '../../visualizations/inspector/page/story.ts';
import { clientOf } from './client.ts';
import { failingReport, paused, quietInspector, refundOf, shop } from './shop.ts';

const outline = (story: Story): string[] =>
  story.items().map((item) => {
    const text = item.kind === 'call' ? `${item.tool} ${item.waitsFor ?? item.status}` : `${item.kind} ${item.text}`;
    return '  '.repeat(item.depth) + text.trim();
  });

test('the log has every transition that the actor took, the last included', async () => {
  const page = quietInspector();
  const taken: string[] = [];
  await shop([{ tool: 'echo', args: { text: 'a' } }], { plugins: [page] }).agent.run('Echo.', {
    threadId: 't',
    inspect(event) {
      if (event.type === '@xstate.microstep')
        taken.push(...event._transitions.map((each) => describeTransition(each).id));
    },
  });
  const { entries } = await (await clientOf(page)).view('t');
  expect(entries.flatMap((entry) => (entry.type === 'transition' ? entry.id : []))).toEqual(taken);
  expect(taken.at(-1)).toContain('isCompleted');
});

test('Runs of one Thread read as one conversation, and a refused resume changes nothing', async () => {
  const page = quietInspector();
  const { agent } = shop([refundOf(500)], { plugins: [page] });
  const { state, pending, threadId } = await agent.run('Refund it.');
  const { story, view, send } = await clientOf(page);
  const answers = [{ type: 'approve', id: pending[0]?.id as string, args: { amount: 50 }, by: 'manager' }] as const;
  expect(await send(threadId, { type: 'approve', id: pending[0]?.id })).toMatchObject({ code: 'run_ended' });
  await agent.run({ answers }, { state });
  const told = await story(threadId);
  expect(outline(told)).toEqual([
    'run Run 1',
    'prompt Refund it.',
    'request',
    'refund ok',
    'run Run 2',
    expect.stringMatching(/^note .The approver edited/),
    'request All done.',
  ]);
  expect(told.calls.get(answers[0].id)).toMatchObject({
    args: '{"amount":500}',
    edit: '{"amount":50}',
    answers: [{ by: 'manager' }],
  });

  await expect(agent.run({ answers }, { state })).rejects.toMatchObject({ code: 'conflict' });
  expect(await view(threadId)).toMatchObject({ pending: [], line: { status: 'completed' } });
});

test('a pause that is resumed twice at once is no longer listed as waiting', async () => {
  const page = quietInspector();
  const { agent, refunded } = shop([refundOf(500)], { plugins: [page] });
  const { state, pending } = await agent.run('Refund it.');
  const resume = () => agent.run({ answers: pending.map(({ id }) => ({ type: 'approve', id })) }, { state });
  await Promise.allSettled([resume(), resume()]);
  const { threads, waiting } = await (await clientOf(page)).list();
  expect(refunded).toEqual([500]);
  expect(threads.map(({ status }) => status).sort()).toEqual(['completed', 'failed']);
  expect(waiting).toBe(0);
});

test('what happened out of sight is filled in from the saved state, once', async () => {
  const page = quietInspector();
  const { agent } = shop([refundOf(500)], { store: memoryStore() });
  const watched = agent.with({ plugins: [page] });
  const { pending } = await watched.run('Refund it.', { threadId: 't' });
  await agent.run({ answers: [{ type: 'deny', id: pending[0]?.id as string }] }, { threadId: 't' });
  const { story } = await clientOf(page);
  const before = [
    'run Run 1',
    'prompt Refund it.',
    'request',
    'refund denied',
    'run From the saved state',
    'request All done.',
  ];
  expect(outline(await story('t'))).toEqual(before);
  await watched.run('Thanks.', { threadId: 't' });
  expect(outline(await story('t'))).toEqual([...before, 'run Run 2', 'prompt Thanks.', 'request All done.']);
});

test('a sub-agent is nested, live and saved, even if it has the plugin too', async () => {
  const [page, store] = [quietInspector(), memoryStore()];
  const clerk = subagent({
    name: 'clerk',
    description: 'Refunds.',
    agent: shop([refundOf(5)], { plugins: [page] }).agent,
  });
  const capabilities = [capability({ id: 'staff', tools: [clerk] })];
  await shop([{ tool: 'clerk', args: { prompt: 'Go.' } }], { capabilities, store, plugins: [page] }).agent.run('Ask.', {
    threadId: 't',
  });
  for (const each of [page, quietInspector({ store })]) {
    const { story, list } = await clientOf(each);
    expect(outline(await story('t'))).toEqual(expect.arrayContaining(['clerk subagent', '  refund approval']));
    expect((await list()).threads).toMatchObject([{ key: 't', pendingCount: 1, waitingTool: 'refund' }]);
  }
});

test('Threads that wait come first, however old, and can be searched', async () => {
  const store = memoryStore();
  await shop([refundOf(500)], { store }).agent.run('Refund it.', { threadId: 'waits' });
  await shop([refundOf(13)], { store, permissions: { 'billing/refund': 'allow' } }).agent.run('Refund it.', {
    threadId: 'lost',
  });
  const { agent } = shop([], { store });
  await agent.run('Hello.', { threadId: 'old' });
  for (let count = 0; count < 2100; count++) await agent.run('Hello.');
  const { list } = await clientOf(quietInspector({ store }));
  const { threads, waiting } = await list();
  expect(threads).toHaveLength(100);
  expect(threads.slice(0, waiting).map(({ key }) => key)).toEqual(['waits', 'lost']);
  expect((await list({ search: 'REFUND' })).threads).toMatchObject([{ key: 'waits' }]);
  expect((await list({ search: 'old' })).threads).toContainEqual(expect.objectContaining({ key: 'old' }));
});

test('memory is bounded: ended Threads go first, and a live Run can still be answered', async () => {
  const maxBytes = 200_000;
  const page = quietInspector({ maxBytes });
  const echoes = Array.from({ length: 300 }, () => ({ tool: 'echo', args: { text: 'a', times: 2000 } }));
  const { agent, refunded } = shop([refundOf(500), ...echoes], { plugins: [page] });
  const run = agent.start('Go.', { threadId: 'live' });
  const [pending] = await paused(run);
  const other = shop([], { plugins: [page] }).agent;
  for (let count = 0; count < 200; count++) await other.run('Hello.', { threadId: `t${count}` });

  const { list, view, story, send } = await clientOf(page);
  const keys = (await list({ limit: '1000' })).threads.map(({ key }) => key);
  expect(keys).toContain('t199');
  expect(keys).not.toContain('t0');
  const logs = await Promise.all(keys.map(async (key) => (await view(key)).entries));
  expect(JSON.stringify(logs).length).toBeLessThan(maxBytes);
  expect(outline(await story('live')).slice(0, 2)).toEqual(['run Run 1', expect.stringContaining('dropped')]);
  await send('live', { type: 'approve', id: pending?.id });
  await run.result;
  expect(refunded).toEqual([500]);
});

test('a page that has part of the log is sent only the rest', async () => {
  const page = quietInspector();
  const run = shop([refundOf(500)], { plugins: [page] }).agent.start('Refund it.', { threadId: 't' });
  await paused(run);
  const { view } = await clientOf(page);
  const first = await view('t');
  run.send({ type: 'cancel' });
  await run.result;
  const rest = await view('t', { edition: first.edition, from: String(first.entries.length), seen: first.version });
  expect(rest.entries.length).toBeGreaterThan(0);
  expect([...first.entries, ...rest.entries]).toEqual((await view('t')).entries);
});

test('bindings and credentials stay out of the log, and so do the replays of explore', async () => {
  const page = quietInspector();
  await failingReport('any', [page]);
  const pay = tool({
    name: 'pay',
    description: 'Pays.',
    input: z.object({}),
    permission: 'allow',
    managed: { id: 'pay', effects: 'write', credentials: ['bank'] },
    execute: (_, { credentials }) => Promise.reject(new Error(`The bank refused ${credentials.bank}`)),
  });
  const { agent } = shop([{ tool: 'pay', args: {} }], {
    plugins: [page],
    capabilities: [capability({ id: 'bank', tools: [pay] })],
  });
  const bindings = { identity: 'secret-identity', credentials: () => ({ value: 'secret-credential' }) };
  await agent.run('Pay.', { threadId: 't', bindings });
  const { list, view } = await clientOf(page);
  expect((await list()).threads.map(({ key }) => key)).toEqual(['t']);
  const text = JSON.stringify(await view('t'));
  expect(text).toContain('The bank refused');
  expect(text).not.toContain('secret-');
});

test('a compaction is one line, which says how much smaller the request became', async () => {
  const page = quietInspector();
  const read = tool({
    name: 'read',
    description: 'Read.',
    input: z.object({}),
    idempotency: 'read-only',
    execute: () => 'All is well. '.repeat(1000),
  });
  let requests = 0;
  const run = createAgent({
    model: functionModel(() => (requests++ < 7 ? { calls: [{ tool: 'read', args: {} }] } : 'Done.')),
    context: { window: 20_000 },
    capabilities: [capability({ id: 'logs', tools: [read] })],
    plugins: [page],
  }).stream('Read.', { threadId: 't' });
  const expected: string[] = [];
  for await (const event of run) {
    if (event.type !== 'compacted') continue;
    const [before, after] = [event.tokensBefore, event.tokensAfter].map((count) => count.toLocaleString('en'));
    expected.push(`notice History was compacted from about ${before} tokens to ${after} tokens.`);
  }
  const lines = outline(await (await clientOf(page)).story('t'));
  expect(expected).not.toEqual([]);
  expect(lines.filter((line) => line.includes('compacted'))).toEqual(expected);
});
