import type { TLSConfig } from '@temporalio/client';
import { asError, RunchartError } from '../../base/errors.ts';
import { checkOptions, is, type Shape } from '../../base/options.ts';
import type { Agent } from '../../define/agent.ts';
import type { Store } from '../../store/store.ts';

export interface TemporalOptions {
  /** Default `127.0.0.1:7233`. */
  readonly address?: string | undefined;
  /** Default `default`. */
  readonly namespace?: string | undefined;
  /** Default `runchart-<agent's name>`. All its workers and clients must have the same agent and database. */
  readonly taskQueue?: string | undefined;
  readonly apiKey?: string | undefined;
  readonly tls?: boolean | TLSConfig | undefined;
}

export interface Target {
  readonly store: Store;
  readonly namespace: string;
  readonly taskQueue: string;
  readonly connection: { readonly address: string; readonly apiKey?: string; readonly tls?: boolean | TLSConfig };
  /** Gives whatever Temporal throws a stable code. */
  failure(doing: string, thrown: unknown): RunchartError;
}

export const PACKAGES = '@temporalio/client @temporalio/worker @temporalio/workflow @temporalio/activity';

const SHAPE: Shape = {
  address: is.name,
  namespace: is.name,
  taskQueue: is.name,
  apiKey: is.string,
  tls: (value) => is.boolean(value) && is.object(value) && 'true, false or an object of certificates',
};

export function targetOf(user: string, agent: Agent<unknown>, options: TemporalOptions, more: Shape = {}): Target {
  checkOptions('invalid_definition', `${user}()`, options, { ...SHAPE, ...more });
  const store = agent?.config?.store;
  if (!store) {
    throw new RunchartError(
      'store_required',
      `${user} needs an agent with a store that every worker can reach: createAgent({ store: postgresStore(url) }).`,
    );
  }
  if (agent.config.name === undefined && options.taskQueue === undefined) {
    throw new RunchartError(
      'invalid_definition',
      `${user} needs an agent with a \`name\`, or a \`taskQueue\`. Agents with no name would share one queue, and work on each other's Threads.`,
    );
  }
  const { address = '127.0.0.1:7233', namespace = 'default', taskQueue = `runchart-${agent.name}` } = options;
  return {
    store,
    namespace,
    taskQueue,
    connection: { address, apiKey: options.apiKey, tls: options.tls },
    failure: (doing, thrown) => asError(thrown, 'temporal_failed', `Temporal at ${address} could not ${doing}`),
  };
}
