import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Ledger } from '../../src/store/resumed-pauses.ts';

test('a claim takes all of its keys or none', () => {
  const ledger = new Ledger();
  expect([['a', 'b'], ['c', 'b'], ['c'], ['a']].map((keys) => ledger.claim(keys, 0))).toEqual([
    true,
    false,
    true,
    false,
  ]);
});

test('however full it gets, a second claim is refused or its pause is known to be too old', () => {
  const claims = fc.array(fc.record({ size: fc.integer({ min: 1, max: 20 }), wait: fc.nat(2) }), { maxLength: 40 });
  const property = fc.property(claims, (list) => {
    const ledger = new Ledger(16);
    let now = 0;
    const made = list.flatMap(({ size, wait }, pause) => {
      const keys = Array.from({ length: size }, (_, index) => `${pause} ${index}`);
      now += wait;
      expect(ledger.claim(keys, now)).toBe(true);
      return keys.map((key) => ({ key, since: now }));
    });
    for (const { key, since } of made) expect(ledger.mayHaveForgotten(since) || !ledger.claim([key], now)).toBe(true);
  });
  fc.assert(property, { seed: 1 });
});

test('it forgets the oldest pauses first, and keeps the newest', () => {
  const ledger = new Ledger(16);
  for (let now = 0; now < 100; now++) ledger.claim([`${now}`], now);
  expect([0, 92].map((since) => ledger.mayHaveForgotten(since))).toEqual([true, false]);
});
