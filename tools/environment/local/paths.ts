import { readlink, realpath } from 'node:fs/promises';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { ToolError } from 'runchart';

/** As many as Linux follows. */
const MAX_LINKS = 40;

export const isWithin = (folder: string, path: string): boolean =>
  path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);

/**
 * Like `realpath`, but for paths that do not exist too, dangling links included. It reports no error of the file
 * system, which would tell what exists outside the root.
 */
async function follow(path: string, links: { left: number }): Promise<string> {
  const real = await realpath(path).catch(() => undefined);
  if (real !== undefined || path === dirname(path)) return real ?? path;
  const last = join(await follow(dirname(path), links), basename(path));
  const target = await readlink(last).catch(() => undefined);
  if (target === undefined) return last;
  if (links.left-- === 0) throw new ToolError('The path leads through a loop of symbolic links.');
  return follow(resolve(dirname(last), target), links);
}

/** Refuses a path outside the root, going by its text alone. `given` is what the message calls it. */
export function confine(root: string, path: string, given = path): string {
  const absolute = resolve(root, path);
  if (path.includes('\0')) throw new ToolError('A path cannot hold a NUL character.');
  if (isWithin(root, absolute)) return absolute;
  throw new ToolError(`${given} leads outside the root. Use a path inside it, such as src/index.ts.`);
}

export async function canonical(root: string, path: string, keepLink = false): Promise<string> {
  const absolute = resolve(root, path);
  const links = { left: MAX_LINKS };
  const real = keepLink
    ? join(await follow(dirname(absolute), links), basename(absolute))
    : await follow(absolute, links);
  return confine(root, real, path);
}
