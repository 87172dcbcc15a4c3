// The chat example in Chromium. Set SCREENSHOTS to a folder to get a picture of each page at the end of its test.
import { execFileSync } from 'node:child_process';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { type Browser, type BrowserContext, chromium, type Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { startSite } from './fixtures/site.ts';
import { installReleases, pathOf } from './releases.ts';
import { gate } from './shop.ts';

const OFFLINE = ['quic', 'background-networking', 'component-update', 'sync', 'gpu'].map((name) => `--disable-${name}`);
const problems: string[] = [];
let site: Awaited<ReturnType<typeof startSite>>;
let browser: Browser;
let context: BrowserContext;
let page: Page;

beforeAll(async () => {
  installReleases();
  site = await startSite();
  browser = await chromium.launch({
    executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: OFFLINE,
  });
});

afterAll(async () => {
  await browser?.close();
  await site?.close();
});

async function visit(path = '/', within = context): Promise<Page> {
  const opened = await within.newPage();
  opened.on('pageerror', (error) => problems.push(error.message));
  opened.on(
    'response',
    (response) => response.status() >= 400 && problems.push(`${response.status()} ${response.url()}`),
  );
  await opened.goto(site.url + path);
  return opened;
}

const press = (name: string, on = page) => on.getByRole('button', { name }).click();
const sees = (text: string, on = page) => on.getByText(text).first().waitFor();
const idle = (on = page) => on.getByRole('button', { name: 'Stop', disabled: true }).waitFor();
const linesOn = async (on: Page) => (await on.getByRole('log').innerText()).split('\n').filter(Boolean);
const shows = (lines: unknown[], on = page) => expect.poll(() => linesOn(on), { timeout: 30_000 }).toEqual(lines);

async function say(text: string, on = page): Promise<void> {
  await on.getByLabel('Message').fill(text);
  await press('Send', on);
}

async function picture(name: string, of = page): Promise<void> {
  if (process.env.SCREENSHOTS)
    await of.screenshot({ path: join(process.env.SCREENSHOTS, `${name.replace(/\W+/g, '-')}.png`) });
}

/** Each test gets a new visitor, whose page has this release of `@ai-sdk/react` in place of the example's own. */
function withClient(release?: string) {
  let body: string | undefined;
  beforeAll(async () => {
    if (!release) return;
    const entryPoints = [fileURLToPath(new URL('../../examples/chat/page/main.tsx', import.meta.url))];
    const alias = {
      '@ai-sdk/react': pathOf(release),
      react: dirname(fileURLToPath(new URL('../../node_modules/react/index.js', import.meta.url))),
    };
    const options = { entryPoints, alias, outdir: '.', conditions: ['runchart-source'] };
    const { outputFiles } = await build({ ...options, write: false, bundle: true, minify: true, format: 'esm' });
    body = outputFiles.find(({ path }) => path.endsWith('.js'))?.text;
  });
  beforeEach(async () => {
    context = await browser.newContext({ viewport: { width: 800, height: 600 } });
    if (body) await context.route('**/main.js', (route) => route.fulfill({ body, contentType: 'text/javascript' }));
    page = await visit();
  });
  afterEach(async ({ task }) => {
    await picture(task.name.slice(0, 40));
    await context.close();
    expect(problems.splice(0)).toEqual([]);
  });
}

const cancel = { tool: 'cancel_order', args: ['{"order":', '"A-18"}'] };
const refund = { tool: 'refund', args: ['{"order":"A-17","amount":120}'] };
const replace = { tool: 'replace_item', args: ['{"order":"A-19"}'] };
const REFUND = 'Refund 120 for order A-17';
const REPLACE = 'Send a replacement for order A-19';

async function confirmsAndAnswers() {
  const question = { tool: 'ask_user', args: ['{"question":"Which day?","choices":["Monday","Friday"]}'] };
  site.script([cancel], ['It is cancelled.'], [question], ['Friday it is.']);
  await say('Cancel <b>my order</b>');
  await sees('Confirm');
  await page.reload();
  await press('Confirm');
  await sees('It is cancelled.');
  await say('When do you deliver?');
  await press('Friday');
  const first = ['Cancel <b>my order</b>', 'Cancel order A-18', 'Done.', 'It is cancelled.'];
  const lines = [...first, 'When do you deliver?', 'Which day?', 'Friday', 'Friday it is.'];
  await shows(lines);
  await idle();
  await page.reload();
  await shows(lines);
  expect(site.done()).toEqual(['cancelled A-18']);
}

describe.each(['react-6.0.208', 'react-7.0.10'])('with %s', (release) => {
  withClient(release);
  test('a customer confirms a call after a reload, and answers a question', confirmsAndAnswers);
});

describe.each([
  ['6', undefined],
  ['7', 'react-7'],
])('with ai %s', (_, release) => {
  withClient(release);
  test('a customer confirms a call after a reload, and answers a question', confirmsAndAnswers);

  test('a refund waits for the manager, and no other visitor sees the chat', async () => {
    site.script([refund], ['It is refunded.']);
    await say('Refund');
    await shows(['Refund', REFUND, 'Waiting for a manager.']);
    const elsewhere = await browser.newContext({ viewport: { width: 375, height: 600 } });
    await shows([], await visit('/', elsewhere));
    const manager = await visit('/manager', elsewhere);
    await picture('manager', manager);
    await press('Approve', manager);
    await shows(['Refund', REFUND, 'Done.', 'It is refunded.']);
    await elsewhere.close();
    expect(site.done()).toEqual(['refunded 120 for A-17']);
  });

  test("a refund that ran says so, when the customer types before the page has heard of the manager's answer", async () => {
    site.script([refund], ['It is on its way.']);
    await say('Refund');
    await sees('Waiting for a manager.');
    await page.route('**/changes*', (route) => route.abort());
    await press('Approve', await visit('/manager'));
    page.once('dialog', (dialog) => dialog.accept());
    await say('Any news?');
    await sees('It is on its way.');
    await page.unroute('**/changes*');
    await shows(['Refund', REFUND, 'Done.', 'Any news?', 'It is on its way.']);
    expect(site.done()).toEqual(['refunded 120 for A-17']);
  });

  test('the customer is warned before a message withdraws a refund', async () => {
    site.script([refund], ['You are welcome.']);
    await say('Refund');
    await sees('Waiting for a manager.');
    const warned = page.waitForEvent('dialog').then((dialog) => dialog.dismiss().then(() => dialog.message()));
    await say('ok thanks');
    expect([await warned, await linesOn(page)]).toEqual([
      expect.stringContaining('withdraws'),
      ['Refund', REFUND, 'Waiting for a manager.'],
    ]);
    page.once('dialog', (dialog) => dialog.accept());
    await press('Send');
    await shows(['Refund', REFUND, 'Withdrawn. Nothing was done.', 'ok thanks', 'You are welcome.']);
  });

  test('a message that is sent offline is marked, outlives a reload, and shows once after a retry', async () => {
    site.script(['Hello.']);
    await context.setOffline(true);
    await say('Hi');
    await sees('Not sent.');
    await sees('You are offline.');
    await picture('offline');
    await context.setOffline(false);
    await page.reload();
    await press('Retry');
    await shows(['Hi', 'Hello.']);
    await page.reload();
    await shows(['Hi', 'Hello.']);
  });

  test('a message from a second tab during a reply is marked, and both tabs agree after a retry', async () => {
    const rest = gate();
    site.script(['One, ', () => rest.opened, 'two.'], ['Yes?']);
    const other = await visit();
    await other.route('**/changes*', (route) => route.abort());
    await say('Count');
    await sees('One,');
    await say('Hello?', other);
    await sees('Not sent. The agent is still working', other);
    expect(problems.splice(0)).toEqual([expect.stringMatching(/^409/)]);
    await other.unroute('**/changes*');
    await sees('One,', other);
    rest.open();
    await press('Retry', other);
    for (const tab of [page, other]) await shows(['Count', 'One, two.', 'Hello?', 'Yes?'], tab);
  });

  test('a confirmation that is given offline does not ride on a later message', async () => {
    site.script([cancel], ['All right.']);
    await say('Cancel');
    await sees('Confirm');
    await idle();
    await context.setOffline(true);
    await press('Confirm');
    await sees('Your answer was not sent.');
    await context.setOffline(false);
    page.once('dialog', (dialog) => dialog.accept());
    await say('never mind');
    await shows(['Cancel', 'Cancel order A-18', 'Withdrawn. Nothing was done.', 'never mind', 'All right.']);
    expect(site.done()).toEqual([]);
  });

  test('a reply goes on as it comes, after a reload and after the network was cut', async () => {
    const [second, third, fourth] = [gate(), gate(), gate()];
    site.script(['One, ', () => second.opened, 'two, ', () => third.opened, 'three, ', () => fourth.opened, 'four.']);
    await say('Count');
    await sees('One,');
    await page.reload();
    await shows(['Count', 'One, ']);
    second.open();
    await shows(['Count', 'One, two, ']);
    site.cut();
    await sees('You are offline.');
    third.open();
    site.restore();
    await shows(['Count', 'One, two, three, ']);
    fourth.open();
    await shows(['Count', 'One, two, three, four.']);
  });

  test('a reload while the model says that it will act leaves the call to the customer', async () => {
    const rest = gate();
    site.script(['I will send a new one.', () => rest.opened, replace], ['Fine.']);
    await say('It is broken');
    await sees('I will send');
    await page.reload();
    await sees('I will send');
    rest.open();
    await sees('was stopped or left');
    await picture('unattended');
    await press('Decline');
    await shows(['It is broken', 'I will send a new one.', REPLACE, 'Declined.', 'Fine.']);
    expect(site.done()).toEqual([]);
  });

  test('Stop while the model says that it will act keeps the text, and nothing runs after a reload', async () => {
    const rest = gate();
    site.script(['I will send a new one.', () => rest.opened, replace], ['Yes?']);
    await say('It is broken');
    await sees('I will send');
    const stopped = page.waitForResponse((response) => response.request().method() === 'DELETE');
    await press('Stop');
    await Promise.all([idle(), stopped]);
    rest.open();
    await page.reload();
    await sees('I will send');
    await say('Hello');
    await shows(['It is broken', 'I will send a new one.', 'Hello', 'Yes?']);
    expect(site.done()).toEqual([]);
  });

  test("arguments and progress stream, and Stop in a running tool gives its outcome in the customer's words", async () => {
    const rest = gate();
    site.script([{ tool: 'replace_item', args: ['{"order":"A-1', () => rest.opened, '9"}'] }]);
    await say('It is broken');
    await shows(['It is broken', 'Send a replacement for order A-1', 'Preparing…']);
    rest.open();
    await sees('Finding one in the warehouse…');
    await press('Stop');
    await sees('may have gone through');
    await picture('stopped');
    await shows(['It is broken', REPLACE, 'Done.']);
    await page.reload();
    await shows(['It is broken', REPLACE, 'Done.']);
    expect(site.done()).toEqual(['replaced A-19']);
  });

  test('a stream that breaks and is sent again shows one try, in a second tab too', async () => {
    const [seen, rest] = [gate(), gate()];
    site.script(['Half a', () => seen.opened.then(() => Promise.reject())], ['Whole', () => rest.opened, '.']);
    const tabs = [page, await visit()];
    await say('Hi');
    for (const tab of tabs) await shows(['Hi', 'Half a'], tab);
    seen.open();
    for (const tab of tabs) await shows(['Hi', 'Whole'], tab);
    rest.open();
    for (const tab of tabs) await shows(['Hi', 'Whole.'], tab);
  });

  test('a phone keeps the newest message in view, unless the reader has scrolled up', async () => {
    await page.setViewportSize({ width: 375, height: 600 });
    const [long, rest] = ['These are our terms, and they are long. '.repeat(8), gate()];
    site.script([long], [long], [long, () => rest.opened, long, { ...cancel }]);
    for (const text of ['One', 'Two', 'Three']) await say(text);
    await expect.poll(() => linesOn(page)).toHaveLength(6);
    const isInView = (text: string) =>
      page
        .getByText(text)
        .last()
        .evaluate((element) => {
          const { left, bottom } = element.getBoundingClientRect();
          return document.elementFromPoint(left + 4, bottom - 4) === element;
        });
    expect([await isInView('our terms'), await isInView('One')]).toEqual([true, false]);
    await page.getByText('One', { exact: true }).scrollIntoViewIfNeeded();
    rest.open();
    await sees('Confirm');
    expect([await isInView('One'), await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([
      true,
      375,
    ]);
    await page.reload();
    await sees('Confirm');
    expect(await isInView('Confirm')).toBe(true);
  });
});
