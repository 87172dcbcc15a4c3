import { randomUUID } from 'node:crypto';
import { chownSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { freePort, HOST, launch, type Server, type ServiceOptions, whenReady } from './server.ts';

export interface Postgres extends Server {
  readonly url: string;
  readonly port: number;
}

/** PostgreSQL refuses to run as root, so root runs it as `nobody`. */
const NOBODY = { uid: 65_534, gid: 65_534 };

/** Starts the installed PostgreSQL. `stop('SIGQUIT')` ends it as a crash would. */
export async function startPostgres(options: ServiceOptions): Promise<Postgres> {
  const port = await freePort(options.port);
  const directory = resolve(options.directory);
  const [data, passwordFile] = [join(directory, 'data'), join(directory, 'password')];
  const user = process.getuid?.() === 0 ? NOBODY : undefined;
  const run = (program: string, ...args: string[]): Server => launch(program, args, { ...user, cwd: '/' });

  if (!existsSync(data)) {
    mkdirSync(directory, { recursive: true });
    // Without a password, every user of the machine could connect as the superuser.
    writeFileSync(passwordFile, randomUUID(), { mode: 0o600 });
    if (user) for (const path of [directory, passwordFile]) chownSync(path, user.uid, user.gid);
    const settings = ['--username=runchart', '--auth=scram-sha-256', '--encoding=UTF8', '--no-locale', '--no-sync'];
    await run('initdb', data, `--pwfile=${passwordFile}`, ...settings).exited;
  }

  const address = ['-h', HOST, '-p', `${port}`];
  const server = run('postgres', '-D', data, ...address, '-c', 'unix_socket_directories=');
  await whenReady(server, () => run('pg_isready', ...address).exited);
  return { ...server, port, url: `postgres://runchart:${readFileSync(passwordFile)}@${HOST}:${port}/postgres` };
}
