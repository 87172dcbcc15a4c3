import { isUtf8 } from 'node:buffer';
import { ToolError } from 'runchart';
import { z } from 'zod';
import { readWhole } from '../../read-whole.ts';
import { isBinary } from '../text.ts';
import { fileTool, pathArgument, type Target } from './file-tool.ts';
import { replaceText } from './replace.ts';

const MAX_EDIT_BYTES = 64 * 1024 * 1024;

const turnsByDisk = new WeakMap<object, Map<string, Promise<unknown>>>();

/** `exclusive` orders the calls of one Run. This keeps an edit from undoing what another Run did to the same file. */
async function inTurn<Value>(
  { environment, path }: Target,
  signal: AbortSignal,
  change: () => Promise<Value>,
): Promise<Value> {
  const disk = environment.disk ?? environment;
  const turns = turnsByDisk.get(disk) ?? new Map<string, Promise<unknown>>();
  turnsByDisk.set(disk, turns);
  const turn = Promise.allSettled([turns.get(path)]).then(() => {
    signal.throwIfAborted();
    return change();
  });
  turns.set(path, turn);
  try {
    return await turn;
  } finally {
    if (turns.get(path) === turn) turns.delete(path);
  }
}

/** Half a surrogate pair cannot be stored, and as `old_text` it could split a character of the file. */
const text = z.string().refine((value) => value.isWellFormed(), 'It holds half of a surrogate pair');

export const writeFile = fileTool({
  name: 'write_file',
  description:
    'Create a file, or replace all of its content. Missing folders are made. To change part of a file, use edit_file.',
  input: z.strictObject({ path: pathArgument, content: text }),
  effect: 'write',
  async execute(args, { environment, path }, { signal }) {
    const data = Buffer.from(args.content);
    await inTurn({ environment, path }, signal, () => environment.write(path, data, signal));
    return `Wrote ${data.length} bytes to ${args.path}.`;
  },
});

export const editFile = fileTool({
  name: 'edit_file',
  description:
    'Replace exact text in a file. old_text must be there exactly once, unless replace_all is set. The file keeps its kind of line ends.',
  input: z.strictObject({
    path: pathArgument,
    old_text: text.min(1).describe('As it is in the file, with its indentation and without line numbers.'),
    new_text: text,
    replace_all: z.boolean().default(false),
  }),
  effect: 'write',
  execute: (args, { environment, path }, { signal }) =>
    inTurn({ environment, path }, signal, async () => {
      const tooLarge = `${args.path} is over 64 MiB, which is the limit for edit_file.`;
      const bytes = await readWhole(environment.read(path, signal), MAX_EDIT_BYTES, tooLarge).catch((error) => {
        // However the read failed, nothing has been written.
        throw error instanceof ToolError ? error : new ToolError(`${args.path} could not be read.`, { cause: error });
      });
      if (isBinary(bytes) || !isUtf8(bytes)) {
        throw new ToolError(`${args.path} is not UTF-8 text, so an edit would damage it. Convert it to UTF-8 first.`);
      }
      // Unlike TextDecoder, a Buffer keeps the BOM in the text.
      const { edited, count, line } = replaceText(bytes.toString(), args, MAX_EDIT_BYTES);
      await environment.write(path, Buffer.from(edited), signal);
      return `Edited ${args.path} ${count === 1 ? 'at' : `in ${count} places, from`} line ${line}.`;
    }),
});

export const deleteFile = fileTool({
  name: 'delete_file',
  description: 'Delete one file, one empty folder, or a symbolic link (not what it points to).',
  input: z.strictObject({ path: pathArgument }),
  effect: 'delete',
  async execute(args, { environment, path }, { signal }) {
    await inTurn({ environment, path }, signal, () => environment.delete(path, signal));
    return `Deleted ${args.path}.`;
  },
});
