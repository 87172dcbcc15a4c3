import { resolve } from 'node:path';
import { RunchartError } from '../../base/errors.ts';
import { createStore, type Store, type StoreOptions } from '../../store/store.ts';
import { openOnDemand } from '../sql/on-demand.ts';
import { openSqlite } from './backend.ts';
import { IN_MEMORY } from './open.ts';

/**
 * Keeps Threads in a SQLite file, which any number of processes on one machine can share. The file and its folder are
 * made at the first use. On Node 20 it needs the `better-sqlite3` package.
 *
 * @example
 * const agent = createAgent({ model, store: sqliteStore('threads.db') });
 * await agent.run('Hello.', { threadId: 'ticket-17', owner: 'acme' });
 */
export function sqliteStore(path: string, options?: StoreOptions): Store {
  // SQLite takes an empty path to mean a temporary file, so an unset variable would lose every Thread at exit.
  if (typeof path !== 'string' || path.trim() === '') {
    throw new RunchartError('invalid_definition', "sqliteStore needs the path of a file, such as 'threads.db'.");
  }
  const file = path === IN_MEMORY ? path : resolve(path);
  return createStore(
    openOnDemand(() => openSqlite(file)),
    options,
  );
}
