import { ToolError } from 'runchart';

/** Gathers a file's bytes, and stops with the error `tooLarge` as soon as there are more than `maxBytes`. */
export async function readWhole(
  chunks: AsyncIterable<Uint8Array>,
  maxBytes: number,
  tooLarge: string,
): Promise<Buffer> {
  const all: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > maxBytes) throw new ToolError(tooLarge);
    all.push(chunk);
  }
  return Buffer.concat(all);
}
