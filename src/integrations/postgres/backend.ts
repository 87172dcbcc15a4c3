import type { Part, StoreBackend } from '../../store/contract.ts';
import { EVERY_KEY, listRows, rowColumns, type SelectedRow, toThreadRow } from '../sql/tables.ts';
import { migrate, POSTGRES } from './migrate.ts';
import { createPool, queryPatiently } from './pool.ts';

// Each operation is one statement: one round trip, one snapshot, and no lock that a frozen process could keep.

const { now } = POSTGRES;

/** The Thread's own row comes as the part that has no key. */
const READ = `
  SELECT NULL AS key, to_json(thread)::text AS json
  FROM (SELECT ${rowColumns(POSTGRES)} FROM runchart_threads WHERE thread_id = $1) AS thread
  UNION ALL
  SELECT key, json FROM runchart_parts WHERE thread_id = $1 AND key >= $2 AND key < $3`;

/** Gives one row if the fence let it through. An intent must be on disk even if the server's default is not to wait. */
const fencedBy = (fence: string): string => `
  WITH won AS (${fence} RETURNING thread_id), put AS (
    INSERT INTO runchart_parts (thread_id, key, json)
    SELECT thread_id, key, json FROM won, unnest($7::text[], $8::text[]) AS part (key, json)
    ON CONFLICT (thread_id, key) DO UPDATE SET json = excluded.json
  ), dropped AS (
    DELETE FROM runchart_parts WHERE thread_id IN (SELECT thread_id FROM won) AND key = ANY ($9::text[])
  )
  SELECT CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
  FROM won`;

// Both fences also accept the write's own version, which nobody else uses. So a write that was committed but never
// acknowledged succeeds when it is sent again, instead of looking like another Run's.
const CREATE = fencedBy(`
  INSERT INTO runchart_threads AS old (thread_id, version, stamp, owner, status, summary, lease_until, created_at, updated_at)
  VALUES ($1, $2, $2, $3, $4, $5, ${now} + $6, ${now}, ${now})
  ON CONFLICT (thread_id) DO UPDATE SET lease_until = excluded.lease_until WHERE old.version = $2`);

const UPDATE = fencedBy(`
  UPDATE runchart_threads
  SET version = $2, stamp = $2, owner = $3, status = $4, summary = $5, lease_until = ${now} + $6, updated_at = ${now}
  WHERE thread_id = $1 AND version IN ($10, $2)`);

const POST = `
  INSERT INTO runchart_parts (thread_id, key, json) SELECT thread_id, $2, $3 FROM runchart_threads WHERE thread_id = $1
  ON CONFLICT DO NOTHING`;

export async function openPostgres(url: string): Promise<StoreBackend> {
  const pool = await createPool(url);
  // This is not repeated: a server that has never answered is more likely a wrong URL than a restart.
  await migrate(pool).catch(async (error) => {
    await pool.end();
    // A host name with several addresses fails with an AggregateError, which has no message.
    throw error instanceof AggregateError ? error.errors[0] : error;
  });

  return {
    async read(threadId, { from, to } = EVERY_KEY) {
      const rows = await queryPatiently<{ key: string | null; json: string }>(pool, READ, [threadId, from, to]);
      const own = rows.find(({ key }) => key === null);
      const parts = rows.flatMap(({ key, json }): Part[] => (key === null ? [] : [[key, json]]));
      return own && { ...toThreadRow(JSON.parse(own.json)), parts };
    },
    async write({ threadId, expected, version, owner, status, summary, leaseMs, parts, drop = [] }) {
      const [keys, texts] = [parts.map(([key]) => key), parts.map(([, json]) => json)];
      const values = [threadId, version, owner, status, summary, leaseMs, keys, texts, drop];
      const won = await (expected === undefined
        ? queryPatiently(pool, CREATE, values)
        : queryPatiently(pool, UPDATE, [...values, expected]));
      return won.length === 1;
    },
    async post(threadId, [key, json]) {
      await queryPatiently(pool, POST, [threadId, key, json]);
    },
    async list(query) {
      const { text, values } = listRows(POSTGRES, query);
      return (await queryPatiently<SelectedRow>(pool, text, values)).map(toThreadRow);
    },
    async delete(threadId) {
      await queryPatiently(pool, 'DELETE FROM runchart_threads WHERE thread_id = $1', [threadId]);
    },
    close: () => pool.end(),
  };
}
