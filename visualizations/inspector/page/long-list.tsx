import type { ComponentChildren, HTMLAttributes } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { type Slice, WINDOW } from '../protocol.ts';

/** The slice moves in steps of this many items. */
const STEP = WINDOW / 4;

interface Props<Item> extends Omit<HTMLAttributes<HTMLDivElement>, 'children'> {
  readonly slice: Slice<Item>;
  /** Where the slice was asked to begin; `undefined` while the list follows its end. */
  readonly from: number | undefined;
  /** The height of an item that has never been drawn. */
  readonly guess: number;
  /** The index of an item to scroll to, whenever it changes; -1 for none. */
  readonly reveal?: number;
  onFrom(from: number | undefined): void;
  /** It must give exactly one element. */
  children(item: Item, index: number): ComponentChildren;
}

const sliceAround = (index: number): number => Math.max(0, (Math.floor(index / STEP) - 1) * STEP);

/** Scrolls like a list of all its items, although only a slice of them is fetched and drawn. */
export function LongList<Item>({ slice, from, guess, reveal = -1, onFrom, children, ...attributes }: Props<Item>) {
  const list = useRef<HTMLDivElement>(null);
  const heights = useRef(new Map<number, number>()).current;
  const revealed = useRef(-1);
  const lastTop = useRef(0);
  const end = slice.from + slice.items.length;
  const heightOf = (first: number, last: number): number => {
    let sum = 0;
    for (let index = first; index < last; index++) sum += heights.get(index) ?? guess;
    return sum;
  };

  useLayoutEffect(() => {
    const box = list.current as HTMLDivElement;
    const drawn = [...box.children].slice(1, -1) as HTMLElement[];
    for (const [offset, element] of drawn.entries()) heights.set(slice.from + offset, element.offsetHeight);
    const target = drawn[reveal - slice.from];
    if (reveal < 0 || reveal === revealed.current) {
      revealed.current = reveal;
      if (from === undefined) box.scrollTop = box.scrollHeight;
    } else if (target) {
      revealed.current = reveal;
      target.scrollIntoView({ block: 'nearest' });
      onFrom(slice.from);
    } else onFrom(sliceAround(reveal));
    lastTop.current = box.scrollTop;
  });

  function scrolled({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void {
    // Not the reader's doing.
    if (scrollTop === lastTop.current) return;
    lastTop.current = scrollTop;
    let index = 0;
    for (let top = 0; top < scrollTop && index < slice.count; index++) top += heights.get(index) ?? guess;
    onFrom(scrollTop + clientHeight > scrollHeight - 20 ? undefined : sliceAround(index));
  }

  return (
    <div ref={list} {...attributes} onScroll={({ currentTarget }) => scrolled(currentTarget)}>
      <div key="before" class="gap" style={{ height: `${heightOf(0, slice.from)}px` }} />
      {slice.items.map((item, offset) => children(item, slice.from + offset))}
      <div key="after" class="gap" style={{ height: `${heightOf(end, slice.count)}px` }} />
    </div>
  );
}
