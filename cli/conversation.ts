import { randomUUID } from 'node:crypto';
import { type Pending, RunchartError, type RunInput, type RunResult, type ThreadState } from 'runchart';
import { drive } from './drive.ts';
import { type ExitCode, exitCodeOf } from './exit.ts';
import { loadAgent } from './load/agent.ts';
import { leaveToInspector, openInspector, watchedBy } from './load/inspector.ts';
import { missingKey } from './load/model.ts';
import { requireThread, storeFor, storeOption } from './load/store.ts';
import type { JsonOption } from './perform.ts';
import { nextInterrupt } from './terminal/interrupts.ts';
import { hasTerminal, Keyboard } from './terminal/keyboard.ts';
import { note, printError, printJson } from './terminal/print.ts';
import { attended, showPending, unattended } from './terminal/questions.ts';
import { RunView } from './terminal/run-view.ts';
import { shellWord } from './terminal/text.ts';
import { answererOf } from './user.ts';

export interface ConversationOptions extends JsonOption {
  readonly store?: string;
  readonly thread?: string;
  readonly owner?: string;
  readonly model?: string;
  readonly by?: string;
  readonly states?: boolean;
  readonly inspect?: boolean;
  readonly port?: number;
}

/** One Thread, at the command line. */
export interface Conversation {
  readonly name: string;
  /** There if a person is at a terminal. */
  readonly keyboard: Keyboard | undefined;
  /** Runs to an ending, and reports it. */
  turn(input: RunInput): Promise<ExitCode>;
}

/** The result as `--json` prints it: all but the state, which belongs in a store. */
export function resultJson({ state: _, ...result }: RunResult<unknown>): object {
  return result;
}

/** The command that answers a wait. A timer needs none. */
function commandFor({ id, kind, name = '' }: Pending, threadId: string): string | undefined {
  const signal = `signal ${shellWord(name)} JSON --thread ${shellWord(threadId)}`;
  return { approval: `approve ${id}`, client: `resolve ${id} JSON`, event: signal, timer: undefined }[kind];
}

function sayWhatWaits({ pending, threadId }: RunResult<unknown>, path: string, options: ConversationOptions): void {
  const store = storeOption(options.store);
  for (const call of pending) {
    const command = commandFor(call, threadId);
    showPending(call);
    if (command) note(`  runchart ${command}${store}`);
  }
  const onlySleeps = pending.length > 0 && pending.every(({ kind }) => kind === 'timer');
  note(`The Run is suspended. To go on ${onlySleeps ? 'when it is due' : 'once its calls are answered'}:`, 'yellow');
  const model = options.model ? ` --model ${shellWord(options.model)}` : '';
  const which = onlySleeps ? '--watch' : `--thread ${shellWord(threadId)}`;
  const unlessOwn = options.store === undefined ? '' : store;
  note(`  runchart resume ${shellWord(path)} ${which}${unlessOwn}${model}`);
}

function report(result: RunResult<unknown>, path: string, options: ConversationOptions): ExitCode {
  if (options.json) printJson(resultJson(result));
  for (const { id, tool, step } of result.unknown)
    note(`${step ? `The step '${step}' of ` : ''}${tool} (${id}) may or may not have taken effect.`, 'yellow');
  if (result.status === 'suspended') sayWhatWaits(result, path, options);
  if (result.status === 'cancelled') note('Cancelled.', 'yellow');
  if (result.status === 'failed') printError(result.error.message);
  return exitCodeOf(result);
}

export async function openConversation(
  path: string,
  options: ConversationOptions,
  { mustExist = false } = {},
): Promise<Conversation> {
  const loaded = await loadAgent(path, options.model);
  const store = await storeFor(loaded.agent, options.store, { create: !mustExist });
  if (options.thread !== undefined && !store) {
    throw new RunchartError('store_required', '--thread needs a store to keep the Thread in. Add --store.');
  }
  const threadId = options.thread ?? `thread_${randomUUID().replaceAll('-', '').slice(0, 20)}`;
  const saved = store && options.thread && (await (mustExist ? requireThread(store, threadId) : store.get(threadId)));
  // Whoever can open the store can act for any owner in it.
  const owner = options.owner ?? (saved || undefined)?.owner;
  const page = options.inspect ? await openInspector({ store, port: options.port }) : undefined;
  const agent = watchedBy(page, loaded.agent.with({ store }));
  if (page) note(`Inspector: ${await page.listen(threadId)}`);
  if (store && options.thread === undefined) note(`Thread ${threadId}`, 'dim');

  const keyboard = hasTerminal() ? new Keyboard() : undefined;
  const absent = page ? leaveToInspector : unattended(Boolean(store));
  const decide = keyboard ? attended(keyboard, Boolean(store), answererOf(options)) : absent;
  let state: ThreadState | undefined;
  return {
    name: agent.name,
    keyboard,
    async turn(input) {
      const signal = nextInterrupt();
      const bindings = await loaded.bindingsFor({ threadId, owner });
      const run = agent.start(input, { threadId, owner, state, bindings, signal });
      const result = await drive(run, new RunView(options), decide);
      if (!store) state = result.state;
      const refusal = result.error && missingKey(result.error);
      if (refusal) throw refusal;
      return report(result, path, options);
    },
  };
}
