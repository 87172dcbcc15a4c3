export type Picker = <Item>(items: readonly Item[]) => Item;

/** Picks from lists, the same way every time for one seed. */
export function picker(seed: number): Picker {
  let state = Math.imul(seed, 0x9e3779b9);
  return (items) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return items[Math.floor((state / 2 ** 32) * items.length)];
  };
}
