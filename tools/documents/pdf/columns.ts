import type { Piece } from './pieces.ts';

export type Row = readonly Piece[];

/**
 * The fewest vertical lines that pass through every piece: one for each column. A piece that spans several columns
 * adds none and takes none away.
 */
function columnLines(rows: readonly Row[]): number[] {
  const lines: number[] = [];
  for (const { left, right } of rows.flat().sort((a, b) => a.right - b.right)) {
    if (left > (lines.at(-1) ?? -Infinity)) lines.push(right);
  }
  return lines;
}

/** A column's pieces, by the number of their row. */
type Column = Map<number, Piece>;

function columnsOf(rows: readonly Row[]): Column[] {
  const lines = columnLines(rows);
  const columns = lines.map((): Column => new Map());
  for (const [at, row] of rows.entries()) {
    for (const piece of row) {
      const column = columns[lines.findIndex((line) => line >= piece.left)] as Column;
      const before = column.get(at);
      column.set(at, before ? { ...before, text: `${before.text} ${piece.text}` } : piece);
    }
  }
  return columns;
}

const topOf = (column: Column): number => Math.min(...column.keys());

/** Whether `other` starts higher up with words, and is empty wherever `column` is not. */
function mayHead(other: Column, column: Column): boolean {
  if (topOf(other) >= topOf(column)) return false;
  return !/\d/.test(other.get(topOf(other))?.text ?? '') && ![...column.keys()].some((row) => other.has(row));
}

/** Whether pieces of different widths end on one side at the same place. */
function isSetTo(side: 'left' | 'right', column: Column, neighbour: Column): boolean {
  const [first] = column.values();
  const agrees = (piece: Piece, edge: 'left' | 'right'): boolean =>
    Math.abs(piece[edge] - (first as Piece)[edge]) < 0.5;
  return [...column.values(), ...neighbour.values()].some(
    (piece) => agrees(piece, side) && !agrees(piece, side === 'left' ? 'right' : 'left'),
  );
}

/**
 * Short values may lie wholly beside their heading, and so seem a column apart. Those that are set to the right belong
 * to the heading on their left, and the other way round. Where nothing tells which, they stay between the two.
 */
function homeOf(column: Column, before: Column | undefined, after: Column | undefined): Column | undefined {
  const [left, right] = [before, after].map((other) => (other && mayHead(other, column) ? other : undefined));
  if (!left || !right) return left ?? right;
  const [toRight, toLeft] = [isSetTo('right', column, left), isSetTo('left', column, right)];
  if (toRight === toLeft) return undefined;
  return toRight ? left : right;
}

/** Writes rows with a bar between their columns, so that an empty cell keeps its place. */
export function tableOf(rows: readonly Row[]): string[] {
  const found = columnsOf(rows);
  const columns: Column[] = [];
  for (const [at, column] of found.entries()) {
    const home = homeOf(column, columns.at(-1), found[at + 1]);
    if (home === undefined) columns.push(column);
    else for (const [row, piece] of column) home.set(row, piece);
  }
  return rows.map(
    (_, row) => `| ${columns.map((column) => column.get(row)?.text.replaceAll('|', '\\|') ?? '').join(' | ')} |`,
  );
}
