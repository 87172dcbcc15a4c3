import type { ThreadStatus } from 'runchart';
import { EXIT, type ExitCode } from '../exit.ts';
import { openStore } from '../load/store.ts';
import { type OpenCall, openCalls, ownedBy } from '../open-calls.ts';
import type { JsonOption } from '../perform.ts';
import { note, print, printJson } from '../terminal/print.ts';
import { describeCall } from '../terminal/questions.ts';
import { oneLine, table } from '../terminal/text.ts';

interface ListOptions extends JsonOption {
  readonly store: string;
  readonly owner?: string;
}

const timeOf = (ms: number): string => `${new Date(ms).toISOString().slice(0, 19)}Z`;

export async function threads(options: ListOptions & { status?: ThreadStatus; limit: number }): Promise<ExitCode> {
  const { owner, status, limit } = options;
  const page = await (await openStore(options.store)).list({ ...ownedBy(owner), status, limit });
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

const NEEDS = {
  approval: 'waits for approve or deny',
  client: 'waits for resolve or reject',
  event: 'waits for a signal',
  timer: 'waits for a timer',
  unknown: 'may have taken effect; resolve or reject it',
};

function show(call: OpenCall): void {
  const { id, kind, tool, threadId, owner } = call;
  print(`${id}  ${oneLine(tool)} ${NEEDS[kind]}`, 'bold');
  print(describeCall(call));
  if ('reason' in call && call.reason) print(`  ${oneLine(call.reason)}`);
  const since = 'createdAt' in call ? `, since ${timeOf(call.createdAt)}` : '';
  print(`  Thread ${threadId}${owner ? ` of ${owner}` : ''}${since}`, 'dim');
}

export async function pending(options: ListOptions & { thread?: string }): Promise<ExitCode> {
  const calls: OpenCall[] = [];
  for await (const call of openCalls(await openStore(options.store), options)) calls.push(call);
  if (options.json) printJson(calls);
  else if (calls.length === 0) note('Nothing waits for an answer.');
  else calls.forEach(show);
  return EXIT.ok;
}
