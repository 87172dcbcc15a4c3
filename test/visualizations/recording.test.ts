import { capability, memoryStore, subagent, tool } from 'runchart';
import { sqliteStore } from 'runchart/sqlite';
import { functionModel } from 'runchart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { loadDriver } from '../../src/integrations/sqlite/driver.ts';
import type { Item } from '../../visualizations/inspector/protocol.ts';
import { scratchFiles } from '../stores/fixtures/scratch.ts';
import { readSample } from '../stores/fixtures/version-1-tests.ts';
import { journalOf } from '../support/stores.ts';
import { clientOf } from './client.ts';
import { failingReport, paused, quietInspector, refundOf, shop } from './shop.ts';

const scratch = scratchFiles();

const outline = (items: Item[]): string[] =>
  items.map((item) => {
    const text = item.kind === 'call' ? `${item.tool} ${item.word}` : `${item.kind} ${item.text}`;
    return '  '.repeat(item.depth) + text.trim();
  });

test('Runs of one Thread read as one conversation, and a refused resume changes nothing', async () => {
  const page = quietInspector();
  const { agent } = shop([refundOf(500)], { plugins: [page] });
  const { state, pending, threadId } = await agent.run('Refund it.');
  const { items, view, send } = await clientOf(page);
  const answers = [{ type: 'approve', id: pending[0]?.id as string, args: { amount: 50 }, by: 'manager' }] as const;
  expect(await send(threadId, { type: 'approve', id: pending[0]?.id })).toMatchObject({ code: 'run_ended' });
  await agent.run({ answers }, { state });
  const told = await items(threadId);
  expect(outline(told)).toEqual([
    'run Run 1',
    'prompt Refund it.',
    'request',
    'refund ok',
    'run Run 2',
    expect.stringMatching(/^note .The approver edited/),
    'request All done.',
  ]);
  expect(told.find(({ key }) => key === answers[0].id)).toMatchObject({
    args: '{"amount":500}',
    edit: '{"amount":50}',
    answers: [{ by: 'manager' }],
  });

  await expect(agent.run({ answers }, { state })).rejects.toMatchObject({ code: 'conflict' });
  expect(await view(threadId)).toMatchObject({
    needs: [],
    line: { word: 'completed' },
    refusal: expect.stringMatching(/^conflict/),
  });
});

test('a pause that is resumed twice at once is no longer listed as waiting', async () => {
  const page = quietInspector();
  const { agent, refunded } = shop([refundOf(500)], { plugins: [page] });
  const { state, pending } = await agent.run('Refund it.');
  const resume = () => agent.run({ answers: pending.map(({ id }) => ({ type: 'approve', id })) }, { state });
  await Promise.allSettled([resume(), resume()]);
  const { threads, waiting } = await (await clientOf(page)).list();
  expect(refunded).toEqual([500]);
  expect(threads.map(({ word }) => word)).toEqual(['completed']);
  expect(waiting).toBe(0);
});

test('what happened out of sight is read from the journal, once', async () => {
  const page = quietInspector();
  const { agent } = shop([refundOf(500)], { store: memoryStore() });
  const watched = agent.with({ plugins: [page] });
  const { pending } = await watched.run('Refund it.', { threadId: 't' });
  await agent.run({ answers: [{ type: 'deny', id: pending[0]?.id as string }] }, { threadId: 't' });
  const { items } = await clientOf(page);
  const before = ['run Run 1', 'prompt Refund it.', 'request', 'refund denied', 'run Run 2', 'request All done.'];
  expect(outline(await items('t'))).toEqual(before);
  await watched.run('Thanks.', { threadId: 't' });
  expect(outline(await items('t'))).toEqual([...before, 'run Run 3', 'prompt Thanks.', 'request All done.']);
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
    const { items, list } = await clientOf(each);
    expect(outline(await items('t'))).toEqual(expect.arrayContaining(['clerk waiting', '  refund waiting']));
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
  expect((await list({ search: 'old' })).exact).toMatchObject({ key: 'old' });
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

  const { list, view, items, send } = await clientOf(page);
  const keys = (await list({ limit: '1000' })).threads.map(({ key }) => key);
  expect(keys).toContain('t199');
  expect(keys).not.toContain('t0');
  const { moment, needs } = await view('live', { at: '1' });
  expect(moment.trail).toMatchObject([{ text: 'The journal begins, from a saved state' }]);
  expect(needs).toMatchObject([pending]);
  expect(outline(await items('live'))).toEqual([
    'prompt Go.',
    'request',
    'refund waiting',
    ...echoes.map(() => 'echo ok'),
  ]);
  await send('live', { type: 'approve', id: pending?.id });
  await run.result;
  expect(refunded).toEqual([500]);
});

test('a page that is up to date is sent nothing more', async () => {
  const page = quietInspector();
  await shop([refundOf(500)], { plugins: [page] }).agent.run('Refund it.', { threadId: 't' });
  const { view } = await clientOf(page);
  const { digest, version } = await view('t');
  expect(await view('t', { digest })).toEqual({ digest, version, workMs: expect.any(Number) });
  expect(await view('t', { digest, at: '2' })).toMatchObject({ moment: { at: 2 } });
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

test('a Run with a store shows what it has not saved yet, and shows it once when it has', async () => {
  const [page, store] = [quietInspector(), memoryStore()];
  let finish = () => {};
  const model = functionModel(async function* () {
    yield 'The first half';
    await new Promise<void>((resolve) => (finish = resolve));
    yield ', and the second.';
  });
  const run = shop([], { model, store, plugins: [page] }).agent.start('Go.', { threadId: 't' });
  for await (const event of run) if (event.type === 'text-delta') break;
  const { items, view } = await clientOf(page);
  expect(outline(await items('t'))).toEqual(['prompt Go.', 'request The first half']);
  expect(await view('t')).toMatchObject({
    answersTo: 'run',
    moment: { chart: { marks: { state: 'run.requesting.listening' } } },
  });
  finish();
  await run.result;
  expect(outline(await items('t'))).toEqual(['prompt Go.', 'request The first half, and the second.']);
  expect((await view('t')).moment.length).toBe((await journalOf(store, 't')).length);
});

test('a state from elsewhere is shown whole, and the journal goes on from it', async () => {
  const page = quietInspector();
  const { agent } = shop([refundOf(500)]);
  const { state, pending, threadId } = await agent.run('Refund it.');
  await agent.with({ plugins: [page] }).run({ answers: [{ type: 'approve', id: pending[0].id }] }, { state });
  const { items } = await clientOf(page);
  expect(outline(await items(threadId))).toEqual(['prompt Refund it.', 'request', 'refund ok', 'request All done.']);
  expect(outline(await items(threadId, { at: '1' }))).toEqual(['prompt Refund it.', 'request', 'refund waiting']);
});

test('a Thread that is deleted and begun again under its id shows only its new life', async () => {
  const store = memoryStore();
  const { agent } = shop([], { store });
  const { items, ask } = await clientOf(quietInspector({ store }));
  await agent.run('First.', { threadId: 't' });
  expect(outline(await items('t'))[0]).toBe('prompt First.');
  await store.delete('t');
  expect((await ask('thread', { key: 't' })).status).toBe(404);
  await agent.run('Second.', { threadId: 't' });
  expect(outline(await items('t'))).toEqual(['prompt Second.', 'request All done.']);
});

test('a plugin that only a sub-agent has can still answer its call', async () => {
  const page = quietInspector();
  const { agent: junior, refunded } = shop([refundOf(5)], { plugins: [page] });
  const tools = [subagent({ name: 'clerk', description: 'Refunds.', agent: junior })];
  const { agent } = shop([{ tool: 'clerk', args: { prompt: 'Go.' } }], {
    capabilities: [capability({ id: 'staff', tools })],
  });
  const run = agent.start('Ask.', { threadId: 't' });
  const [{ id }] = await paused(run);
  const { send, items } = await clientOf(page);
  await send('t', { type: 'approve', id });
  await run.result;
  expect(refunded).toEqual([5]);
  expect(outline(await items('t'))).toEqual(expect.arrayContaining(['clerk ok', '  refund ok']));
});

test('a Thread that is older than its journal has its transcript, its status and its cards', async () => {
  const path = scratch();
  const database = (await loadDriver())(path, false);
  database.exec(`PRAGMA journal_mode = WAL; ${readSample('sqlite.sql')} UPDATE runchart_threads SET lease_until = 0;`);
  database.close();
  const store = sqliteStore(path);
  onTestFinished(store.close);
  const { view, calls, send } = await clientOf(quietInspector({ store }));
  expect((await view('completed')).moment.chart.marks.state).toBe('run.completed');
  expect(await view('crashed')).toMatchObject({
    line: { word: 'crashed' },
    needs: [
      { kind: 'unknown', tool: 'pay' },
      { kind: 'unknown', tool: 'charge' },
    ],
  });
  const need = (await view('paused')).needs.find(({ kind }) => kind === 'approval');
  await send('paused', { type: 'deny', id: need?.id });
  expect((await calls('paused')).find(({ key }) => key === need?.id)?.word).toBe('answered');
  expect((await calls('paused', { at: '1' })).find(({ key }) => key === need?.id)?.word).toBe('waiting');
});

test('a moment far into a long journal is the same as the end of that much of it', async () => {
  const page = quietInspector();
  const { view } = await clientOf(page);
  const { agent } = shop([], { plugins: [page], store: memoryStore() });
  const seen = [];
  for (let turn = 1; turn <= 330; turn++) {
    await agent.run(`Turn ${turn}.`, { threadId: 't' });
    if (turn % 110 === 0) seen.push((await view('t')).moment);
  }
  expect(seen.at(-1)?.length).toBeGreaterThan(2000);
  for (const { at, transcript, usage } of seen)
    expect((await view('t', { at: String(at) })).moment).toMatchObject({ transcript, usage });
});
