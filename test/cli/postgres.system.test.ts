import { expect, test } from 'vitest';
import { usePostgres } from '../stores/fixtures/postgres.ts';
import { useBrowser } from '../visualizations/browser.ts';
import { project } from './project.ts';

const postgres = usePostgres();
const newPage = useBrowser();

test('the store commands work on a PostgreSQL URL, and never print its password', async () => {
  const { run, json, ledger } = project();
  const url = await postgres.newDatabase();
  const store = ['--store', url];
  expect(await json(['threads', ...store])).toEqual([]);
  const first = await run(['run', 'payments.js', 'pay 500 600', '--thread', '注文 7', '--owner', 'shop', ...store]);
  expect(first.code).toBe(3);
  expect((await run(['threads', '--status', 'suspended', ...store])).stdout).toMatch(
    /\n注文 7 +suspended +payments +shop +2 +0 +\d{4}-/,
  );
  const [one, other] = await json(['pending', '--owner', 'shop', ...store]);
  const approved = await run(['approve', one.id, ...store]);
  expect((await run(['approve', one.id, ...store])).code).toBe(4);
  await run(['deny', other.id, ...store]);
  expect((await run(['resume', 'payments.js', '--thread', '注文 7', ...store])).stdout).toMatch(/paid 500, .*denied/);
  expect(ledger()).toEqual([{ amount: 500, by: 'operator', for: 'shop' }]);

  const wrong = await run(['threads', '--store', url.replace('@', 'wrong@')]);
  expect(wrong.stderr).toMatch(/^error: .*password.*\n$/);
  for (const { stderr } of [first, approved, wrong]) expect(stderr).not.toContain(new URL(url).password);
});

test('the inspector follows other processes, outlasts a restart of the server, and resumes an answered Thread', async () => {
  const { run, start, ledger } = project();
  const env = { RUNCHART_STORE: await postgres.newDatabase() };
  const serving = start(['inspect', 'payments.js'], env);
  await serving.shows('\n');
  const page = await newPage();
  await page.goto(serving.stdout);
  await page.getByText('No Threads yet').waitFor();
  await run(['run', 'payments.js', 'pay 500', '--thread', 'a'], { env });
  await page.getByRole('article').getByText('"amount": 500').waitFor();

  await postgres.stop('SIGINT');
  await postgres.start();
  await page.getByRole('button', { name: 'Approve', exact: true }).click();
  await page.getByText('Results: paid 500').waitFor();
  expect(ledger()).toEqual([{ amount: 500, by: 'inspector' }]);
  serving.child.kill('SIGINT');
  expect((await serving.ended).code).toBe(0);
});
