import { type Slice, WINDOW } from './protocol.ts';

/** Only the items that are sent are made. */
export function sliceOf<Source, Item>(
  all: readonly Source[],
  wanted: number | undefined,
  make: (source: Source) => Item,
): Slice<Item> {
  const from = Math.max(0, Math.min(wanted ?? Infinity, all.length - WINDOW));
  return { count: all.length, from, items: all.slice(from, from + WINDOW).map(make) };
}
