import fc from 'fast-check';
import { viaJson } from '../support/runs.ts';

type Node = Record<string, unknown>;
type Slot = [Node, string];

export function slotsOf(node: unknown): Slot[] {
  if (typeof node !== 'object' || node === null) return [];
  return Object.entries(node).flatMap(([key, value]): Slot[] => [[node as Node, key], ...slotsOf(value)]);
}

const WORDS = ['', ' ', '__proto__', 'user', 'tool', 'subagent', 'client', 'step', 'ok', 'active', 'key'];

const someDamage = fc.record({
  slot: fc.noBias(fc.nat()),
  other: fc.noBias(fc.nat()),
  how: fc.constantFrom('remove', 'replace', 'replace', 'copy', 'borrow'),
  odd: fc.constantFrom(null, true, -1, 0, 1, 2, 1e99, ...WORDS, [], {}),
});

export const someDamages = fc.array(someDamage, { minLength: 1, maxLength: 2 });

export interface Damage {
  readonly slot: number;
  readonly how: string;
  readonly other?: number;
  readonly odd?: unknown;
}

/** A copy of some JSON in which values have been removed, replaced, or taken from elsewhere in it. */
export function damaged<Value>(whole: Value, damages: readonly Damage[]): Value {
  const copy = viaJson(whole);
  for (const { slot, other = 0, how, odd } of damages) {
    const slots = slotsOf(copy);
    const [[node, key], [from, name]] = [slot, other].map((index) => slots[index % slots.length]) as [Slot, Slot];
    if (how === 'remove') Array.isArray(node) ? node.splice(Number(key), 1) : delete node[key];
    else if (how === 'borrow') node[name] = viaJson(from[name]);
    else node[key] = viaJson(how === 'copy' ? from[name] : odd);
  }
  return copy;
}

export const seeded = (numRuns: number) => ({
  seed: Number(process.env.PROPERTY_SEED ?? 1),
  numRuns: Number(process.env.PROPERTY_RUNS ?? numRuns),
});
