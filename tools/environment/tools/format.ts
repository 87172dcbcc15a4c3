import { LINE_END } from '../text.ts';

const BOM = '\uFEFF';

/** Each line of `lines` takes the end that it has in `old`, and a new line takes that of the line in its place. */
function withEndsOf(old: string, lines: readonly string[]): string {
  const oldLines = old.split(LINE_END);
  const ends = old.match(new RegExp(LINE_END, 'g')) ?? [];
  const shift = oldLines.length - lines.length;
  let [start, stop] = [0, lines.length];
  while (start < stop && lines[start] === oldLines[start]) start++;
  while (stop > start && stop + shift > start && lines[stop - 1] === oldLines[stop - 1 + shift]) stop--;

  // Between the unchanged start and the unchanged end, lines are paired by their text, in order.
  const places = new Map<string | undefined, number[]>();
  for (let at = stop + shift - 1; at >= start; at--) {
    const same = places.get(oldLines[at]);
    if (same) same.push(at);
    else places.set(oldLines[at], [at]);
  }
  let place = -1;
  const ended = lines.slice(0, -1).map((line, at) => {
    if (at < start) place = at;
    else place = at >= stop ? at + shift : (places.get(line)?.pop() ?? place + 1);
    return line + (ends[place] ?? ends.at(-1));
  });
  return ended.join('') + lines.at(-1);
}

/**
 * `content` with the BOM and the line ends of the text that it replaces, because the model is shown neither. Content
 * that has a carriage return has chosen its own line ends.
 */
export function inFormatOf(old: string, content: string): string {
  const bom = old.startsWith(BOM) && !content.startsWith(BOM) ? BOM : '';
  const isAsWanted = content.includes('\r') || !old.includes('\r');
  return bom + (isAsWanted ? content : withEndsOf(old.slice(bom.length), content.split('\n')));
}
