import pg from 'pg';
import { describe, onTestFinished } from 'vitest';
import { OWNER } from './fixtures/office.ts';
import { sql, usePostgres } from './fixtures/postgres.ts';
import { version1Tests } from './fixtures/version-1-tests.ts';

const server = usePostgres();

const now = '(extract(epoch FROM statement_timestamp()) * 1000)::bigint';

const fencedBy = (fence: string): string => `
  WITH won AS (${fence} RETURNING thread_id), put AS (
    INSERT INTO runchart_parts (thread_id, key, json)
    SELECT thread_id, key, json FROM won, unnest($7::text[], $8::text[]) AS part (key, json)
    ON CONFLICT (thread_id, key) DO UPDATE SET json = excluded.json
  )
  SELECT CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
  FROM won`;

const INSERT = fencedBy(`
  INSERT INTO runchart_threads AS old (thread_id, version, owner, status, summary, lease_until, created_at, updated_at)
  VALUES ($1, $2, $3, $4, $5, ${now} + $6, ${now}, ${now})
  ON CONFLICT (thread_id) DO UPDATE SET lease_until = excluded.lease_until WHERE old.version = $2`);

const UPDATE = fencedBy(`
  UPDATE runchart_threads
  SET version = $2, owner = $3, status = $4, summary = $5, lease_until = ${now} + $6, updated_at = ${now}
  WHERE thread_id = $1 AND version IN ($9, $2)`);

describe('PostgreSQL tables of version 1', () =>
  version1Tests({
    name: 'postgres',
    async create(text) {
      const url = await server.newDatabase();
      await sql(url, text);
      return url;
    },
    select: sql,
    async oldWriter(url) {
      const client = new pg.Client(url);
      await client.connect();
      onTestFinished(() => client.end());
      async function write(statement: string, threadId: string, ...expected: string[]) {
        const values = [threadId, 'run_old:1', OWNER, 'running', '{}', 30_000, ['thread'], ['{}'], ...expected];
        return (await client.query(statement, values)).rowCount;
      }
      return { insert: (id) => write(INSERT, id), update: (id, expected) => write(UPDATE, id, expected) };
    },
  }));
