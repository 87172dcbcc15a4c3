import { RunchartError } from './errors.ts';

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
    if (!String((error as NodeJS.ErrnoException).code).endsWith('MODULE_NOT_FOUND')) throw error;
    throw new RunchartError(
      'missing_dependency',
      `${user} needs a package that is not installed. Run: npm install ${packages}`,
      { cause: error },
    );
  }
}
