import type { FileEntry, Found } from 'runchart';
import { z } from 'zod';
import { fileTool, pathArgument, roomIn } from './file-tool.ts';

const MAX_UNREAD_NAMED = 5;

const SUFFIX: Record<FileEntry['type'], string> = { file: '', folder: '/', link: '@', other: '' };

const where = {
  path: pathArgument.default('.'),
  glob: z.string().max(1000).optional().describe('Only matching paths, such as *.ts or src/**/*.{js,json}.'),
  include_ignored: z.boolean().default(false).describe('Also look at .git and at what .gitignore leaves out.'),
};

const limit = z.int().min(1).max(10_000);

/** A file's name may hold a line end, and must not pass for two lines of the result. */
const shown = (path: string): string => (/\p{Cc}/u.test(path) ? JSON.stringify(path) : path);

function report<Item>(found: Found<Item>, lineOf: (item: Item) => string, maxBytes: number): string {
  const { items, more, unread = [] } = found;
  const notes: string[] = [];
  if (unread.length > 0) {
    const rest = unread.length - MAX_UNREAD_NAMED;
    const names = unread.slice(0, MAX_UNREAD_NAMED).map(shown).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
    notes.push(`[Not fully read, as binary, not UTF-8, over 64 MiB or protected: ${names}.]`);
  }
  let room = maxBytes - Buffer.byteLength(notes.join());
  const lines: string[] = [];
  for (const line of items.map(lineOf)) {
    room -= Buffer.byteLength(line) + 1;
    if (room < 0) break;
    lines.push(line);
  }
  if (items.length === 0) lines.push('[Nothing was found.]');
  else if (more || lines.length < items.length)
    notes.push(`[There are more than these ${lines.length}. Narrow it down.]`);
  return [...lines, ...notes].join('\n');
}

export const listFiles = fileTool({
  name: 'list_files',
  description: 'List the files under a folder, by their paths from the root. A folder ends in / and a link in @.',
  input: z.strictObject({
    ...where,
    depth: z.int().min(1).optional().describe("Levels to list: 1 is the folder's own entries. Left out, all."),
    limit: limit.default(1000),
  }),
  effect: 'read',
  async execute({ glob, include_ignored: includeIgnored, depth, limit }, { environment, path }, ctx) {
    const found = await environment.list({ path, glob, includeIgnored, depth, limit }, ctx.signal);
    return report(found, ({ path, type }) => shown(path) + SUFFIX[type], roomIn(ctx));
  },
});

export const searchFiles = fileTool({
  name: 'search_files',
  description: 'Find the lines that match a pattern, in one file or under a folder. Gives path:line:text for each.',
  input: z.strictObject({
    pattern: z.string().min(1).max(4000).describe('A JavaScript regular expression, tried on each line.'),
    ...where,
    literal: z.boolean().default(false).describe('The pattern is plain text.'),
    ignore_case: z.boolean().default(false),
    limit: limit.default(200),
  }),
  effect: 'read',
  async execute(args, { environment, path }, ctx) {
    const { glob, include_ignored: includeIgnored, ignore_case: ignoreCase, limit } = args;
    const pattern = args.literal ? args.pattern.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&') : args.pattern;
    const found = await environment.search({ path, pattern, glob, includeIgnored, ignoreCase, limit }, ctx.signal);
    return report(found, ({ path, line, text }) => `${shown(path)}:${line}:${text}`, roomIn(ctx));
  },
});
