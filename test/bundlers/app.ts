// The applications in apps/, installed with the packed package in a folder away from this repository.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { onTestFinished, vi } from 'vitest';
import { listen } from '../tools/mcp/http-server.ts';

const root = join(import.meta.dirname, '../..');

type Variables = Record<string, string>;

/** The test runner's own conditions and module paths must not reach a user's program. */
const environment = (variables: Variables) => ({
  ...process.env,
  NODE_OPTIONS: '',
  NODE_PATH: '',
  NODE_ENV: undefined,
  NEXT_TELEMETRY_DISABLED: '1',
  ...variables,
});

export async function run(cwd: string, [command, ...args]: string[], variables: Variables = {}): Promise<string> {
  const { stdout, stderr } = await promisify(execFile)(command, args, { cwd, env: environment(variables) }).catch(
    (error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)),
  );
  return stdout || stderr;
}

/** Packs dist/ as it has been built. */
export async function install(app: string): Promise<void> {
  cpSync(join(import.meta.dirname, 'apps'), app, { recursive: true });
  const quietly = ['--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund', '--loglevel=error'];
  const tarball = (await run(root, ['npm', 'pack', ...quietly, '--pack-destination', app])).trim().split('\n').at(-1);
  await run(app, ['npm', 'ci', ...quietly]);
  await run(app, ['npm', 'install', ...quietly, '--no-save', `./${tarball}`]);
}

/** Copies this repository's, because compiling another takes minutes. */
export function addBetterSqlite(folder: string): void {
  for (const name of ['better-sqlite3', 'bindings', 'file-uri-to-path'])
    cpSync(join(root, 'node_modules', name), join(folder, 'node_modules', name), { recursive: true });
}

/** Starts a server on a free port of 127.0.0.1, for the length of one test. */
export async function start(cwd: string, commandFor: (port: string) => string[], variables: Variables) {
  const { url, http } = await listen(() => {});
  await once(http.close(), 'close');
  const { hostname, port } = new URL(url);
  const [command, ...args] = commandFor(port);
  const env = environment({ ...variables, HOSTNAME: hostname, PORT: port });
  const server = spawn(command, args, { cwd, env, stdio: ['ignore', 'ignore', 'inherit'] });
  const closed = once(server, 'close');
  async function kill() {
    server.kill('SIGKILL');
    await closed;
  }
  onTestFinished(kill);
  await vi.waitFor(
    async () => {
      const socket = connect(Number(port), hostname);
      await once(socket, 'connect');
      socket.destroy();
    },
    { timeout: 30_000 },
  );
  return { url, kill };
}
