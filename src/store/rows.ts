import type { RowQuery, StoreBackend, ThreadRow } from './contract.ts';
import { inStore } from './layout.ts';

const PAGE = 200;

/** Databases agree on the case of these letters, and of no others. */
export const lowerAscii = (text: string): string => text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

/** Every row that a query finds, newest first, a page at a time. */
export async function* rowsOf(
  backend: StoreBackend,
  query: Partial<Pick<RowQuery, 'status' | 'due'>>,
): AsyncGenerator<ThreadRow> {
  for (let after: RowQuery['after'], isFull = true; isFull; ) {
    const page = { owner: undefined, status: undefined, ...query, after, limit: PAGE };
    const rows = await inStore('list Threads', () => backend.list(page));
    yield* rows;
    after = rows.at(-1);
    isFull = rows.length === PAGE;
  }
}
