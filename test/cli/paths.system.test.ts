import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { text } from '../support/agents.ts';
import { useBrowser } from '../visualizations/browser.ts';
import { project, ROOT } from './project.ts';

const newPage = useBrowser();

/** Runs the arguments of a printed command as a person would paste them. */
const inShell = (args: string, cwd: string) =>
  spawnSync('sh', ['-c', `"$0" "$1" ${args}`, process.execPath, join(ROOT, 'dist/cli/main.js')], {
    cwd,
    encoding: 'utf8',
    env: { PATH: process.env.PATH },
  });

const scenario = (limit: number) => `export default {
  prompt: 'Pay.',
  replies: [[{ calls: [{ tool: 'pay', args: { amount: 100 } }] }], ['Done.']],
  results: { pay: ['paid'] },
  invariants: { 'large payments are approved': ({ executions }) => executions.every((e) => e.args.amount < ${limit} || e.approved) },
};`;

describe('runchart paths', () => {
  test("explores the refund example's own scenario, with progress and a report", async () => {
    const { run, read } = project();
    const { code, stdout, stderr } = await run(['paths', join(ROOT, 'examples/refunds/index.ts')]);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^✓ Every invariant holds .* \d+ states/)]);
    expect(stderr).toContain('Exploring: ');
    expect(read('runchart-paths.html')).toMatch(/^<!doctype html>/i);
  });

  test('exits with 1 on a counterexample, and gives its path', async () => {
    const { run, read, ledger } = project({ 'bad.ts': scenario(100), 'good.js': scenario(101) });
    const { code, stdout } = await run(['paths', 'payments.js', 'bad.ts', '--report', 'out/report.html']);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/✗ large payments are approved\n.*\n +1\. .*pay/)]);
    expect(read('out/report.html')).toContain('large payments are approved');
    expect((await run(['paths', 'payments.js', 'good.js', '--no-report'])).code).toBe(0);
    expect(ledger()).toEqual([]);
  });

  test('prints what ran, and a command that plays the path again', async () => {
    const { run, cwd } = project({ 'bad.ts': scenario(100), 'good.js': scenario(101) });
    const { stdout } = await run(['paths', 'payments.js', 'bad.ts', '--no-report']);
    expect(stdout).toContain('What ran:\n    1. pay {"amount":100}, with no approval');
    const command = stdout.match(/To replay it: runchart (.*)/)?.[1] as string;
    const again = inShell(command, cwd);
    expect([again.status, again.stdout.trim()]).toEqual([1, stdout.split('\n\n')[0]]);
    expect(inShell(command.replace('bad.ts', 'good.js'), cwd)).toMatchObject({
      status: 0,
      stdout: text('holds on this path'),
    });
    expect(JSON.parse(inShell(`${command} --json`, cwd).stdout).failures).toMatchObject([
      { executions: [{ tool: 'pay' }] },
    ]);
  });

  test('names the invariant in that command if another does not hold where the path stops', async () => {
    const both = scenario(100)
      .replace("['Done.']", "[{ calls: [{ tool: 'pay', args: { amount: 1 } }] }], ['Done.']")
      .replace(
        'invariants: {',
        "faults: [], invariants: { 'two are made': ({ executions }) => executions.length === 2,",
      );
    const { run, cwd } = project({ 'both.ts': both });
    const { stdout } = await run(['paths', 'payments.js', 'both.ts', '--no-report']);
    expect(inShell(stdout.match(/To replay it: runchart (.*)/)?.[1] as string, cwd).stdout).toMatch(
      /^✗ large payments/,
    );
  });

  test.each([
    ['pay', '--replay is not JSON'],
    ['{}', 'path must be'],
    ['["the model sings"]', 'cannot go on with "the model sings"'],
  ])('refuses to replay %s', async (path, message) => {
    const { run } = project({ 'bad.ts': scenario(100) });
    expect(await run(['paths', 'payments.js', 'bad.ts', '--replay', path])).toMatchObject({
      code: 2,
      stderr: text(message),
    });
  });

  test('explores a stored Thread, and neither pays nor changes the store', async () => {
    const { run, json, ledger, cwd } = project({
      'rules.js': `export default { invariants: { 'under 70': ({ executions }) => executions.every((e) => e.args.amount < 70) } };`,
      'own.js': `export { default, bindings } from './payments.js';\n${scenario(50).replace('default', 'const scenario =')}`,
    });
    const stored = ['--store', 'a.db', '--thread', 'order 1'];
    await run(['run', 'payments.js', 'pay 77', ...stored]);
    const before = await json(['threads', '--store', 'a.db']);
    expect(await run(['paths', 'payments.js', ...stored])).toMatchObject({ code: 0, stdout: text('✓') });
    const { code, stdout } = await run(['paths', 'payments.js', 'rules.js', ...stored]);
    expect([code, stdout]).toEqual([1, text('1. pay {"amount":77}, with no approval')]);
    expect(inShell(stdout.match(/To replay it: runchart (.*)/)?.[1] as string, cwd).stdout).toContain('✗ under 70');
    // The invariants of the agent's own scenario apply, and its replies do not.
    expect((await json(['paths', 'own.js', ...stored])).failures).toMatchObject([
      { executions: [{ args: { amount: 77 } }] },
    ]);
    expect([ledger().length, await json(['threads', '--store', 'a.db'])]).toEqual([1, before]);
    expect(JSON.stringify(before)).toContain('order 1');

    expect((await run(['paths', 'payments.js', '--store', 'a.db', '--thread', 'x'])).stderr).toContain("no Thread 'x'");
    expect(await run(['paths', 'payments.js', '--thread', 'x'])).toMatchObject({
      code: 2,
      stderr: text('needs --store'),
    });
  });

  test.each([
    ['a sound agent', scenario(101), undefined, []],
    ['a bug', scenario(100), undefined, ['large payments are approved']],
    [
      'a misspelt tool',
      scenario(101).replace("tool: 'pay'", "tool: 'PAY'"),
      undefined,
      ['the scenario tests something'],
    ],
    ['a bound', scenario(101), 3, ['the search is complete']],
  ])('the library, the command and the report agree about %s', async (_, source, maxStates, failing) => {
    const { run, read, cwd } = project({
      'scenario.js': source,
      'library.js': `import { explore } from 'runchart/testing';
        import agent, { bindings } from './payments.js';
        import scenario from './scenario.js';
        console.log(JSON.stringify(await explore(agent, { ...scenario, bindings: bindings({}) }, { maxStates: ${maxStates} })));
        process.exit();`,
    });
    const report = JSON.parse(execFileSync(process.execPath, ['library.js'], { cwd, encoding: 'utf8' }));
    expect(report.failures.map(({ invariant }) => invariant)).toEqual(failing);
    const args = ['paths', 'payments.js', 'scenario.js', ...(maxStates ? ['--max-states', String(maxStates)] : [])];
    const [plain, asJson] = [await run(args), await run([...args, '--json'])];
    expect(JSON.parse(asJson.stdout)).toEqual(report);
    expect([plain.code, asJson.code, plain.stdout.includes('✓')]).toEqual([
      failing.length,
      failing.length,
      !failing.length,
    ]);

    const page = await newPage();
    await page.setContent(read('runchart-paths.html'));
    expect(await page.locator('h2 .badge').innerText()).toBe(
      failing.length > 0 ? '1 failure' : 'every invariant holds',
    );
    expect(await page.locator('.problem').allInnerTexts()).toEqual(report.failures.map(({ message }) => message));
    expect(await page.locator('.ran li').allInnerTexts()).toEqual(report.failures[0]?.ran ?? []);
  });

  test("holds a scenario in YAML to the agent's own invariants", async () => {
    const { run } = project({
      'ruled.js': `export { default } from './payments.js';\n${scenario(100).replace('default', 'const scenario =')}`,
      'paying.yaml':
        'replies: [[{ calls: [{ tool: pay, args: { amount: 100 } }] }], [Done.]]\nresults: { pay: [paid] }',
    });
    const { code, stdout } = await run(['paths', 'ruled.js', 'paying.yaml', '--no-report']);
    expect([code, stdout]).toEqual([1, expect.stringContaining('✗ large payments are approved')]);
  });

  test('does not pass a search that a bound has stopped', async () => {
    const { run } = project({
      'paying.yaml': 'replies: [[{ calls: [{ tool: pay, args: { amount: 1 } }] }], [Done.]]\nresults: { pay: [paid] }',
    });
    const { code, stdout } = await run(['paths', 'payments.js', 'paying.yaml', '--max-states', '3', '--json']);
    expect([code, JSON.parse(stdout).complete]).toEqual([1, false]);
  });

  test("needs neither a spec's provider nor a scenario, and refuses a misspelt one", async () => {
    const { run } = project({ 'a.yaml': 'model: not-installed:large', 'typo.yaml': 'replys: []' });
    expect((await run(['paths', 'a.yaml'])).code).toBe(0);
    const refused = { code: 2, stderr: expect.stringContaining('scenario.replys is not known') };
    expect(await run(['paths', 'a.yaml', 'typo.yaml'])).toMatchObject(refused);
  });
});

test.each([
  ['run', 'svg', 'run.svg'],
  ['tool-call', 'mermaid', 'tool-call.mmd'],
  ['run', 'json', 'run.json'],
])('runchart chart %s --format %s prints the generated chart', async (machine, format, file) => {
  const { stdout } = await project().run(['chart', machine, '--format', format]);
  expect(stdout.trim()).toBe(readFileSync(join(ROOT, 'visualizations/charts', file), 'utf8').trim());
});
