// The worker that needs no server: a loop that resumes due Threads. The store's fence decides between rivals.
import { backoffMs } from '../../machines/domain.ts';
import { asError, callHost, type RunchartError } from '../base/errors.ts';
import { checkOptions, is } from '../base/options.ts';
import type { Blueprint } from '../define/blueprint.ts';
import type { RunResult } from '../define/result.ts';
import type { Run } from '../define/run.ts';
import type { Worker, WorkOptions } from '../define/work.ts';
import type { World } from '../runtime/live/live.ts';
import { startIfDue } from '../runtime/run/launch.ts';
import type { ThreadRow } from '../store/contract.ts';
import { summaryIn } from '../store/layout.ts';
import { rowsOf } from '../store/rows.ts';
import { LOOK_MS } from '../store/watch.ts';
import { isHopeless, keepsCrashing, leftAloneUntil } from './crashes.ts';
import { giveUpOn, storeOf } from './stored.ts';

/** A live Run that has paused gets this long to go on by itself, so that its caller hears the rest. */
const HEAD_START_MS = 3 * LOOK_MS;

const SHAPE = { bindings: is.function, concurrency: is.wholeNumber(1), onResult: is.function, onError: is.function };

const log = (error: RunchartError, threadId: string | undefined): void =>
  console.error(
    `runchart worker${threadId === undefined ? '' : `, Thread ${JSON.stringify(threadId)}`}: ${error.message}`,
  );

const SORTED_AT_ONCE = 1000;

/** A store lists the newest first. Workers that are often restarted would then never come to the oldest. */
async function* longestWaitingFirst(rows: AsyncIterable<ThreadRow>): AsyncGenerator<ThreadRow> {
  const batch: ThreadRow[] = [];
  const sorted = (): ThreadRow[] => batch.splice(0).sort((a, b) => a.updatedAt - b.updatedAt);
  for await (const row of rows) if (batch.push(row) === SORTED_AT_ONCE) yield* sorted();
  yield* sorted();
}

export function work<Output>(blueprint: Blueprint, world: World, options: WorkOptions<Output> = {}): Worker {
  checkOptions('invalid_input', 'work()', options, SHAPE);
  const store = storeOf(blueprint, world, 'work');
  const { concurrency = 10 } = options;
  const { clock } = world;
  const working = new Map<string, Promise<void>>();
  const runs = new Set<Run<unknown>>();
  /** By Thread: its failures in a row in this process, and when to try again. */
  let delays = new Map<string, { readonly failures: number; readonly until: number }>();
  let isStopped = false;
  let wake = (): void => {};

  const report = (thrown: unknown, threadId?: string): Promise<unknown> =>
    (async () => (options.onError ?? log)(asError(thrown, 'callback_failed', 'The worker failed'), threadId))().catch(
      () => {},
    );

  /** Whether it went well. Losing the Thread to another worker is no failure. */
  async function resume(row: ThreadRow): Promise<boolean> {
    const { threadId, owner } = row;
    if (isHopeless(row)) {
      if (await giveUpOn(blueprint, world, threadId)) await report(keepsCrashing(threadId), threadId);
      return true;
    }
    const bindings = await callHost("The worker's bindings", () => options.bindings?.({ threadId, owner }));
    if (isStopped) return true;
    const run = startIfDue(blueprint, world, { threadId, owner, bindings }).tally.handle;
    runs.add(run);
    const result = await run.result.finally(() => runs.delete(run));
    await callHost('onResult()', () => options.onResult?.(result as RunResult<Output>));
    return result.status !== 'failed';
  }

  async function attempt(row: ThreadRow): Promise<void> {
    const { threadId } = row;
    const wentWell = await resume(row).catch(async (error: RunchartError) => {
      if (error.code !== 'conflict') await report(error, threadId);
      return error.code === 'conflict';
    });
    const failures = wentWell ? 0 : (delays.get(threadId)?.failures ?? 0) + 1;
    if (wentWell) delays.delete(threadId);
    else delays.set(threadId, { failures, until: clock.now() + backoffMs(1000, failures, world.random()) });
    working.delete(threadId);
  }

  function isReady(row: ThreadRow): boolean {
    if (summaryIn(row).isWatched && !delays.has(row.threadId))
      delays.set(row.threadId, { failures: 0, until: clock.now() + HEAD_START_MS });
    const until = Math.max(leftAloneUntil(row, store.leaseMs), delays.get(row.threadId)?.until ?? 0);
    return summaryIn(row).agent === blueprint.identity.name && !working.has(row.threadId) && until <= clock.now();
  }

  async function sweep(): Promise<void> {
    const due = new Set<string>();
    for await (const row of longestWaitingFirst(rowsOf(store.backend, { due: true }))) {
      due.add(row.threadId);
      while (working.size >= concurrency) await Promise.race(working.values());
      if (isStopped) return;
      if (isReady(row)) working.set(row.threadId, attempt(row));
    }
    delays = new Map([...delays].filter(([threadId]) => due.has(threadId) || working.has(threadId)));
  }

  async function loop(): Promise<void> {
    for (let failures = 0; !isStopped; ) {
      failures = await sweep().then(
        () => 0,
        (error) => report(error).then(() => failures + 1),
      );
      if (isStopped) break;
      await new Promise<void>((resolve) => {
        const timer = clock.setTimeout(resolve, failures ? backoffMs(1000, failures, world.random()) : LOOK_MS);
        wake = () => resolve(clock.clearTimeout(timer));
      });
    }
    await Promise.all(working.values());
  }

  const stopped = loop();
  return {
    stop() {
      isStopped = true;
      wake();
      for (const run of runs) run.send({ type: 'suspend' });
      return stopped;
    },
  };
}
