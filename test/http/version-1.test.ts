import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { withWaitsMoved } from '../support/chats.ts';
import { Browser, history, post, saying, shop } from './shop.ts';

// What release 0.1.0 stored of a chat that waits for an approval, and the messages that it gave the page.
const { row, messages } = JSON.parse(readFileSync(new URL('./samples/chat-1.json', import.meta.url), 'utf8'));

test('a chat of format version 1 reads the same, knows its messages, and takes the approval of an open page', async () => {
  const { handler, store, executed, model } = shop(['Done.'], { canAnswer: () => true });
  await store.backend.write({ ...row, expected: undefined, leaseMs: 0, drop: [] });
  expect(await history(handler)).toEqual(withWaitsMoved(messages));
  expect(await (await handler(post(saying('Refund.', 'm2')))).text()).toContain('tool-approval-request');
  expect(model.requests).toEqual([]);

  const browser = new Browser(handler, { messages });
  await browser.answer(true);
  await browser.sendMessage();
  expect([executed, browser.lines.at(-1)]).toEqual([['refund 500'], 'assistant: Done.']);
});
