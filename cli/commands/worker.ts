import { RunchartError } from 'runchart';
import { temporalWorker } from 'runchart/temporal';
import { EXIT, type ExitCode } from '../exit.ts';
import { loadAgent } from '../load/agent.ts';
import { storeFor } from '../load/store.ts';
import type { JsonOption } from '../perform.ts';
import { print, printJson } from '../terminal/print.ts';

interface WorkerOptions extends JsonOption {
  readonly store?: string;
  readonly model?: string;
  readonly address?: string;
  readonly namespace?: string;
  readonly taskQueue?: string;
  readonly concurrency?: number;
}

/** Polls until SIGINT or SIGTERM, on which Temporal's runtime stops the worker gracefully. */
export async function worker(path: string, options: WorkerOptions): Promise<ExitCode> {
  const { store: location, model, json, ...temporal } = options;
  const { agent, bindingsFor } = await loadAgent(path, model);
  const store = await storeFor(agent, location, { create: true });
  if (!store) throw new RunchartError('store_required', 'A worker needs the store that its clients use. Add --store.');
  const { address, taskQueue, closed } = await temporalWorker(agent.with({ store }), {
    ...temporal,
    apiKey: process.env.TEMPORAL_API_KEY || undefined,
    bindings: bindingsFor,
  });
  if (json) printJson({ address, taskQueue });
  else print(`Working on the task queue ${taskQueue} at ${address}. Ctrl-C stops.`);
  await closed;
  return EXIT.ok;
}
