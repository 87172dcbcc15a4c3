import { setTimeout as sleep } from 'node:timers/promises';
import { RunchartError } from '../../base/errors.ts';
import { checkOwner, notFound } from '../../runtime/run/claim.ts';
import type { ThreadRow } from '../../store/contract.ts';
import { inStore, type Store } from '../../store/store.ts';
import type { ThreadState, Usage } from '../../thread/format.ts';
import { assembleState } from '../../thread/parts.ts';
import { type Pending, Thread, type UnknownCall } from '../../thread/thread.ts';
import { type NotedThread, readNoted } from './notes.ts';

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
  const { threadId, ending } = noted;
  const { state, bytes } = assembleState(noted.parts);
  const thread = new Thread(threadId, true, state, bytes);
  const status = ending?.status ?? (noted.status === 'suspended' || noted.status === 'crashed' ? 'queued' : 'running');
  const problem =
    status === 'cancelled' ? ({ code: status, message: 'The Run was cancelled.' } as const) : ending?.error;
  const error = problem && new RunchartError(problem.code, problem.message);
  const output = ending?.output as Output;
  function outputOrThrow(): Output {
    if (status === 'completed') return output;
    throw error ?? new RunchartError('suspended', `The Run is ${status}, and has no output yet.`);
  }
  const seen = { pending: thread.pending(), unknown: thread.unknown(), usage: state.usage, state };
  return { threadId, status, output, error, ...seen, outputOrThrow } as TemporalUpdate<Output>;
}

export interface Watched {
  readonly store: Store;
  readonly threadId: string;
  readonly owner: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

export async function readOwned({ store, threadId, owner }: Watched): Promise<NotedThread> {
  const thread = await readNoted(store, threadId);
  if (thread === undefined) throw notFound(threadId);
  checkOwner(thread, threadId, owner ?? thread.owner);
  return thread;
}

/**
 * The row without its parts, which may be megabytes: it is the first in the list after a position just above its own.
 * If a backend orders ids otherwise, this finds nothing and the caller reads the whole Thread.
 */
async function peek(store: Store, { threadId, createdAt }: ThreadRow): Promise<ThreadRow | undefined> {
  const query = { owner: undefined, status: undefined, after: { createdAt, threadId: `${threadId}\u0001` }, limit: 1 };
  const [row] = await inStore(`read Thread '${threadId}'`, () => store.backend.list(query));
  return row?.threadId === threadId ? row : undefined;
}

const FIRST_POLL_MS = 20;
const LONGEST_POLL_MS = 500;
/** How long a Thread may wait for a worker before the watcher asks whether Temporal knows of it at all. */
const DOUBT_MS = 5000;

/** The Thread now, and after each change that is seen. Unless `eachStep` is set, changes within a Run are passed over. */
export async function* changes(
  watched: Watched,
  eachStep: boolean,
  hasWorkflow: () => Promise<boolean>,
): AsyncGenerator<NotedThread, never> {
  const { store, threadId, signal } = watched;
  let thread = await readOwned(watched);
  const differs = (row: ThreadRow): boolean =>
    row.status !== thread.status || (row.version !== thread.version && (eachStep || row.status !== 'running'));

  for (;;) {
    yield thread;
    let doubtAt = performance.now() + DOUBT_MS;
    for (let pollMs = FIRST_POLL_MS; ; pollMs = Math.min(pollMs * 1.5, LONGEST_POLL_MS)) {
      await sleep(pollMs, undefined, { signal });
      const doubts = !thread.ending && thread.status !== 'running' && performance.now() > doubtAt;
      // Asked before the store is, since a workflow closes only after its last write.
      const isOrphan = doubts && !(await hasWorkflow());
      if (doubts) doubtAt = performance.now() + DOUBT_MS;
      if (differs((await peek(store, thread)) ?? (await readOwned(watched)))) break;
      if (isOrphan) {
        throw new RunchartError(
          'temporal_failed',
          `No workflow has Thread '${threadId}'. Check that the client and the workers share a task queue and a database, then call answer(threadId, []).`,
        );
      }
    }
    thread = await readOwned(watched);
  }
}
