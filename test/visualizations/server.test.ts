import { type OutgoingHttpHeaders, request } from 'node:http';
import { memoryStore } from 'runchart';
import { inspector } from 'runchart/inspect';
import { expect, onTestFinished, test, vi } from 'vitest';
import { clientOf } from './client.ts';
import { paused, quietInspector, refundOf, shop } from './shop.ts';

/** `fetch` does not let its caller set Host. */
const statusOf = (url: string, headers: OutgoingHttpHeaders, body?: string): Promise<number | undefined> =>
  new Promise((resolve, reject) => {
    request(url, { method: body ? 'POST' : 'GET', headers }, (response) => resolve(response.resume().statusCode))
      .on('error', reject)
      .end(body);
  });

test('an approval needs the token, the right Host and no foreign Origin', async () => {
  const page = quietInspector();
  const { agent, refunded } = shop([refundOf(500)], { plugins: [page] });
  const run = agent.start('Refund it.', { threadId: 't' });
  const [pending] = await paused(run);
  const { url, headers } = await clientOf(page);
  const approve = (given: OutgoingHttpHeaders, query = '') =>
    statusOf(`${url.origin}/api/command?key=t${query}`, given, JSON.stringify({ type: 'approve', id: pending?.id }));

  expect(url.hostname).toBe('127.0.0.1');
  expect(await approve({})).toBe(403);
  expect(await approve({}, `&${url.searchParams}`)).toBe(403);
  expect(await approve((await clientOf(quietInspector())).headers)).toBe(403);
  expect(await approve({ ...headers, Host: `shop.example:${url.port}` })).toBe(403);
  expect(await approve({ ...headers, Origin: 'http://shop.example' })).toBe(403);
  expect(await approve({ ...headers, Origin: 'null' })).toBe(403);
  expect(refunded).toEqual([]);

  expect(await approve({ ...headers, Origin: url.origin })).toBe(200);
  expect((await run.result).calls[0]?.answers).toMatchObject([{ type: 'approve', by: 'inspector' }]);
  expect(refunded).toEqual([500]);
  expect(await approve(headers)).toBe(409);
});

test('nothing is served without the token, and the page cannot be framed or cached', async () => {
  const { url } = await clientOf(quietInspector());
  for (const path of [
    '/',
    '/?token=',
    '/api/threads',
    '/api/thread?key=t',
    '/api/sent?key=t',
    '/api/test?key=t',
    '/api/report?id=1',
  ]) {
    expect(await statusOf(url.origin + path, {}), path).toBe(403);
  }
  const response = await fetch(url);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    'x-frame-options': 'DENY',
    'cache-control': 'no-store',
    'referrer-policy': 'no-referrer',
  });
  expect(await response.text()).toContain("default-src 'none'");
});

test('a bad command is refused and the call still waits', async () => {
  const page = quietInspector();
  const run = shop([refundOf(500)], { plugins: [page] }).agent.start('Refund it.', { threadId: 't' });
  const [pending] = await paused(run);
  const { send, ask, view } = await clientOf(page);
  expect(await send('t', null)).toMatchObject({ status: 400, code: 'invalid_input' });
  expect(await send('t', { type: 'steer', prompt: 'Refund more.' })).toMatchObject({ code: 'invalid_input' });
  expect(await send('t', { type: 'approve', id: pending?.id, args: { amount: 'fifty' } })).toMatchObject({
    code: 'invalid_answer',
  });
  expect(await send('t', { type: 'approve', id: 'other' })).toMatchObject({ code: 'unknown_call' });
  expect(await send('other', { type: 'cancel' })).toMatchObject({ status: 404 });
  expect((await ask('command', { key: 't' }, { method: 'POST', body: '{' })).status).toBe(400);
  expect((await view('t')).needs).toMatchObject([pending]);
  await send('t', { type: 'cancel' });
  expect((await run.result).status).toBe('cancelled');
});

test("it finds the agent's store, checks an edit against the tool, and lets the host resume", async () => {
  const page = quietInspector({ onAnswer: (threadId) => agent.run({ answers: [] }, { threadId }) });
  const { agent, refunded } = shop([refundOf(500)], { plugins: [page], store: memoryStore() });
  const { pending } = await agent.run('Refund it.', { threadId: 'u' });
  const { send, view } = await clientOf(page);
  const edit = (amount: unknown) => send('u', { type: 'approve', id: pending[0]?.id, args: { amount } });
  expect(await edit('fifty')).toMatchObject({ code: 'invalid_answer' });
  expect(await edit(50)).toEqual({ status: 200 });
  await expect.poll(async () => (await view('u')).line.word, { timeout: 30_000 }).toBe('completed');
  expect(refunded).toEqual([50]);
});

test('on a bare store it answers and cancels, and keeps the name of the agent', async () => {
  const store = memoryStore();
  const { agent, refunded } = shop([refundOf(500)], { store });
  const { pending } = await agent.run('Refund it.', { threadId: 'a', owner: 'acme' });
  await agent.run('Refund it.', { threadId: 'b' });
  const { send } = await clientOf(quietInspector({ store }));
  expect(await send('a', { type: 'approve', id: pending[0]?.id })).toEqual({ status: 200 });
  expect(await send('b', { type: 'cancel' })).toEqual({ status: 200 });
  expect(await store.get('b')).toMatchObject({ agent: 'shop', status: 'cancelled', pending: [] });
  expect(refunded).toEqual([]);
  await agent.run({ answers: [] }, { threadId: 'a', owner: 'acme' });
  expect(refunded).toEqual([500]);
});

test('it prints its address once, and stop() closes the port', async () => {
  const print = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => print.mockRestore());
  const page = inspector();
  const { agent } = shop([], { plugins: [page] });
  await Promise.all([agent.run('Hello.'), agent.run('Hello.')]);
  const url = await page.listen();
  expect(print.mock.calls).toEqual([[`runchart inspector: ${url}`]]);
  await page.stop();
  await expect(fetch(url)).rejects.toThrow();
  expect((await agent.run('Hello.')).status).toBe('completed');
});

test('a busy port is named, and does not fail the Run', async () => {
  const print = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => print.mockRestore());
  const port = Number((await clientOf(quietInspector())).url.port);
  const page = quietInspector({ port });
  expect((await shop([], { plugins: [page] }).agent.run('Hello.')).status).toBe('completed');
  await expect(page.listen()).rejects.toThrow(`cannot listen on port ${port} (EADDRINUSE)`);
  expect(() => inspector({ host: 'anywhere' } as never)).toThrow('inspector().host is not known');
  expect(() => inspector({ port: 70_000 })).toThrow('a port number');
});

test('settling an unknown outcome asks for no resume of a Thread that was cancelled', async () => {
  const store = memoryStore();
  const resumed: string[] = [];
  const client = await clientOf(quietInspector({ store, onAnswer: (threadId) => resumed.push(threadId) }));
  const { agent } = shop([refundOf(13), refundOf(1)], { store });
  for (const threadId of ['cancelled', 'suspended']) {
    const [{ id }] = (await agent.run('Refund it.', { threadId })).pending;
    await agent.run({ answers: [{ type: 'approve', id }] }, { threadId });
    if (threadId === 'cancelled') await agent.cancel(threadId);
    expect(await client.send(threadId, { type: 'reject', id, message: 'It never arrived.' })).toEqual({ status: 200 });
  }
  expect(resumed).toEqual(['suspended']);
});
