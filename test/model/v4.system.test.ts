import { spawnSync } from 'node:child_process';
import { delimiter, dirname, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';

const root = join(import.meta.dirname, '../..');
const v4 = join(import.meta.dirname, 'v4');

/** Runs a command with Node 24 first on the PATH, and gives what it printed. */
function withNode24(cwd: string, command: string, ...args: string[]): string {
  if (!process.env.NODE24) throw new Error('Set NODE24 to the path of a Node 24 binary.');
  const PATH = [dirname(process.env.NODE24), join(root, 'node_modules/.bin'), process.env.PATH].join(delimiter);
  const { status, stdout, stderr } = spawnSync(command, args, {
    cwd,
    env: { ...process.env, PATH, NO_COLOR: '1' },
    encoding: 'utf8',
  });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

beforeAll(() => {
  withNode24(v4, 'npm', 'ci', '--no-audit', '--no-fund', '--engine-strict');
});

test('the provider tests pass with the packages of spec v4', () => {
  expect(withNode24(v4, 'vitest', 'run')).toMatch(/Tests +\d+ passed/);
});

test.each([
  ['v3', import.meta.dirname, root],
  ['v4', v4, v4],
])('the models and tools of spec %s type-check', (_, project, packages) => {
  const files = withNode24(project, 'tsc', '--listFiles');
  expect(files).toContain(join(packages, 'node_modules/@ai-sdk/anthropic/dist/index.d.ts'));
});
