import { RunchartError, type Store } from 'runchart';
import type { Inspector } from 'runchart/inspect';
import { messageOf } from '../../src/base/errors.ts';
import { EXIT, type ExitCode } from '../exit.ts';
import { loadAgent } from '../load/agent.ts';
import { openInspector, serveUntilInterrupted, watchedBy } from '../load/inspector.ts';
import type { LoadedAgent } from '../load/loaded.ts';
import { missingKey } from '../load/model.ts';
import { requireThread, storeFor } from '../load/store.ts';
import type { JsonOption } from '../perform.ts';
import { note, print, printError, printJson } from '../terminal/print.ts';

async function resume(loaded: LoadedAgent, store: Store, page: Inspector, threadId: string, signal: AbortSignal) {
  const { agent, bindingsFor } = loaded;
  const thread = await requireThread(store, threadId);
  if (thread.agent !== agent.name)
    throw new RunchartError('invalid_input', `Thread ${threadId} is left for its own agent, ${thread.agent}.`);
  const options = { threadId, owner: thread.owner };
  const bindings = await bindingsFor(options);
  const { status, error } = await watchedBy(page, agent.with({ store })).run(
    { answers: [] },
    { ...options, bindings, signal },
  );
  note(`Thread ${threadId}: ${status}`);
  if (status === 'failed') throw missingKey(error) ?? error;
}

export async function inspect(
  path: string | undefined,
  options: JsonOption & { store?: string; model?: string; port?: number },
): Promise<ExitCode> {
  const loaded = path === undefined ? undefined : await loadAgent(path, options.model);
  const store = await storeFor(loaded?.agent, options.store);
  if (!store) throw new RunchartError('store_required', 'There is no store to inspect. Add --store.');

  const stopping = new AbortController();
  const runs = new Set<Promise<unknown>>();
  /** It rejects too, so that the page can say why. */
  function goOn(threadId: string): Promise<void> {
    const run = resume(loaded as LoadedAgent, store as Store, page, threadId, stopping.signal);
    const told = run.catch((error) => printError(messageOf(error))).finally(() => runs.delete(told));
    runs.add(told);
    return run;
  }
  const tell = (threadId: string): void => note(`Thread ${threadId} has an answer, which its next Run acts on.`);
  const page: Inspector = await openInspector({
    store,
    port: options.port,
    ...(loaded ? { agent: loaded.agent, onAnswer: goOn, onResume: goOn } : { onAnswer: tell }),
  });
  const url = await page.listen();
  // Before the address is out, so that whoever reads it can already stop the command cleanly.
  const stopped = serveUntilInterrupted();
  if (options.json) printJson({ url });
  else print(url);
  await stopped;
  stopping.abort();
  await Promise.all(runs);
  return EXIT.ok;
}
