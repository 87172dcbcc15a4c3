import type { ClientBase, Pool } from 'pg';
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

export const POSTGRES: Dialect = {
  now: '(extract(epoch FROM statement_timestamp()) * 1000)::bigint',
  key: 'TEXT COLLATE "C"',
  parameter: (position) => `$${position}`,
  // An error names the constraint that failed. `NOT VALID` leaves the rows that are there alone.
  requireStamp: (message) =>
    `ALTER TABLE runchart_threads ADD CONSTRAINT "${message}" CHECK (stamp IS NOT DISTINCT FROM version) NOT VALID;`,
};

// The timeout frees the lock if its holder is frozen. The key is "runchart" in ASCII.
const BEGIN_LOCKED = `
  BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL idle_in_transaction_session_timeout = '10s';
  SELECT pg_advisory_xact_lock(x'72756e6368617274'::bigint);`;

// This reads the catalog as a table, because `to_regclass` may answer from a cache that is older than the lock.
const SURVEY = `
  SELECT current_database() AS database, current_setting('server_encoding') AS encoding, ARRAY(
    SELECT tablename::text FROM pg_tables
    WHERE schemaname = ANY (current_schemas(false))
      AND tablename IN ('runchart_format', 'runchart_threads', 'runchart_parts')
  ) AS tables`;

const UNDEFINED_TABLE_OR_COLUMN = ['42P01', '42703'];

/** The version of the tables, or 0 if there are none. It only reads, and throws if this code cannot use them. */
async function versionOf(client: ClientBase, latest: number): Promise<number> {
  const [{ database, encoding, tables }] = (await client.query(SURVEY)).rows;
  const name = `The database '${database}'`;
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    throw refuseDatabase(name, `has the encoding ${encoding}, which cannot hold all text. Use one in UTF8.`);
  }
  if (tables.length === 0) return 0;
  if (!tables.includes('runchart_format')) {
    throw refuseDatabase(name, `has a table ${tables[0]} but no runchart_format. Use another database or schema.`);
  }
  try {
    const version = checkedVersion(name, (await client.query('SELECT version FROM runchart_format')).rows, latest);
    if (version === latest) await client.query(EVERY_COLUMN);
    return version;
  } catch (error) {
    const isDamaged = UNDEFINED_TABLE_OR_COLUMN.includes((error as { code: string }).code);
    throw isDamaged ? damagedDatabase(name, messageOf(error), error) : error;
  }
}

/** Brings the tables up to date in one transaction. Tables that are current need no lock and no right to create. */
export async function migrate(pool: Pool, migrations = migrationsFor(POSTGRES)): Promise<void> {
  const client = await pool.connect();
  try {
    if ((await versionOf(client, migrations.length)) < migrations.length) {
      await client.query(BEGIN_LOCKED);
      await client.query(`${migrationFrom(await versionOf(client, migrations.length), migrations)} COMMIT;`);
    }
    client.release();
  } catch (error) {
    client.release(true); // Closing the connection rolls back.
    throw error;
  }
}
