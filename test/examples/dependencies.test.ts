import { expect, onTestFinished, test, vi } from 'vitest';

test.each([
  ['closure', ['12 in stock.']],
  ['for-run', ['Open: N-1,N-2', 'Open: S-1']],
  ['plugin', ['The folder is removed.', 'Saved draft.txt.']],
  ['metadata', ['Total: 1,234.5', 'Total: 1.234,5']],
])('the %s example prints what its tool got', async (name, lines) => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  await import(`../../examples/dependencies/${name}.ts`);
  expect(log.mock.calls.flat()).toEqual(lines);
});
