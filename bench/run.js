import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { median } from './measure.js';
import { LIBRARIES, MEAN_TARGET, ROWS, TUNED_MEAN_TARGET } from './rows.js';
import { figure, printTable, times, verdict } from './table.js';

const USAGE = `Usage: node bench/run.js [options]
       node bench/run.js --features [name ...]

  --rows a,b       ${ROWS.map(({ id }) => id).join(', ')}
  --libraries a,b  ${Object.keys(LIBRARIES).join(', ')}
  --rounds n       Fresh processes for each cell, of which the median is shown (default 3)
  --effort n       Multiplies the Runs and the time that a cell gets (default 1)
  --young          Measures a process that has made only a few hundred or thousand calls
  --features       Runs the scripts in bench/features instead`;

/** A peer that costs this many times as much as the fastest cannot decide a ratio, so it gets one round. */
const OUT_OF_REACH = 1.5;
const CELL_TIMEOUT_S = 15;

const here = (...path) => join(import.meta.dirname, ...path);
const readJson = (...path) => JSON.parse(readFileSync(here(...path), 'utf8'));

function stop(message) {
  console.error(message);
  process.exit(2);
}

function readOptions() {
  const [text, flag] = [{ type: 'string' }, { type: 'boolean' }];
  const options = { rows: text, libraries: text, rounds: text, effort: text, young: flag, features: flag, help: flag };
  try {
    return parseArgs({ options, allowPositionals: process.argv.includes('--features') });
  } catch (error) {
    return stop(`${error.message}\n\n${USAGE}`);
  }
}

function choose(kind, all, wanted) {
  const unknown = wanted?.find((name) => !all.includes(name));
  if (unknown !== undefined) stop(`There is no ${kind} '${unknown}'. Choose from: ${all.join(', ')}.`);
  return all.filter((name) => !wanted?.length || wanted.includes(name));
}

const installed = (name) =>
  existsSync(here('node_modules', name, 'package.json')) ? readJson('node_modules', name, 'package.json').version : '';

function install() {
  if (!existsSync(here('../dist/src/index.js'))) stop('runchart is not built. Run `npm ci` in the root first.');
  const missing = ([name, wanted]) => (wanted.startsWith('file:') ? !installed(name) : installed(name) !== wanted);
  if (!Object.entries(readJson('package.json').dependencies).some(missing)) return;
  console.error('Installing the peers in bench/node_modules.');
  const { status } = spawnSync('npm install --no-save', { cwd: here(), shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) stop('The peers could not be installed.');
}

function runFeatures(wanted) {
  const files = readdirSync(here('features')).filter((file) => file.endsWith('.js'));
  const names = files.map((file) => basename(file, '.js'));
  for (const name of choose('feature', names, wanted)) {
    console.log(`## ${name}\n`);
    const { status } = spawnSync(process.execPath, [here('features', `${name}.js`)], { stdio: 'inherit' });
    if (status !== 0) process.exitCode = 1;
    console.log(status === 0 ? '' : `\n**${name} failed.**\n`);
  }
}

/** Infinity stands for a cell that ran out of time, and NaN for one that failed. */
function measureCell(library, row, effort) {
  const age = options.young ? 'young' : 'warm';
  const { error, status, stdout } = spawnSync(process.execPath, [here('cell.js'), library, row.id, effort, age], {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: Math.ceil(CELL_TIMEOUT_S * 1000 * Math.max(1, effort)),
    killSignal: 'SIGKILL',
  });
  if (error?.code === 'ETIMEDOUT') return Infinity;
  if (status === 0) return Number(stdout.trim().split('\n').at(-1));
  process.exitCode = 1;
  return Number.NaN;
}

const show = (value) => (Number.isFinite(value) ? figure(value) : value === Infinity ? 'timed out' : 'failed');

/** The rows' targets are against peers as their docs show them. The tuned `ai` gets a ratio of its own. */
function fastestPeer(samples, withTuned = false) {
  const counts = (library) => library !== 'runchart' && (withTuned || library !== 'ai-tuned');
  const peers = [...samples].filter(([library]) => counts(library)).map(([, values]) => median(values));
  return Math.min(...peers.filter(Number.isFinite));
}

function measureRow(row, libraries, rounds, effort) {
  const samples = new Map(libraries.map((library) => [library, []]));
  for (let round = 0; round < rounds; round++) {
    // The order turns, so that no library always follows the same one.
    for (const index of libraries.keys()) {
      const library = libraries[(index + round) % libraries.length];
      const values = samples.get(library);
      const inReach = library === 'runchart' || Math.min(...values) < OUT_OF_REACH * fastestPeer(samples);
      if (round === 0 || inReach) values.push(measureCell(library, row, effort));
    }
  }
  console.error(
    `${row.id}: ${[...samples].map(([name, values]) => `${name} ${values.map(show).join(' ')}`).join('; ')}`,
  );
  return samples;
}

function compare(rows, libraries, rounds, effort) {
  const ratios = [];
  const lines = rows.map((row) => {
    const samples = measureRow(row, libraries, rounds, effort);
    const cells = [row.title, ...[...samples.values()].map((values) => show(median(values)))];
    const own = median(samples.get('runchart') ?? []);
    const pair = [fastestPeer(samples) / own, fastestPeer(samples, true) / own];
    ratios.push(pair);
    return [...cells, ...judge(pair, row.target)];
  });
  const means = [0, 1].map((side) =>
    Math.exp(ratios.reduce((sum, pair) => sum + Math.log(pair[side]), 0) / ratios.length),
  );
  const blanks = libraries.map(() => '');
  lines.push([`Geometric mean of ${rows.length}`, ...blanks, ...judge(means, MEAN_TARGET)]);
  if (libraries.includes('ai-tuned')) {
    lines.push(['The same, with the tuned ai', ...blanks, ...judge([means[1]], TUNED_MEAN_TARGET)]);
  }
  printTable(
    ['Workload', ...libraries.map((library) => LIBRARIES[library]), 'Ratio', 'Target', '', 'Ratio with tuned'],
    lines,
  );

  const peers = ['ai', '@openai/agents-core', 'langchain', '@mastra/core'].map((name) => `${name} ${installed(name)}`);
  console.log(`CPU milliseconds per Run, unless the row says otherwise. Ratio: the fastest peer's cost over runchart's,
without and with the tuned ai among the peers.
Median of ${rounds}; a peer that costs ${OUT_OF_REACH}× the fastest or more is measured once.
A cell times out after ${CELL_TIMEOUT_S * Math.max(1, effort)} s, its warm-up included.
Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0]?.model}; ${peers.join(', ')}.`);
}

function judge([ratio, withTuned], target) {
  const shown = (value) => (Number.isFinite(value) ? times(value) : '');
  return [shown(ratio), `${target}×`, Number.isFinite(ratio) ? verdict(ratio >= target) : '', shown(withTuned)];
}

const { values: options, positionals } = readOptions();
const [rounds, effort] = [Number(options.rounds ?? 3), Number(options.effort ?? 1)];
if (options.help) console.log(USAGE);
else {
  if (Number.parseInt(process.versions.node, 10) < 24) {
    stop(`The benchmarks need Node 24 or later. This is ${process.version}.`);
  }
  if (!Number.isInteger(rounds) || rounds < 1) stop('--rounds takes a whole number from 1.');
  if (!Number.isFinite(effort) || effort <= 0) stop('--effort takes a number above 0.');
  const rowIds = ROWS.map(({ id }) => id);
  const chosen = choose('row', rowIds, options.rows?.split(','));
  const rows = ROWS.filter(({ id }) => chosen.includes(id));
  const libraries = choose('library', Object.keys(LIBRARIES), options.libraries?.split(','));
  install();
  if (options.features) runFeatures(positionals);
  else compare(rows, libraries, rounds, effort);
}
