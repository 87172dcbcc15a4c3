import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { withNode24 } from '../support/node24.ts';

const v7 = join(import.meta.dirname, 'v7');

beforeAll(() => {
  withNode24(v7, 'npm', 'ci', '--no-audit', '--no-fund', '--engine-strict');
});

test('tools and messages move over from ai 7', () => {
  expect(withNode24(v7, 'vitest', 'run')).toMatch(/Tests +\d+ passed \(/);
});

test.each([
  [6, import.meta.dirname],
  [7, v7],
])('the tools of ai %i keep their types', (version, project) => {
  const files = withNode24(project, 'tsc', '--listFiles');
  expect(files.includes(join(v7, 'node_modules/ai/dist/index.d.ts'))).toBe(version === 7);
});
