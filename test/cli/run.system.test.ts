import { describe, expect, test } from 'vitest';
import { project } from './project.ts';

const RAW_CONTROL = /(?![\n\t])[\p{Cc}\u202e]/u;

describe('runchart run, without a terminal', () => {
  test('prints the answer alone on standard output, and the calls on standard error', async () => {
    expect(await project().run(['run', 'payments.js', 'pay 5'])).toEqual({
      code: 0,
      stdout: 'Results: paid 5\n',
      stderr: '→ pay {"amount":5}\n✓ pay paid 5\n',
    });
  });

  test('denies a call that asks, and says so, whatever is piped in', async () => {
    const { run, ledger } = project();
    const { code, stdout, stderr } = await run(['run', 'payments.js', 'pay 500 5'], { input: 'y\n' });
    expect(stderr).toContain('pay is denied: no one answered at a terminal, and there is no --store');
    expect(stdout).toMatch(/error\(.*denied.*\), paid 5/);
    expect([code, ledger()]).toEqual([0, [{ amount: 5 }]]);
  });

  test('prints the result as JSON', async () => {
    expect(await project().json(['run', 'payments.js', 'pay 5'])).toMatchObject({
      status: 'completed',
      output: 'Results: paid 5',
      calls: [{ tool: 'pay', outcome: 'ok' }],
      usage: { requests: 2 },
    });
  });

  test('takes each piped line as a prompt on one Thread, or all of them as one with -', async () => {
    const { run } = project();
    const input = 'one\r\n\r\ntwo';
    expect((await run(['run', 'payments.js'], { input })).stdout).toBe('Reply 1 to one\nReply 2 to two\n');
    expect((await run(['run', 'payments.js', '-'], { input })).stdout).toBe('Reply 1 to one\n\ntwo\n');
  });

  test('exits with 1 and one line when the Run fails', async () => {
    expect(await project().run(['run', 'payments.js', 'fail'])).toEqual({
      code: 1,
      stdout: '',
      stderr: "error: The request to model 'function' failed: The provider is down.\n",
    });
  });

  test.each(['SIGINT', 'SIGTERM'] as const)('cancels on %s, and names the call that may have run', async (signal) => {
    const running = project().start(['run', 'payments.js', 'hang']);
    await running.shows('hang started', 'stderr');
    running.child.kill(signal);
    expect(await running.ended).toMatchObject({ code: 130, stderr: expect.stringContaining('may or may not have') });
  });

  test('lets no control character through, as text or as JSON', async () => {
    const { run } = project();
    const text = await run(['run', 'payments.js', 'garble']);
    expect(text.stdout).toContain('a\\u001b[2Jb');
    const json = await run(['run', 'payments.js', 'garble', '--json', '--store', 'threads.db']);
    expect(JSON.parse(json.stdout).pending[0].args.memo).toContain('\u009b31md\re\u202e');
    const listed = await run(['pending', '--store', 'threads.db']);
    for (const { stdout, stderr } of [text, json, listed]) expect(stdout + stderr).not.toMatch(RAW_CONTROL);
  });

  test('finishes the Run when the reader has gone', async () => {
    const { start, ledger } = project();
    const running = start(['run', 'payments.js', 'pay 5']);
    running.child.stdout.destroy();
    running.child.stderr.destroy();
    expect([(await running.ended).code, ledger()]).toEqual([0, [{ amount: 5 }]]);
  });

  test('loads TypeScript, with enums and imports of other files', async () => {
    const { run } = project({
      'names.ts': "export enum Name { Agent = 'typed' }",
      'agent.ts': `import type { Agent } from 'runchart';
        import { Name } from './names.js';
        import base from './payments.js';
        export const agent: Agent = base.with({ name: Name.Agent });`,
    });
    expect(await run(['run', 'agent.ts', 'pay 5'])).toMatchObject({ code: 0, stdout: 'Results: paid 5\n' });
  });
});

describe('a mistake gives one line and exit code 2', () => {
  const files = {
    'empty.js': 'export const a = 1;',
    'needs.js': "import 'left-out/deep';",
    'needs.ts': "import '@scope/left-out';",
    'throws.ts': "throw new Error('No\\ndatabase.');",
    'syntax.ts': 'const = 1;',
    'notes.txt': '',
  };
  test.each([
    ['run nothing.ts hi', 'nothing.ts: There is no such file.'],
    ['run node_modules hi', 'This is a folder.'],
    ['run notes.txt hi', 'must end in .ts, .js, .yaml or .json'],
    ['run empty.js hi', 'empty.js exports no agent'],
    ['run needs.js hi', 'Run: npm install left-out\n'],
    ['run needs.ts hi', 'Run: npm install @scope/left-out\n'],
    ['run throws.ts hi', 'throws.ts: No database.'],
    ['run syntax.ts hi', 'syntax.ts:1:6'],
    ['run payments.js hi --thread a', '--thread needs a store'],
    ['run payments.js hi --store mysql://host/db', 'must be the path of a SQLite file'],
    ['run payments.js hi --store sqlite:threads.db', 'must be the path of a SQLite file'],
    ['run payments.js hi --store postgres:/user:password@host/db', 'must be the path of a SQLite file'],
    ['run payments.js pay 5', 'Put quotes around text'],
    ['run payments.js hi --port 65536', "'--port <port>' argument '65536' is invalid"],
    ['paths payments.js --max-states 0', "'--max-states <count>' argument '0' is invalid"],
    ['inspect payments.js', 'Add --store.'],
    ['run payments.js hi --store payments.js', 'payments.js'],
    ['run payments.js hi --stor a', "unknown option '--stor' (Did you mean --store?)"],
    ['threads --store typo.db', 'There is no store at typo.db.'],
    ['pending', "required option '-s, --store <store>'"],
    ['aprove', 'Did you mean approve?'],
    ['chart other', 'Allowed choices are run, tool-call'],
  ])('%s', async (command, message) => {
    const { code, stdout, stderr } = await project(files).run(command.split(' '));
    expect(stderr).toContain(message);
    expect(stderr).toMatch(/^error: .*\n$/);
    expect([code, stdout]).toEqual([2, '']);
  });

  test('and says how to give a prompt that starts with a dash', async () => {
    const { run } = project();
    expect((await run(['run', 'payments.js', '- a list'])).stderr).toContain('Put -- before text');
    expect((await run(['run', 'payments.js', '--', '- a list'])).stdout).toBe('Reply 1 to - a list\n');
  });

  test('and JSON, if that was asked for', async () => {
    expect(await project().json(['threads', '--store', 'typo.db'])).toEqual({
      error: { code: 'not_found', message: 'There is no store at typo.db.' },
    });
  });
});
