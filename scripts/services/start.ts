import { once } from 'node:events';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { startPostgres, startTemporal } from './index.ts';
import type { Server } from './server.ts';

const servers: Server[] = [];
const interrupted = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);

try {
  const { values } = parseArgs({
    options: {
      directory: { type: 'string', default: '.runchart/services' },
      // Not 5432, which a system-wide PostgreSQL may have.
      'postgres-port': { type: 'string', default: '5433' },
      'temporal-port': { type: 'string', default: '7233' },
    },
  });
  const optionsOf = (name: 'postgres' | 'temporal') => ({
    directory: join(values.directory, name),
    port: Number(values[`${name}-port`]),
  });

  const postgres = await startPostgres(optionsOf('postgres'));
  servers.push(postgres);
  const temporal = await startTemporal(optionsOf('temporal'));
  servers.push(temporal);

  console.log(`DATABASE_URL=${postgres.url}\nTEMPORAL_ADDRESS=${temporal.address}`);
  console.log(`# The data is in ${values.directory}. Ctrl+C stops both servers.`);
  await Promise.race([interrupted, ...servers.map((server) => server.exited)]);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
} finally {
  await Promise.all(servers.map((server) => server.stop()));
}
