import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';

const root = join(import.meta.dirname, '../..');

test('a program that emits declarations can export its agents and results from the built package', () => {
  mkdirSync(join(root, '.cache'), { recursive: true });
  const app = mkdtempSync(join(root, '.cache/declarations-'));
  onTestFinished(() => rmSync(app, { recursive: true }));
  cpSync(join(import.meta.dirname, 'types/by-tool'), app, { recursive: true });
  for (const name of ['dist', 'package.json'])
    cpSync(join(root, name), join(app, 'node_modules/runchart', name), { recursive: true });
  const compilerOptions = { customConditions: [], noEmit: false, declaration: true, outDir: 'out' };
  writeFileSync(join(app, 'package.json'), JSON.stringify({ type: 'module' }));
  writeFileSync(
    join(app, 'tsconfig.json'),
    JSON.stringify({ extends: '../../tsconfig.json', compilerOptions, include: ['*.ts'] }),
  );
  const tsc = join(root, 'node_modules/typescript/bin/tsc');
  const { status, stdout } = spawnSync(process.execPath, [tsc, '-p', app], { encoding: 'utf8' });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
