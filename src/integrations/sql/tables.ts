import { RunchartError } from '../../base/errors.ts';
import type { Glance, KeyRange, RowQuery, ThreadRow, ThreadStatus } from '../../store/contract.ts';
import { lowerAscii } from '../../store/rows.ts';

/** What differs between the SQL of two databases. */
export interface Dialect {
  /** An expression for the database's own clock, in whole milliseconds since the epoch. */
  readonly now: string;
  /** The column type of ids and keys. It must compare by bytes, whatever the locale. */
  readonly key: string;
  parameter(position: number): string;
  /** SQL that makes every later write to `runchart_threads` fail with this message, unless its `stamp` is its `version`. */
  requireStamp(message: string): string;
}

/** Queries repeat this word for word, so that they can use the index that has it. */
const IS_MAIL = "key >= 'mail/' AND key < 'mail0'";

const HAS_MAIL = `EXISTS (
  SELECT 1 FROM runchart_parts WHERE runchart_parts.thread_id = runchart_threads.thread_id AND ${IS_MAIL})`;

const createTables = ({ key }: Dialect): string => `
CREATE TABLE runchart_format (version INTEGER NOT NULL);
INSERT INTO runchart_format VALUES (0);
CREATE TABLE runchart_threads (
  thread_id ${key} NOT NULL PRIMARY KEY,
  owner ${key},
  status TEXT NOT NULL,
  version TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  lease_until BIGINT NOT NULL,
  summary TEXT NOT NULL
);
CREATE INDEX runchart_threads_by_age ON runchart_threads (created_at, thread_id);
CREATE INDEX runchart_threads_by_owner ON runchart_threads (owner, created_at);
CREATE INDEX runchart_threads_by_status ON runchart_threads (status, created_at);
CREATE INDEX runchart_threads_by_owner_and_status ON runchart_threads (owner, status, created_at);
CREATE TABLE runchart_parts (
  thread_id ${key} NOT NULL REFERENCES runchart_threads ON DELETE CASCADE,
  key ${key} NOT NULL,
  json TEXT NOT NULL,
  PRIMARY KEY (thread_id, key)
);`;

/**
 * Version 2 keeps a journal in the same tables, and converts each Thread with the first write to it. A version 1
 * process that is still running knows nothing of `stamp`, so from this step on its writes fail. A pause with nothing
 * pending or with a deadline is taken to be due, and the first worker to open it writes down when it really is.
 */
const shutOutVersion1 = (dialect: Dialect): string => `
ALTER TABLE runchart_threads ADD COLUMN stamp TEXT;
ALTER TABLE runchart_threads ADD COLUMN due_at BIGINT;
UPDATE runchart_threads SET due_at = 0
  WHERE status = 'suspended' AND (summary LIKE '%"pending":[]%' OR summary LIKE '%"expiresAt":%');
CREATE INDEX runchart_threads_by_due ON runchart_threads (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX runchart_parts_mail ON runchart_parts (thread_id) WHERE ${IS_MAIL};
${dialect.requireStamp('These tables are now version 2. Upgrade runchart.')}`;

/**
 * The SQL that takes the tables from each version to the next, starting from none. `runchart_format` holds how many
 * steps have been applied; the JSON inside the tables has a version of its own. A released step is never edited.
 */
export const migrationsFor = (dialect: Dialect): readonly string[] => [createTables(dialect), shutOutVersion1(dialect)];

export const migrationFrom = (version: number, migrations: readonly string[]): string =>
  `${migrations.slice(version).join('\n')}\nUPDATE runchart_format SET version = ${migrations.length};`;

/** Fails unless every table and column is there. */
export const EVERY_COLUMN = `SELECT thread_id, owner, status, version, created_at, updated_at, lease_until, summary, stamp, due_at, key, json
  FROM runchart_threads JOIN runchart_parts USING (thread_id) LIMIT 0`;

/** Keys are ASCII, and none starts with a tilde. */
export const EVERY_KEY: KeyRange = { from: '', to: '~' };

export const refuseDatabase = (name: string, problem: string, cause?: unknown): RunchartError =>
  new RunchartError('invalid_store', `${name} ${problem}`, { cause });

export const damagedDatabase = (name: string, problem: string, cause?: unknown): RunchartError =>
  refuseDatabase(name, `is damaged: ${problem}. Restore it from a backup.`, cause);

/** The version in the rows of `runchart_format`, if this code can use it. */
export function checkedVersion(name: string, rows: readonly unknown[], latest: number): number {
  const { version } = (rows.length === 1 ? rows[0] : {}) as { version?: number };
  if (version === undefined || !Number.isInteger(version) || version < 1) {
    throw damagedDatabase(name, 'it has no valid version');
  }
  if (version <= latest) return version;
  throw refuseDatabase(
    name,
    `has tables of version ${version}, and this runchart reads up to ${latest}. Upgrade runchart.`,
  );
}

export interface SelectedRow {
  readonly thread_id: string;
  readonly owner: string | null;
  readonly status: ThreadStatus;
  readonly version: string;
  /** `pg` gives a BIGINT as text. */
  readonly created_at: number | string;
  readonly updated_at: number | string;
  readonly summary: string;
}

export const rowColumns = ({ now }: Dialect): string =>
  `thread_id, owner, version, created_at, updated_at, summary,
   CASE WHEN status = 'running' AND lease_until <= ${now} THEN 'crashed' ELSE status END AS status`;

export const toThreadRow = (row: SelectedRow): ThreadRow => ({
  threadId: row.thread_id,
  owner: row.owner ?? undefined,
  status: row.status,
  version: row.version,
  createdAt: Number(row.created_at),
  updatedAt: Number(row.updated_at),
  summary: row.summary,
});

/** Three short lists, each from an index, however many Threads have ended. */
const dueIds = ({ now }: Dialect): string => `
  SELECT thread_id FROM runchart_threads WHERE status = 'running' AND lease_until <= ${now}
  UNION ALL SELECT thread_id FROM runchart_threads WHERE due_at <= ${now}
  UNION ALL SELECT thread_id FROM runchart_parts AS mail WHERE ${IS_MAIL}
    AND (SELECT status FROM runchart_threads WHERE thread_id = mail.thread_id) NOT IN ('running', 'stuck')`;

/** `ids` is a condition on `thread_id`. */
export const glanceAt = (ids: string): string =>
  `SELECT thread_id, version, ${HAS_MAIL} AS has_mail FROM runchart_threads WHERE thread_id ${ids}`;

export interface GlancedRow extends Pick<SelectedRow, 'thread_id' | 'version'> {
  readonly has_mail: boolean | number;
}

export const toGlance = ({ thread_id, version, has_mail }: GlancedRow): Glance => ({
  threadId: thread_id,
  version,
  hasMail: Boolean(has_mail),
});

export function deleteRow({ parameter }: Dialect, threadId: string, expected: string | undefined) {
  const fence = expected === undefined ? '' : `AND version = ${parameter(2)} AND NOT ${HAS_MAIL}`;
  return {
    text: `DELETE FROM runchart_threads WHERE thread_id = ${parameter(1)} ${fence} RETURNING thread_id`,
    values: expected === undefined ? [threadId] : [threadId, expected],
  };
}

export function listRows(
  dialect: Dialect,
  { owner, status, due, search, after, limit }: RowQuery,
): { text: string; values: (string | number)[] } {
  const values: (string | number)[] = [];
  const bind = (value: string | number): string => dialect.parameter(values.push(value));
  const conditions = ['TRUE'];
  if (owner !== undefined) conditions.push(`owner = ${bind(owner)}`);
  if (status === 'running' || status === 'crashed') {
    conditions.push(`status = 'running' AND lease_until ${status === 'running' ? '>' : '<='} ${dialect.now}`);
  } else if (status !== undefined) conditions.push(`status = ${bind(status)}`);
  if (due !== undefined) conditions.push(`thread_id ${due ? '' : 'NOT'} IN (${dueIds(dialect)})`);
  if (search !== undefined)
    conditions.push(`lower(thread_id) LIKE ${bind(`%${lowerAscii(search).replace(/[!%_]/g, '!$&')}%`)} ESCAPE '!'`);
  if (after) conditions.push(`(created_at, thread_id) < (${bind(after.createdAt)}, ${bind(after.threadId)})`);
  const text = `SELECT ${rowColumns(dialect)} FROM runchart_threads WHERE ${conditions.join(' AND ')}
    ORDER BY created_at DESC, thread_id DESC LIMIT ${bind(limit)}`;
  return { text, values };
}
