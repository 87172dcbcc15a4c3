import { closeSync, constants, mkdirSync, openSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

/** A folder that was found to be where its canonical path says. */
export interface Folder {
  /** Reach its entries through this. */
  readonly path: string;
  close(): void;
}

/** For a file that is opened by name: never through a link, and never waiting for the other end of a FIFO. */
export const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

const moved = (): Error => Object.assign(new Error('The folder is reached through a link.'), { code: 'ELOOP' });

/**
 * Another process may swap a folder for a link at any moment after its path was resolved. Node has no `openat`, but on
 * Linux /proc/self/fd does the same: it tells where an open folder really is, and leads there whatever is renamed.
 */
export function openFolder(path: string): Folder {
  if (process.platform !== 'linux') {
    if (realpathSync.native(path) !== path) throw moved();
    return { path, close() {} };
  }
  const fd = openSync(path, constants.O_RDONLY | constants.O_DIRECTORY);
  try {
    const held = `/proc/self/fd/${fd}`;
    if (readlinkSync(held) !== path) throw moved();
    return { path: held, close: () => closeSync(fd) };
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

/** Opens a folder, after making it and its parents if they are missing. It makes nothing above `root`. */
export function makeFolder(root: string, path: string): Folder {
  try {
    return openFolder(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' || path === root) throw error;
  }
  const parent = makeFolder(root, dirname(path));
  try {
    mkdirSync(join(parent.path, basename(path)));
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    parent.close();
  }
  return openFolder(path);
}
