import { ToolError, toolContent } from 'runchart';
import { z } from 'zod';
import { imageTypeOf } from '../../image-type.ts';
import { readWhole } from '../../read-whole.ts';
import { isBinary } from '../text.ts';
import { fileTool, pathArgument, roomIn } from './file-tool.ts';
import { pageOf } from './page.ts';

const MAX_IMAGE_BYTES = 5 * 1024 * 1024;

/** The first bytes of a file, however finely an environment divides it. */
async function startOf(chunks: AsyncIterator<Uint8Array>): Promise<Buffer> {
  let start = Buffer.alloc(0);
  while (start.length < 8000) {
    const { done, value } = await chunks.next();
    if (done) break;
    start = Buffer.concat([start, value]);
  }
  return start;
}

async function* joined(start: Uint8Array, rest: AsyncIterator<Uint8Array>): AsyncGenerator<Uint8Array> {
  yield start;
  yield* { [Symbol.asyncIterator]: () => rest };
}

export const readFile = fileTool({
  name: 'read_file',
  description:
    'Read a text file, or look at a PNG, JPEG, GIF or WebP image. Each line comes after its number and a tab, which are not part of the file. A long file comes in pages, and a last note says how to go on.',
  input: z.strictObject({
    path: pathArgument,
    offset: z.int().min(1).default(1).describe('The first line to read, counted from 1.'),
    limit: z.int().min(1).default(2000).describe('The most lines to read.'),
    column: z.int().min(1).default(1).describe('Where to start in the first line, if that is too long for one page.'),
  }),
  effect: 'read',
  async execute(args, { environment, path }, ctx) {
    const chunks = environment.read(path, ctx.signal)[Symbol.asyncIterator]();
    try {
      const start = await startOf(chunks);
      const mediaType = await imageTypeOf(start);
      if (mediaType) {
        const tooLarge = `${args.path} is an image of over 5 MiB, which is the limit. Scale it down first.`;
        const data = await readWhole(joined(start, chunks), MAX_IMAGE_BYTES, tooLarge);
        return toolContent([{ type: 'file', mediaType, data }]);
      }
      if (isBinary(start)) {
        throw new ToolError(`${args.path} is not UTF-8 text: it is binary, or UTF-16 that needs converting first.`);
      }
      return await pageOf(joined(start, chunks), args, roomIn(ctx));
    } finally {
      await chunks.return?.();
    }
  },
});
