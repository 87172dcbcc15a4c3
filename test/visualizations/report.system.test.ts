import { capability, subagent } from 'runchart';
import { reportHtml } from 'runchart/inspect';
import { explore, walk } from 'runchart/testing';
import { expect, test } from 'vitest';
import { activeState, useBrowser } from './browser.ts';
import { failingReport, quietInspector, refundOf, shop } from './shop.ts';

const newPage = useBrowser();

test('a report file plays its failing path step by step, with no server', async () => {
  const name = '</script><img src=x> is never refunded';
  const report = await failingReport(name);
  const page = await newPage();
  await page.setContent(reportHtml(report, '<!-- refunds'));
  await page.getByRole('heading', { name: '<!-- refunds 1 failure' }).waitFor();
  await page.getByRole('button', { name }).waitFor();
  expect(await page.locator('img').count()).toBe(0);
  expect(await page.locator('.path li > button').allInnerTexts()).toEqual(report.failures[0]?.path);

  await page.getByRole('button', { name: /the model calls refund/ }).click();
  await activeState(page, 'call.awaitingApproval');
  await page.keyboard.press(']');
  await activeState(page, 'call.executing');
  await page.getByRole('button', { name: 'Play' }).click();
  await activeState(page, 'run.completed');
});

test("a sub-agent's Run is played on a chart of its own", async () => {
  const tools = [subagent({ name: 'clerk', description: 'Helps.', agent: shop([]).agent })];
  const report = await explore(shop([], { capabilities: [capability({ id: 'staff', tools })] }).agent, {
    replies: [[{ calls: [{ tool: 'clerk', args: { prompt: 'Refund it.' } }] }], ['Done.']],
    results: { clerk: 'real', refund: [{ ok: true }] },
    subagents: { clerk: { replies: [[{ calls: [refundOf(500)] }], ['Refunded.']] } },
    faults: [],
    invariants: {
      'nothing is refunded': ({ executions, result }) =>
        result.status !== 'completed' || executions.every(({ tool }) => tool !== 'refund'),
    },
  });
  const page = await newPage();
  await page.setContent(reportHtml(report));
  await page.getByRole('button', { name: /refund#1 returns/ }).click();
  await activeState(page, 'run.dispatching.running');
  await page.getByLabel('Runs').getByRole('button', { name: 'clerk#1' }).click();
  await activeState(page, 'run.requesting');
  await page.keyboard.press(']');
  await activeState(page, 'run.completed');
  await page.getByRole('button', { name: 'root' }).click();
  await activeState(page, 'run.requesting');
});

test('the inspector lists a report, with its coverage on the charts', async () => {
  const [report, inspector, page] = [await failingReport(), quietInspector(), await newPage()];
  await page.goto(await inspector.listen());
  await page.getByText('No Threads yet').waitFor();
  inspector.showReport(report, 'Refunds');
  await page.getByRole('button', { name: 'Coverage' }).click();
  await page.getByLabel('Labels').check();
  const { taken, missed } = report.coverage.call;
  const pane = page.getByLabel('Call coverage');
  await pane.locator('text.taken').first().waitFor();
  expect([await pane.locator('text.taken').count(), await pane.locator('text.missed').count()]).toEqual([
    taken.length,
    missed.length,
  ]);
});

test('in the report of a walk, the refused one of two resumes is not drawn as the Run that goes on', async () => {
  const { agent } = shop([]);
  const report = await walk(agent, {
    replies: [[{ calls: [refundOf(500)] }], ['Done.']],
    results: { refund: [{ ok: true }] },
    faults: ['double-resume'],
    // A resumed Run has made only the last request.
    invariants: { 'one Run does it all': ({ result }) => result.usage.requests === 2 },
  });
  const page = await newPage();
  await page.setContent(reportHtml(report));
  await page.getByText(/random paths? · seed 1/).waitFor();
  await page.getByRole('button', { name: /approved twice at once/ }).click();
  await activeState(page, 'run.dispatching.running');
  await page.getByRole('button', { name: 'refused' }).click();
  await activeState(page, 'run.failed');
});

test('with two Threads, each has its own Run and calls, and what ran says whose it was', async () => {
  const report = await explore(shop([]).agent, {
    threads: [{}, {}],
    replies: [[{ calls: [refundOf(500)] }], ['Done.']],
    results: { refund: [{ ok: true }] },
    faults: [],
    invariants: { 'one refund': ({ executions }) => executions.length < 2 },
  });
  const page = await newPage();
  await page.setContent(reportHtml(report));
  const names = async (label: string) =>
    (await page.getByRole('navigation', { name: label }).getByRole('button').allInnerTexts()).sort();
  expect([await names('Runs'), await names('Calls')]).toEqual([
    ['Thread 1', 'Thread 2'],
    ['Thread 1: refund#1', 'Thread 2: refund#1'],
  ]);
  expect(await page.locator('.ran li').allInnerTexts()).toContainEqual(
    expect.stringMatching(/^Thread 2: refund .*500.*approved by a person/),
  );
});
