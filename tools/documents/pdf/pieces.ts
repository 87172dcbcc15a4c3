import { type Fragment, hasRightToLeft, inReadingOrder } from './direction.ts';

/** Text with no wide gap in it: a line of prose, or a line of one cell. It runs to the right, and `y` grows downwards. */
export interface Piece {
  text: string;
  left: number;
  right: number;
  y: number;
  /** The size of its font, which every distance is measured in. */
  size: number;
}

/** What PDF.js gives for a string on a page. */
interface Item {
  readonly str: string;
  readonly dir: string;
  readonly transform: readonly number[];
  readonly width: number;
  readonly height: number;
}

const WORD_GAP = 0.15;
const CELL_GAP = 0.9;

/** What starts an item of a list, and belongs to the text after it however far away that is. */
const BULLET = /^([•◦▪‣·\p{Co}]|\(?(\d{1,2}|[a-z])[.)])$/u;

export const isOnLine = (a: Piece, b: Piece): boolean => Math.abs(a.y - b.y) <= Math.max(a.size, b.size) / 2;

/** As bare text, 10⁶ would read as 106. */
const isRaised = (last: Piece, next: Piece): boolean => next.size < last.size * 0.9 && last.y - next.y > last.size / 5;

/** Adds `next` to `last` if it goes on from there, to the right or to the left. */
function joins(last: Piece, next: Piece, isSpaced: boolean): boolean {
  const gap = Math.max(next.left - last.right, last.left - next.right) / Math.max(last.size, next.size);
  if (!isOnLine(last, next) || gap > (BULLET.test(last.text) ? 3 : CELL_GAP)) return false;
  last.text += (isSpaced || gap > WORD_GAP ? ' ' : '') + next.text;
  last.left = Math.min(last.left, next.left);
  last.right = Math.max(last.right, next.right);
  if (next.size > last.size) Object.assign(last, { y: next.y, size: next.size });
  return true;
}

/** A page's pieces in the order they are drawn, in one list for each direction in which its text runs. */
export function piecesOf(items: readonly Item[]): Piece[][] {
  const byDirection = new Map<number, Piece[]>();
  const fragmentsOf = new Map<Piece, Fragment[]>();
  let isSpaced = false;
  for (const { str, dir, transform, width, height } of items) {
    if (str.trim() === '') {
      isSpaced ||= str !== '';
      continue;
    }
    const [a = 1, b = 0, , , x = 0, y = 0] = transform;
    const isVertical = dir === 'ttb';
    const angle = Math.atan2(b, a) - (isVertical ? Math.PI / 2 : 0);
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    // In steps of 15°, so that the lines of a scan that is slightly askew stay together.
    const step = Math.round(angle / (Math.PI / 12));
    const left = x * cos + y * sin;
    const [length, size] = isVertical ? [height, width] : [width, height];
    const piece = { text: str.trim(), left, right: left + length, y: x * sin - y * cos, size: size || 1 };
    const pieces = byDirection.get(step) ?? [];
    byDirection.set(step, pieces);
    const last = pieces.at(-1);
    const text = last && isRaised(last, piece) ? `<sup>${piece.text}</sup>` : piece.text;
    if (last && joins(last, { ...piece, text }, isSpaced || str.startsWith(' ')))
      fragmentsOf.get(last)?.push({ ...piece, text });
    else {
      pieces.push(piece);
      fragmentsOf.set(piece, [{ ...piece }]);
    }
    isSpaced = str.endsWith(' ');
  }
  for (const [piece, fragments] of fragmentsOf)
    if (hasRightToLeft(piece.text)) piece.text = inReadingOrder(fragments, WORD_GAP * piece.size);
  return [...byDirection.values()];
}
