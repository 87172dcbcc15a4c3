import type { Page } from 'playwright-core';
import { type Agent, memoryStore, type Store, ToolError } from 'runchart';
import { expect, test } from 'vitest';
import { chargeAskShip, ordering } from '../durable/orders.ts';
import { agentWith, calls, spy } from '../support/agents.ts';
import { failingConnection } from '../support/stores.ts';
import { activeState, fill, press, showsStatus, useBrowser } from './browser.ts';
import { quietInspector } from './shop.ts';

const newPage = useBrowser();
const POLL = { timeout: 30_000 };

/** A page that has only the store, and a way to resume. */
async function open(store: Store, agent: Agent<unknown>): Promise<Page> {
  const resume = (threadId: string) => agent.run({ answers: [] }, { threadId });
  const page = await newPage();
  await page.goto(await quietInspector({ store, onAnswer: resume, onResume: resume }).listen('t'));
  return page;
}

async function showsSteps(page: Page, ...wanted: string[]): Promise<void> {
  const read = (steps: Element[]) =>
    steps.map((step) => ['b', '.badge'].map((part) => step.querySelector(part)?.textContent).join(': '));
  await expect.poll(() => page.locator('.step').evaluateAll(read), POLL).toEqual(wanted);
}

test('a tool is followed through its question, its signal and its timer', async () => {
  const store = memoryStore();
  const { agent, log } = ordering(async (ctx, did) => {
    await chargeAskShip(ctx, did);
    const parcel = await ctx.waitFor('delivered');
    await ctx.sleep('cool-off', 2500);
    return parcel;
  }, store);
  await agent.run('Order.', { threadId: 't' });
  const page = await open(store, agent);
  const card = page.getByRole('article');
  await showsSteps(page, 'step charge: ok', 'question ok: waiting');
  expect(await card.innerText()).toMatch(/Ship it\?.*asks this at 'ok'.*"id": "ch_1"/s);
  expect(await card.getByRole('button').allInnerTexts()).toEqual(['Approve', 'Deny…']);
  await press(page, 'Approve');

  await showsStatus(page, 'sleeping');
  await card.getByText("waits for the signal 'delivered'").waitFor();
  await fill(page, 'Send the signal…', '{"door": "<b>back</b>"}', 'Send signal');
  await card.getByText("waits for the timer 'cool-off'").waitFor();
  await showsStatus(page, 'needs resume');
  await press(page, 'Resume');
  await showsStatus(page, 'completed');
  await showsSteps(
    page,
    'step charge: ok',
    'question ok: ok',
    'step ship: ok',
    'signal delivered: ok',
    'timer cool-off: ok',
  );
  expect(await page.locator('.call').first().innerText()).toMatch(/ok\s+→ \{"door":"<b>back<\/b>"\}$/);
  expect(log).toEqual(['charge', 'ship']);

  await press(page, 'Run 2 suspended');
  await showsSteps(page, 'step charge: ok', 'question ok: ok', 'step ship: ok', 'signal delivered: sleeping');
  await page.getByRole('option', { name: /^signal delivered/ }).click();
  await activeState(page, 'call.awaitingEvent');
  await page.getByRole('option', { name: /^order/ }).click();
  await activeState(page, 'call.awaitingStep');
});

test('a denial in a live Run shows the undo', async () => {
  const inspector = quietInspector();
  const { agent, log } = ordering(chargeAskShip, undefined, {}, { plugins: [inspector] });
  const run = agent.start('Order.');
  const page = await newPage();
  await page.goto(await inspector.listen());
  await fill(page, 'Deny…', 'Out of stock', 'Deny');
  await run.result;
  await showsSteps(page, 'step charge: ok', 'question ok: denied', 'undo charge: ok');
  await page.getByRole('option', { name: /^order/ }).click();
  await page.locator('.taken[data-state="call.undoing"]').waitFor();
  expect(log).toEqual(['charge', 'refund']);
});

test('a cancel from a page with no agent leaves the undos to a resume', async () => {
  const store = memoryStore();
  const { agent, log } = ordering(chargeAskShip, store);
  await agent.run('Order.', { threadId: 't' });
  const page = await open(store, agent);
  await press(page, 'Cancel Thread…');
  await page.getByRole('alert').getByText('It undoes 1 finished step: charge.').waitFor();
  await press(page, 'Cancel the Thread');
  await showsStatus(page, 'needs resume');
  expect(log).toEqual(['charge']);
  await press(page, 'Resume');
  await showsSteps(page, 'step charge: ok', 'question ok: cancelled', 'undo charge: ok');
  await showsStatus(page, 'cancelled');
  expect(log).toEqual(['charge', 'refund']);
});

test.each(['throws', 'dies'])('a step that %s is unknown, and once it is settled the body goes on', async (how) => {
  const store = memoryStore({ leaseMs: 500 });
  const body: Parameters<typeof ordering>[0] = async (ctx, did) => {
    const receipt = await ctx.step('charge', did('charge', how === 'throws' ? new Error('socket hang up') : 'lost'));
    await ctx.step('ship', did('ship'));
    if (receipt !== 'ch_9') throw new ToolError('The receipt is wrong.');
  };
  const mortal = failingConnection(store, () => how === 'dies' && first.log.length > 0);
  const first = ordering(body, { ...mortal, leaseMs: store.leaseMs });
  await first.agent.run('Order.', { threadId: 't' });
  const { agent, log } = ordering(body, store);
  const page = await open(store, agent);
  await showsStatus(page, how === 'dies' ? 'crashed' : 'unknown');
  await showsSteps(page, 'step charge: unknown');
  expect(await page.getByRole('article').innerText()).toMatch(
    /has a step, 'charge', that may.*Its idempotency key is \S+/s,
  );
  await fill(page, 'It took effect…', '"ch_9"', 'Send result');
  if (how === 'dies') await press(page, 'Resume');
  await showsSteps(page, 'step charge: ok', 'step ship: ok');
  await showsStatus(page, 'completed');
  expect([first.log, log, await page.locator('.call .badge').first().innerText()]).toEqual([
    ['charge'],
    ['ship'],
    'ok',
  ]);
});

test('where two must approve, it says who has, and refuses anyone who is not named', async () => {
  const store = memoryStore();
  const permission = () => ({ decision: 'ask', reason: 'Large.', needs: 2, approvers: ['finance', 'legal'] }) as const;
  const pay = spy('pay', { permission });
  const agent = agentWith([pay], [calls('pay')], { store });
  await agent.run('Pay.', { threadId: 't' });
  const page = await open(store, agent);
  await page.getByText('It needs 2 approvals. Nobody has approved yet.').waitFor();
  expect(await page.getByRole('button', { name: 'Always allow…' }).count()).toBe(0);
  const approveAs = (name: string) =>
    page
      .getByLabel('Your name')
      .fill(name)
      .then(() => press(page, 'Approve'));
  await approveAs('');
  await page.getByRole('alert').getByText('Give your name first').waitFor();
  await approveAs('sales');
  await page.getByRole('alert').getByText("'sales' is not one of its approvers").waitFor();
  await approveAs('finance');
  await page.getByText('It needs 2 approvals. Approved so far by finance.').waitFor();
  expect(pay.runs).toEqual([]);
  await approveAs('legal');
  await showsStatus(page, 'completed');
  expect(await page.locator('.call').innerText()).toContain('Approved by finance · Approved by legal');
  expect(pay.runs).toHaveLength(1);
});

test('Always allow asks first, and then covers the same action and no other', async () => {
  const store = memoryStore();
  const mail = spy('mail', { permission: 'ask' });
  const agent = agentWith(
    [mail],
    ['a', 'a', 'b'].map((to) => calls(['mail', { to }])),
    { store },
  );
  await agent.run('Mail.', { threadId: 't' });
  const page = await open(store, agent);
  await press(page, 'Always allow…');
  await press(page, 'Always allow');
  await page.getByRole('article').getByText('"to": "b"').waitFor();
  expect(mail.runs).toEqual([{ to: 'a' }, { to: 'a' }]);
  await page.getByText('inspector always allows such calls').waitFor();
  expect(await page.locator('.call').nth(1).innerText()).toContain('always allow');
});

test('a Thread that another process is running is answered and cancelled from the page', async () => {
  const store = memoryStore();
  const pay = spy('pay', { permission: 'ask' });
  const agent = agentWith([pay, spy('slow', { execute: () => new Promise(() => {}) })], [calls('pay', 'slow')], {
    store,
  });
  const run = agent.stream('Go.', { threadId: 't' });
  const page = await open(store, agent);
  await showsStatus(page, 'waiting');
  await press(page, 'Approve');
  await expect.poll(() => pay.runs, POLL).toHaveLength(1);
  await showsStatus(page, 'running');
  await press(page, 'Cancel Thread…');
  await press(page, 'Cancel the Thread');
  expect((await run.result).status).toBe('cancelled');
  expect(await page.getByText('did not go through').count()).toBe(0);
});
