// A step on SQLite beside its bare commits, Runs per second, and reads as the store grows.
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { sqliteStore } from 'runchart/sqlite';
import { printReads, printSteps, printThroughput, scratchFolder } from '../store-costs.js';

const folder = scratchFolder();
const path = join(folder, 'threads.db');
const store = sqliteStore(path);

const bare = new DatabaseSync(join(folder, 'bare.db'));
bare.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; CREATE TABLE log (text)');
const insert = bare.prepare('INSERT INTO log VALUES (?)');
// Until its log has wrapped round once, each commit also grows a file, which the store's has long stopped doing.
for (let count = 0; count < 1100; count++) insert.run('');

await printSteps(store, (text) => insert.run(text));
await printThroughput(store);
const direct = new DatabaseSync(path);
await printReads(store, (sql) => direct.exec(sql));
await store.close();
