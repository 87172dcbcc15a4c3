import type { Client } from '@temporalio/client';
import { optionalPeer } from '../../base/optional.ts';
import { PACKAGES, type Target } from './options.ts';
import { WAKE, WORKFLOW } from './protocol.ts';

/** What a client or a worker does to the workflows of Threads. */
export interface Signals {
  /** Starts the Thread's workflow if need be. */
  wake(threadId: string): Promise<void>;
  isOpen(threadId: string): Promise<boolean>;
  /** Whether a worker has the Thread's activity, or is being waited for. */
  isQueued(threadId: string): Promise<boolean>;
  close(): Promise<void>;
}

export async function connectSignals({ connection, namespace, taskQueue, failure }: Target): Promise<Signals> {
  const temporal = await optionalPeer(PACKAGES, 'temporalClient', () => import('@temporalio/client'));
  let client: Client;
  try {
    client = new temporal.Client({ connection: await temporal.Connection.connect(connection), namespace });
  } catch (error) {
    throw failure('be reached', error);
  }
  const idOf = (threadId: string): string => `${taskQueue}/${threadId}`;

  async function describeOpen(threadId: string) {
    try {
      const described = await client.workflow.getHandle(idOf(threadId)).describe();
      return described.status.name === 'RUNNING' ? described : undefined;
    } catch (error) {
      if (error instanceof temporal.WorkflowNotFoundError) return undefined;
      throw failure(`describe Thread '${threadId}'`, error);
    }
  }

  return {
    async wake(threadId) {
      // The timeout bounds the wait for a workflow task that a worker had taken when it died.
      const start = { taskQueue, workflowId: idOf(threadId), workflowTaskTimeout: '5s' } as const;
      await client.workflow.signalWithStart(WORKFLOW, { ...start, args: [threadId], signal: WAKE }).catch((error) => {
        throw failure(`take Thread '${threadId}'. The input is saved, and a worker will find it`, error);
      });
    },
    isOpen: async (threadId) => (await describeOpen(threadId)) !== undefined,
    isQueued: async (threadId) => Boolean((await describeOpen(threadId))?.raw.pendingActivities?.length),
    close: () => client.connection.close(),
  };
}
