import { expect, test } from 'vitest';
import { project } from './project.ts';

/** Sends what the page's buttons send. */
async function approveInPage(output: string, threadId: string, id: string): Promise<void> {
  const url = new URL(/http:\/\/127\.0\.0\.1\S+/.exec(output)?.[0] ?? '');
  expect(await (await fetch(url)).text()).toMatch(/^<!doctype html>/i);
  const headers = { authorization: `Bearer ${url.searchParams.get('token')}` };
  const body = JSON.stringify({ type: 'approve', id });
  expect((await fetch(`${url.origin}/api/command?key=${threadId}`, { method: 'POST', headers, body })).status).toBe(
    200,
  );
}

const STORE = ['--store', 'threads.db'];

test('runchart inspect serves a store, and resumes an answered Thread with the agent', async () => {
  const { run, start, json, ledger } = project();
  await run(['run', 'payments.js', 'pay 500', '--thread', 'a', '--owner', 'shop', ...STORE]);
  const serving = start(['inspect', 'payments.js', ...STORE]);
  await serving.shows('\n');
  await approveInPage(serving.stdout, 'a', (await json(['pending', ...STORE]))[0].id);
  await expect.poll(() => serving.stderr, { timeout: 30_000 }).toContain('Thread a: completed');
  expect(ledger()).toEqual([{ amount: 500, by: 'inspector', for: 'shop' }]);

  const busy = await run(['inspect', '--port', new URL(serving.stdout).port, ...STORE]);
  expect(busy).toMatchObject({ code: 2, stderr: expect.stringMatching(/^error: .*cannot listen.*\n$/) });
  serving.child.kill('SIGINT');
  expect((await serving.ended).code).toBe(0);
});

test("runchart inspect opens the agent's own store, and takes the place of its own inspector", async () => {
  const { run, start, json, ledger } = project({
    'own.js': `import { inspector } from 'runchart/inspect';
      import { sqliteStore } from 'runchart/sqlite';
      import agent from './payments.js';
      export default agent.with({ store: sqliteStore('threads.db'), plugins: [inspector()] });`,
  });
  const { stderr } = await run(['run', 'own.js', 'pay 500', '--thread', 'a']);
  expect(stderr).toContain('runchart resume own.js --thread a\n');
  const serving = start(['inspect', 'own.js']);
  await serving.shows('\n');
  await approveInPage(serving.stdout, 'a', (await json(['pending', ...STORE]))[0].id);
  await expect.poll(() => serving.stderr, { timeout: 30_000 }).toContain('Thread a: completed');
  expect(ledger()).toHaveLength(1);
});

test('an approval in the inspector withdraws the question at the terminal', async () => {
  const { terminal, json, ledger } = project();
  const screen = terminal(['run', 'payments.js', 'pay 500', '--inspect', '--thread', 'a', ...STORE]);
  await screen.shows('Approve?');
  await approveInPage(screen.stdout, 'a', (await json(['pending', ...STORE]))[0].id);
  await screen.shows('approved by inspector');
  await screen.answers('until Ctrl-C', '\u0003');
  expect([(await screen.ended).code, ledger().length]).toEqual([0, 1]);
});

test('runchart demo --inspect waits for the page when there is no terminal', async () => {
  const demo = project().start(['demo', '--inspect']);
  await demo.shows('waits for an answer in the inspector', 'stderr');
  expect(demo.stdout).toMatch(/Inspector: http:\/\/127\.0\.0\.1:\d+\/\?token=\w+#thread=/);
  demo.child.kill('SIGINT');
  expect((await demo.ended).code).toBe(130);
});
