import { existsSync } from 'node:fs';
import { type Agent, RunchartError, type Store, type StoredThread } from 'runchart';
import { closeAtExit } from '../perform.ts';
import { shellWord } from '../terminal/text.ts';

/** Also a mistyped URL, which must not become the name of a file, password and all. One letter is a Windows drive. */
const isUrl = (location: string): boolean => /^\s*[a-z][\w+.-]+:|:\/\//i.test(location);

async function storeAt(location: string, create: boolean): Promise<Store> {
  if (/^postgres(ql)?:\/\//i.test(location)) return (await import('runchart/postgres')).postgresStore(location);
  if (isUrl(location) || location.trim() === '') {
    const message = '--store, or RUNCHART_STORE, must be the path of a SQLite file or a postgres:// URL.';
    throw new RunchartError('invalid_input', message);
  }
  // A misspelt path must not look like a store in which nothing waits.
  if (!create && !existsSync(location)) throw new RunchartError('not_found', `There is no store at ${location}.`);
  return (await import('runchart/sqlite')).sqliteStore(location);
}

/** Opens what `--store` names, until the command ends. */
export async function openStore(location: string, { create = false } = {}): Promise<Store> {
  const store = await storeAt(location, create);
  closeAtExit(() => store.close());
  // A store opens at its first use, and a wrong one should be told of before anything else.
  await store.list({ limit: 1 });
  return store;
}

/** The store that `--store` names, or else the agent's own. */
export const storeFor = async (
  agent: Agent<unknown> | undefined,
  location: string | undefined,
  { create = false } = {},
): Promise<Store | undefined> => (location === undefined ? agent?.config.store : openStore(location, { create }));

/** The option as a later command needs it. A URL is left out, because it may hold a password. */
export function storeOption(location: string | undefined): string {
  if (location !== undefined && location === process.env.RUNCHART_STORE) return '';
  return ` --store ${location === undefined ? 'STORE' : isUrl(location) ? 'URL' : shellWord(location)}`;
}

export async function requireThread(store: Store, threadId: string): Promise<StoredThread> {
  const thread = await store.get(threadId);
  if (thread) return thread;
  throw new RunchartError('not_found', `The store has no Thread '${threadId}'. \`runchart threads\` lists them.`);
}
