import { setTimeout as sleep } from 'node:timers/promises';
import { RunchartError } from '../../base/errors.ts';
import type { ThreadRow } from '../../store/contract.ts';
import { checkCaller } from '../../store/owner.ts';
import { notFound } from '../../store/session.ts';
import { type Store, storedState } from '../../store/store.ts';
import type { ThreadState, Usage } from '../../thread/format.ts';
import { type Pending, pendingIn, type UnknownCall, unknownIn } from '../../thread/view.ts';
import { type NotedThread, readNoted, readRow } from './notes.ts';

interface Common<Output> {
  readonly threadId: string;
  readonly pending: readonly Pending[];
  readonly unknown: readonly UnknownCall[];
  /** The Thread's total. */
  readonly usage: Usage;
  readonly state: ThreadState;
  outputOrThrow(): Output;
}

/** A Run that has come to rest. `output` has been through JSON. */
export type TemporalResult<Output = string> = Common<Output> &
  (
    | { readonly status: 'completed'; readonly output: Output; readonly error?: undefined }
    | { readonly status: 'suspended'; readonly output?: undefined; readonly error?: undefined }
    | { readonly status: 'failed' | 'cancelled'; readonly output?: undefined; readonly error: RunchartError }
  );

/** A Thread as it was last saved. It is `queued` while it waits for a worker. */
export type TemporalUpdate<Output = string> =
  | TemporalResult<Output>
  | (Common<Output> & {
      readonly status: 'queued' | 'running';
      readonly output?: undefined;
      readonly error?: undefined;
    });

export function updateOf<Output>(noted: NotedThread): TemporalUpdate<Output> {
  const { threadId, ending, thread } = noted;
  const status = ending?.status ?? (noted.dueAt <= Date.now() ? 'queued' : 'running');
  const problem =
    status === 'cancelled' ? ({ code: status, message: 'The Run was cancelled.' } as const) : ending?.error;
  const error = problem && new RunchartError(problem.code, problem.message);
  const output = ending?.output as Output;
  function outputOrThrow(): Output {
    if (status === 'completed') return output;
    throw error ?? new RunchartError('suspended', `The Run is ${status}, and has no output yet.`);
  }
  const seen = {
    pending: pendingIn(thread),
    unknown: unknownIn(thread),
    usage: thread.usage,
    state: storedState(thread),
  };
  return { threadId, status, output, error, ...seen, outputOrThrow } as TemporalUpdate<Output>;
}

export interface Watched {
  readonly store: Store;
  readonly threadId: string;
  /** Without the key `owner`, the operator. */
  readonly caller: { readonly owner?: string | undefined };
  readonly signal?: AbortSignal | undefined;
}

function owned<Row extends ThreadRow>({ threadId, caller }: Watched, row: Row | undefined): Row {
  if (row === undefined) throw notFound(threadId);
  checkCaller(row, threadId, caller);
  return row;
}

export const readWatched = async (watched: Watched): Promise<NotedThread> =>
  owned(watched, await readNoted(watched.store, watched.threadId));

const FIRST_POLL_MS = 20;
const LONGEST_POLL_MS = 500;
/** How long a Thread may wait for a worker before the watcher asks whether Temporal knows of it at all. A sweep is sooner. */
const DOUBT_MS = 10_000;

/** The Thread now, and after each change that is seen. Unless `eachStep` is set, changes within a Run are passed over. */
export async function* changes(
  watched: Watched,
  eachStep: boolean,
  hasWorkflow: (threadId: string) => Promise<boolean>,
): AsyncGenerator<NotedThread, never> {
  const { store, threadId, signal } = watched;
  let thread = await readWatched(watched);
  const differs = (row: ThreadRow): boolean =>
    row.status !== thread.status || (row.version !== thread.version && (eachStep || row.status !== 'running'));

  for (;;) {
    yield thread;
    let doubtAt = performance.now() + DOUBT_MS;
    for (let pollMs = FIRST_POLL_MS; ; pollMs = Math.min(pollMs * 1.5, LONGEST_POLL_MS)) {
      await sleep(pollMs, undefined, { signal });
      const doubts = !thread.ending && thread.status !== 'running' && performance.now() > doubtAt;
      // Asked before the store is, since a workflow closes only after its last write.
      const isOrphan = doubts && !(await hasWorkflow(threadId));
      if (doubts) doubtAt = performance.now() + DOUBT_MS;
      if (differs(owned(watched, await readRow(store, threadId)))) break;
      if (isOrphan) {
        throw new RunchartError(
          'temporal_failed',
          `No workflow has Thread '${threadId}'. Check that a worker runs, and that it and the client share a task queue and a database, then call answer(threadId, []).`,
        );
      }
    }
    thread = await readWatched(watched);
  }
}
