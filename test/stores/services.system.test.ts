import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Connection } from '@temporalio/client';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../scripts/services/server.ts';
import { sql } from './fixtures/postgres.ts';
import { until } from './fixtures/processes.ts';

const directory = join(tmpdir(), `runchart-services-${process.pid}`);
afterAll(() => rmSync(directory, { recursive: true, force: true }));

function services(ports: number[], env = process.env) {
  const flags = [`--directory=${directory}`, `--postgres-port=${ports[0]}`, `--temporal-port=${ports[1]}`];
  const child = spawn(process.execPath, ['--import=tsx', 'scripts/services/start.ts', ...flags], { env });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      output += chunk;
    });
  }
  const ended = once(child, 'close').then(([code]) => ({ code, output }));
  const stop = () => {
    child.kill('SIGINT');
    return ended;
  };
  onTestFinished(async () => void (await stop()));
  return { ended, stop, printed: (name: string) => until(() => new RegExp(`${name}=(.+)\n`).exec(output)?.[1]) };
}

test('one command starts both servers, stops both, and keeps their data', async () => {
  const ports = [await freePort(), await freePort()];
  const first = services(ports);
  const url = await first.printed('DATABASE_URL');
  await sql(url, 'CREATE TABLE kept AS SELECT 1 AS one');
  await (await Connection.connect({ address: await first.printed('TEMPORAL_ADDRESS') })).close();
  expect(await services(ports).ended).toEqual({ code: 1, output: expect.stringContaining('address already in use') });
  expect((await first.stop()).code).toBe(0);

  expect(await services(ports).printed('DATABASE_URL')).toBe(url);
  expect(await sql(url, 'SELECT * FROM kept')).toEqual([{ one: 1 }]);
});

test('a program that is not installed is named', async () => {
  const { ended } = services([0, 0], { ...process.env, PATH: '' });
  expect(await ended).toEqual({ code: 1, output: expect.stringMatching(/(initdb|postgres) could not be run/) });
});
