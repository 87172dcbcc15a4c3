import { reportHtml } from 'runchart/inspect';
import { expect, test } from 'vitest';
import { activeState, useBrowser } from './browser.ts';
import { failingReport, quietInspector } from './shop.ts';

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
