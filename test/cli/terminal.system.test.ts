import { describe, expect, test } from 'vitest';
import { project } from './project.ts';

const CTRL_C = '\u0003';
const CTRL_D = '\u0004';
const CTRL_U = '\u0015';
const CTRL_Z = '\u001a';
const BACKSPACE = '\u007f';

const pasted = (text: string): string => `\u001b[200~${text.replaceAll('\n', '\r')}\u001b[201~`;

describe('runchart at a terminal', () => {
  test('asks for each approval in turn: yes, no with a reason, and an edit', async () => {
    const { terminal, ledger } = project();
    const screen = terminal(['run', 'payments.js', 'pay 200 300 400']);
    await screen.shows('{"amount":200}');
    await screen.answers('Approve?', '\r');
    await screen.answers('Approve?', 'y\r');
    await screen.answers('Approve?', 'no too much\r');
    await screen.answers('Approve?', 'e\r');
    await screen.answers('{"amount":400}', `${CTRL_U}{amount}\r`);
    await screen.shows('That is not JSON');
    await screen.answers('{amount}', `${CTRL_U}${pasted('{\n  "amount": "fifty"\n}\n')}\r`);
    await screen.shows('cannot take those arguments');
    await screen.answers('Approve?', 'e\r');
    await screen.answers('{"amount":400}', '\r');
    await screen.answers('Approve?', 'e\r');
    await screen.answers('{"amount":400}', `${BACKSPACE.repeat(4)}50}\r`);
    await screen.shows('The reason: too much');
    expect((await screen.ended).code).toBe(0);
    expect(ledger()).toEqual([
      { amount: 200, by: 'operator' },
      { amount: 50, by: 'operator' },
    ]);
  });

  test('chats on one Thread, streams, and goes on after Ctrl-C', async () => {
    const screen = project().terminal(['run', 'payments.js']);
    await screen.answers('> ', 'hello\r');
    await screen.shows('Reply 1 to hello');
    await screen.answers('> ', 'stall\r');
    await screen.answers('The first half', CTRL_C);
    await screen.shows('Cancelled.');
    await screen.answers('> ', 'again\r');
    await screen.shows('Reply 3 to again');
    await screen.answers('> ', 'ask\r');
    await screen.shows('2. blue');
    for (const keys of ['\r', '3\r', '2\r']) await screen.answers('Number: ', keys);
    await screen.shows('Results: blue');
    await screen.answers('> ', 'pick\r');
    for (const keys of ['\r', '1 3\r', '2, 1\r']) await screen.answers('Numbers', keys);
    await screen.shows('Results: blue, sky blue,red');
    await screen.answers('> ', CTRL_D);
    const { code, stdout } = await screen.ended;
    expect([code, stdout.match(/Reply 1/g)?.length]).toEqual([0, 1]);
  });

  test('takes a paste of several lines as one prompt, and leaves the terminal as it was', async () => {
    const screen = project().terminal(['run', 'payments.js', '--json']);
    await screen.shows('\u001b[?2004h');
    await screen.answers('> ', `${pasted('Dear agent,\n\npay 5\n')}Thanks\r`);
    await screen.shows('"output":"Reply 1 to Dear agent,\\n\\npay 5\\nThanks"');
    await screen.answers('> ', CTRL_D);
    await screen.shows('\u001b[?2004l');
  });

  test('drops at Ctrl-C what was typed, and runs none of it', async () => {
    const { terminal, ledger } = project();
    const screen = terminal(['run', 'payments.js']);
    await screen.answers('> ', 'stall\rpay 5\rpay');
    await screen.answers('The first half', CTRL_C);
    await screen.shows('Cancelled.');
    await screen.answers('> ', `${pasted('pay 6\npay')}${CTRL_C}hello\r`);
    await screen.shows('Reply 2 to hello');
    expect(ledger()).toEqual([]);
  });

  test('still takes an answer after Ctrl-Z and fg', async () => {
    const { terminal, ledger } = project({
      'own.js': "export { default } from './payments.js'; console.error('pid', String(process.pid));",
    });
    const screen = terminal(['run', 'own.js', 'pay 500']);
    await screen.answers('Approve?', CTRL_Z);
    const pid = Number(/pid (\d+)/.exec(screen.stdout)?.[1]);
    const continued = () => process.kill(pid, 'SIGCONT') && screen.stdout;
    await expect.poll(continued, { timeout: 30_000 }).toMatch(/Approve\?.*Approve\?/s);
    screen.child.stdin.write('y\r');
    expect([(await screen.ended).code, ledger().length]).toEqual([0, 1]);
  });

  test('takes no keys that were typed before the question as an approval', async () => {
    const { terminal, ledger } = project();
    const screen = terminal(['run', 'payments.js']);
    await screen.answers('> ', 'pay 500\ry\ry');
    await screen.answers('Approve?', '\r');
    await screen.answers('Approve?', 'n\r');
    await screen.shows('denied');
    await screen.answers('> ', 'hello\r');
    await screen.shows('Reply 3 to hello');
    expect(ledger()).toEqual([]);
  });

  test.each([
    ['Ctrl-C cancels', CTRL_C, 130, 'Cancelled.'],
    ['Ctrl-D denies', CTRL_D, 0, 'pay is denied'],
  ])('%s at the question', async (_, key, code, text) => {
    const { terminal, ledger } = project();
    const screen = terminal(['run', 'payments.js', 'pay 500']);
    await screen.answers('Approve?', key);
    expect(await screen.ended).toMatchObject({ code, stdout: expect.stringContaining(text) });
    expect(ledger()).toEqual([]);
  });

  test('withdraws the question when the approval expires', async () => {
    const ended = await project().terminal(['run', 'payments.js', 'pay 500'], { APPROVAL_TTL_MS: '300' }).ended;
    expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining('its approval expired') });
  });

  test('leaves a call for later in the store', async () => {
    const { terminal, json } = project();
    const screen = terminal(['run', 'payments.js', 'pay 500', '--store', 'threads.db']);
    await screen.answers('[l]ater', 'l\r');
    expect((await screen.ended).code).toBe(3);
    expect(await json(['pending', '--store', 'threads.db'])).toMatchObject([{ args: { amount: 500 } }]);
  });

  test('drops its question and pays once when another process answers it', async () => {
    const { terminal, run, json, ledger } = project();
    const env = { RUNCHART_STORE: 'threads.db' };
    const screen = terminal(['run', 'payments.js', 'pay 500', '--thread', 'a'], env);
    await screen.shows('Approve?');
    const [{ id }] = await json(['pending', '--store', 'threads.db']);
    await run(['approve', id], { env });
    expect([(await screen.ended).code, ledger().length]).toEqual([0, 1]);
    await run(['resume', 'payments.js', '--thread', 'a'], { env });
    expect(ledger()).toHaveLength(1);
  });

  test("shows a model's and a tool's control characters as escapes", async () => {
    const screen = project().terminal(['run', 'payments.js', 'garble']);
    await screen.answers('Approve?', 'n\r');
    const { stdout } = await screen.ended;
    expect(stdout).toContain('a\\u001b[2Jb');
    for (const raw of ['\u001b[2J', '\u001b]', '\u0007', '\u009b', '\u202e', '\b']) expect(stdout).not.toContain(raw);
  });

  test('lets the person be the manager in the demo', async () => {
    const screen = project().terminal(['demo']);
    await screen.answers('Approve?', 'n\r');
    expect(await screen.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/denied +by manager/) });
  });
});
