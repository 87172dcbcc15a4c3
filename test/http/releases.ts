import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { delimiter, dirname, join } from 'node:path';
import { node24 } from '../stores/fixtures/processes.ts';

const folder = join(import.meta.dirname, 'clients');

/** Installs the other releases of the AI SDK, which are in a package of their own because version 7 needs Node 22. */
export function installReleases(): void {
  const PATH = [dirname(node24()), process.env.PATH].join(delimiter);
  execFileSync('npm', ['install', '--no-save', '--no-audit', '--no-fund'], {
    cwd: folder,
    env: { ...process.env, PATH },
    stdio: 'pipe',
  });
}

export const pathOf = (name: string): string => createRequire(join(folder, 'package.json')).resolve(name);
