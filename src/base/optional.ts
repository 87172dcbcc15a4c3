import { RunchartError } from './errors.ts';

/** What to throw when loading `packages` has failed: if they are not installed, the command that installs them. */
export function explainMissing(packages: string, user: string, error: unknown): unknown {
  if (!String((error as NodeJS.ErrnoException).code).endsWith('MODULE_NOT_FOUND')) return error;
  const message = `${user} needs a package that is not installed. Run: npm install ${packages}`;
  return new RunchartError('missing_dependency', message, { cause: error });
}

/**
 * Loads an optional peer dependency. If it is not installed, the error gives the command that installs it.
 *
 * ```ts
 * const { Pool } = await optionalPeer('pg', 'postgresStore', () => import('pg'));
 * ```
 */
export async function optionalPeer<Module>(
  packages: string,
  user: string,
  load: () => Promise<Module>,
): Promise<Module> {
  try {
    return await load();
  } catch (error) {
    throw explainMissing(packages, user, error);
  }
}
