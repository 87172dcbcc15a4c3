// A Thread can fall due with no signal: its client died after its write, or it was answered through the agent alone.
import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../../../machines/domain.ts';
import type { Agent } from '../../define/agent.ts';
import { summaryIn } from '../../store/layout.ts';
import { rowsOf } from '../../store/rows.ts';
import { readQueue } from './notes.ts';
import type { Target } from './options.ts';
import type { Signals } from './signals.ts';

const SWEEP_MS = 2000;

interface Sighting {
  readonly wakes: number;
  readonly wakeAt: number;
}

/** Wakes the workflows of the Threads that stay due from one sweep to the next, ever less often, until it is stopped. */
export async function sweep(
  agent: Agent<unknown>,
  { store, taskQueue }: Target,
  signals: Signals,
  stop: AbortSignal,
  warn: (error: unknown) => void,
): Promise<void> {
  // Agents with no name cannot be told apart, so such an agent has only the Threads that were started on its queue.
  const isOwn = async (threadId: string): Promise<boolean> => {
    const queue = await readQueue(store, threadId);
    return queue === undefined ? agent.config.name !== undefined : queue === taskQueue;
  };
  // A Thread that only waits its turn needs no signal. In a backlog, every worker's would swell its history.
  async function wake(threadId: string): Promise<void> {
    if ((await isOwn(threadId)) && !(await signals.isQueued(threadId))) await signals.wake(threadId);
  }
  let seen = new Map<string, Sighting>();

  async function look(): Promise<void> {
    const due = new Map<string, Sighting>();
    for await (const row of rowsOf(store.backend, { due: true })) {
      const { threadId } = row;
      if (stop.aborted) return;
      if (summaryIn(row).agent !== agent.name) continue;
      let sighting = seen.get(threadId);
      if (sighting && sighting.wakeAt <= Date.now()) {
        await wake(threadId).catch(warn);
        const wakes = sighting.wakes + 1;
        sighting = { wakes, wakeAt: Date.now() + backoffMs(4 * SWEEP_MS, wakes, Math.random()) };
      }
      due.set(threadId, sighting ?? { wakes: 0, wakeAt: 0 });
    }
    seen = due;
  }

  while (!stop.aborted) {
    await look().catch(warn);
    await sleep(SWEEP_MS, undefined, { signal: stop }).catch(() => {});
  }
}
