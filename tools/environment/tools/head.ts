import type { Target } from './target.ts';

/** How much of a file is looked at to tell its version and its format. No model rewrites a longer one. */
export const HEAD_BYTES = 8 * 1024 * 1024;

/** The chunks that hold the first `HEAD_BYTES` of a file, however an environment divides it. The rest stay unread. */
export async function takeHead(chunks: AsyncIterator<Uint8Array>): Promise<Buffer> {
  const taken: Uint8Array[] = [];
  for (let size = 0; size < HEAD_BYTES; ) {
    const { done, value } = await chunks.next();
    if (done) break;
    taken.push(value);
    size += value.length;
  }
  return Buffer.concat(taken);
}

/** The start of the file at a path, or `undefined` if there is no file to read: nothing, a folder or a link. */
export async function headAt({ environment, path }: Target, signal: AbortSignal): Promise<Buffer | undefined> {
  const chunks = environment.read(path, signal)[Symbol.asyncIterator]();
  const head = await takeHead(chunks).catch(() => undefined);
  await chunks.return?.();
  signal.throwIfAborted();
  return head;
}
