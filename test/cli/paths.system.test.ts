import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { project, ROOT } from './project.ts';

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

  test('says so when the scenario runs no tool', async () => {
    const replies = (tool: string) => `replies: [[{ calls: [{ tool: ${tool}, args: { amount: 1 } }] }], [Done.]]`;
    const [typo, right] = ['PAY', 'pay'].map((tool) => `${replies(tool)}\nresults: { pay: [paid] }`);
    const { run } = project({ 'typo.yaml': typo, 'right.yaml': right });
    expect((await run(['paths', 'payments.js', 'typo.yaml'])).stderr).toContain('No tool ran');
    expect((await run(['paths', 'payments.js', 'right.yaml'])).stderr).not.toContain('No tool ran');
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
