// A worker that is killed the `count`th time that it comes to a moment. It prints that moment, and errors to stderr.
import { writeSync } from 'node:fs';
import { createStore, type ThreadWrite } from 'runchart';
import { LEASE, type Moment, type Setting, shopAgent, storeAt } from './shop.ts';

const { setting, doom } = JSON.parse(process.argv[2]) as { setting: Setting; doom?: { moment: Moment; count: number } };

/** Workers rightly give up on a Thread that crashes six times in a row, so one that is halfway there is let through. */
const spared = new Set<string>();

function pass(moment: Moment): void {
  if (moment !== doom?.moment || spared.size > 0 || --doom.count !== 0) return;
  writeSync(1, moment);
  // Only another process can strike while this one is inside the database's driver.
  if (moment !== 'during a write') process.kill(process.pid, 'SIGKILL');
}

const { backend } = storeAt(setting.database);

async function write(change: ThreadWrite): Promise<boolean> {
  const isAtRisk = JSON.parse(change.summary).crashes >= 3;
  if (isAtRisk) spared.add(change.threadId);
  pass('before a write');
  const writing = backend.write(change);
  pass('during a write');
  const isWritten = await writing;
  if (!isAtRisk || !isWritten) spared.delete(change.threadId);
  pass('after a write');
  return isWritten;
}

let queue = Promise.resolve(true);
function writeBehind(change: ThreadWrite): boolean | Promise<boolean> {
  queue = queue.then(() => write(change));
  return change.status === 'running' || queue;
}

const isHasty = setting.flaw === 'the store answers before it has saved';
shopAgent(setting, createStore({ ...backend, write: isHasty ? writeBehind : write }, LEASE), pass).work({
  concurrency: 3,
  // `agent.cancel` leaves the undos of a Thread with bindings to the workers.
  bindings: ({ owner }) => (owner ? { identity: { tenant: owner, customer: owner } } : {}),
  onResult({ threadId, error }) {
    spared.delete(threadId);
    if (error && !['lease_lost', 'cancelled', 'conflict'].includes(error.code))
      console.error(`${threadId}: ${error.code}: ${error.message}`);
  },
});
process.stdin.on('end', () => process.exit()).resume();
