import { execFileSync } from 'node:child_process';
import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';

const OFFLINE = ['quic', 'background-networking', 'component-update', 'sync', 'gpu'].map((name) => `--disable-${name}`);

/** Starts Chromium for a test file. A page fails its test if it throws, or asks anything of another host. */
export function useBrowser(): () => Promise<Page> {
  let browser: Browser;
  beforeAll(async () => {
    const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
    browser = await chromium.launch({ executablePath, args: OFFLINE });
  });
  afterAll(() => browser.close());
  return async () => {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    const problems: string[] = [];
    page.setDefaultTimeout(60_000);
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('request', (request) => request.url().startsWith('http://127.0.0.1:') || problems.push(request.url()));
    onTestFinished(async () => {
      await page.close();
      expect(problems).toEqual([]);
    });
    return page;
  };
}

export const activeState = (page: Page, id: string): Promise<void> =>
  page.locator(`.active[data-state="${id}"]`).waitFor();

export const press = (page: Page, name: string): Promise<void> =>
  page.getByRole('button', { name, exact: true }).first().click();

export async function fill(page: Page, action: string, text: string, confirm: string): Promise<void> {
  await press(page, action);
  await page.getByRole('textbox').fill(text);
  await press(page, confirm);
}

/** Waits until the list and the heading both have this word for the open Thread. */
export async function showsStatus(page: Page, word: string): Promise<void> {
  for (const place of ['.heading h2', '.links [aria-current=true]'])
    await page.locator(place).getByText(word, { exact: true }).waitFor();
}
