import { isUtf8 } from 'node:buffer';
import { ToolError } from 'runchart';
import { z } from 'zod';
import { unlessCutOff } from '../../cut-off.ts';
import { readWhole } from '../../read-whole.ts';
import { isBinary } from '../text.ts';
import { fileTool, pathArgument } from './file-tool.ts';
import { inFormatOf } from './format.ts';
import { HEAD_BYTES, headAt } from './head.ts';
import { replaceText } from './replace.ts';
import type { Target } from './target.ts';
import { checkKnown, knownVersion, remember, versionOf } from './versions.ts';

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
    return await turn.catch(unlessCutOff(signal));
  } finally {
    if (turns.get(path) === turn) turns.delete(path);
  }
}

/** Half a surrogate pair cannot be stored, and as `old_text` it could split a character of the file. */
const text = z.string().refine((value) => value.isWellFormed(), 'It holds half of a surrogate pair');

const isText = (bytes: Uint8Array): boolean => !isBinary(bytes) && isUtf8(bytes);

/** The text that a write replaces, as far as it was read. */
function oldText(name: string, head: Buffer): string {
  // The head of a longer file may end inside a character, so it is cut before the last one starts.
  const bytes =
    head.length < HEAD_BYTES
      ? head
      : head.subarray(
          0,
          head.findLastIndex((byte) => byte >> 6 !== 2),
        );
  if (isText(bytes)) return bytes.toString();
  throw new ToolError(
    `${name} is not UTF-8 text, so this would change its encoding. To replace it with UTF-8 all the same, set verbatim.`,
  );
}

export const writeFile = fileTool({
  name: 'write_file',
  description:
    'Create a file, or replace all of its content. Missing folders are made. To change part of a file, use edit_file.',
  input: z.strictObject({
    path: pathArgument,
    content: text,
    verbatim: z.boolean().optional().describe('Do not keep the BOM and the line ends of the file that is replaced.'),
  }),
  effect: 'write',
  execute: (args, target, ctx) =>
    inTurn(target, ctx.signal, async () => {
      const old = await headAt(target, ctx.signal);
      checkKnown(args.path, target, versionOf(old), ctx);
      const data = Buffer.from(
        old && !args.verbatim ? inFormatOf(oldText(args.path, old), args.content) : args.content,
      );
      await target.environment.write(target.path, data, ctx.signal);
      remember(target, versionOf(data), ctx);
      return `Wrote ${data.length} bytes to ${args.path}.`;
    }),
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
  execute: (args, target, ctx) =>
    inTurn(target, ctx.signal, async () => {
      const { environment, path } = target;
      const { signal } = ctx;
      const tooLarge = `${args.path} is over 64 MiB, which is the limit for edit_file.`;
      const bytes = await readWhole(environment.read(path, signal), MAX_EDIT_BYTES, tooLarge).catch((error) => {
        // However the read failed, nothing has been written.
        throw error instanceof ToolError ? error : new ToolError(`${args.path} could not be read.`, { cause: error });
      });
      signal.throwIfAborted();
      // One exact match leaves what others have written as it is. Every match would take in theirs too.
      const version = versionOf(bytes);
      if (args.replace_all) checkKnown(args.path, target, version, ctx);
      if (!isText(bytes)) {
        throw new ToolError(
          `${args.path} is not UTF-8 text, or has NUL bytes, so an edit could damage it. Convert it to UTF-8 first, for example with iconv, and back afterwards if its readers need that.`,
        );
      }
      // Unlike TextDecoder, a Buffer keeps the BOM in the text.
      const { edited, count, line } = replaceText(bytes.toString(), args, MAX_EDIT_BYTES);
      const data = Buffer.from(edited);
      await environment.write(path, data, signal);
      if (knownVersion(target, ctx) === version) remember(target, versionOf(data), ctx);
      return `Edited ${args.path} ${count === 1 ? 'at' : `in ${count} places, from`} line ${line}.`;
    }),
});

export const deleteFile = fileTool({
  name: 'delete_file',
  description: 'Delete one file, one empty folder, or a symbolic link (not what it points to).',
  input: z.strictObject({ path: pathArgument }),
  effect: 'delete',
  execute: (args, target, ctx) =>
    inTurn(target, ctx.signal, async () => {
      checkKnown(args.path, target, versionOf(await headAt(target, ctx.signal)), ctx);
      await target.environment.delete(target.path, ctx.signal);
      remember(target, versionOf(undefined), ctx);
      return `Deleted ${args.path}.`;
    }),
});
