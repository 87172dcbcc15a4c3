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
  SELECT current_database() AS database, current_setting('server_encoding') AS encoding,
    current_setting('search_path') AS path, ARRAY(
    SELECT tablename::text FROM pg_tables
    WHERE schemaname = ANY (current_schemas(false))
      AND tablename IN ('runchart_format', 'runchart_threads', 'runchart_parts')
  ) AS tables`;

const UNDEFINED_TABLE_OR_COLUMN = ['42P01', '42703'];

const WITH_A_POOLER =
  "A pooler such as PgBouncer does not pass on a URL's options. Take them out, and name the schema with: ALTER ROLE your_role SET search_path = your_schema";

/** The first schema in the `search_path` that a URL's `options` set. */
const schemaIn = (url = ''): string | undefined =>
  /search_path=([^\s,\\]+)/.exec(new URLSearchParams(url.split('?')[1]).get('options') ?? '')?.[1];

function explainRefusal(error: unknown): never {
  if (!/^unsupported (options )?startup parameter.*(options|search_path)/.test(messageOf(error))) throw error;
  throw refuseDatabase('The database', `refused the connection (${messageOf(error)}). ${WITH_A_POOLER}`, error);
}

/** The version of the tables, or 0 if there are none. It only reads, and throws if this code cannot use them. */
async function versionOf(client: ClientBase, latest: number, schema: string | undefined): Promise<number> {
  const [{ database, encoding, path, tables }] = (await client.query(SURVEY)).rows;
  const name = `The database '${database}'`;
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    throw refuseDatabase(name, `has the encoding ${encoding}, which cannot hold all text. Use one in UTF8.`);
  }
  // A pooler that drops the option in silence would have the Threads kept in another schema.
  if (schema !== undefined && !path.includes(schema)) {
    throw refuseDatabase(name, `has the search_path ${path}, although the URL names ${schema}. ${WITH_A_POOLER}`);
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
  const client = await pool.connect().catch(explainRefusal);
  const version = (): Promise<number> => versionOf(client, migrations.length, schemaIn(pool.options.connectionString));
  try {
    if ((await version()) < migrations.length) {
      await client.query(BEGIN_LOCKED);
      await client.query(`${migrationFrom(await version(), migrations)} COMMIT;`);
    }
    client.release();
  } catch (error) {
    client.release(true); // Closing the connection rolls back.
    throw error;
  }
}
