import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, HOST, launch, type Server, type ServiceOptions, whenReady } from './server.ts';

export interface Temporal extends Server {
  readonly address: string;
}

/** Starts the installed Temporal CLI's development server, with its check for new versions switched off. */
export async function startTemporal(
  { directory, port: wanted }: ServiceOptions,
  dynamicConfig: Record<string, number> = {},
): Promise<Temporal> {
  const port = await freePort(wanted);
  const address = `${HOST}:${port}`;
  const env = { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: '1' };
  const run = (...args: string[]): Server =>
    launch('temporal', [...args, '--disable-config-env', '--disable-config-file'], { env });

  mkdirSync(directory, { recursive: true });
  const settings = [
    '--headless',
    `--ip=${HOST}`,
    `--port=${port}`,
    `--db-filename=${join(directory, 'temporal.db')}`,
    '--sqlite-pragma=journal_mode=WAL',
    '--sqlite-pragma=synchronous=NORMAL',
    '--dynamic-config-value=frontend.enableServerVersionCheck=false',
    ...Object.entries(dynamicConfig).map(([key, value]) => `--dynamic-config-value=${key}=${value}`),
  ];
  const server = run('server', 'start-dev', ...settings);
  await whenReady(server, () => run('operator', 'namespace', 'describe', '-n', 'default', '--address', address).exited);
  return { ...server, address };
}
