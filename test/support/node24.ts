import { spawnSync } from 'node:child_process';
import { delimiter, dirname, join } from 'node:path';
import { expect } from 'vitest';

const root = join(import.meta.dirname, '../..');

/** Runs a command with Node 24 first on the PATH, and gives what it printed. */
export function withNode24(cwd: string, command: string, ...args: string[]): string {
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
