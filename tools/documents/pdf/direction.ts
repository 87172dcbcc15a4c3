// A PDF has right-to-left text in the order in which it stands on the page. PDF.js turns each string around, but a line
// may be drawn as many strings: one for each word, or for each letter.

/** A string that PDF.js gave, and where it stands. */
export interface Fragment {
  readonly text: string;
  readonly left: number;
  readonly right: number;
}

const RIGHT_TO_LEFT =
  /[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\u0640\u064B-\u0655](?<!\p{N}|[\u066A-\u066C])/gu;
/** The shapes that a letter has at the start, middle or end of a word. */
const SHAPES = /[\uFB1D-\uFDFF\uFE70-\uFEFC]/g;
/** What runs to the right even among such text: words in another script with all that is between them, and a number. */
const UNITS =
  /<sup>.*?<\/sup>|\p{L}(?:.*[\p{L}\p{N}])?|[\p{Sc}#]?\p{N}+(?:[-+.,:/\u066B\u066C]\p{N}+)*[%\u066A\p{Sc}°]?|./gsu;

const BRACKETS = [
  ['(', ')'],
  ['[', ']'],
] as const;

export const hasRightToLeft = (text: string): boolean => text.search(RIGHT_TO_LEFT) >= 0;

export const isMostlyRightToLeft = (text: string): boolean =>
  2 * (text.match(RIGHT_TO_LEFT)?.length ?? 0) >= (text.match(/\p{L}/gu)?.length || Infinity);

/** From left to right, the stretches that are not to be turned around in themselves. */
function unitsOf(fragments: readonly Fragment[], wordGap: number): string[] {
  const units: string[] = [];
  let other = '';
  let end = Infinity;
  for (const { text, left, right } of fragments.toSorted((a, b) => a.left - b.left)) {
    if (left - end > wordGap) other += ' ';
    end = end === Infinity ? right : Math.max(end, right);
    if (!hasRightToLeft(text)) other += text;
    else {
      units.push(...(other.match(UNITS) ?? []), text);
      other = '';
    }
  }
  return [...units, ...(other.match(UNITS) ?? [])];
}

/** Turns around each stretch of right-to-left words, with the numbers among them, in a line of another script. */
function withQuotesTurned(units: readonly string[]): string[] {
  const stretches: string[][] = [[]];
  for (const unit of units) {
    if (/\p{L}/u.test(unit) && !hasRightToLeft(unit)) stretches.push([unit], []);
    else stretches.at(-1)?.push(unit);
  }
  return stretches.flatMap((stretch) => {
    const [from, to] = [stretch.findIndex(hasRightToLeft), stretch.findLastIndex(hasRightToLeft) + 1];
    return from < 0 ? stretch : [...stretch.slice(0, from), ...stretch.slice(from, to).reverse(), ...stretch.slice(to)];
  });
}

/** Some programs record the bracket that is drawn, which is the mirror image of the one that was written. */
function withBracketsPaired(text: string): string {
  let paired = text;
  for (const [open, close] of BRACKETS) {
    const between = paired.split(open).map((part) => part.split(close));
    if (between.length === paired.split(close).length && paired.indexOf(close) < paired.indexOf(open))
      paired = between.map((parts) => parts.join(open)).join(close);
  }
  return paired;
}

/** The text of one line's fragments, in the order in which it is read. */
export function inReadingOrder(fragments: readonly Fragment[], wordGap: number): string {
  const units = unitsOf(fragments, wordGap);
  const ordered = isMostlyRightToLeft(units.join('')) ? units.reverse() : withQuotesTurned(units);
  return withBracketsPaired(ordered.join('')).replace(SHAPES, (shape) => shape.normalize('NFKC'));
}
