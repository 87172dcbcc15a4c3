// The long trial: `npm run test:kills -- [kills] [seed]`. Half of the kills are on SQLite, and half on PostgreSQL.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startPostgres } from '../../../scripts/services/index.ts';
import { bundleWorker, type Report, runTrial } from './trial.ts';

const [kills = 10_000, seed = 1] = process.argv.slice(2).map(Number);
const folder = mkdtempSync(join(tmpdir(), 'runchart-kills-'));
const worker = await bundleWorker(folder);
const directory = mkdtempSync(join(tmpdir(), 'runchart-postgres-'));
const server = await startPostgres({ directory });
console.log(`${kills} kills with seed ${seed}. An order with a problem leaves its ledger and journal in ${folder}.`);

async function trial([name, database]: [string, string], index: number): Promise<Report> {
  const onKill = (report: Report) =>
    report.kills % 100 === 0 && console.log(`${name}: ${report.kills} kills, ${report.problems.length} problems`);
  const ledger = join(folder, `ledger-${name}`);
  const report = await runTrial({ worker, database, ledger, kills: kills / 2, seed: seed + 2 * index, onKill });
  console.log(name, report);
  return report;
}

const databases = { SQLite: join(folder, 'threads.db'), PostgreSQL: server.url };
const reports = await Promise.all(Object.entries(databases).map(trial)).finally(() => server.stop());
rmSync(directory, { recursive: true });
if (reports.some(({ problems }) => problems.length > 0)) process.exitCode = 1;
else rmSync(folder, { recursive: true });
