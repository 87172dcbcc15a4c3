// Runs per second on Temporal with one and two worker processes, and the wait after one is killed. The servers, the
// client and the workers all share this machine, where the development server uses more CPU than the workers.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { postgresStore } from 'runchart/postgres';
import { temporalClient, temporalWorker } from 'runchart/temporal';
import { startPostgres, startTemporal } from '../../scripts/services/index.ts';
import { agentFor } from '../libraries/runchart.js';
import { median, msOf } from '../measure.js';
import { createScript } from '../script.js';
import { perSecond, scratchFolder } from '../store-costs.js';
import { figure, printTable, verdict } from '../table.js';

const TAKEOVER_MS = 10_000;
const script = createScript();

async function work(url, address) {
  const { Runtime, DefaultLogger } = await import('@temporalio/worker');
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const [increment] = script.tools;
  const { execute } = increment;
  increment.execute = (args, { deps }) =>
    deps.metadata.hangs ? sleep(60_000, process.send('hanging')) : execute(args);
  const { reply } = script;
  script.reply = (result) => reply(Number.isNaN(Number(result ?? 0)) ? 1 : result);
  await temporalWorker(agentFor(script, { name: 'counter', store: postgresStore(url) }), { address });
  process.on('disconnect', () => process.exit()).send('ready');
}

async function measure(url, address, workers) {
  const store = postgresStore(url);
  const client = temporalClient(agentFor(script, { name: 'counter', store }), { address });
  async function run(metadata) {
    const result = await client.result((await client.start(script.prompt, { metadata })).threadId);
    script.checkOutput(result.outputOrThrow());
    return result;
  }

  const rows = [];
  for (const count of [1, 2]) {
    workers.push(fork(import.meta.filename, [url, address]));
    await once(workers.at(-1), 'message');
    await perSecond(40, 10, run);
    const alone = [];
    for (let round = 0; round < 15; round++) alone.push(await msOf(run));
    const rates = [await perSecond(60, 10, run), await perSecond(200, 100, run)];
    rows.push([count, median(alone), ...rates].map(figure));
  }
  printTable(['Workers', 'ms for one Run alone', 'Runs per second, 10 at once', '100 at once'], rows);

  const result = run({ hangs: true });
  (await Promise.race(workers.map((worker) => once(worker, 'message').then(() => worker)))).kill('SIGKILL');
  const takeover = await msOf(() => result);
  assert.equal((await result).unknown.length, 1);
  printTable(
    ['After kill -9 in a call', 'ms', `Within ${figure(TAKEOVER_MS)} ms`],
    [['Until the other worker has completed the Run', figure(takeover), verdict(takeover <= TAKEOVER_MS)]],
  );
  await Promise.all([client.close(), store.close()]);
}

if (process.send) await work(...process.argv.slice(2));
else {
  const postgres = await startPostgres({ directory: scratchFolder() });
  const temporal = await startTemporal({ directory: scratchFolder() });
  const workers = [];
  try {
    await measure(postgres.url, temporal.address, workers);
  } finally {
    for (const worker of workers) worker.kill('SIGKILL');
    await Promise.all([postgres.stop(), temporal.stop()]);
  }
}
