import type { UIMessage } from 'ai';
import type { Store } from 'runchart';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Browser, calling, gate, history, linesOf, post, reloaded, request, saying, shop } from './shop.ts';

const REFUNDED = ['user: Refund.', 'tool-refund output-available {"done":500}', 'assistant: Done.'];

/** Chats on servers that share nothing but a database. `newDatabase` makes one, and returns a way to open it. */
export function serversSuite(newDatabase: () => Promise<() => Store>): void {
  /** Returns a function that starts a server. */
  async function servers() {
    const open = await newDatabase();
    return (lines: Parameters<typeof shop>[0]) => {
      const store = open();
      onTestFinished(() => store.close());
      return shop(lines, { canAnswer: () => true, config: { store } });
    };
  }

  test('a chat that waits outlives its server, and an approval sent to two others runs once', async () => {
    const start = await servers();
    const first = start([calling('refund', { amount: 500 })]);
    await new Browser(first.handler).sendMessage({ text: 'Refund.' });
    await first.store.close();

    const others = [start(['Done.']), start(['Done.'])];
    const tabs = await Promise.all(others.map(({ handler }) => reloaded(handler)));
    await Promise.all(tabs.map((tab) => tab.answer(true)));
    await Promise.all(tabs.map((tab) => tab.sendMessage()));
    expect(tabs.map(({ lines }) => lines)).toEqual([REFUNDED, REFUNDED]);
    expect([first, ...others].flatMap(({ executed, errors }) => [...executed, ...errors])).toEqual(['refund 500']);

    const last = start(['Welcome.']);
    await (await reloaded(last.handler)).sendMessage({ text: 'Thanks.' });
    expect(linesOf(await history(last.handler))).toEqual([...REFUNDED, 'user: Thanks.', 'assistant: Welcome.']);
    expect(await history(last.handler, 'bob')).toEqual([]);
  });

  test('a connection that closes in a call is taken up by another server, which does not repeat it', async () => {
    const start = await servers();
    const [first, second] = [start([calling('pay', { amount: 5 })]), start(['Paid.'])];
    const { open, opened } = gate();
    first.hold.until = opened;
    const browser = new Browser(first.handler);
    browser.sendMessage({ text: 'Pay.' });
    await vi.waitFor(() => expect([first.executed.length, browser.calls.length]).toEqual([1, 1]), 20_000);
    await browser.stop();

    const again = await reloaded(second.handler);
    const resuming = again.resumeStream();
    open();
    await resuming;
    expect(again.lines).toEqual(['user: Pay.', 'tool-pay output-available {"done":5}', 'assistant: Paid.']);
    expect([first.executed, second.executed]).toEqual([['pay 5'], []]);
  });

  test.each([
    ['the same server, in a second tab', false, false],
    ['the same server, after a reload', false, true],
    ['another server, in a second tab', true, false],
    ['another server, after a reload', true, true],
  ])(
    'a page that connects in mid-reply to %s gets the text so far, and then the rest as it comes',
    async (_, isOther, isReload) => {
      const start = await servers();
      const [second, third] = [gate(), gate()];
      async function* slow() {
        yield { reasoning: 'Hm.' };
        yield 'One, ';
        await second.opened;
        yield 'two, ';
        await third.opened;
        yield 'three.';
      }
      const first = start([slow, 'Welcome.']);
      const browser = new Browser(first.handler);
      const sending = browser.sendMessage({ text: 'Count.' });
      const sees = (tab: Browser, text: string) =>
        vi.waitFor(() => expect(tab.lines).toEqual(['user: Count.', '(Hm.)', `assistant: ${text}`]), 20_000);
      await sees(browser, 'One, ');
      if (isReload) await browser.stop();

      const tab = await reloaded(isOther ? start([]).handler : first.handler);
      const resuming = tab.resumeStream();
      await sees(tab, 'One, ');
      second.open();
      await sees(tab, 'One, two, ');
      third.open();
      await Promise.all([sending, resuming]);
      await sees(tab, 'One, two, three.');

      const drafts = async () =>
        (await first.store.backend.read(first.threadId, { from: 'notes/', to: 'notes0' }))?.parts;
      if (isOther) expect(JSON.stringify(await drafts())).toContain('two, ');
      await (await reloaded(first.handler)).sendMessage({ text: 'Thanks.' });
      expect([await drafts(), first.errors]).toEqual([[], []]);
    },
  );

  test('another server can stop a reply that is being written, whose own connection is still open', async () => {
    const start = await servers();
    async function* endless() {
      yield 'Let me';
      await gate().opened;
    }
    const first = start([endless]);
    const browser = new Browser(first.handler);
    const sending = browser.sendMessage({ text: 'Hi.' });
    await vi.waitFor(() => expect(browser.lines).toHaveLength(2), 20_000);
    expect((await start([]).handler(request('/chat/stream', { method: 'DELETE' }))).status).toBe(204);
    await sending;
    expect([(await first.stored())?.status, first.model.requests[0]?.abortSignal?.aborted]).toEqual([
      'cancelled',
      true,
    ]);
  });

  test('another server takes an approval for a Run that is busy with another call', async () => {
    const start = await servers();
    const first = start([
      {
        calls: [
          { tool: 'pay', args: { amount: 5 } },
          { tool: 'refund', args: { amount: 7 } },
        ],
      },
      'Done.',
    ]);
    const { open, opened } = gate();
    first.hold.until = opened;
    const sending = new Browser(first.handler).sendMessage({ text: 'Go.' });
    await vi.waitFor(async () => expect((await first.stored())?.pending).toHaveLength(1), 20_000);
    const second = start([]);
    const tab = await reloaded(second.handler);
    await tab.answer(true);
    const answering = tab.sendMessage();
    await vi.waitFor(() => expect(first.executed).toEqual(['pay 5', 'refund 7']), 20_000);
    open();
    await Promise.all([sending, answering]);
    expect([tab.lines, second.executed, second.errors]).toEqual([linesOf(await history(first.handler)), [], []]);
    expect(tab.lines.at(-1)).toBe('assistant: Done.');
  });

  test('another server can stop a chat that waits', async () => {
    const start = await servers();
    const first = start([calling('refund')]);
    await new Browser(first.handler).sendMessage({ text: 'Refund.' });
    const { status } = await start([]).handler(request('/chat/stream', { method: 'DELETE' }));
    expect([status, await first.stored(), first.executed]).toMatchObject([
      204,
      { status: 'cancelled', pending: [] },
      [],
    ]);
  });

  test('a message that reaches several servers at once is answered once, and each gives the answer', async () => {
    const start = await servers();
    const all = Array.from({ length: 4 }, () => start(['Hello.']));
    const replies = await Promise.all(all.map(async ({ handler }) => (await handler(post(saying('Hi.')))).text()));
    for (const reply of replies) expect(reply).toContain('"delta":"Hello."');
    expect(all.flatMap(({ model }) => model.requests)).toHaveLength(1);
    expect(all.flatMap(({ errors }) => errors)).toEqual([]);
  });

  test('any text, and the longest chat id, come back as they were sent', async () => {
    const start = await servers();
    const [text, chatId] = ["a\0b '; \\u0000 😀", '😀'.repeat(256)];
    await (await start([text]).handler(post(saying(text, 'm1', chatId)))).text();
    const response = await start([]).handler(request(`/${encodeURIComponent(chatId)}/messages`));
    expect(linesOf((await response.json()) as UIMessage[])).toEqual([`user: ${text}`, `assistant: ${text}`]);
  });
}
