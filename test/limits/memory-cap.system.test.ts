import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

test.each([
  ['metadata', /^invalid_bindings: .*16384 bytes/],
  ['argument size', /limit of 4 MiB/],
  ['argument depth', /limit of 64 levels/],
  ['calls', /at most 1024 calls/],
  ['tools', /^invalid_definition: .*limit of 2048/],
  ['media', /limit of 5 MiB/],
  ['result', /cut: 52428800 bytes in all/],
  ['prompt', /^state_limit: .*64 MiB/],
  ['state', /^state_limit: .*64 MiB/],
  ['body', /^413 .*64 MiB/],
])('far past the limit on %s, the refusal names it and needs no more than 128 MiB of heap', async (name, refusal) => {
  const script = join(import.meta.dirname, 'oversized.mjs');
  const { stdout } = await promisify(execFile)(process.execPath, ['--max-old-space-size=128', script, name]);
  expect(stdout).toMatch(refusal);
});
