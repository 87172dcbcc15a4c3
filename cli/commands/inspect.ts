import type { Store } from 'runchart';
import type { Inspector } from 'runchart/inspect';
import { messageOf } from '../../src/errors.ts';
import { EXIT, type ExitCode } from '../exit.ts';
import { type LoadedAgent, loadAgent } from '../load/agent.ts';
import { openInspector } from '../load/inspector.ts';
import { missingKey } from '../load/model.ts';
import { openStore, requireThread } from '../load/store.ts';
import type { JsonOption } from '../perform.ts';
import { interrupted } from '../terminal/interrupts.ts';
import { note, print, printError, printJson } from '../terminal/print.ts';

async function resume(loaded: LoadedAgent, store: Store, page: Inspector, threadId: string, signal: AbortSignal) {
  const { agent, bindingsFor } = loaded;
  const thread = await requireThread(store, threadId);
  if (thread.agent !== agent.name) return note(`Thread ${threadId} is left for its own agent, ${thread.agent}.`);
  const options = { threadId, owner: thread.owner };
  const { status, error } = await agent
    .with({ store, plugins: [...(agent.config.plugins ?? []), page] })
    .run({ answers: [] }, { ...options, bindings: await bindingsFor(options), signal });
  note(`Thread ${threadId}: ${status}`);
  if (status === 'failed') throw missingKey(error) ?? error;
}

export async function inspect(
  path: string | undefined,
  options: JsonOption & { store: string; port?: number },
): Promise<ExitCode> {
  const loaded = path === undefined ? undefined : await loadAgent(path);
  const store = await openStore(options.store);

  const stopping = new AbortController();
  const runs = new Set<Promise<unknown>>();
  const page: Inspector = await openInspector({
    store,
    port: options.port,
    onAnswer(threadId) {
      if (!loaded) return note(`Thread ${threadId} has an answer, which its next Run acts on.`);
      const run = resume(loaded, store, page, threadId, stopping.signal)
        .catch((error) => printError(messageOf(error)))
        .finally(() => runs.delete(run));
      runs.add(run);
    },
  });
  const stopped = interrupted();
  const url = await page.listen();
  if (options.json) printJson({ url });
  else print(url);
  note('The inspector stays open until Ctrl-C.', 'dim');
  await stopped;
  stopping.abort();
  await Promise.all(runs);
  return EXIT.ok;
}
