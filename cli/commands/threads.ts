import type { ThreadStatus } from 'runchart';
import { timeOf } from '../../visualizations/inspector/needs.ts';
import { EXIT, type ExitCode } from '../exit.ts';
import { openStore } from '../load/store.ts';
import { type OpenCall, openThreads, ownedBy } from '../open-calls.ts';
import type { JsonOption } from '../perform.ts';
import { note, print, printJson } from '../terminal/print.ts';
import { describeCall } from '../terminal/questions.ts';
import { oneLine, table } from '../terminal/text.ts';

interface ListOptions extends JsonOption {
  readonly store: string;
  readonly owner?: string;
}

export async function threads(
  options: ListOptions & { status?: ThreadStatus; due?: boolean; limit: number },
): Promise<ExitCode> {
  const { owner, status, due, limit } = options;
  const page = await (await openStore(options.store)).list({ ...ownedBy(owner), status, due, limit });
  if (options.json) printJson(page.threads);
  else if (page.threads.length === 0) note('There are no such Threads.');
  else {
    const [header, ...lines] = table([
      ['THREAD', 'STATUS', 'AGENT', 'OWNER', 'PENDING', 'UNKNOWN', 'UPDATED'],
      ...page.threads.map((thread) => [
        thread.threadId,
        thread.status,
        thread.agent,
        thread.owner ?? '-',
        String(thread.pending.length),
        String(thread.unknownCount),
        timeOf(thread.updatedAt),
      ]),
    ]);
    print(header, 'dim');
    print(lines.join('\n'));
  }
  if (page.cursor) note(`These are the newest ${limit}. Raise --limit for more.`, 'dim');
  return EXIT.ok;
}

/** It names the commands that answer the call. */
function headlineOf({ kind, word, headline, takes }: OpenCall): string {
  if (kind === 'unknown') return `${oneLine(headline)}; ${takes.join(' or ')} it`;
  return word === 'waiting' ? `waits for ${takes.join(' or ')}` : oneLine(headline);
}

function show(call: OpenCall): void {
  const { id, tool, threadId, owner, why } = call;
  print(`${id}  ${oneLine(tool)} ${headlineOf(call)}`, 'bold');
  print(describeCall(call));
  for (const sentence of why) print(`  ${oneLine(sentence)}`);
  const since = 'createdAt' in call ? `, since ${timeOf(call.createdAt)}` : '';
  print(`  Thread ${threadId}${owner ? ` of ${owner}` : ''}${since}`, 'dim');
}

export async function pending(options: ListOptions & { thread?: string }): Promise<ExitCode> {
  const all: OpenCall[] = [];
  let isEmpty = true;
  for await (const { threadId, calls, notice } of openThreads(await openStore(options.store), options)) {
    isEmpty &&= calls.length === 0 && notice === undefined;
    for (const call of calls) options.json ? all.push(call) : show(call);
    if (notice && !options.json) print(`Thread ${threadId}: ${notice}`, 'yellow');
  }
  if (options.json) printJson(all);
  else if (isEmpty) note('Nothing waits for an answer.');
  return EXIT.ok;
}
