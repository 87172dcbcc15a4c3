// A step on PostgreSQL beside its bare commits, Runs per second, and reads as the store grows. It starts its own server.
import pg from 'pg';
import { postgresStore } from 'runchart/postgres';
import { startPostgres } from '../../scripts/services/index.ts';
import { printReads, printSteps, printThroughput, scratchFolder } from '../store-costs.js';

const server = await startPostgres({ directory: scratchFolder() });
const store = postgresStore(server.url);
const direct = new pg.Client(server.url);
try {
  await direct.connect();
  await direct.query('CREATE TABLE log (text TEXT)');
  await printSteps(store, (text) => direct.query('INSERT INTO log VALUES ($1)', [text]));
  await printThroughput(store);
  await printReads(store, (sql) => direct.query(`${sql}; ANALYZE`));
} finally {
  await Promise.all([store.close(), direct.end()]);
  await server.stop();
}
