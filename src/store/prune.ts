import { checkOptions, is } from '../base/options.ts';
import type { StoreBackend, ThreadStatus } from './contract.ts';
import { inStore, summaryIn } from './layout.ts';
import { recentOf } from './recent.ts';
import { rowsOf } from './rows.ts';

export interface PruneOptions {
  /** A date, or milliseconds since the epoch. */
  readonly before: Date | number;
  /** Left out, it is all three ways to end: `completed`, `failed` and `cancelled`. */
  readonly status?: ThreadStatus | undefined;
}

const ENDED: readonly ThreadStatus[] = ['completed', 'failed', 'cancelled'];

const SHAPE = {
  before: (value: unknown) =>
    (typeof value === 'number' || value instanceof Date) && !Number.isNaN(Number(value))
      ? undefined
      : 'a Date, or milliseconds since the epoch',
  status: is.oneOf(...ENDED, 'running', 'crashed', 'stuck', 'suspended'),
};

export async function prune(backend: StoreBackend, options: PruneOptions): Promise<number> {
  checkOptions('invalid_input', 'prune()', options, SHAPE, ['before']);
  let count = 0;
  for (const status of ENDED.filter((each) => each === (options.status ?? each))) {
    for await (const row of rowsOf(backend, { status, due: false })) {
      const { threadId, version, updatedAt } = row;
      const { pending, unknownCount, hasOpenCalls, hasFailedUndo } = summaryIn(row);
      if (updatedAt >= Number(options.before) || pending.length + unknownCount > 0 || hasOpenCalls || hasFailedUndo)
        continue;
      // The version keeps a Thread that someone has taken up since it was listed.
      if (await inStore(`delete Thread '${threadId}'`, () => backend.delete(threadId, version))) count++;
      recentOf(backend).forget(threadId);
    }
  }
  return count;
}
