import { describe, expect, test } from 'vitest';
import { project } from './project.ts';

const STORE = ['--store', 'threads.db'];
const RESUME = ['resume', 'payments.js', '--thread', 'a', ...STORE];

async function suspended(prompt: string, env?: Record<string, string>) {
  const made = project();
  const first = await made.run(['run', 'payments.js', prompt, '--thread', 'a', '--owner', 'shop', ...STORE], { env });
  const ids: string[] = (await made.json(['pending', ...STORE])).map(({ id }: { id: string }) => id);
  return { ...made, first, ids };
}

describe('runchart on a store, with a process for each step', () => {
  test('suspends, lists, approves and resumes, by the commands that it prints', async () => {
    const { first, ids, run, ledger } = await suspended('pay 500');
    expect(first).toMatchObject({ code: 3, stdout: '' });
    expect((await run(['threads', ...STORE])).stdout).toMatch(/^THREAD .*\na +suspended +payments +shop +1 +0 +\d{4}-/);
    expect((await run(['pending', ...STORE])).stdout).toContain(`${ids[0]}  pay waits for approve or deny`);

    const [approve, resume] = [...first.stderr.matchAll(/^ {2}runchart (.*)/gm)].map(([, words]) => words.split(' '));
    expect(await run([...approve, '--by', 'manager'])).toMatchObject({
      code: 0,
      stdout: 'Approved pay in Thread a.\n',
    });
    expect(ledger()).toEqual([]);
    expect((await run(approve)).code).toBe(4);
    for (let times = 0; times < 2; times++) {
      expect(await run(resume)).toMatchObject({ code: 0, stdout: 'Results: paid 500\n' });
    }
    expect(ledger()).toEqual([{ amount: 500, by: 'manager', for: 'shop' }]);
    expect((await run(['run', 'payments.js', 'more', '--thread', 'a', ...STORE])).stdout).toBe('Reply 3 to more\n');
  });

  test('denies one call and edits another, which waits again while its edit is invalid', async () => {
    const { ids, run, json, ledger } = await suspended('pay 200 300');
    await run(['deny', ids[0], '--reason', 'Too much.', ...STORE]);
    expect((await run(['approve', ids[1], '--args', '{', ...STORE])).code).toBe(2);
    await run(['approve', ids[1], '--args', '{"amount":"fifty"}', ...STORE]);
    expect(await run(RESUME)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('cannot take those arguments'),
    });
    const [again] = await json(['pending', ...STORE]);
    await run(['approve', again.id, '--args', '{"amount":50}', ...STORE]);
    expect((await run(RESUME)).stdout).toContain('The reason: Too much.');
    expect(ledger()).toMatchObject([{ amount: 50 }]);
  });

  test('shows the resources, and asks again under a new id when they have changed', async () => {
    const { first, ids, run, json, ledger } = await suspended('pay 500');
    for (const shown of [first.stderr, (await run(['pending', ...STORE])).stdout])
      expect(shown).toContain('  {"amount":500}\n  on "accounts/main"\n');
    await run(['approve', ids[0], ...STORE]);
    const moved = { env: { ACCOUNT: 'accounts/other' } };
    expect(await run(RESUME, moved)).toMatchObject({ code: 3, stderr: expect.stringContaining('on "accounts/other"') });
    expect(await run(['approve', ids[0], ...STORE])).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('new id'),
    });
    expect(ledger()).toEqual([]);
    await run(['approve', (await json(['pending', ...STORE]))[0].id, ...STORE]);
    expect([(await run(RESUME, moved)).code, ledger().length]).toEqual([0, 1]);
  });

  test('does not take an empty --owner, as from a variable that is not set, for the operator', async () => {
    const { run } = await suspended('pay 500');
    for (const command of [['threads'], ['pending'], ['run', 'payments.js', 'hi', '--thread', 'a']])
      expect(await run([...command, '--owner', '', ...STORE])).toMatchObject({ code: 2, stdout: '' });
  });

  test('pays once when several processes approve and resume at once', async () => {
    const { ids, run, ledger } = await suspended('pay 500');
    const thrice = (args: string[]) => Promise.all([1, 2, 3].map(async () => (await run(args)).code));
    expect((await thrice(['approve', ids[0], ...STORE])).sort()).toEqual([0, 4, 4]);
    expect(await thrice(RESUME)).toContain(0);
    expect(ledger()).toHaveLength(1);
  });

  test('does not report an expired approval as given', async () => {
    const { ids, run, json } = await suspended('pay 500', { APPROVAL_TTL_MS: '5000' });
    const [{ expiresAt }] = await json(['pending', ...STORE]);
    await expect.poll(Date.now, { timeout: 30_000 }).toBeGreaterThan(expiresAt);
    expect(await run(['approve', ids[0], ...STORE])).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('expired'),
    });
  });

  test('answers a client call', async () => {
    const { ids, run } = await suspended('ask');
    expect((await run(['approve', ids[0], ...STORE])).stderr).toContain("waits for 'resolve' or 'reject'");
    await run(['resolve', ids[0], '"blue"', ...STORE]);
    expect((await run(RESUME)).stdout).toBe('Results: blue\n');
  });

  test('lists and settles a call that Ctrl-C left unknown', async () => {
    const { start, run, json } = project();
    const running = start(['run', 'payments.js', 'hang', '--thread', 'a', ...STORE]);
    await running.shows('hang started', 'stderr');
    expect((await run(RESUME)).code).toBe(4);
    running.child.kill('SIGINT');
    await running.ended;
    const [call] = await json(['pending', ...STORE]);
    expect(call).toMatchObject({ kind: 'unknown', tool: 'hang', threadId: 'a' });
    await run(['reject', call.id, 'It never arrived.', ...STORE]);
    expect(await json(['pending', ...STORE])).toEqual([]);
  });

  test("resumes after kill -9, on the module's own store, without repeating the call", async () => {
    const { start, run, json } = project({
      'own.js': `import { sqliteStore } from 'runchart/sqlite';
        import agent from './payments.js';
        export default agent.with({ store: sqliteStore('threads.db', { leaseMs: 2000 }) });`,
    });
    const running = start(['run', 'own.js', 'hang', '--thread', 'a']);
    await running.shows('hang started', 'stderr');
    running.child.kill('SIGKILL');
    await expect.poll(() => json(['threads', '--status', 'crashed', ...STORE]), { timeout: 30_000 }).toHaveLength(1);
    const { stdout } = await run(['resume', 'own.js', '--thread', 'a', '--json']);
    expect(JSON.parse(stdout)).toMatchObject({ status: 'completed', unknown: [{ tool: 'hang' }] });
  });

  test('filters, and refuses a Thread that is not there or is of another owner', async () => {
    const { run, json } = await suspended('pay 500');
    await run(['run', 'payments.js', 'hello', '--thread', 'b', ...STORE]);
    expect(await json(['threads', '--status', 'completed', ...STORE])).toMatchObject([{ threadId: 'b' }]);
    expect(await json(['pending', '--owner', 'other', ...STORE])).toEqual([]);
    expect((await run(['threads', '-n', '1', ...STORE])).stderr).toContain('Raise --limit');
    expect((await run(['resume', 'payments.js', '--thread', 'c', ...STORE])).stderr).toContain("no Thread 'c'");
    const intruder = await json(['run', 'payments.js', 'hi', '--thread', 'a', '--owner', 'other', ...STORE]);
    expect(intruder.error.code).toBe('forbidden');
  });
});
