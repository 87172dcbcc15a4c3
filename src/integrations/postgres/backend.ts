import type { Part, StoreBackend } from '../../store/contract.ts';
import {
  deleteRow,
  EVERY_KEY,
  type GlancedRow,
  glanceAt,
  listRows,
  rowColumns,
  type SelectedRow,
  toGlance,
  toThreadRow,
} from '../sql/tables.ts';
import { migrate, POSTGRES } from './migrate.ts';
import { createPool, queryPatiently } from './pool.ts';
import { writerFor } from './write.ts';

// Each operation is one statement: one round trip, one snapshot, and no lock that a frozen process could keep.

/** The Thread's own row comes as the part that has no key. */
const READ = `
  SELECT NULL AS key, to_json(thread)::text AS json
  FROM (SELECT ${rowColumns(POSTGRES)} FROM runchart_threads WHERE thread_id = $1) AS thread
  UNION ALL
  SELECT key, json FROM runchart_parts WHERE thread_id = $1 AND key >= $2 AND key < $3`;

const POST = `
  INSERT INTO runchart_parts (thread_id, key, json) SELECT thread_id, $2, $3 FROM runchart_threads WHERE thread_id = $1
  ON CONFLICT DO NOTHING`;

const GLANCE = glanceAt('= ANY ($1::text[])');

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
    write: writerFor(pool),
    async post(threadId, [key, json]) {
      await queryPatiently(pool, POST, [threadId, key, json]);
    },
    async list(query) {
      const { text, values } = listRows(POSTGRES, query);
      return (await queryPatiently<SelectedRow>(pool, text, values)).map(toThreadRow);
    },
    glance: async (threadIds) => (await queryPatiently<GlancedRow>(pool, GLANCE, [threadIds], 0)).map(toGlance),
    async delete(threadId, expected) {
      const { text, values } = deleteRow(POSTGRES, threadId, expected);
      return (await queryPatiently(pool, text, values)).length > 0;
    },
    close: () => pool.end(),
  };
}
