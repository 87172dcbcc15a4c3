import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../../errors.ts';
import { checkTablesVersion, createTables, type Dialect, damagedDatabase, refuseDatabase } from '../tables.ts';
import { BUSY_TIMEOUT_MS, type Connect, type Database, hasCode, transaction } from './driver.ts';

export const IN_MEMORY = ':memory:';

export const SQLITE: Dialect = {
  now: "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)",
  key: 'TEXT',
  parameter: () => '?',
};

// `fullfsync` is for macOS, where a plain fsync leaves the data in the drive's cache.
const SETTINGS = `
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA fullfsync = ON;
  PRAGMA foreign_keys = ON;
  PRAGMA secure_delete = ON;`;

const EVERY_COLUMN = `SELECT thread_id, owner, status, version, created_at, updated_at, lease_until, summary, key, json
  FROM runchart_threads JOIN runchart_parts USING (thread_id)`;

const nameOf = (path: string): string => `The database '${path}'`;

/** Turns SQLite's word that the file itself is at fault into a refusal that names the file. */
export function explain(error: unknown, path: string): unknown {
  if (hasCode(error, 'NOTADB')) {
    return refuseDatabase(`The file '${path}'`, 'is not a SQLite database. Give sqliteStore a path of its own.', error);
  }
  // The statements are fixed, so a plain SQL error means that a table or column is not as it was made.
  const isDamaged = hasCode(error, 'CORRUPT') || hasCode(error, 'ERROR');
  return isDamaged ? damagedDatabase(nameOf(path), messageOf(error), error) : error;
}

/** Whether the tables exist. It only reads, and throws unless the database is empty or one that this code can use. */
function hasTables(database: Database, path: string): boolean {
  const names = (database.prepare('SELECT name FROM sqlite_schema').all() as { name: string }[]).map((row) => row.name);
  if (names.length === 0) return false;
  if (!names.some((name) => name.startsWith('runchart_'))) {
    throw refuseDatabase(nameOf(path), 'belongs to another program. Give sqliteStore a path of its own.');
  }
  checkTablesVersion(nameOf(path), database.prepare('SELECT version FROM runchart_format').all() as { version: 0 }[]);
  database.prepare(EVERY_COLUMN);
  return true;
}

/** Conversations are private, so only its user may read a new file. SQLite gives its log the same mode. */
function createFile(path: string): void {
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

/** Opens the database, creating it if need be. One that is refused has not been written to. */
export function openDatabase(connect: Connect, path: string): Database {
  const connectTo = (readOnly: boolean): Database => {
    const database = connect(path, readOnly);
    database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    return database;
  };
  if (path !== IN_MEMORY) createFile(path);

  // Closing a connection that can write would fold a log that was left behind into the file, even a refused one.
  if (existsSync(`${path}-wal`)) {
    const reader = connectTo(true);
    try {
      hasTables(reader, path);
    } finally {
      reader.close();
    }
  }

  const database = connectTo(false);
  try {
    const isNew = !hasTables(database, path);
    database.exec(SETTINGS);
    // Another process may have made the tables since, so look again with the lock held.
    if (isNew)
      transaction(database, 'IMMEDIATE', () => hasTables(database, path) || database.exec(createTables(SQLITE)));
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}
