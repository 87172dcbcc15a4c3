import { createRequire } from 'node:module';
import { join } from 'node:path';
import { withNode24 } from '../support/node24.ts';

const folder = join(import.meta.dirname, 'clients');

/** Installs the other releases of the AI SDK, which are in a package of their own because version 7 needs Node 22. */
export function installReleases(): void {
  withNode24(folder, 'npm', 'install', '--no-save', '--no-audit', '--no-fund', '--engine-strict');
}

export const pathOf = (name: string): string => createRequire(join(folder, 'package.json')).resolve(name);
