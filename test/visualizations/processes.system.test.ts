// The page, the command line and the agent in processes of their own, on real stores.
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { createAgent } from 'runchart';
import { postgresStore } from 'runchart/postgres';
import { temporalClient } from 'runchart/temporal';
import { testModel } from 'runchart/testing';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startTemporal, type Temporal } from '../../scripts/services/index.ts';
import { project } from '../cli/project.ts';
import { usePostgres } from '../stores/fixtures/postgres.ts';
import { activeState, fill, press, showsStatus, useBrowser } from './browser.ts';
import { quietInspector } from './shop.ts';

const postgres = usePostgres();
const newPage = useBrowser();
const POLL = { timeout: 60_000 };

/** The payments agent with a short lease. With HANG set, a payment is made and then never returns. */
const BANK = `import { capability } from 'runchart';
  import { postgresStore } from 'runchart/postgres';
  import { sqliteStore } from 'runchart/sqlite';
  import agent from './payments.js';
  export { bindings } from './payments.js';
  const { STORE, HANG } = process.env;
  const hang = capability({ id: 'hang', wrapCall: (_, next) => next().then(() => new Promise(() => {})) });
  export default agent.with({
    store: (STORE.startsWith('postgres') ? postgresStore : sqliteStore)(STORE, { leaseMs: 3000 }),
    capabilities: [...agent.config.capabilities, ...(HANG ? [hang] : [])],
  });`;

function bank(STORE: string) {
  const { start, run, json, ledger } = project({ 'bank.js': BANK });
  return {
    ledger,
    start: (args: string[], env = {}) => start(args, { STORE, ...env }),
    pay: (amount: number) => run(['run', 'bank.js', `pay ${amount}`, '--thread', 'a'], { env: { STORE } }),
    pending: () => json(['pending', '--store', STORE]),
    command: (...args: string[]) => run([...args, '--store', STORE], { env: { STORE } }),
    async inspect(...args: string[]): Promise<Page> {
      const serving = start(['inspect', ...(args.length > 0 ? args : ['--store', STORE])], { STORE });
      await serving.shows('\n');
      const page = await newPage();
      await page.goto(serving.stdout);
      return page;
    },
  };
}

async function showsEditTo50(page: Page): Promise<void> {
  await page.getByText('Results: paid 50').waitFor();
  await page.reload();
  await showsStatus(page, 'completed');
  expect(await page.locator('.call').innerText()).toMatch(
    /^pay\s+\{"amount":50\}\s+ok.*Approved by inspector · edited.*paid 50$/s,
  );
  await page.getByRole('button', { name: /^Run 1/ }).click();
  await page.getByRole('option', { name: /^pay.*waiting$/ }).click();
  await activeState(page, 'call.awaitingApproval');
  expect(await page.locator('.call > button').innerText()).toContain('{"amount":200}');
}

describe.each(['SQLite', 'PostgreSQL'])('on %s', (name) => {
  const newBank = async () => bank(name === 'SQLite' ? 'threads.db' : await postgres.newDatabase());

  test('inspect AGENT refuses an invalid edit in the form, and shows a valid one and who made it', async () => {
    const { pay, inspect, ledger } = await newBank();
    await pay(200);
    const page = await inspect('bank.js');
    await fill(page, 'Edit…', '{"amount": 49.5}', 'Approve these');
    await page.getByRole('alert').getByText('expected int').waitFor();
    await page.getByRole('textbox').fill('{"amount": 50}');
    await press(page, 'Approve these');
    await showsEditTo50(page);
    expect(ledger()).toEqual([{ amount: 50, by: 'inspector' }]);
  });

  test('with no agent at hand, the card that returns says why, as `pending` does', async () => {
    const { pay, inspect, ledger, command } = await newBank();
    await pay(500);
    const page = await inspect();
    await fill(page, 'Edit…', '{"amount": 49.5}', 'Approve these');
    await showsStatus(page, 'needs resume');
    expect((await command('pending')).stdout).toBe(
      `Thread a: ${await page.locator('.waiting-calls .notice').innerText()}\n`,
    );
    await command('resume', 'bank.js', '--thread', 'a');
    const why = await page
      .getByRole('article')
      .getByText(/^The last answer was not used.*expected int/)
      .innerText();
    expect((await command('pending')).stdout).toContain(why);
    await press(page, 'Approve');
    await showsStatus(page, 'needs resume');
    await command('resume', 'bank.js', '--thread', 'a');
    await showsStatus(page, 'completed');
    expect(await page.locator('.call').innerText()).toMatch(/"amount":500.*paid 500/s);
    expect(await page.getByRole('main').innerText()).not.toContain('49.5');
    expect(ledger()).toEqual([{ amount: 500, by: 'inspector' }]);
  });

  test('after kill -9 a payment is unknown, with its key; it is settled first, and then resumed', async () => {
    const { start, inspect, ledger, pending, command } = await newBank();
    const paying = start(['run', 'bank.js', 'pay 50 60', '--thread', 'a'], { HANG: '1' });
    await expect.poll(ledger, POLL).toHaveLength(2);
    const page = await inspect('bank.js');
    await showsStatus(page, 'running');
    expect([await pending(), await page.getByRole('article').count()]).toEqual([[], 0]);
    paying.child.kill('SIGKILL');

    await showsStatus(page, 'crashed');
    expect(await page.locator('.call .badge').allInnerTexts()).toEqual(['unknown', 'unknown']);
    const [first, second] = await pending();
    expect(first).toMatchObject({
      kind: 'unknown',
      tool: 'pay',
      args: { amount: 50 },
      idempotencyKey: expect.any(String),
    });
    const [card, listed] = [await page.getByRole('article').first().innerText(), (await command('pending')).stdout];
    for (const shown of [card, listed]) expect(shown).toContain(`Its idempotency key is ${first.idempotencyKey}.`);
    await press(page, 'Resume…');
    await page.getByRole('alert').getByText('Settle it first').waitFor();
    await press(page, 'Back');

    expect((await command('resolve', second.id, '"paid 60"')).code).toBe(0);
    expect(await pending()).toMatchObject([{ id: first.id, kind: 'unknown' }]);
    await expect.poll(() => page.getByRole('article').count(), POLL).toBe(1);
    await fill(page, 'It took effect…', '"paid 50"', 'Send result');
    await page.getByRole('article').waitFor({ state: 'detached' });
    expect(await pending()).toEqual([]);
    await press(page, 'Resume');
    await showsStatus(page, 'completed');
    expect(await page.locator('.call .badge').allInnerTexts()).toEqual(['settled', 'settled']);
    expect(await page.getByLabel('Runs').getByRole('button').allInnerTexts()).toEqual([
      'Run 1 crashed',
      'Run 2 completed',
    ]);
    expect(ledger()).toHaveLength(2);
  });
});

describe('under Temporal', () => {
  const directory = mkdtempSync(join(tmpdir(), 'runchart-inspector-'));
  let temporal: Temporal;
  beforeAll(async () => {
    chmodSync(directory, 0o755);
    temporal = await startTemporal({ directory });
  });
  afterAll(async () => {
    await temporal?.stop();
    rmSync(directory, { recursive: true, force: true });
  });

  async function fleet(prompt: string, env = {}) {
    const url = await postgres.newDatabase();
    const made = bank(url);
    const work = (more = {}) => made.start(['worker', 'bank.js'], { TEMPORAL_ADDRESS: temporal.address, ...more });
    const store = postgresStore(url);
    const client = temporalClient(createAgent({ name: 'payments', model: testModel(), store }), {
      address: temporal.address,
    });
    onTestFinished(() => client.close().then(store.close));
    const worker = work(env);
    const { threadId } = await client.start(prompt);
    const wake = (threadId: string) => client.answer(threadId, []);
    const page = await newPage();
    await page.goto(await quietInspector({ store, onAnswer: wake, onResume: wake }).listen(threadId));
    return { ...made, worker, work, page };
  }

  test("a worker's pause is edited and approved in the page, which has its timeline and its past", async () => {
    const { page, ledger } = await fleet('pay 200');
    await fill(page, 'Edit…', '{"amount": 50}', 'Approve these');
    await showsEditTo50(page);
    expect(ledger()).toEqual([{ amount: 50, by: 'inspector' }]);
  });

  test('a payment whose worker is killed is unknown, and is settled and resumed on another', async () => {
    const { page, ledger, worker, work, pending } = await fleet('pay 50', { HANG: '1' });
    await expect.poll(ledger, POLL).toHaveLength(1);
    worker.child.kill('SIGKILL');
    await showsStatus(page, 'crashed');
    expect(await page.getByRole('article').innerText()).toContain((await pending())[0].idempotencyKey);
    await fill(page, 'It took effect…', '"paid 50"', 'Send result');
    await press(page, 'Resume');
    work();
    await showsStatus(page, 'completed');
    expect(await page.locator('.call .badge').innerText()).toBe('settled');
    expect(ledger()).toHaveLength(1);
  });
});
