import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { withNode24 } from '../support/node24.ts';

const root = join(import.meta.dirname, '../..');
const v4 = join(import.meta.dirname, 'v4');

beforeAll(() => {
  withNode24(v4, 'npm', 'ci', '--no-audit', '--no-fund', '--engine-strict');
});

test('the provider tests pass with the packages of spec v4', () => {
  expect(withNode24(v4, 'vitest', 'run')).toMatch(/Tests +\d+ passed/);
});

test.each([
  ['v3', import.meta.dirname, root],
  ['v4', v4, v4],
])('the models and tools of spec %s type-check', (_, project, packages) => {
  const files = withNode24(project, 'tsc', '--listFiles');
  expect(files).toContain(join(packages, 'node_modules/@ai-sdk/anthropic/dist/index.d.ts'));
});
