export interface FileQuery {
  /** The canonical path of a folder, or of one file. */
  readonly path: string;
  /** Matched against the path below `path`, or against the name if it has no slash. Written by the model. */
  readonly glob?: string | undefined;
  /** Also look at `.git` and at what `.gitignore` files leave out. */
  readonly includeIgnored?: boolean | undefined;
  /** The most items to return. */
  readonly limit: number;
}

export interface ListQuery extends FileQuery {
  /** How many levels to list: 1 is the folder's own entries. Left out, all. */
  readonly depth?: number | undefined;
}

export interface SearchQuery extends FileQuery {
  /** A JavaScript regular expression, tried on each line. Written by the model, so it may never finish. */
  readonly pattern: string;
  readonly ignoreCase?: boolean | undefined;
}

export interface FileEntry {
  /** Relative to the root, with `/` between names. */
  readonly path: string;
  readonly type: 'file' | 'folder' | 'link' | 'other';
}

export interface LineMatch {
  /** Relative to the root, with `/` between names. */
  readonly path: string;
  /** Counted from 1. */
  readonly line: number;
  /** The line, or the part of a long line around the match. */
  readonly text: string;
}

export interface Found<Item> {
  readonly items: readonly Item[];
  /** There are more than `limit`. */
  readonly more: boolean;
  /** Files and folders that could not be read in full, and so may hold more. */
  readonly unread?: readonly string[];
}

/**
 * The place where the environment tools work: a folder on this machine, or a remote sandbox.
 *
 * `resolve` makes a path canonical, and the other methods take only its results. A method throws `ToolError` when it
 * certainly changed nothing. Any other exception from `write`, `delete` or `exec` leaves the call's outcome unknown.
 */
export interface Environment {
  /** The canonical path of the folder that relative paths start from. */
  readonly root: string;
  /** Environments that share their files name one object here, so that their edits of a file take turns. */
  readonly disk?: object;
  /** Calls that write or delete files are denied. */
  readonly readOnly?: boolean;
  /**
   * The absolute path that `path` leads to, with no `..` or symbolic link in it. It need not exist. With `keepLink`,
   * a link at the end stands for itself. Throws `ToolError` if it is outside the root.
   */
  resolve(path: string, options?: { readonly keepLink?: boolean; readonly signal?: AbortSignal }): Promise<string>;
  /** The bytes of a file. The reader may stop early. */
  read(path: string, signal: AbortSignal): AsyncIterable<Uint8Array>;
  /** Creates or replaces a file atomically. It makes missing folders, and a replaced file keeps its mode. */
  write(path: string, data: Uint8Array, signal: AbortSignal): Promise<void>;
  /** Removes a file, a link or an empty folder. */
  delete(path: string, signal: AbortSignal): Promise<void>;
  list(query: ListQuery, signal: AbortSignal): Promise<Found<FileEntry>>;
  search(query: SearchQuery, signal: AbortSignal): Promise<Found<LineMatch>>;
  /**
   * Runs a Bash command in the root and returns its exit code. `onOutput` gets standard output and standard error as
   * they come, and copies what it keeps. An abort ends every process of the command. Left out, there is no shell.
   */
  exec?(command: string, onOutput: (chunk: Uint8Array) => void, signal: AbortSignal): Promise<number>;
  /** Keeps the whole of an oversized result where the model can read it, and returns its path. */
  spill(name: string, text: string, signal: AbortSignal): Promise<string>;
}
