import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import { createStore, memoryStore, tool } from 'runchart';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { Browser, calling, gate, history, linesOf, post, reloaded, request, saying, shop, until } from './shop.ts';

const PAID = ['user: Pay.', 'tool-pay output-available {"done":5}', 'assistant: Paid.'];

/** A chat whose payment has started, and goes on until `finish` is called. */
async function paying(setting?: Parameters<typeof shop>[1], lines = [calling('pay', { amount: 5 }), 'Paid.']) {
  const made = shop(lines, setting);
  const { open, opened } = gate();
  made.hold.until = opened;
  const browser = new Browser(made.handler);
  browser.sendMessage({ text: 'Pay.' });
  await until(() => expect([made.executed.length, browser.calls.length]).toEqual([1, 1]));
  const reaches = (status: string) => until(async () => expect((await made.stored())?.status).toBe(status));
  return { ...made, browser, finish: open, reaches };
}

/** A chat whose model has said its first words, and asks for a payment once `finish` is called. */
async function speaking() {
  const { open, opened } = gate();
  async function* slow() {
    yield 'Let me';
    await opened;
    yield calling('pay', { amount: 5 });
  }
  const made = shop([slow, 'Next.']);
  const browser = new Browser(made.handler);
  browser.sendMessage({ text: 'Pay.' });
  await until(() => expect(browser.lines).toContain('assistant: Let me'));
  return { ...made, browser, finish: open };
}

describe('a closed connection', () => {
  test('lets a call finish, starts nothing more, and is taken up by the next one', async () => {
    const { browser, finish, reaches, handler, model, executed } = await paying();
    await browser.stop();
    finish();
    await reaches('suspended');
    expect(model.requests).toHaveLength(1);
    const again = await reloaded(handler);
    await again.resumeStream();
    expect([again.lines, executed]).toEqual([PAID, ['pay 5']]);
  });

  test('does not start the calls of a reply that was still being written', async () => {
    const { browser, finish, stored, executed, handler } = await speaking();
    await browser.stop();
    finish();
    await until(async () => expect((await stored())?.status).toBe('suspended'));
    expect(executed).toEqual([]);
    for (const _ of [1, 2]) await (await reloaded(handler)).resumeStream();
    const again = await reloaded(handler);
    expect([executed, again.lines.at(-1)]).toEqual([[], 'tool-pay approval-requested']);
    await again.answer(true);
    await again.sendMessage();
    expect([executed, again.lines.at(-1)]).toEqual([['pay 5'], 'assistant: Next.']);
  });

  test('does not start a call that was queued behind the one that runs', async () => {
    const ran: string[] = [];
    const { open, opened } = gate();
    const alone = (name: string) =>
      tool({ name, description: name, input: z.object({}), exclusive: true, execute: () => ran.push(name) && opened });
    const { handler, stored } = shop([{ calls: [{ tool: 'charge' }, { tool: 'ship' }] }], {
      tools: [alone('charge'), alone('ship')],
    });
    const browser = new Browser(handler);
    browser.sendMessage({ text: 'Buy.' });
    await until(() => expect(ran).toEqual(['charge']));
    await browser.stop();
    open();
    await until(async () => expect((await stored())?.pending).toMatchObject([{ tool: 'ship' }]));
    expect(ran).toEqual(['charge']);
  });

  test('lets reads go on after a reload, and asks before a later reply acts', async () => {
    const look = tool({
      name: 'look',
      description: 'Look',
      input: z.object({}),
      idempotency: 'read-only',
      execute: () => 1,
    });
    const lines = [calling('pay', { amount: 5 }), calling('look'), calling('pay', { amount: 6 })];
    const { browser, finish, handler, executed } = await paying({ tools: [look] }, lines);
    await browser.stop();
    finish();
    const again = await reloaded(handler);
    await again.resumeStream();
    expect([again.lines.slice(2), executed]).toEqual([
      ['tool-look output-available 1', 'tool-pay approval-requested'],
      ['pay 5'],
    ]);
  });

  test('does not let the browser answer a call that would have asked anyway', async () => {
    const { browser, finish, handler, executed } = await paying({}, [calling('pay', { amount: 5 }), calling('refund')]);
    await browser.stop();
    finish();
    const again = await reloaded(handler);
    await again.resumeStream();
    await again.answer(true);
    await again.sendMessage();
    expect([again.error?.message, executed]).toEqual([expect.stringContaining('You may not'), ['pay 5']]);
  });

  test('is followed from another process while the call still runs', async () => {
    const { browser, finish, serve, executed } = await paying();
    await browser.stop();
    const again = await reloaded(serve());
    const resuming = again.resumeStream();
    await until(() => expect(again.status).toBe('streaming'));
    finish();
    await resuming;
    expect([again.lines, executed]).toEqual([PAID, ['pay 5']]);
  });

  test('a new message after stop() does not wait for the rest of the old reply', async () => {
    const { browser, handler, executed } = await speaking();
    await browser.stop();
    await browser.sendMessage({ text: 'No.' });
    expect(browser.lines).toEqual(['user: Pay.', 'assistant: Let me', 'user: No.', 'assistant: Next.']);
    expect([linesOf(await history(handler)), executed]).toEqual([browser.lines, []]);
  });

  test.each([
    ['continue', 'completed'],
    ['cancel', 'cancelled'],
  ] as const)("with onDisconnect: '%s', ends %s", async (onDisconnect, status) => {
    const work: Promise<void>[] = [];
    const { browser, finish, stored } = await paying({ onDisconnect, waitUntil: (promise) => work.push(promise) });
    await browser.stop();
    finish();
    await Promise.all(work);
    expect((await stored())?.status).toBe(status);
  });

  test('is noticed on a real socket', async () => {
    const { handler, hold, executed, stored } = shop([calling('pay', { amount: 5 }), 'Paid.']);
    const { open, opened } = gate();
    hold.until = opened;
    const server = serve({ fetch: handler, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
    onTestFinished(() => void server.close());
    server.on('request', (_request, response) => response.on('close', () => setImmediate(open)));
    await once(server, 'listening');
    const closing = new AbortController();
    const init = {
      method: 'POST',
      headers: { user: 'ann' },
      body: JSON.stringify(saying('Pay.')),
      signal: closing.signal,
    };
    const response = await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}/api/chat`, init);
    expect(response.headers.get('x-vercel-ai-ui-message-stream')).toBe('v1');
    await until(() => expect(executed).toHaveLength(1));
    closing.abort();
    await until(async () => expect((await stored())?.status).toBe('suspended'));
  });

  test('after the server died in a call, the next one goes on without repeating it', async () => {
    const { backend } = memoryStore();
    let alive = true;
    const dying = createStore({ ...backend, write: (change) => alive && backend.write(change) }, { leaseMs: 200 });
    const { executed } = await paying({ config: { store: dying } });
    alive = false;
    const next = shop(['Please check your bank.'], { config: { store: createStore(backend) } });
    const browser = await reloaded(next.handler);
    await browser.resumeStream();
    expect(browser.lines.slice(1)).toEqual([
      expect.stringContaining('outcome of this call is unknown'),
      'assistant: Please check your bank.',
    ]);
    expect([...executed, ...next.executed]).toEqual(['pay 5']);
  });
});

describe('stopping for good', () => {
  const stopping = () => request('/chat/stream', { method: 'DELETE' });

  test('cancels the request, keeps its text, and no later connection goes on', async () => {
    const { browser, handler, model } = await speaking();
    expect((await handler(stopping())).status).toBe(204);
    expect(model.requests[0]?.abortSignal?.aborted).toBe(true);
    await until(() => expect(browser.status).toBe('ready'));
    await browser.resumeStream();
    expect([browser.lines, model.requests.length]).toEqual([['user: Pay.', 'assistant: Let me'], 1]);
  });

  test('works from another process, once the closed connection has suspended the Run', async () => {
    const { browser, finish, serve, model, stored } = await paying();
    await browser.stop();
    const stopped = serve()(stopping());
    finish();
    expect([(await stopped).status, (await stored())?.status]).toEqual([204, 'cancelled']);
    await browser.resumeStream();
    expect([browser.lines, model.requests.length]).toEqual([PAID.slice(0, 2), 1]);
  });

  test('withdraws a call that waits, and the chat can go on', async () => {
    const { handler, stored, model } = shop([calling('refund'), 'Fine.']);
    const browser = new Browser(handler);
    await browser.sendMessage({ text: 'Refund.' });
    await handler(stopping());
    expect((await stored())?.pending).toEqual([]);
    await browser.sendMessage({ text: 'Forget it.' });
    expect(model.requests[1]?.results[0]?.value).toContain('the Run was cancelled');
  });
});

test('a new message from a second tab is refused while the agent works', async () => {
  const { handler, finish, reaches } = await paying();
  const response = await handler(post(saying('Hello?', 'm2')));
  expect([response.status, response.headers.get('runchart-error')]).toEqual([409, 'conflict']);
  finish();
  await reaches('completed');
  expect(linesOf(await history(handler))).toEqual(PAID);
});
