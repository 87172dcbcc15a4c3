import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { type ServerType, serve } from '@hono/node-server';
import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { shopAgent } from '../../examples/chat/agent.ts';
import { chatApp } from '../../examples/chat/app.ts';

const ledger: string[] = [];
const agent = shopAgent(ledger);
const problems: string[] = [];
let server: ServerType;
let browser: Browser;
let page: Page;

async function visit(path: string): Promise<Page> {
  const opened = await browser.newPage();
  opened.on('pageerror', (error) => problems.push(error.message));
  opened.on(
    'response',
    (response) => response.status() >= 400 && problems.push(`${response.status()} ${response.url()}`),
  );
  await opened.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`);
  return opened;
}

const press = (name: string, on = page) => on.getByRole('button', { name }).click();
const sees = (text: string) => page.getByText(text).first().waitFor();
const idle = () => page.getByRole('button', { name: 'Stop', disabled: true }).waitFor();
const transcript = () => page.locator('section').allInnerTexts();

async function say(text: string): Promise<void> {
  await page.getByLabel('Message').fill(text);
  await press('Send');
}

beforeAll(async () => {
  server = serve({ fetch: (await chatApp(agent)).fetch, hostname: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  browser = await chromium.launch({
    executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
});

afterAll(async () => {
  await browser?.close();
  server?.close();
});

beforeEach(async () => {
  ledger.length = 0;
  page = await visit('/');
});

afterEach(async () => {
  await page.close();
  expect(problems.splice(0)).toEqual([]);
});

test('a customer confirms a call after a reload, and answers a question', async () => {
  await say('Cancel <b>my order</b>');
  await sees('Confirm');
  await page.reload();
  await press('Confirm');
  await sees('Done: cancelled A-18.');
  await say('When do you deliver?');
  await press('Friday');
  await sees('Done: Friday.');
  await idle();
  const before = await transcript();
  await page.reload();
  await expect.poll(transcript, { timeout: 30_000 }).toEqual(before);
  expect([before[0], ledger]).toEqual(['Cancel <b>my order</b>', ['cancelled A-18']]);
});

test('a refund waits for the manager, and no other visitor sees the chat', async () => {
  await say('I want a refund');
  await sees('Waiting for a manager.');
  expect([await page.locator('.call button').count(), ledger]).toEqual([0, []]);
  await idle();

  const stranger = await visit('/');
  await stranger.getByLabel('Message').waitFor();
  expect(await stranger.locator('section').count()).toBe(0);

  await press('Approve', await visit('/manager'));
  await sees('Done: refunded 120 for A-17.');
  expect([await page.locator('.call').count(), ledger]).toEqual([1, ['refunded 120 for A-17']]);
});

test('a reload in the middle of a reply loses none of it', async () => {
  await say('Hello');
  await sees('Ask me');
  await page.reload();
  await sees('read out our terms.');
  expect(await transcript()).toEqual(['Hello', expect.stringMatching(/^Ask me to cancel .* our terms\.$/)]);
});

test('Stop cancels the Run, keeps its text, and the chat goes on', async () => {
  await say('Your terms, please');
  await sees('These are our terms');
  const stopped = page.waitForResponse((response) => response.request().method() === 'DELETE');
  await press('Stop');
  await stopped;
  expect((await agent.config.store?.list({ status: 'cancelled' }))?.threads).toHaveLength(1);
  await page.reload();
  await sees('These are our terms');
  await say('Hello');
  await sees('read out our terms.');
  expect(await transcript()).toHaveLength(4);
});
