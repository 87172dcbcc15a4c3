import { realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Environment, is, RunchartError, type Shape, ToolError } from 'runchart';
import { inThread } from '../scan/threads.ts';
import { deleteFile, explained, readFile, writeFile } from './files.ts';
import { canonical, confine } from './paths.ts';

export interface FolderOptions {
  /** An existing folder. The file tools never leave it, and commands start in it. */
  readonly root: string;
  readonly readOnly?: boolean;
  /** Variables for commands. They inherit none of the host's secrets, so name here whatever they need. */
  readonly env?: { readonly [name: string]: string | undefined };
}

export const isPath = (path: unknown): string | undefined =>
  typeof path === 'string' && path !== '' ? undefined : 'a path';

const isVariable = ([name, value]: [string, unknown]): boolean =>
  /^[^=\0]+$/.test(name) && (value === undefined || (typeof value === 'string' && !value.includes('\0')));

export const FOLDER_SHAPE: Shape = {
  root: isPath,
  readOnly: is.boolean,
  env: (env) =>
    is.object(env) ?? (Object.entries(env as object).every(isVariable) ? undefined : 'an object of strings, by name'),
};

const THIS_MACHINE = {};
const SPILL_FOLDER = '.runchart/results';

/** The canonical form of a path that the host gave as the option `option`. */
export function existing(option: string, path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    const message = `${option} is ${path}, which cannot be opened. Create it first, or correct the path.`;
    throw new RunchartError('invalid_bindings', message, { cause: error });
  }
}

/** All of an environment but its shell. */
export function onDisk(maker: string, { root: given, readOnly = false }: FolderOptions): Environment {
  const root = existing(`${maker}().root`, given);
  if (!statSync(root).isDirectory()) {
    throw new RunchartError('invalid_bindings', `${maker}().root is ${given}, which is not a folder.`);
  }
  const checkWritable = (): void => {
    if (readOnly) throw new ToolError('The environment is read-only.');
  };
  const explain = (path: string) => (error: unknown) => Promise.reject(explained(error, root, path));

  return {
    root,
    disk: THIS_MACHINE,
    readOnly,
    resolve: (path, options) => canonical(root, path, options?.keepLink),
    read: (path, signal) => readFile(root, path, signal),
    async write(path, data, signal) {
      checkWritable();
      await writeFile(root, path, data, signal);
    },
    async delete(path, signal) {
      checkWritable();
      await deleteFile(root, path, signal);
    },
    async list(query, signal) {
      const path = confine(root, query.path);
      return inThread('list', root, { ...query, path }, signal).catch(explain(path));
    },
    async search(query, signal) {
      const path = confine(root, query.path);
      return inThread('search', root, { ...query, path }, signal).catch(explain(path));
    },
    async spill(name, text, signal) {
      checkWritable();
      const path = `${SPILL_FOLDER}/${encodeURIComponent(name)}.txt`;
      // Keeps results out of commits, listings and searches.
      await writeFile(root, join(root, SPILL_FOLDER, '.gitignore'), Buffer.from('*\n'), signal);
      await writeFile(root, join(root, path), Buffer.from(text), signal, 0o600);
      return path;
    },
  };
}
