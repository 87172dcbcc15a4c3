// Most of what a write costs the server is planning it and waiting for the disk. So the writes that different Runs ask
// for in one turn of the event loop go together, in one statement, each behind its own fence.
import type { Pool } from 'pg';
import type { ThreadWrite } from '../../store/contract.ts';
import { POSTGRES } from './migrate.ts';
import { queryPatiently } from './pool.ts';

const { now } = POSTGRES;

/** A write with more characters than this goes alone, so that it holds up no other. */
const LARGEST_SHARED = 256 * 1024;
const MOST_TOGETHER = 64;

// Both fences also accept the write's own version, which nobody else uses. So a write that was committed but never
// acknowledged succeeds when it is sent again, instead of looking like another Run's.
const CREATED = `
  INSERT INTO runchart_threads AS old (thread_id, version, stamp, owner, status, summary, lease_until, due_at, created_at, updated_at)
  SELECT thread_id, version, version, owner, status, summary, ${now} + lease_ms, ${now} + due_in_ms, ${now}, ${now}
  FROM change WHERE expected IS NULL
  ON CONFLICT (thread_id) DO UPDATE SET lease_until = excluded.lease_until WHERE old.version = excluded.version`;

const UPDATED = `
  UPDATE runchart_threads AS old
  SET version = change.version, stamp = change.version, owner = change.owner, status = change.status,
    summary = change.summary, lease_until = ${now} + lease_ms, due_at = ${now} + due_in_ms, updated_at = ${now}
  FROM change
  WHERE old.thread_id = change.thread_id AND expected IS NOT NULL AND old.version IN (expected, change.version)`;

/** Writes that go together soon give up on any lock that another session holds. Each is then sent on its own. */
const IMPATIENT = "WHERE set_config('lock_timeout', '50ms', true) IS NOT NULL";

const DROPPED = `, dropped AS (
  DELETE FROM runchart_parts
  WHERE (thread_id, key) IN (SELECT * FROM unnest($5::text[], $6::text[]) AS part (thread_id, key) JOIN won USING (thread_id))
)`;

/** Gives the Threads whose fence let their write through. */
async function send(pool: Pool, changes: readonly ThreadWrite[]): Promise<Set<string>> {
  const isShared = changes.length > 1;
  const fences = [
    ...(changes.some(({ expected }) => expected === undefined) ? [CREATED] : []),
    ...(changes.some(({ expected }) => expected !== undefined) ? [UPDATED] : []),
  ];
  const rows = changes.map(({ threadId, expected, version, owner, status, summary, leaseMs, dueInMs }) => {
    return { thread_id: threadId, expected, version, owner, status, summary, lease_ms: leaseMs, due_in_ms: dueInMs };
  });
  const parts = changes.flatMap(({ threadId, parts }) => parts.map((part) => [threadId, ...part]));
  const drops = changes.flatMap(({ threadId, drop = [] }) => drop.map((key) => [threadId, key]));
  const columns = (table: string[][]): unknown[] => table[0]?.map((_, index) => table.map((row) => row[index])) ?? [];
  // An intent must be on disk even if the server's default is not to wait.
  const text = `
    WITH change AS (
      SELECT * FROM json_to_recordset($1) AS change
        (thread_id text, expected text, version text, owner text, status text, summary text, lease_ms bigint, due_in_ms bigint)
      ${isShared ? IMPATIENT : ''}
    ), ${fences.map((fence, index) => `fence${index} AS (${fence} RETURNING old.thread_id)`).join()},
    won AS (${fences.map((_, index) => `SELECT thread_id FROM fence${index}`).join(' UNION ALL ')}), put AS (
      INSERT INTO runchart_parts (thread_id, key, json)
      SELECT * FROM unnest($2::text[], $3::text[], $4::text[]) AS part (thread_id, key, json) JOIN won USING (thread_id)
      ON CONFLICT (thread_id, key) DO UPDATE SET json = excluded.json
    )${drops.length > 0 ? DROPPED : ''}
    SELECT thread_id, CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
    FROM won`;
  const values = [JSON.stringify(rows), ...(parts.length > 0 ? columns(parts) : [[], [], []]), ...columns(drops)];
  const won = await queryPatiently<{ thread_id: string }>(pool, text, values, isShared ? 0 : undefined);
  return new Set(won.map(({ thread_id }) => thread_id));
}

interface Group {
  readonly changes: Map<string, ThreadWrite>;
  readonly won: Promise<Set<string>>;
}

export function writerFor(pool: Pool): (change: ThreadWrite) => Promise<boolean> {
  let gathering: Group | undefined;

  function gather(): Group {
    const changes = new Map<string, ThreadWrite>();
    const won = new Promise(setImmediate).then(() => {
      if (gathering?.changes === changes) gathering = undefined;
      return changes.size > 1 ? send(pool, [...changes.values()]) : new Set<string>();
    });
    return { changes, won: won.catch(() => new Set()) };
  }

  return async (change) => {
    const { threadId, parts } = change;
    if (gathering === undefined || gathering.changes.size === MOST_TOGETHER) gathering = gather();
    const { changes, won } = gathering;
    if (!changes.has(threadId) && parts.reduce((sum, [, json]) => sum + json.length, 0) <= LARGEST_SHARED) {
      changes.set(threadId, change);
      if ((await won).has(threadId)) return true;
    }
    // Only a write on its own is told that it has lost or failed, so that none suffers for another.
    return (await send(pool, [change])).size === 1;
  };
}
