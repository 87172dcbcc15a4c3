// A PDF has no tables or paragraphs, only text at places. Rows and columns are found from those places.
import { type Row, tableOf } from './columns.ts';
import { isMostlyRightToLeft } from './direction.ts';
import { isOnLine, type Piece } from './pieces.ts';

/** Two runs of this many long lines, side by side, are columns of prose and no table. */
const PROSE_LINES = 6;
const PROSE_LENGTH = 25;

/** The widest space between two rows of one table, and between two lines of one cell, in sizes of the font. */
const ROW_GAP = 4;
const LINE_GAP = 1.6;

/** Splits pieces wherever the drawing goes back up the page. */
function descentsOf(pieces: readonly Piece[]): Piece[][] {
  const descents: Piece[][] = [];
  for (const piece of pieces) {
    const descent = descents.at(-1);
    const last = descent?.at(-1);
    if (last && piece.y > last.y - 2 * last.size) descent?.push(piece);
    else descents.push([piece]);
  }
  return descents;
}

function rowsOf(pieces: readonly Piece[]): Row[] {
  const rows: [Piece, ...Piece[]][] = [];
  for (const piece of pieces.toSorted((a, b) => a.y - b.y)) {
    const row = rows.at(-1);
    if (row && isOnLine(row[0], piece)) row.push(piece);
    else rows.push([piece]);
  }
  return rows.map((row) => row.sort((a, b) => a.left - b.left));
}

/** The parts of a page that are read one after another, such as the two columns of an article. */
function flowsOf(pieces: readonly Piece[]): Piece[][] {
  const flows: Piece[][][] = [];
  let prose: Piece[] = [];
  for (const descent of descentsOf(pieces)) {
    const lines = rowsOf(descent)
      .flatMap((row) => (row.length === 1 ? row : []))
      .filter(({ text }) => text.length >= PROSE_LENGTH);
    const [top, bottom] = [lines[0], lines.at(-1)];
    const beside =
      top && bottom && lines.length >= PROSE_LINES
        ? prose.filter(({ y }) => y >= top.y - top.size && y <= bottom.y + bottom.size)
        : [];
    if (flows.length === 0 || beside.length >= PROSE_LINES) {
      flows.push([]);
      prose = [];
    }
    flows.at(-1)?.push(descent);
    prose.push(...lines);
  }
  return flows.map((flow) => flow.flat());
}

/** Where the table that starts at a row ends. A row of one piece may be a label, a wrapped cell or a lone amount. */
function endOfTable(rows: readonly Row[], start: number): number {
  const head = rows[start] as Row;
  let { left, y } = head[0] as Piece;
  const size = Math.max(...head.map((piece) => piece.size));
  let { right } = head.at(-1) as Piece;
  let end = start + 1;
  for (let at = end; at < rows.length; at++) {
    const row = rows[at] as Row;
    const first = row[0] as Piece;
    const gap = (first.y - y) / first.size;
    if (gap > ROW_GAP) break;
    y = first.y;
    if (row.length > 1) {
      left = Math.min(left, first.left);
      right = Math.max(right, (row.at(-1) as Piece).right);
      end = at + 1;
      continue;
    }
    const isHeading = first.size > size * 1.15;
    if (isHeading || first.right - first.left > (right - left) * 0.75) break;
    if (first.left > left + size && (gap < LINE_GAP || /\d/.test(first.text))) end = at + 1;
  }
  return end;
}

function lineOf(row: Row): string {
  const texts = row.map(({ text }) => text);
  return (isMostlyRightToLeft(texts.join('')) ? texts.reverse() : texts).join('\t');
}

function linesOf(rows: readonly Row[]): string[] {
  const lines: string[] = [];
  for (let at = 0; at < rows.length; ) {
    const row = rows[at] as Row;
    const end = row.length > 1 ? endOfTable(rows, at) : at + 1;
    lines.push(...(end > at + 1 ? tableOf(rows.slice(at, end)) : [lineOf(row)]));
    at = end;
  }
  return lines;
}

/** The text of pieces that run in one direction, line by line, with tables in columns. */
export const layOut = (pieces: readonly Piece[]): string =>
  flowsOf(pieces)
    .flatMap((flow) => linesOf(rowsOf(flow)))
    .join('\n');
