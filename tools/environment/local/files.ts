import { randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import { access, type FileHandle, lstat, open, rename, rm, rmdir, unlink } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { ToolError } from 'runchart';
import { codeOf, type Folder, makeFolder, openFolder, READ_FLAGS } from './folder.ts';
import { confine } from './paths.ts';

/** Errors after which the file is certainly as it was. An I/O error is not among them. */
const REFUSALS: { readonly [code: string]: string } = {
  ENOENT: 'does not exist',
  ENOTDIR: 'has a file where a folder should be',
  EISDIR: 'is a folder, not a file',
  ENOTEMPTY: 'is a folder that is not empty',
  ELOOP: 'now leads through a symbolic link. Try again',
  EACCES: 'is protected by its file permissions',
  EPERM: 'is protected by its file permissions',
  EROFS: 'is on a read-only file system',
  EBUSY: 'is in use by the system',
  ENOSPC: 'cannot be written, because the disk is full',
  EDQUOT: 'cannot be written, because the disk quota is used up',
  ENAMETOOLONG: 'is too long a name',
};

/** A ToolError for a refusal by the file system, whose own message would name /proc. Other errors stay as they are. */
export function explained(error: unknown, root: string, path: string): unknown {
  const why = REFUSALS[codeOf(error) ?? ''];
  return why ? new ToolError(`${relative(root, path) || '.'} ${why}.`, { cause: error }) : error;
}

/** Gives `work` a name for `path` that cannot be redirected by a change to any folder above it. */
async function at<Value>(
  root: string,
  given: string,
  openParent: (path: string) => Folder,
  work: (name: string) => Promise<Value>,
): Promise<Value> {
  const path = confine(root, given);
  if (path === root) throw new ToolError('That is the root folder. Name a file inside it.');
  let folder: Folder | undefined;
  try {
    folder = openParent(dirname(path));
    return await work(join(folder.path, basename(path)));
  } catch (error) {
    throw explained(error, root, path);
  } finally {
    folder?.close();
  }
}

const notRegular = (root: string, path: string, isFolder: boolean): ToolError =>
  new ToolError(`${relative(root, path)} is ${isFolder ? 'a folder, not a file' : 'not a regular file'}.`);

export async function* readFile(root: string, path: string, signal: AbortSignal): AsyncGenerator<Uint8Array> {
  const file = await at(root, path, openFolder, (name) => open(name, READ_FLAGS));
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw notRegular(root, path, stats.isDirectory());
    for (let size = 64 * 1024; ; size = Math.min(4 * size, 1024 * 1024)) {
      signal.throwIfAborted();
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(size));
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

async function inherit(file: FileHandle, { uid, gid, mode }: { uid: number; gid: number; mode: number }) {
  // Only root may give a file away. The owner comes first, because changing it clears the set-id bits.
  const sameOwner = await file.chown(uid, gid).then(
    () => true,
    () => false,
  );
  await file.chmod(mode & (sameOwner ? 0o7777 : 0o777));
}

/** Writes beside the file and renames, so that a reader, or a crash, meets the old content or the new and no mix. */
export function writeFile(root: string, path: string, data: Uint8Array, signal: AbortSignal, mode = 0o666) {
  const replace = async (name: string): Promise<void> => {
    const old = await lstat(name).catch((error) => (codeOf(error) === 'ENOENT' ? undefined : Promise.reject(error)));
    if (old && !old.isFile()) throw notRegular(root, path, old.isDirectory());
    // A rename asks only the folder's permission.
    if (old) await access(name, constants.W_OK);
    const draft = join(dirname(name), `.runchart-${randomUUID()}.tmp`);
    const file = await open(draft, 'wx', old ? 0o600 : mode);
    try {
      await file.writeFile(data, { signal });
      if (old) await inherit(file, old);
      await file.sync();
      signal.throwIfAborted();
      await rename(draft, name);
    } catch (error) {
      await rm(draft, { force: true });
      throw error;
    } finally {
      await file.close();
    }
  };
  return at(root, path, (parent) => makeFolder(root, parent), replace);
}

export const deleteFile = (root: string, path: string, signal: AbortSignal): Promise<void> =>
  at(root, path, openFolder, async (name) => {
    const stats = await lstat(name);
    signal.throwIfAborted();
    await (stats.isDirectory() ? rmdir(name) : unlink(name));
  });
