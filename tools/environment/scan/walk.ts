import { closeSync, type Dirent, fstatSync, lstatSync, openSync, readdirSync, readSync } from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import picomatch from 'picomatch';
import type { FileEntry, ListQuery } from 'runchart';
import { type Folder, openFolder, READ_FLAGS } from '../local/folder.ts';

export interface Scan {
  readonly root: string;
  /** What could not be read in full. */
  readonly unread: string[];
  /** Shows the main thread that no pattern is stuck. */
  beat(): void;
}

export interface Visit extends FileEntry {
  /** Opens the entry, until the walk goes on. */
  readonly name: string;
}

/** The rules of one .gitignore, and the folder that they are relative to: '' or 'a/b/'. */
interface Rules {
  readonly prefix: string;
  readonly ignore: Ignore;
}

const MAX_FILE_BYTES = 64 * 1024 * 1024;
const scratch = Buffer.allocUnsafe(256 * 1024);

/** The bytes of a regular file that is not too large, valid until the next call. */
export function bytesOf(name: string): Buffer | undefined {
  let fd: number | undefined;
  try {
    fd = openSync(name, READ_FLAGS);
    const stats = fstatSync(fd);
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) return undefined;
    const buffer = stats.size > scratch.length ? Buffer.allocUnsafe(stats.size) : scratch;
    let size = 0;
    for (let read = 1; read > 0 && size < stats.size; size += read) {
      read = readSync(fd, buffer, size, stats.size - size, size);
    }
    return buffer.subarray(0, size);
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

function typeOf(entry: Pick<Dirent, 'isFile' | 'isDirectory' | 'isSymbolicLink'>): FileEntry['type'] {
  if (entry.isFile()) return 'file';
  if (entry.isDirectory()) return 'folder';
  return entry.isSymbolicLink() ? 'link' : 'other';
}

function withRulesOf(folder: Folder, prefix: string, outer: readonly Rules[]): readonly Rules[] {
  const text = bytesOf(join(folder.path, '.gitignore'))?.toString();
  return text
    ? [{ prefix, ignore: ignore({ ignorecase: false, allowRelativePaths: true }).add(text) }, ...outer]
    : outer;
}

/** The nearest .gitignore that says anything about the path decides. A folder's path ends in a slash. */
function isIgnored(rules: readonly Rules[], path: string): boolean {
  for (const { prefix, ignore } of rules) {
    const { ignored, unignored } = ignore.test(path.slice(prefix.length));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** The rules of the folders above `start`, but for those that ignore `start` itself: it was asked for by name. */
function rulesAbove(root: string, start: string): readonly Rules[] {
  let rules: readonly Rules[] = [];
  let prefix = '';
  for (const name of start.split('/').slice(0, -1)) {
    const folder = openFolder(join(root, prefix.slice(0, -1)));
    try {
      rules = withRulesOf(folder, prefix, rules);
    } finally {
      folder.close();
    }
    prefix += `${name}/`;
  }
  return rules.filter((one) => !isIgnored([one], start));
}

function matcher(given: string | undefined, root: string, start: string): (path: string) => boolean {
  if (!given) return () => true;
  // Models write globs from the root, or as absolute paths, as often as from the folder that they name.
  const isAbsolute = given.startsWith(`${root}/`);
  const glob = isAbsolute ? given.slice(root.length + 1) : given.replace(/^\.\//, '');
  const matches = picomatch(glob, { dot: true, nocase: true, basename: !given.includes('/') });
  if (isAbsolute) return (path) => matches(path);
  const fromRoot = start !== '' && glob.startsWith(start);
  return (path) => matches(path.slice(start.length)) || (fromRoot && matches(path));
}

/** The entries at or under `query.path`, depth first and by name. It follows no link. */
export function* walk({ root, unread, beat }: Scan, query: Omit<ListQuery, 'limit'>): Generator<Visit> {
  const path = relative(root, query.path).replaceAll(sep, '/');
  const start = path && `${path}/`;
  const wanted = matcher(query.glob, root, start);

  function* enter(prefix: string, outer: readonly Rules[], depth: number): Generator<Visit> {
    let folder: Folder | undefined;
    try {
      let entries: Dirent[];
      try {
        folder = openFolder(join(root, prefix.slice(0, -1)));
        entries = readdirSync(folder.path, { withFileTypes: true });
      } catch (error) {
        if (prefix === start) throw error;
        unread.push(prefix);
        return;
      }
      const hasRules = !query.includeIgnored && entries.some(({ name }) => name === '.gitignore');
      const rules = hasRules ? withRulesOf(folder, prefix, outer) : outer;
      for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
        beat();
        const path = prefix + entry.name;
        const type = typeOf(entry);
        if (entry.name === '.git' && !query.includeIgnored) continue;
        if (isIgnored(rules, type === 'folder' ? `${path}/` : path)) continue;
        if (wanted(path)) yield { path, type, name: `${folder.path}/${entry.name}` };
        if (type === 'folder' && depth > 1) yield* enter(`${path}/`, rules, depth - 1);
      }
    } finally {
      folder?.close();
    }
  }

  if (query.path !== root) {
    const parent = openFolder(dirname(query.path));
    try {
      const name = join(parent.path, basename(query.path));
      const type = typeOf(lstatSync(name));
      if (type !== 'folder') return yield { path, type, name };
    } finally {
      parent.close();
    }
  }
  yield* enter(start, query.includeIgnored ? [] : rulesAbove(root, start), query.depth ?? Infinity);
}
