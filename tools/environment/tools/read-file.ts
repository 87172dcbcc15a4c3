import { toolContent } from 'runchart';
import { z } from 'zod';
import { ENCODING, statedEncoding } from '../../encoding.ts';
import { imageTypeOf } from '../../image-type.ts';
import { readWhole } from '../../read-whole.ts';
import { fileTool, pathArgument, roomIn } from './file-tool.ts';
import { takeHead } from './head.ts';
import { pageOf } from './page.ts';
import { knownVersion, remember, versionOf } from './versions.ts';

const MAX_IMAGE_BYTES = 5 * 1024 * 1024;
const PIECE_BYTES = 256 * 1024;

/** The head comes in pieces, so that a page near the start does not decode all of it. */
async function* joined(head: Uint8Array, rest: AsyncIterator<Uint8Array>): AsyncGenerator<Uint8Array> {
  for (let at = 0; at < head.length; at += PIECE_BYTES) yield head.subarray(at, at + PIECE_BYTES);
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
    encoding: ENCODING,
  }),
  effect: 'read',
  async execute(args, target, ctx) {
    const chunks = target.environment.read(target.path, ctx.signal)[Symbol.asyncIterator]();
    try {
      const start = await takeHead(chunks).catch((error) => {
        if (knownVersion(target, ctx) !== undefined) remember(target, versionOf(undefined), ctx);
        throw error;
      });
      // A later page of a file that has changed leaves the model with earlier pages that are out of date.
      const isFromStart = args.offset === 1 && args.column === 1;
      if (isFromStart || knownVersion(target, ctx) === undefined) remember(target, versionOf(start), ctx);
      const mediaType = await imageTypeOf(start);
      if (mediaType) {
        const tooLarge = `${args.path} is an image of over 5 MiB, which is the limit. Scale it down first.`;
        const data = await readWhole(joined(start, chunks), MAX_IMAGE_BYTES, tooLarge);
        return toolContent([{ type: 'file', mediaType, data }]);
      }
      const encoding = await statedEncoding(start, { label: args.encoding });
      return await pageOf(joined(start, chunks), { ...args, encoding }, roomIn(ctx));
    } finally {
      await chunks.return?.();
    }
  },
});
