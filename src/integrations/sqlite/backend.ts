import { setImmediate as nextTurn } from 'node:timers/promises';
import type { StoreBackend, ThreadWrite } from '../../store/contract.ts';
import type { Part } from '../../thread/parts.ts';
import { listRows, rowColumns, type SelectedRow, toThreadRow } from '../sql/tables.ts';
import { type Database, loadDriver, transaction, whenUnlocked } from './driver.ts';
import { explain, openDatabase, SQLITE } from './open.ts';

const { now } = SQLITE;

const prepareStatements = (database: Database) => ({
  row: database.prepare(`SELECT ${rowColumns(SQLITE)} FROM runchart_threads WHERE thread_id = ?`),
  parts: database.prepare('SELECT key, json FROM runchart_parts WHERE thread_id = ?'),
  insert: database.prepare(`
    INSERT INTO runchart_threads (version, summary, lease_until, owner, status, thread_id, created_at, updated_at)
    VALUES (?, ?, ${now} + ?, ?, ?, ?, ${now}, ${now}) ON CONFLICT DO NOTHING`),
  update: database.prepare(`
    UPDATE runchart_threads SET version = ?, summary = ?, lease_until = ${now} + ?, updated_at = ${now}
    WHERE thread_id = ? AND version = ?`),
  // Setting a column rewrites its index even when the value is the same, which would add pages to every commit.
  updateIndexed: database.prepare(`
    UPDATE runchart_threads SET owner = ?, status = ? WHERE thread_id = ? AND (owner, status) IS NOT (?, ?)`),
  putPart: database.prepare(`
    INSERT INTO runchart_parts (thread_id, key, json) VALUES (?, ?, ?)
    ON CONFLICT (thread_id, key) DO UPDATE SET json = excluded.json`),
  delete: database.prepare('DELETE FROM runchart_threads WHERE thread_id = ?'),
});

export async function openSqlite(path: string): Promise<StoreBackend> {
  const attempt = <Result>(work: () => Result): Promise<Result> =>
    whenUnlocked(work).catch((error) => Promise.reject(explain(error, path)));
  const connect = await loadDriver();
  const database = await attempt(() => openDatabase(connect, path));
  const statements = await attempt(() => prepareStatements(database));

  function read(threadId: string) {
    const [row] = statements.row.all(threadId) as SelectedRow[];
    if (row === undefined) return undefined;
    const parts = statements.parts.all(threadId) as { key: string; json: string }[];
    return { ...toThreadRow(row), parts: parts.map(({ key, json }): Part => [key, json]) };
  }

  function write({ threadId, expected, version, status, leaseMs, summary, parts, ...change }: ThreadWrite): boolean {
    const owner = change.owner ?? null;
    const { changes } =
      expected === undefined
        ? statements.insert.run(version, summary, leaseMs, owner, status, threadId)
        : statements.update.run(version, summary, leaseMs, threadId, expected);
    if (changes === 0) return false;
    statements.updateIndexed.run(owner, status, threadId, owner, status);
    for (const [key, json] of parts) statements.putPart.run(threadId, key, json);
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
    read: (threadId) => attempt(() => transaction(database, 'DEFERRED', () => read(threadId))),
    async write(change) {
      const changes: ThreadWrite[] = next?.changes ?? [];
      next ??= { changes, written: commit(changes) };
      const index = changes.push(change) - 1;
      return (await next.written)[index] === true;
    },
    list(query) {
      const { text, values } = listRows(SQLITE, query);
      return attempt(() => (database.prepare(text).all(...values) as SelectedRow[]).map(toThreadRow));
    },
    delete: (threadId) => attempt(() => void statements.delete.run(threadId)),
    close: () => void database.close(),
  };
}
