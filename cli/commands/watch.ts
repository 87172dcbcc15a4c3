import { RunchartError, type RunResult } from 'runchart';
import { counted } from '../../visualizations/wording.ts';
import { type ConversationOptions, resultJson } from '../conversation.ts';
import { EXIT, type ExitCode } from '../exit.ts';
import { loadAgent } from '../load/agent.ts';
import { storeFor } from '../load/store.ts';
import { interrupted } from '../terminal/interrupts.ts';
import { note, print, printError, printJson } from '../terminal/print.ts';
import { oneLine } from '../terminal/text.ts';

function summaryOf({ threadId, status, error, pending, unknown }: RunResult<unknown>): string {
  const parts = [
    status === 'failed' ? `failed: ${error.message}` : status,
    pending.length > 0 && `${counted(pending.length, 'call')} waiting`,
    unknown.length > 0 && `${counted(unknown.length, 'call')} unknown`,
  ];
  return oneLine(`${threadId} ${parts.filter(Boolean).join(', ')}`);
}

/** Resumes the agent's Threads as they fall due, until it is interrupted. */
export async function watch(path: string, options: ConversationOptions & { concurrency?: number }): Promise<ExitCode> {
  const { agent, bindingsFor } = await loadAgent(path, options.model);
  const store = await storeFor(agent, options.store, { create: true });
  if (!store) throw new RunchartError('store_required', '--watch needs a store to find Threads in. Add --store.');
  const stopping = interrupted();
  const worker = agent.with({ store }).work({
    bindings: bindingsFor,
    concurrency: options.concurrency,
    onResult: (result) => (options.json ? printJson(resultJson(result)) : print(summaryOf(result))),
    onError: ({ message }, threadId) => printError(threadId === undefined ? message : `Thread ${threadId}: ${message}`),
  });
  note(`Resuming the Threads of ${agent.name} as they fall due. Ctrl-C stops.`, 'dim');
  await stopping;
  note('Stopping once the running calls have finished.', 'dim');
  await worker.stop();
  return EXIT.ok;
}
