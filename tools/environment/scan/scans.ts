import { isUtf8 } from 'node:buffer';
import type { FileEntry, Found, LineMatch, ListQuery, SearchQuery } from 'runchart';
import { isBinary, withLineFeeds } from '../text.ts';
import { bytesOf, type Scan, walk } from './walk.ts';

/** The most characters that are shown of a matching line. */
const EXCERPT = 300;

/**
 * Most files hold no match, and one test of the whole text shows that. It is left out for a pattern that looks around,
 * which might see the next line and so miss a match, and for one with a class that could run on through the whole file.
 */
const NEEDS_LINES = /\(\?<?[=!]|\(\?[a-z]*-|\[\^|\\[DSW]/;

const decoder = new TextDecoder();

function take<Item>(all: Iterable<Item>, limit: number, unread: readonly string[]): Found<Item> {
  const items: Item[] = [];
  for (const item of all) {
    if (items.length === limit) return { items, more: true, unread };
    items.push(item);
  }
  return { items, more: false, unread };
}

function excerpt(line: string, at: number): string {
  const from = line.length > EXCERPT ? Math.max(0, at - EXCERPT / 3) : 0;
  const to = from + EXCERPT;
  // A copy, because a slice would keep the whole file in memory.
  const part = Buffer.from(line.slice(from, to)).toString();
  return `${from > 0 ? '…' : ''}${part}${to < line.length ? '…' : ''}`;
}

function* matchesOf(scan: Scan, query: SearchQuery): Generator<LineMatch> {
  // Without the `u` flag `\p{L}` would quietly match the letter p. With it, a harmless `\-` would be an error.
  const flags = (query.ignoreCase ? 'i' : '') + (/\\[pPu]\{/.test(query.pattern) ? 'u' : '');
  const inLine = new RegExp(query.pattern, flags);
  const inFile = NEEDS_LINES.test(query.pattern) ? undefined : new RegExp(query.pattern, `${flags}m`);
  for (const { path, type, name } of walk(scan, query)) {
    if (type !== 'file') continue;
    const bytes = bytesOf(name);
    const isText = bytes !== undefined && !isBinary(bytes);
    if (!isText || !isUtf8(bytes)) scan.unread.push(path);
    if (!isText) continue;
    const text = withLineFeeds(decoder.decode(bytes));
    if (text.length < 1024 * 1024 && inFile?.test(text) === false) continue;
    for (let from = 0, number = 1; from < text.length; number++) {
      const feed = text.indexOf('\n', from);
      const line = text.slice(from, feed < 0 ? text.length : feed);
      const at = line.search(inLine);
      if (at >= 0) yield { path, line: number, text: excerpt(line, at) };
      if (number % 256 === 0) scan.beat();
      from += line.length + 1;
    }
  }
}

export const scans = {
  list(scan: Scan, query: ListQuery): Found<FileEntry> {
    const found = take(walk(scan, query), query.limit, scan.unread);
    return { ...found, items: found.items.map(({ path, type }) => ({ path, type })) };
  },
  search: (scan: Scan, query: SearchQuery): Found<LineMatch> => take(matchesOf(scan, query), query.limit, scan.unread),
};
