import { accessSync, constants, realpathSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { RunchartError } from 'runchart';
import { isWithin } from './paths.ts';

export const hostPath = (): string[] => (process.env.PATH ?? '').split(delimiter).filter(isAbsolute);

function isTrusted(folder: string, name: string, root: string): boolean {
  try {
    const path = join(folder, name);
    accessSync(path, constants.X_OK);
    // With the whole disk as its root, an environment leaves nowhere else to look.
    return root === '/' || ![folder, realpathSync(folder), realpathSync(path)].some((seen) => isWithin(root, seen));
  } catch {
    return false;
  }
}

/**
 * Finds a program that runs outside any sandbox. `npm run` puts the project's node_modules/.bin first on PATH, and the
 * model can write there, so nothing inside the root counts.
 */
export function findProgram(name: string, root: string, advice: string): string {
  const folder = hostPath().find((candidate) => isTrusted(candidate, name, root));
  if (folder !== undefined) return join(folder, name);
  throw new RunchartError('missing_dependency', `There is no ${name} on PATH outside the root. ${advice}`);
}
