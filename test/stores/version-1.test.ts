import { describe, expect, onTestFinished, test } from 'vitest';
import { type Database, loadDriver } from '../../src/integrations/sqlite/driver.ts';
import { bindings, entriesIn, OWNER, office } from './fixtures/office.ts';
import { scratchFiles } from './fixtures/scratch.ts';
import { answersTo, REFUND, readSample, version1Tests } from './fixtures/version-1-tests.ts';

const newFile = scratchFiles();
const connect = await loadDriver();

function once<Value>(path: string, work: (database: Database) => Value): Value {
  const database = connect(path, false);
  try {
    return work(database);
  } finally {
    database.close();
  }
}

describe('SQLite tables of version 1', () =>
  version1Tests({
    name: 'sqlite',
    create(sql) {
      const path = newFile();
      once(path, (database) => database.exec(`PRAGMA journal_mode = WAL; BEGIN; ${sql} COMMIT;`));
      return path;
    },
    select: (path, sql) =>
      once(path, (database) =>
        database
          .prepare(sql)
          .all()
          .map((row) => ({ ...(row as object) })),
      ),
    oldWriter(path) {
      const database = connect(path, false);
      onTestFinished(() => void database.close());
      const now = "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)";
      const insert = database.prepare(`
        INSERT INTO runchart_threads (version, summary, lease_until, owner, status, thread_id, created_at, updated_at)
        VALUES (?, ?, ${now} + ?, ?, ?, ?, ${now}, ${now}) ON CONFLICT DO NOTHING`);
      const update = database.prepare(`
        UPDATE runchart_threads SET version = ?, summary = ?, lease_until = ${now} + ?, updated_at = ${now}
        WHERE thread_id = ? AND version = ?`);
      return {
        insert: (threadId) => insert.run('run_old:1', '{}', 30_000, OWNER, 'running', threadId).changes,
        update: (threadId, expected) => update.run('run_old:1', '{}', 30_000, threadId, expected).changes,
      };
    },
  }));

describe('a state of version 1', () => {
  const released = JSON.parse(readSample('results.json'));
  const options = (state: never) => ({ state, owner: OWNER, bindings });

  test('that is completed gives its output again, and takes a prompt', async () => {
    const { state, unknown } = released.completed;
    const ledger = newFile();
    const again = await office(ledger).run({ answers: [] }, options(state));
    expect(again).toMatchObject({ output: 'It may be lost.', usage: { requests: 0 }, unknown });
    expect(again.state).toMatchObject({ messages: state.messages, usage: state.usage, owner: OWNER });

    const next = await office(ledger).run('Thanks.', options(state));
    expect([next.output, next.unknown, entriesIn(ledger)]).toMatchObject(['Done.', unknown, []]);
    expect(next.state.messages.slice(0, -2)).toMatchObject(state.messages);
  });

  test.each(['paused', 'delegated'])('that is %s opens whole, and takes its old ids once with claim', async (name) => {
    const { state, status, pending, unknown } = released[name];
    const [ledger, answers] = [newFile(), answersTo(pending)];
    await expect(office(ledger).run({ answers }, options(state))).rejects.toMatchObject({ code: 'store_required' });

    const keys = new Set<string>();
    const agent = office(ledger, { claim: (key) => keys.size < keys.add(key).size });
    const opened = await agent.run({ answers: [] }, options(state));
    expect(opened).toMatchObject({
      status,
      pending,
      unknown,
      state: { messages: state.messages, usage: state.usage, owner: OWNER },
    });

    expect((await agent.run({ answers }, options(opened.state as never))).output).toBe('Done.');
    await expect(agent.run({ answers }, options(state))).rejects.toMatchObject({ code: 'conflict' });
    expect(entriesIn(ledger)).toMatchObject([REFUND]);
  });
});
