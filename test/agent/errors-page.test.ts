import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../src/base/limits.ts';

const read = (path: string): string => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const found = (source: string, pattern: RegExp): string[] =>
  [...source.matchAll(pattern)].map(([, first]) => first as string);

const page = read('docs/errors.md');

test('the errors page has a row for every error code, and for no other', () => {
  const unions = /export type (?:\w+Code|Failure) =([^;]+);/g;
  const declared = found(read('src/base/errors.ts') + read('machines/domain.ts'), unions).flatMap((union) =>
    found(union, /'(\w+)'/g),
  );
  const firstCells = found(page.slice(0, page.indexOf('## Limits that you set')), /^\|([^|]+)\|/gm);
  expect(declared).toEqual(expect.arrayContaining(['conflict', 'request_limit', 'timeout']));
  expect(new Set(firstCells.flatMap((cell) => found(cell, /`(\w+)`/g)))).toEqual(new Set(declared));
});

test.each(Object.entries(DEFAULT_LIMITS))('the errors page gives the default of limits.%s', (name, value) => {
  expect(page).toContain(`| \`limits.${name}\` | ${value === Infinity ? 'None' : value.toLocaleString('en-US')} |`);
});
