import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import {
  checkedVersion,
  type Dialect,
  damagedDatabase,
  EVERY_COLUMN,
  migrationFrom,
  migrationsFor,
  refuseDatabase,
} from '../sql/tables.ts';
import { BUSY_TIMEOUT_MS, type Connect, type Database, hasCode, transaction } from './driver.ts';

export const IN_MEMORY = ':memory:';

export const SQLITE: Dialect = {
  now: "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)",
  key: 'TEXT',
  parameter: () => '?',
  requireStamp: (message) =>
    ['INSERT', 'UPDATE']
      .map(
        (change) => `CREATE TRIGGER runchart_stamp_${change.toLowerCase()} BEFORE ${change} ON runchart_threads
WHEN NEW.stamp IS NOT NEW.version BEGIN SELECT RAISE(ABORT, '${message}'); END;`,
      )
      .join('\n'),
};

// `fullfsync` is for macOS, where a plain fsync leaves the data in the drive's cache.
const SETTINGS = `
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA fullfsync = ON;
  PRAGMA foreign_keys = ON;
  PRAGMA secure_delete = ON;`;

const MIGRATIONS = migrationsFor(SQLITE);

const nameOf = (path: string): string => `The database '${path}'`;

const notSqlite = (path: string, cause?: unknown): Error =>
  refuseDatabase(`The file '${path}'`, 'is not a SQLite database. Give sqliteStore a path of its own.', cause);

/** Turns SQLite's word that the file itself is at fault into a refusal that names the file. */
export function explain(error: unknown, path: string): unknown {
  if (hasCode(error, 'NOTADB')) return notSqlite(path, error);
  if (hasCode(error, 'CANTOPEN')) {
    return refuseDatabase(
      nameOf(path),
      'cannot be opened. It must be a file in a folder that you can write to.',
      error,
    );
  }
  // The statements are fixed, so a plain SQL error means that a table or column is not as it was made.
  const isDamaged = hasCode(error, 'CORRUPT') || hasCode(error, 'ERROR');
  return isDamaged ? damagedDatabase(nameOf(path), messageOf(error), error) : error;
}

/** The version of the tables, or 0 for an empty database. It only reads, and throws if this code cannot use them. */
function versionOf(database: Database, path: string): number {
  const names = (database.prepare('SELECT name FROM sqlite_schema').all() as { name: string }[]).map((row) => row.name);
  if (names.length === 0) return 0;
  if (!names.some((name) => name.startsWith('runchart_'))) {
    throw refuseDatabase(nameOf(path), 'belongs to another program. Give sqliteStore a path of its own.');
  }
  const rows = database.prepare('SELECT version FROM runchart_format').all();
  const version = checkedVersion(nameOf(path), rows, MIGRATIONS.length);
  if (version === MIGRATIONS.length) database.prepare(EVERY_COLUMN);
  return version;
}

/** Conversations are private, so only its user may read a new file. SQLite gives its log the same mode. */
function createFile(path: string): void {
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    // SQLite would take a file of one byte for an empty one, and write over it.
    if (statSync(path).size === 1) throw notSqlite(path);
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
      versionOf(reader, path);
    } finally {
      reader.close();
    }
  }

  const database = connectTo(false);
  try {
    const isBehind = versionOf(database, path) < MIGRATIONS.length;
    database.exec(SETTINGS);
    // Another process may have migrated the tables since, so look again with the lock held.
    const migrate = (): unknown => database.exec(migrationFrom(versionOf(database, path), MIGRATIONS));
    if (isBehind) transaction(database, 'IMMEDIATE', migrate);
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}
