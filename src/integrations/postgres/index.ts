import { RunchartError } from '../../base/errors.ts';
import { createStore, type Store, type StoreOptions } from '../../store/store.ts';
import { openOnDemand } from '../sql/on-demand.ts';
import { openPostgres } from './backend.ts';

/**
 * Keeps Threads in PostgreSQL, for processes on any number of machines. It connects and makes its tables at the first
 * use, and needs the `pg` package.
 *
 * @example
 * const agent = createAgent({ model, store: postgresStore('postgres://app@localhost/shop') });
 */
export function postgresStore(url: string, options?: StoreOptions): Store {
  // Given no URL, `pg` would connect to whatever server is at its defaults. The message leaves out a possible password.
  if (typeof url !== 'string' || !/^postgres(ql)?:\/\//i.test(url.trim())) {
    throw new RunchartError(
      'invalid_definition',
      "postgresStore needs a URL of the form 'postgres://user:password@host:5432/database'.",
    );
  }
  return createStore(
    openOnDemand(() => openPostgres(url.trim())),
    options,
  );
}
