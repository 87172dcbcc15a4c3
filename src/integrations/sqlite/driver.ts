import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, RunchartError } from '../../base/errors.ts';
import { explainMissing } from '../../base/optional.ts';

type Value = string | number | null;

export interface Statement {
  run(...values: Value[]): { readonly changes: number | bigint };
  all(...values: Value[]): unknown[];
}

/** What `node:sqlite` and better-sqlite3 have in common. */
export interface Database {
  exec(sql: string): unknown;
  prepare(sql: string): Statement;
  close(): unknown;
}

export type Connect = (path: string, readOnly: boolean) => Database;

interface NodeSqlite {
  DatabaseSync: new (path: string, options: { readOnly: boolean }) => Database;
}

export async function loadDriver(): Promise<Connect> {
  const builtIn = process.getBuiltinModule('node:sqlite') as NodeSqlite | undefined;
  if (builtIn) return (path, readOnly) => new builtIn.DatabaseSync(path, { readOnly });
  // A bundler lets a package be missing only where it sees the import inside a `try`.
  try {
    const peer = await import('better-sqlite3');
    // Its compiled part is loaded with the first database.
    new peer.default(':memory:').close();
    return (path, readonly) => new peer.default(path, { readonly });
  } catch (error) {
    const explained = explainMissing('better-sqlite3@12', 'sqliteStore on Node 20', error);
    if (explained !== error) throw explained;
    const remedy =
      'No bundle can hold it: with esbuild, pass --external:better-sqlite3. Outside a bundle, run: npm rebuild better-sqlite3';
    const message = `sqliteStore could not load better-sqlite3 (${messageOf(error).split('\n')[0]}). ${remedy}`;
    throw new RunchartError('missing_dependency', message, { cause: error });
  }
}

const RESULT_CODES = { ERROR: 1, BUSY: 5, CORRUPT: 11, CANTOPEN: 14, NOTADB: 26 };

/** `node:sqlite` gives SQLite's extended result code as a number, and better-sqlite3 by its name. */
export function hasCode(error: unknown, name: keyof typeof RESULT_CODES): boolean {
  const { errcode = 0, code } = error as { errcode?: number; code?: unknown };
  return (errcode & 0xff) === RESULT_CODES[name] || String(code).startsWith(`SQLITE_${name}`);
}

/** SQLite waits for a lock by blocking the event loop, so it waits only this long and `whenUnlocked` does the rest. */
export const BUSY_TIMEOUT_MS = 20;
const LOCK_TRIES = 500;

/**
 * Repeats work that found the database locked, for 10 to 20 s. It also covers the cases in which SQLite does not wait
 * at all, such as two processes that switch a new file to WAL at once.
 */
export async function whenUnlocked<Result>(work: () => Result): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return work();
    } catch (error) {
      if (!hasCode(error, 'BUSY') || tries === LOCK_TRIES) throw error;
    }
    await sleep(BUSY_TIMEOUT_MS * (0.5 + Math.random()));
  }
}

/** A write begins `IMMEDIATE`, so that nobody can write between what it reads and what it writes. */
export function transaction<Result>(database: Database, mode: 'DEFERRED' | 'IMMEDIATE', work: () => Result): Result {
  database.exec(`BEGIN ${mode}`);
  try {
    const result = work();
    database.exec('COMMIT');
    return result;
  } catch (error) {
    try {
      database.exec('ROLLBACK');
    } catch {
      // After some errors, a full disk among them, SQLite has rolled back already.
    }
    throw error;
  }
}
