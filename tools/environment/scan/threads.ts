// Regular expressions, globs and .gitignore rules can all take forever to match, and the model writes all three. So
// they run in a thread, which can be ended at any point and never holds up the event loop.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { ToolError } from 'runchart';
import { slots } from '../../slots.ts';
import { checkUnbundled } from '../../unbundled.ts';
import type { Job, Report, Scans } from './thread.ts';

const STUCK_SECONDS = 3;
const MAX_SECONDS = 60;

interface Thread {
  readonly worker: Worker;
  /** Counts up while the thread gets on with a job. */
  readonly beats: Int32Array;
}

/** One thread is kept for the next job. It does not keep the process alive. */
let idle: Thread | undefined;
const inSlot = slots(4);

function startThread(): Thread {
  checkUnbundled('Listing or searching files');
  const beats = new Int32Array(new SharedArrayBuffer(4));
  // A thread does not inherit the loader with which the tests and examples run this package from its source.
  const [entry, execArgv] = import.meta.url.endsWith('.ts')
    ? ['./thread.ts', ['--import', 'jiti/register']]
    : ['./thread.js', []];
  const worker = new Worker(new URL(entry, import.meta.url), { execArgv, workerData: beats });
  // The job in hand gets the error. One that comes while the thread is being ended must not reach the process.
  worker.on('error', () => {});
  return { worker, beats };
}

/** Calls `giveUp` when the thread is stuck or the job is overdue. */
function watch({ beats }: Thread, giveUp: (error: ToolError) => void): NodeJS.Timeout {
  Atomics.store(beats, 0, 0);
  let [seconds, lastChange, lastBeats] = [0, 0, 0];
  return setInterval(() => {
    seconds += 0.5;
    const now = Atomics.load(beats, 0);
    // Before its first beat the thread is still loading.
    if (now === 0 || now !== lastBeats) [lastChange, lastBeats] = [seconds, now];
    if (seconds - lastChange >= STUCK_SECONDS) {
      const advice = 'Use a pattern or glob with less repetition, and look for such a rule in .gitignore';
      giveUp(new ToolError(`It was stopped after ${STUCK_SECONDS} s on one file. ${advice}.`));
    } else if (seconds >= MAX_SECONDS) {
      giveUp(new ToolError(`It was stopped after ${MAX_SECONDS} s. Narrow it with path or glob.`));
    }
  }, 500);
}

async function reportOf(job: Job, signal: AbortSignal): Promise<Report> {
  signal.throwIfAborted();
  const thread = idle ?? startThread();
  const { worker } = thread;
  idle = undefined;
  const stop = new AbortController();
  const abort = (): void => stop.abort(signal.reason);
  const watcher = watch(thread, (error) => stop.abort(error));
  signal.addEventListener('abort', abort);
  try {
    worker.postMessage(job);
    const [report] = await once(worker, 'message', { signal: stop.signal });
    worker.unref();
    idle ??= thread;
    return report;
  } catch (error) {
    throw stop.signal.reason ?? error;
  } finally {
    clearInterval(watcher);
    signal.removeEventListener('abort', abort);
    // Node closes the files that a thread leaves open.
    if (idle !== thread) void worker.terminate();
  }
}

export async function inThread<Kind extends keyof Scans>(
  kind: Kind,
  root: string,
  query: Parameters<Scans[Kind]>[1],
  signal: AbortSignal,
): Promise<ReturnType<Scans[Kind]>> {
  const report = await inSlot(() => reportOf({ kind, root, query }, signal));
  if (report.error === undefined) return report.found as ReturnType<Scans[Kind]>;
  if (report.error instanceof SyntaxError) throw new ToolError(`${report.error.message}.`);
  if (report.error instanceof RangeError) throw new ToolError('The pattern or glob is too complex. Simplify it.');
  throw Object.assign(report.error, { code: report.code });
}
