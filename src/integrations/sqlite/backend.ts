import { setImmediate as nextTurn } from 'node:timers/promises';
import type { KeyRange, Part, StoreBackend, ThreadWrite } from '../../store/contract.ts';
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
import { type Database, loadDriver, transaction, whenUnlocked } from './driver.ts';
import { explain, openDatabase, SQLITE } from './open.ts';

const { now } = SQLITE;

const prepareStatements = (database: Database) => ({
  row: database.prepare(`SELECT ${rowColumns(SQLITE)} FROM runchart_threads WHERE thread_id = ?`),
  parts: database.prepare('SELECT key, json FROM runchart_parts WHERE thread_id = ? AND key >= ? AND key < ?'),
  insert: database.prepare(`
    INSERT INTO runchart_threads (version, stamp, summary, lease_until, owner, status, thread_id, created_at, updated_at)
    VALUES (?, ?, ?, ${now} + ?, ?, ?, ?, ${now}, ${now}) ON CONFLICT DO NOTHING`),
  update: database.prepare(`
    UPDATE runchart_threads SET version = ?, stamp = ?, summary = ?, lease_until = ${now} + ?, updated_at = ${now}
    WHERE thread_id = ? AND version = ?`),
  // Setting a column rewrites its index even when the value is the same, which would add pages to every commit.
  updateIndexed: database.prepare(`
    UPDATE runchart_threads SET owner = ?, status = ?, due_at = ${now} + ?
    WHERE thread_id = ? AND (owner, status, due_at) IS NOT (?, ?, ${now} + ?)`),
  putPart: database.prepare(`
    INSERT INTO runchart_parts (thread_id, key, json) VALUES (?, ?, ?)
    ON CONFLICT (thread_id, key) DO UPDATE SET json = excluded.json`),
  dropPart: database.prepare('DELETE FROM runchart_parts WHERE thread_id = ? AND key = ?'),
  post: database.prepare(`
    INSERT INTO runchart_parts (thread_id, key, json) SELECT thread_id, ?, ? FROM runchart_threads WHERE thread_id = ?
    ON CONFLICT DO NOTHING`),
  glance: database.prepare(glanceAt('IN (SELECT value FROM json_each(?))')),
});

export async function openSqlite(path: string): Promise<StoreBackend> {
  const attempt = <Result>(work: () => Result): Promise<Result> =>
    whenUnlocked(work).catch((error) => Promise.reject(explain(error, path)));
  const connect = await loadDriver();
  const database = await attempt(() => openDatabase(connect, path));
  const statements = await attempt(() => prepareStatements(database));

  function read(threadId: string, { from, to }: KeyRange) {
    const [row] = statements.row.all(threadId) as SelectedRow[];
    if (row === undefined) return undefined;
    const parts = statements.parts.all(threadId, from, to) as { key: string; json: string }[];
    return { ...toThreadRow(row), parts: parts.map(({ key, json }): Part => [key, json]) };
  }

  function write({ threadId, expected, version, status, leaseMs, summary, parts, ...change }: ThreadWrite): boolean {
    const [owner, dueInMs] = [change.owner ?? null, change.dueInMs ?? null];
    const { changes } =
      expected === undefined
        ? statements.insert.run(version, version, summary, leaseMs, owner, status, threadId)
        : statements.update.run(version, version, summary, leaseMs, threadId, expected);
    if (changes === 0) return false;
    statements.updateIndexed.run(owner, status, dueInMs, threadId, owner, status, dueInMs);
    for (const [key, json] of parts) statements.putPart.run(threadId, key, json);
    for (const key of change.drop ?? []) statements.dropPart.run(threadId, key);
    return true;
  }

  // A commit blocks the event loop until the disk has it, so the writes of one turn of the loop share one.
  let next: { changes: ThreadWrite[]; written: Promise<boolean[]> } | undefined;

  async function commit(changes: readonly ThreadWrite[]): Promise<boolean[]> {
    await nextTurn();
    next = undefined;
    return attempt(() => transaction(database, 'IMMEDIATE', () => changes.map(write)));
  }

  return {
    read: (threadId, range = EVERY_KEY) =>
      attempt(() => transaction(database, 'DEFERRED', () => read(threadId, range))),
    async write(change) {
      const changes: ThreadWrite[] = next?.changes ?? [];
      next ??= { changes, written: commit(changes) };
      const index = changes.push(change) - 1;
      return (await next.written)[index] === true;
    },
    post: (threadId, [key, json]) => attempt(() => void statements.post.run(key, json, threadId)),
    list(query) {
      const { text, values } = listRows(SQLITE, query);
      return attempt(() => (database.prepare(text).all(...values) as SelectedRow[]).map(toThreadRow));
    },
    glance: (threadIds) =>
      attempt(() => (statements.glance.all(JSON.stringify(threadIds)) as GlancedRow[]).map(toGlance)),
    delete(threadId, expected) {
      const { text, values } = deleteRow(SQLITE, threadId, expected);
      return attempt(() => database.prepare(text).all(...values).length > 0);
    },
    close: () => void database.close(),
  };
}
