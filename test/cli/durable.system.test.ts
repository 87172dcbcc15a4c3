import { describe, expect, test } from 'vitest';
import { project } from './project.ts';

const STORE = ['--store', 'threads.db'];
const runOf = (prompt: string, thread = 'a') => ['run', 'orders.js', prompt, '--thread', thread, ...STORE];
const RESUME = ['resume', 'orders.js', '--thread', 'a', ...STORE];

describe('on a store', () => {
  test('a watcher carries an order through its question, timer and signal, and prune deletes it', async () => {
    const { run, start, json, ledger } = project();
    const first = await run(runOf('order'));
    expect(first.stderr).toMatch(/ {2}✓ charge\n.*approval at 'check'.*Ship it\?.*details: \{"to":"Oslo"\}/s);
    const [{ id, callId }] = await json(['pending', ...STORE]);
    expect((await run(['approve', callId, ...STORE])).stderr).toContain(id);
    expect(await json(['threads', '--due', ...STORE])).toEqual([]);
    await run(['approve', id, ...STORE]);
    expect(await json(['threads', '--due', ...STORE])).toMatchObject([{ threadId: 'a' }]);

    const watcher = start(['resume', 'orders.js', '--watch', ...STORE]);
    for (let times = 0; times < 2; times++) await watcher.shows('a suspended, 1 call waiting');
    expect(await json(['prune', '--before', '0d', ...STORE])).toEqual({ deleted: 0 });
    expect(await json(['signal', 'packed', '"P1"', '-t', 'a', ...STORE])).toEqual({ threadId: 'a', awaited: true });
    await watcher.shows('a completed');
    watcher.child.kill('SIGINT');
    expect([(await watcher.ended).code, ledger()]).toEqual([0, ['charge', 'ship P1']]);
    expect(await json(['prune', '--before', '1d', ...STORE])).toEqual({ deleted: 0 });
    expect((await run(['prune', '--before', '0d', ...STORE])).stdout).toBe('Deleted 1 Thread.\n');
  });

  test('a short timer is waited out, and a long one is left to a watcher', async () => {
    const { code, stderr } = await project().run(runOf('nap hibernate'));
    expect(code).toBe(3);
    expect(stderr).toMatch(
      /✓ nap.*hibernate waits for the timer 'long'\. It is due at \d{4}-.*runchart resume orders.js --watch/s,
    );
  });

  test('pending shows a question, a timer and a signal, each with its cause once', async () => {
    const { run } = project();
    for (const tool of ['order', 'hibernate', 'listen']) await run(runOf(tool, tool));
    const { stdout } = await run(['pending', ...STORE]);
    expect(stdout.match(/Oslo|Ship it|at 'check'|the timer 'long'|is due at|the signal 'knock'/g)).toEqual([
      "the signal 'knock'",
      "the timer 'long'",
      'is due at',
      'Oslo',
      'Ship it',
      "at 'check'",
    ]);
  });

  test('an unknown step is named, and the body goes on once it is settled', async () => {
    const { run, json, ledger } = project();
    expect((await run(runOf('fumble'))).stderr).toMatch(/The step 'charge' of fumble \(.+\) may or may not/);
    const [{ id, kind, step }] = await json(['pending', ...STORE]);
    expect([kind, step, ledger()]).toEqual(['unknown', 'charge', []]);
    await run(['resolve', id, '"ch_1"', ...STORE]);
    expect([(await run(RESUME)).code, ledger()]).toEqual([0, ['ship ch_1']]);
  });

  test('two named approvers, and an approval for always', async () => {
    const { run, json, ledger } = project();
    const approve = async (...more: string[]) =>
      run(['approve', (await json(['pending', ...STORE]))[0].id, ...more, ...STORE]);
    expect((await run(runOf('wire mail mail'))).stderr).toMatch(/It needs 2 approvals\..*Only ana or ben may answer/);
    expect((await approve('--by', 'eve')).code).toBe(2);
    expect((await approve('--by', 'ana')).stdout).toMatch(/still waits.*so far by ana\./);
    await approve('--by', 'ben');
    expect((await run(RESUME)).stderr).toContain('(approved by ana, ben)');
    await approve('--always');
    expect([(await run(RESUME)).code, ledger()]).toEqual([0, ['wire', 'mail', 'mail']]);
  });

  test.each([
    [['resume', 'orders.js'], '--watch'],
    [['resume', 'orders.js', '--watch'], '--store'],
    [['resume', 'orders.js', '--watch', '--thread', 'a'], 'cannot be used with'],
    [['prune', '--before', '2027-02-30', ...STORE], 'must be a date'],
    [['prune', '--before', '90', ...STORE], 'must be a date'],
    [['signal', 'packed', '{', '--thread', 'a', ...STORE], 'not JSON'],
  ])('%j is refused', async (args, message) => {
    expect(await project().run(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });
});

describe('with no store', () => {
  test('a terminal is asked the question and for the signal, and nothing about the timer', async () => {
    const { terminal, ledger } = project();
    const screen = terminal(['run', 'orders.js', 'order']);
    await screen.answers('Approve? [y]es, [n]o [reason]: ', 'y\r');
    await screen.shows("waits for the timer 'cool-off'");
    await screen.answers('Its value, as JSON', '"P1"\r');
    const { code, stdout } = await screen.ended;
    expect([code, stdout.includes('Its result'), ledger()]).toEqual([0, false, ['charge', 'ship P1']]);
  });

  test('a terminal takes a second approver by name, and "always"', async () => {
    const { terminal, ledger } = project();
    const screen = terminal(['run', 'orders.js', 'wire mail mail', '--by', 'ana']);
    await screen.answers('Approve?', 'y\r');
    for (const name of ['ana', 'eve', 'ben']) await screen.answers('next approver', `${name}\r`);
    await screen.answers('Approve?', 'y\r');
    await screen.answers('[a]lways', 'a\r');
    expect([(await screen.ended).code, ledger()]).toEqual([0, ['wire', 'mail', 'mail']]);
  });

  test('with no terminal, a question is denied and undone, and a call for named approvers cancels the Run', async () => {
    const { run, ledger } = project();
    const { code, stderr } = await run(['run', 'orders.js', 'order wire']);
    expect([code, ledger()]).toEqual([130, ['charge', 'refund']]);
    expect(stderr).toContain('✓ undo charge');
  });
});
