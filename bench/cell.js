// Measures one library on one row, and prints the figure. To profile it: node --cpu-prof bench/cell.js runchart steps-20
import './telemetry-off.js';
import { cpuNow, cpuOf, cpuOfEach, liveBytes, MEASURE_MS, WARM_UP_MS } from './measure.js';
import { LIBRARIES, ROWS } from './rows.js';
import { createScript } from './script.js';

const [library, rowId, effort = '1', age = 'warm'] = process.argv.slice(2);
const row = ROWS.find(({ id }) => id === rowId);
if (!Object.hasOwn(LIBRARIES, library) || !row || !(Number(effort) > 0)) {
  console.error('Usage: node bench/cell.js <library> <row> [effort] [warm|young]');
  console.error(`Libraries: ${Object.keys(LIBRARIES).join(', ')}\nRows: ${ROWS.map(({ id }) => id).join(', ')}`);
  process.exit(2);
}

/**
 * Every library gets the same CPU time to warm up in, and then to be measured in. A young process stops sooner, at a
 * row's number of Runs, where much of the cost is still the JIT compiler's.
 */
const atMost = (runs) => (age === 'young' ? runs * effort : Infinity);

const script = createScript(row.script);
const { setUp } = await import(`./libraries/${library}.js`);
const start = await setUp(script);
let finished = 0;

async function run() {
  script.checkOutput(await start());
  finished++;
}

const together = (count) => Promise.all(Array.from({ length: count }, run));

const repeat = (count, budgetMs) => cpuOfEach(run, budgetMs * effort, count);

const MEASURES = {
  async perRun() {
    await repeat(atMost(row.runs), WARM_UP_MS);
    return repeat(atMost(row.runs), MEASURE_MS);
  },

  async inFlight() {
    await repeat(atMost(500), WARM_UP_MS);
    script.wait = () => new Promise((resolve) => setTimeout(resolve, 50));
    return cpuOf(() => together(row.runs));
  },

  /** Each Run has made its call and waits for the model's last reply. */
  async heap() {
    await repeat(row.runs, WARM_UP_MS);
    const before = await liveBytes();
    const [allWaiting, release] = [Promise.withResolvers(), Promise.withResolvers()];
    let waiting = 0;
    script.wait = (last) => {
      if (last && ++waiting === row.runs) allWaiting.resolve();
      return last && release.promise;
    };
    const runs = together(row.runs);
    await Promise.race([allWaiting.promise, runs]);
    const held = (await liveBytes()) - before;
    release.resolve();
    await runs;
    return held / row.runs / 1024;
  },

  async coldStart() {
    await run();
    return cpuNow();
  },
};

const value = await MEASURES[row.measure ?? 'perRun']();
script.checkCounts(finished);
process.stdout.write(`${value}\n`, () => process.exit());
