import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const FILES = {
  'package.json': '{ "type": "module" }\n',
  'median.js': `export function median(values) {
  const sorted = values.toSorted();
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}
`,
  'median.test.js': `import assert from 'node:assert/strict';
import { test } from 'node:test';
import { median } from './median.js';

test('of an even count', () => assert.equal(median([4, 1, 3, 2]), 2.5));
test('of numbers that differ in length', () => assert.equal(median([10, 9, 100]), 10));
`,
};

/** Makes a scratch folder with a project in which one test fails, and returns its path. */
export async function scratchProject(): Promise<string> {
  const root = await mkdtemp(join(tmpdir(), 'runchart-coding-'));
  for (const [name, content] of Object.entries(FILES)) await writeFile(join(root, name), content);
  return root;
}
