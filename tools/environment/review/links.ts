import { join } from 'node:path';
import { type Environment, type FileEntry, ToolError } from 'runchart';
import { codeOf } from '../local/folder.ts';
import type { Word } from './script.ts';

/** Of the file system, for one command. */
const MAX_LOOKUPS = 5000;
const MAX_ENTRIES = 10_000;
/** No system opens a longer path. */
const MAX_PATH_LENGTH = 4096;

/** Ends the search. Its message completes a sentence about the word that was being followed. */
class Doubt extends Error {}

/** The paths that an argument may hold: itself, and an option's value, as in `--file=a` and `-nfa`. */
function pathsIn(value: string): string[] {
  const letters = /^-[a-zA-Z\d]{1,32}/.exec(value)?.[0].length ?? 1;
  const attached = Array.from({ length: letters - 1 }, (_, at) => value.slice(at + 2));
  const paths = [value, value.slice(value.indexOf('=') + 1), ...attached];
  return [...new Set(paths)].filter(({ length }) => length <= MAX_PATH_LENGTH);
}

/** True of every name that Bash would match, and of some more: only the text around the wildcards is compared. */
function mayMatch(pattern: string, name: string): boolean {
  const start = pattern.slice(0, pattern.search(/[*?[]/));
  const end = pattern.slice(Math.max(...['*', '?', ']', '['].map((sign) => pattern.lastIndexOf(sign))) + 1);
  return name.startsWith(start) && name.endsWith(end) && (start !== '' || !name.startsWith('.'));
}

/** Follows paths name by name, as the system will when the command runs. */
function followerIn(environment: Environment, signal: AbortSignal) {
  const { root } = environment;
  let lookups = 0;
  function once<Value>(look: (path: string) => Promise<Value>): (path: string) => Promise<Value> {
    const known = new Map<string, Promise<Value>>();
    return (path) => {
      if (known.has(path)) return known.get(path) as Promise<Value>;
      if (++lookups > MAX_LOOKUPS) throw new Doubt('comes with too many paths to look for links');
      const found = look(path);
      known.set(path, found);
      return found;
    };
  }

  const resolve = once((path) =>
    environment.resolve(path, { signal }).catch(() => {
      throw new Doubt('may lead outside the root through a link');
    }),
  );
  /** It gives `undefined` where there is nothing to list. */
  const entriesOf = once(async (path): Promise<readonly FileEntry[] | undefined> => {
    const query = { path, depth: 1, includeIgnored: true, limit: MAX_ENTRIES };
    const found = await environment.list(query, signal).catch((error) => {
      // A folder that may not be listed may still be entered.
      const isAbsent = error instanceof ToolError && codeOf(error.cause ?? {}) !== 'EACCES';
      if (!isAbsent) throw new Doubt('is in a folder that could not be listed');
    });
    if (found?.more) throw new Doubt('is in a folder with too many files to look for links');
    return found?.items;
  });

  async function matches(folder: string, pattern: string, isFirst: boolean): Promise<string[]> {
    const paths: string[] = [];
    for (const { path, type } of (await entriesOf(folder)) ?? []) {
      const name = path.slice(path.lastIndexOf('/') + 1);
      if (!mayMatch(pattern, name)) continue;
      if (isFirst && name.startsWith('-')) throw new Doubt('matches a file whose name would be taken for an option');
      if (type !== 'file' && name.includes('\uFFFD')) throw new Doubt('matches a name that is not UTF-8');
      if (type === 'link') paths.push(await resolve(join(folder, name)));
      else if (type === 'folder') paths.push(join(folder, name));
    }
    return paths;
  }

  /** Where `path` may lead from any of `folders`. A path whose own text leaves the root hides nothing, and is dropped. */
  async function follow(folders: Iterable<string>, path: string, isGlob: boolean): Promise<Set<string>> {
    const isRooted = path.startsWith(`${root}/`);
    if (!isRooted && /^[/~]/.test(path)) return new Set();
    let places = new Set(isRooted ? [root] : folders);
    for (const [at, name] of (isRooted ? path.slice(root.length) : path).split('/').entries()) {
      const next = new Set<string>();
      for (const place of places) {
        if (name !== '..' || place !== root) next.add(await resolve(join(place, name)));
        if (isGlob && /[*?[]/.test(name)) for (const match of await matches(place, name, at === 0)) next.add(match);
      }
      places = next;
    }
    return places;
  }

  return { follow, entriesOf };
}

/**
 * The first of a command's words that may leave the root in a way that its text does not show, and why. `moves` are
 * the arguments of its `cd`s. Any of them may run, in any order and more than once, before any of the `files` is used.
 */
export async function hiddenExit(
  environment: Environment,
  moves: readonly Word[],
  files: readonly Word[],
  signal: AbortSignal,
): Promise<{ word: Word; why: string } | undefined> {
  const { follow, entriesOf } = followerIn(environment, signal);
  const folders = new Set([environment.root]);
  let word: Word | undefined;
  try {
    // A Set's loop also visits what is added to it meanwhile.
    for (const folder of folders) {
      for (word of moves) {
        const places = await follow([folder], word.value, word.kind === 'glob');
        for (const place of places) if (await entriesOf(place)) folders.add(place);
      }
    }
    for (word of files) for (const path of pathsIn(word.value)) await follow(folders, path, word.kind === 'glob');
    return undefined;
  } catch (error) {
    if (word && error instanceof Doubt) return { word, why: error.message };
    throw error;
  }
}
