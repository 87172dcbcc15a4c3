import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';

test('argument, output, plugin and identity types are inferred, and mistakes do not compile', () => {
  const tsc = join(import.meta.dirname, '../../node_modules/typescript/bin/tsc');
  const project = join(import.meta.dirname, 'types');
  const { status, stdout, stderr } = spawnSync(process.execPath, [tsc, '-p', project], { encoding: 'utf8' });
  expect({ status, output: stdout + stderr }).toEqual({ status: 0, output: '' });
});
