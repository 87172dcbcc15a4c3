import { fileURLToPath } from 'node:url';
import { RunchartError } from '../../base/errors.ts';
import { optionalPeer } from '../../base/optional.ts';
import { is } from '../../base/options.ts';
import type { Agent } from '../../define/agent.ts';
import { createStore } from '../../store/store.ts';
import { PACKAGES, type TemporalOptions, targetOf } from './options.ts';
import type { Activities } from './protocol.ts';
import { type BindingsFor, runSegment } from './segment.ts';

export interface TemporalWorkerOptions extends TemporalOptions {
  readonly bindings?: BindingsFor | undefined;
  /** How many Runs it works on at once. A paused Run does not count. Default 100. */
  readonly concurrency?: number | undefined;
  /** Takes the place of the store's: the wait before another worker goes on after this one dies. Default 5 s. */
  readonly leaseMs?: number | undefined;
}

export interface TemporalWorker {
  readonly address: string;
  readonly taskQueue: string;
  /** Settles when the worker has stopped: after `close()`, SIGINT or SIGTERM, or with the error that stopped it. */
  readonly closed: Promise<void>;
  /** Each Run stops at its next step, for another worker to go on with. The store stays open. */
  close(): Promise<void>;
}

const SHAPE = { bindings: is.function, concurrency: is.wholeNumber(1), leaseMs: is.anything };
const HEARTBEAT_MS = 500;

/** The workflow's file is beside this one, compiled or not. */
const workflowsPath = (): string => fileURLToPath(import.meta.url.replace(/worker(\.\w+)$/, 'workflow$1'));

/**
 * Runs the agent's Threads for any `temporalClient` on the same task queue.
 *
 * @example
 * const worker = await temporalWorker(agent, { bindings: ({ owner }) => ({ identity: { tenant: owner } }) });
 * await worker.closed;
 */
export async function temporalWorker(
  given: Agent<unknown>,
  options: TemporalWorkerOptions = {},
): Promise<TemporalWorker> {
  const target = targetOf('temporalWorker', given, options, SHAPE);
  const { namespace, taskQueue, failure } = target;
  const store = createStore(target.store.backend, { leaseMs: options.leaseMs ?? 5000 });
  const agent = given.with({ store });
  const [{ NativeConnection, Worker }, { ApplicationFailure, Context }] = await optionalPeer(
    PACKAGES,
    'temporalWorker',
    () => Promise.all([import('@temporalio/worker'), import('@temporalio/activity')]),
  );
  // A worker that cannot use its store should fail to start, not take Runs from those that can.
  await store.list({ limit: 1 });

  const activities: Activities = {
    async runSegment(input) {
      const activity = Context.current();
      const heartbeat = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
      try {
        return await runSegment({ ...input, agent, store, bindings: options.bindings, activity });
      } catch (error) {
        activity.cancellationSignal.throwIfAborted();
        // A failure enters the workflow's history, and a message may quote the Thread. The worker's log gets it.
        const code = error instanceof RunchartError ? error.code : 'internal';
        activity.log.warn('The Run will be taken up again.', { code, error });
        throw ApplicationFailure.retryable("The worker's log has the cause.", code);
      } finally {
        clearInterval(heartbeat);
      }
    },
  };

  const connection = await NativeConnection.connect(target.connection).catch((error) => {
    throw failure('be reached', error);
  });
  const worker = await Worker.create({
    connection,
    namespace,
    taskQueue,
    activities,
    workflowsPath: workflowsPath(),
    maxConcurrentActivityTaskExecutions: Math.min(options.concurrency ?? 100, 2 ** 20),
    // With Temporal's defaults, a dead worker's workflows would wait 10 s for it, and a cancel would take seconds.
    stickyQueueScheduleToStartTimeout: '1s',
    maxHeartbeatThrottleInterval: HEARTBEAT_MS,
  }).catch(async (error) => {
    await connection.close();
    throw failure('start a worker', error);
  });

  const closed = worker
    .run()
    .catch((error) => Promise.reject(failure('keep the worker running', error)))
    .finally(() => connection.close());
  return {
    address: target.connection.address,
    taskQueue,
    closed,
    close() {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      return closed;
    },
  };
}
