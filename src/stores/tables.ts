import { RunchartError } from '../errors.ts';
import type { RowQuery, ThreadRow, ThreadStatus } from './contract.ts';

/** The layout of the tables, kept in `runchart_format`. The JSON inside them has a version of its own. */
export const TABLES_VERSION = 1;

/** What differs between the SQL of two databases. */
export interface Dialect {
  /** An expression for the database's own clock, in whole milliseconds since the epoch. */
  readonly now: string;
  /** The column type of ids and keys. It must compare by bytes, whatever the locale. */
  readonly key: string;
  parameter(position: number): string;
}

export const createTables = ({ key }: Dialect): string => `
CREATE TABLE runchart_format (version INTEGER NOT NULL);
INSERT INTO runchart_format VALUES (${TABLES_VERSION});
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
CREATE TABLE runchart_parts (
  thread_id ${key} NOT NULL REFERENCES runchart_threads ON DELETE CASCADE,
  key ${key} NOT NULL,
  json TEXT NOT NULL,
  PRIMARY KEY (thread_id, key)
);`;

export const refuseDatabase = (name: string, problem: string, cause?: unknown): RunchartError =>
  new RunchartError('invalid_store', `${name} ${problem}`, { cause });

export const damagedDatabase = (name: string, problem: string, cause?: unknown): RunchartError =>
  refuseDatabase(name, `is damaged: ${problem}. Restore it from a backup.`, cause);

/** Takes the rows of `runchart_format`. */
export function checkTablesVersion(name: string, rows: readonly { readonly version: unknown }[]): void {
  const version = rows.length === 1 ? rows[0]?.version : undefined;
  if (version === TABLES_VERSION) return;
  if (typeof version !== 'number' || version < TABLES_VERSION) throw damagedDatabase(name, 'it has no valid version');
  throw refuseDatabase(
    name,
    `has tables of version ${version}, and this runchart reads up to ${TABLES_VERSION}. Upgrade runchart.`,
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

export function listRows(
  dialect: Dialect,
  { owner, status, after, limit }: RowQuery,
): { text: string; values: (string | number)[] } {
  const values: (string | number)[] = [];
  const bind = (value: string | number): string => dialect.parameter(values.push(value));
  const conditions = ['TRUE'];
  if (owner !== undefined) conditions.push(`owner = ${bind(owner)}`);
  if (status === 'running' || status === 'crashed') {
    conditions.push(`status = 'running' AND lease_until ${status === 'running' ? '>' : '<='} ${dialect.now}`);
  } else if (status !== undefined) conditions.push(`status = ${bind(status)}`);
  if (after) conditions.push(`(created_at, thread_id) < (${bind(after.createdAt)}, ${bind(after.threadId)})`);
  const text = `SELECT ${rowColumns(dialect)} FROM runchart_threads WHERE ${conditions.join(' AND ')}
    ORDER BY created_at DESC, thread_id DESC LIMIT ${bind(limit)}`;
  return { text, values };
}
