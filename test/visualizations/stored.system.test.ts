// Threads that the page knows only from a store.
import { spawnSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { type AgentConfig, capability, createAgent, type JournalEntry, memoryStore, type Store, tool } from 'runchart';
import type { InspectorOptions } from 'runchart/inspect';
import { functionModel } from 'runchart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { project, ROOT } from '../cli/project.ts';
import { journalOf } from '../support/stores.ts';
import { activeState, fill, press, showsStatus, useBrowser } from './browser.ts';
import { quietInspector, refundOf, shop } from './shop.ts';

const newPage = useBrowser();
const POLL = { timeout: 60_000 };

async function open(store: Store, threadId: string, options: InspectorOptions = {}): Promise<Page> {
  const page = await newPage();
  await page.goto(await quietInspector({ store, ...options }).listen(threadId));
  await page.locator('.transcript li').first().waitFor();
  return page;
}

const resumedBy = (agent: ReturnType<typeof shop>['agent']) => (threadId: string) =>
  agent.run({ answers: [] }, { threadId });
const buttons = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).count();

async function scrubTo(page: Page, { seq }: JournalEntry): Promise<void> {
  await page.getByRole('slider').fill(String(seq));
  await page.getByText(`as it was after entry ${seq} of`).waitFor();
}

test('the exact id wins, a trailing space is ignored, and the whole store is searched', async () => {
  const store = memoryStore();
  const { agent } = shop([], { store });
  await agent.run('Hello, old one.', { threadId: 'Ticket_2019%-a' });
  for (let count = 1; count <= 3000; count++) await agent.run(`Hello ${count}.`, { threadId: `order-${count}` });
  const page = await open(store, 'order-3000');
  for (const [typed, prompt] of [
    ['order-25', 'Hello 25.'],
    ['order-7 ', 'Hello 7.'],
    ['ticket_2019%', 'Hello, old one.'],
  ]) {
    await page.getByRole('searchbox').fill(typed);
    await page.keyboard.press('Enter');
    await page.getByLabel('Transcript').getByText(prompt, { exact: true }).waitFor();
  }
  await page.getByRole('searchbox').fill('order-25');
  await expect.poll(() => page.getByRole('link').first().innerText(), POLL).toMatch(/order-25\n/);
  await page.getByRole('searchbox').fill('order_');
  await page.getByText('No Thread matches.').waitFor();
});

test('the timeline says what was true then: in a Run where a call only waited, and during a back-off', async () => {
  const store = memoryStore();
  const failing = { call: true, request: true };
  const pay = tool({
    name: 'pay',
    description: 'Pays.',
    input: z.object({}),
    idempotency: 'key',
    permission: 'ask',
    execute() {
      if (!failing.call) return 'paid';
      failing.call = false;
      throw new Error('socket hang up');
    },
  });
  const model = functionModel(({ step }) => {
    if (step === 0) return { calls: [{ tool: 'pay' }] };
    if (!failing.request) return 'Paid.';
    failing.request = false;
    throw Object.assign(new Error('Overloaded'), { isRetryable: true });
  });
  const capabilities = [capability({ id: 'bank', tools: [pay] })];
  const agent = createAgent({ model, store, capabilities, recovery: { baseDelayMs: 50 } });
  const [{ id }] = (await agent.run('Pay.', { threadId: 't' })).pending;
  await agent.run({ answers: [{ type: 'approve', id }] }, { threadId: 't' });
  const journal = await journalOf(store, 't');

  const page = await open(store, 't');
  const row = (name: RegExp) => page.getByRole('option', { name });
  await row(/^pay.*ok · 2 tries/).waitFor();
  expect(
    await row(/^pay/)
      .locator('i')
      .evaluateAll((bars) => bars.map((bar) => bar.className)),
  ).toEqual(['waiting', 'working', 'retrying', 'working']);
  await press(page, 'Run 1 suspended');
  await row(/^pay.*waiting$/).waitFor();
  await activeState(page, 'run.suspended');
  expect(await page.getByText('Paid.').count()).toBe(0);

  await scrubTo(page, journal.find((entry) => entry.type === 'request' && entry.failed) as JournalEntry);
  await row(/^request 2.*retrying$/).waitFor();
  await activeState(page, 'run.recovering');
  await scrubTo(page, journal.find(({ type }) => type === 'backoff') as JournalEntry);
  await row(/^pay.*retrying$/).click();
  await activeState(page, 'call.backingOff');
  await page.keyboard.press(']');
  await row(/^pay.*running · 2 tries$/).waitFor();
  await activeState(page, 'call.executing');
});

test('a resume that is refused for lack of a policy leaves one status, and says why', async () => {
  const store = memoryStore();
  const inspector = quietInspector({ store, onAnswer: (threadId) => resumedBy(agent)(threadId) });
  const { agent, refunded } = shop([refundOf(500)], { store, plugins: [inspector] });
  await agent.run('Refund it.', { threadId: 't', bindings: { policy: () => 'ask' } });
  const page = await newPage();
  await page.goto(await inspector.listen('t'));
  await showsStatus(page, 'waiting');
  await press(page, 'Approve');
  await page.getByText(/did not go through. policy_required.*Bind a policy/).waitFor();
  await showsStatus(page, 'needs resume');
  expect(await page.locator('.badge, .tabs button').getByText('failed').count()).toBe(0);
  expect(refunded).toEqual([]);
});

test('Cancel Thread asks first, and says what it closes', async () => {
  const store = memoryStore();
  await shop([refundOf(1), refundOf(2), refundOf(3)], { store }).agent.run('Refund them.', { threadId: 't' });
  const page = await open(store, 't');
  await page.getByRole('button', { name: 'Cancel Thread…' }).dblclick();
  await page.getByRole('alert').getByText('This closes 3 calls of refund').waitFor();
  await press(page, 'Back');
  expect((await store.get('t'))?.pending).toHaveLength(3);
  await press(page, 'Cancel Thread…');
  await press(page, 'Cancel the Thread');
  await showsStatus(page, 'cancelled');
  await activeState(page, 'run.cancelled');
  expect(await store.get('t')).toMatchObject({ status: 'cancelled', pending: [] });
});

test('an approval that expires under the reader loses its buttons, and Resume denies it', async () => {
  const store = memoryStore();
  const { agent, refunded } = shop([refundOf(500)], { store, limits: { approvalTtlMs: 1500 } });
  await agent.run('Refund it.', { threadId: 't' });
  const page = await open(store, 't', { onResume: resumedBy(agent) });
  await showsStatus(page, 'expired');
  expect(await page.getByRole('article').innerText()).toMatch(/was not approved in time.*expired at/s);
  expect(await page.getByRole('article').getByRole('button').count()).toBe(0);
  await press(page, 'Resume');
  await showsStatus(page, 'completed');
  expect(await page.locator('.call').innerText()).toMatch(/denied.*expired/s);
  expect(refunded).toEqual([]);
});

test('an answered Thread says that it needs a resume, and how to get one', async () => {
  const store = memoryStore();
  const { agent, refunded } = shop([refundOf(500)], { store });
  const [{ id }] = (await agent.run('Refund it.', { threadId: 't' })).pending;
  await agent.answer('t', [{ type: 'approve', id, by: 'manager' }]);
  const bare = await open(store, 't');
  await showsStatus(bare, 'needs resume');
  await bare.getByRole('heading', { name: 'Waiting for you 1' }).waitFor();
  await bare.getByText('This page has no agent to resume it with').waitFor();
  expect(await buttons(bare, 'Resume')).toBe(0);

  const page = await open(store, 't', { onResume: resumedBy(agent) });
  await page.getByRole('button', { name: 'Resume' }).dblclick();
  await showsStatus(page, 'completed');
  expect([refunded, await buttons(page, 'Resume')]).toEqual([[500], 0]);
});

test('a failed Thread says why, and can be resumed', async () => {
  const store = memoryStore();
  let isDown = true;
  const model = functionModel(() => (isDown ? Promise.reject(new Error('Bad gateway')) : 'Back again.'));
  const { agent } = shop([], { store, model });
  await agent.run('Hello.', { threadId: 't' });
  const page = await open(store, 't', { onResume: resumedBy(agent) });
  await showsStatus(page, 'failed');
  await page.getByText('The Run failed with provider_error: A request to the model failed.').waitFor();
  isDown = false;
  await press(page, 'Resume');
  await page.getByText('Back again.').waitFor();
  await showsStatus(page, 'completed');
});

test('a settled call is no longer called unknown, anywhere', async () => {
  const store = memoryStore();
  await shop([refundOf(13)], { store, permissions: { 'billing/refund': 'allow' } }).agent.run('Refund it.', {
    threadId: 't',
  });
  const page = await open(store, 't');
  await showsStatus(page, 'unknown');
  await fill(page, 'It did not…', 'The bank has no record of it.', 'Send');
  await page.getByRole('option', { name: /^refund.*settled$/ }).waitFor();
  await showsStatus(page, 'needs resume');
  expect(await page.locator('.badge', { hasText: 'unknown' }).count()).toBe(0);
  expect(await page.locator('.call').innerText()).toContain('It did not take effect.');
});

test('a Thread of 500 steps scrolls to its start and its middle, and resumes leave no empty divider', async () => {
  const store = memoryStore();
  const model = functionModel(({ step }) => ({
    calls: [step < 500 ? { tool: 'echo', args: { text: `step ${step}.` } } : refundOf(5)],
  }));
  const { agent } = shop([], { store, model, limits: { requests: 1000, toolCalls: 1000 } });
  await agent.run('The very first prompt.', { threadId: 't' });
  for (let count = 0; count < 3; count++) await agent.run({ answers: [] }, { threadId: 't' });
  const page = await open(store, 't');
  const transcript = page.getByLabel('Transcript');
  await page.getByRole('button', { name: 'Run 4 suspended' }).waitFor();
  expect(await transcript.locator('.is-run').count()).toBe(0);

  await transcript.hover();
  await page.mouse.wheel(0, -1_000_000);
  await transcript.getByText('The very first prompt.').waitFor();
  expect(await transcript.locator('.is-run').allInnerTexts()).toEqual(['Run 1']);
  await transcript.evaluate((list) => list.scrollTo(0, list.scrollHeight / 2));
  await transcript.getByText('{"text":"step 250."}').waitFor();
  // Going on by the wheel, the reader is never thrown forwards or back.
  const topmost = () =>
    transcript.evaluate((list) => {
      const { top } = list.getBoundingClientRect();
      const call = [...list.querySelectorAll('.is-call')].find((each) => each.getBoundingClientRect().top >= top);
      return Number(/step (\d+)/.exec(call?.textContent ?? '')?.[1]);
    });
  for (let turn = 0; turn < 12; turn++) {
    const before = await topmost();
    await page.mouse.wheel(0, -400);
    await expect.poll(async () => before - (await topmost()), POLL).toBeOneOf([3, 4, 5, 6]);
  }
  expect(await page.locator('*').count()).toBeLessThan(2000);
});

test('each request shows its tokens, its cache share and its cost', async () => {
  const store = memoryStore();
  const scripted = functionModel(({ step }) =>
    step === 0 ? { calls: [{ tool: 'echo', args: { text: 'a' } }] } : 'Done.',
  );
  const usages = [
    { inputTokens: { total: 2000, cacheWrite: 1800 }, outputTokens: { total: 50 } },
    { inputTokens: { total: 2400, cacheRead: 1800 }, outputTokens: { total: 7 } },
  ];
  const model = {
    ...scripted,
    doGenerate: async (settings) => ({ ...(await scripted.doGenerate(settings)), usage: usages.shift() }),
  };
  const prices: AgentConfig['prices'] = ({ usage }) => (usage.inputTokens - usage.cacheReadTokens) / 100_000;
  await shop([], { store, model, prices }).agent.run('Go.', { threadId: 't' });
  const page = await open(store, 't');
  const wanted = ['2,000 in, 50 out · $0.02', '2,400 in (75% cached), 7 out · $0.006'].map((text) =>
    expect.stringContaining(text),
  );
  expect(await page.locator('.is-request h3').allInnerTexts()).toEqual(wanted);
  expect(await page.locator('.row.of-request').allInnerTexts()).toEqual(wanted);
  expect(await page.locator('.heading').innerText()).toContain('4,400 in (41% cached), 57 out · $0.026');
});

test('it shows what a request sent after a compaction, and what that dropped', async () => {
  const store = memoryStore();
  const model = functionModel(() => `Reply ${model.requests.length}. ${'Words and more words. '.repeat(400)}`);
  const context = { window: 10_000, model: functionModel(() => 'They talked at length.') };
  const agent = createAgent({ model, store, context });
  const compactions = async () => (await journalOf(store, 't')).filter(({ type }) => type === 'compacted');
  for (let turn = 1; (await compactions()).length === 0; turn++) await agent.run(`Prompt ${turn}.`, { threadId: 't' });
  const page = await open(store, 't');
  expect(await page.locator('.is-request').last().innerText()).toContain('Also asked');

  await page.getByRole('button', { name: 'What was sent' }).last().click();
  const dialog = page.getByRole('dialog');
  await dialog.waitFor();
  const sent = model.requests.at(-1)?.messages.flatMap(({ content }) => content.map(({ text }) => text));
  expect((await dialog.locator('pre').allTextContents()).join('\n')).toBe(sent?.join('\n'));
  expect(await dialog.innerText()).toContain('They talked at length.');
  expect(await dialog.innerText()).not.toContain('Reply 1.');
  await page.keyboard.press('Escape');

  await press(page, 'What was dropped');
  await dialog
    .getByRole('listitem')
    .filter({ hasText: /^Dropped: Model/ })
    .getByText(/^Reply 1\./)
    .waitFor();
  await press(page, 'Close');
  await dialog.waitFor({ state: 'detached' });
});

test('Download as a test gives a file that is named for the Thread and holds its state', async () => {
  const store = memoryStore();
  await shop([refundOf(500)], { store }).agent.run('Refund it.', { threadId: 'orders/17' });
  const page = await open(store, 'orders/17');
  const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Download as a test')]);
  expect(download.suggestedFilename()).toBe('orders-17.test.ts');
  const [code, state] = readFileSync(await download.path(), 'utf8').split('const state: ThreadState = ');
  expect(code).toContain('await explore(agent, scenarioFrom(state))');
  expect({ ...JSON.parse(state.replace(/;\n$/, '')), stored: true }).toEqual((await store.get('orders/17'))?.state);
});

test('the downloaded test runs: it passes, and it fails once the tool no longer takes the recorded call', async () => {
  const [store, threadId] = [memoryStore(), "order '17' `x`"];
  const { agent } = shop([refundOf(500)], { store });
  const { pending } = await agent.run('Refund it.', { threadId });
  await agent.run({ answers: pending.map(({ id }) => ({ type: 'approve', id })) }, { threadId });
  const page = await open(store, threadId);
  const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Download as a test')]);
  const file = readFileSync(await download.path(), 'utf8');
  const runWith = (field: string) => {
    const { cwd } = project({
      [download.suggestedFilename()]: file,
      'agent.ts': `import { capability, createAgent, tool } from 'runchart';
        import { testModel } from 'runchart/testing';
        import { z } from 'zod';
        const input = z.object({ ${field}: z.number() });
        const refund = tool({ name: 'refund', description: 'Refunds.', input, permission: 'ask', execute: () => 1 });
        export default createAgent({ model: testModel(), capabilities: [capability({ id: 'shop', tools: [refund] })] });`,
    });
    symlinkSync(join(ROOT, 'node_modules/vitest'), join(cwd, 'node_modules/vitest'));
    const env = { PATH: process.env.PATH, NO_COLOR: '1' };
    return spawnSync(process.execPath, ['node_modules/vitest/vitest.mjs', 'run'], { cwd, env, encoding: 'utf8' });
  };
  expect(runWith('amount')).toMatchObject({ status: 0, stdout: expect.stringMatching(/Tests +1 passed/) });
  expect(runWith('cents')).toMatchObject({ status: 1, stderr: expect.stringContaining('never gets past validation') });
});
