import type { Client } from '@temporalio/client';
import { optionalPeer } from '../../base/optional.ts';
import { PACKAGES, type Target } from './options.ts';
import { type CANCEL, WAKE, WORKFLOW } from './protocol.ts';

/** What a client does to the workflows of Threads. */
export interface Signals {
  /** Starts the Thread's workflow if need be. */
  wake(threadId: string): Promise<void>;
  /** False if the Thread has no open workflow. */
  signal(threadId: string, name: typeof WAKE | typeof CANCEL): Promise<boolean>;
  isOpen(threadId: string): Promise<boolean>;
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
  const handleOf = (threadId: string) => client.workflow.getHandle(idOf(threadId));
  const orMissing = (doing: string) => (error: unknown) => {
    if (error instanceof temporal.WorkflowNotFoundError) return false;
    throw failure(doing, error);
  };

  return {
    async wake(threadId) {
      // The timeout bounds the wait for a workflow task that a worker had taken when it died.
      const start = { taskQueue, workflowId: idOf(threadId), workflowTaskTimeout: '5s' } as const;
      await client.workflow.signalWithStart(WORKFLOW, { ...start, args: [threadId], signal: WAKE }).catch((error) => {
        throw failure(`take Thread '${threadId}'. The input is saved: call answer(threadId, []) to go on`, error);
      });
    },
    signal: (threadId, name) =>
      handleOf(threadId)
        .signal(name)
        .then(() => true, orMissing(`signal Thread '${threadId}'`)),
    isOpen: (threadId) =>
      handleOf(threadId)
        .describe()
        .then(({ status }) => status.name === 'RUNNING', orMissing(`describe Thread '${threadId}'`)),
    close: () => client.connection.close(),
  };
}
