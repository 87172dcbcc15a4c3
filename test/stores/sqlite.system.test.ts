import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PAYER, processTests } from './fixtures/process-tests.ts';
import { node24, startProcess } from './fixtures/processes.ts';
import { scratchFiles } from './fixtures/scratch.ts';

const newFile = scratchFiles();

processTests(newFile);

test.each([
  ['this Node', () => process.execPath],
  ['Node 24', node24],
])('on %s, a full disk stops a call before it starts, and the Thread goes on once there is room', async (_, node) => {
  const disk = newFile();
  mkdirSync(disk);
  const onSmallDisk = ['bwrap', '--die-with-parent', '--dev-bind', '/', '/', '--size', '2000000', '--tmpfs', disk];
  const files = { where: join(disk, 'threads.db'), filler: join(disk, 'filler'), ledger: newFile() };
  // The disk fills up during the third request, whose reply asks for three payments.
  const job = { ...files, name: 'fillDisk', moment: 'request', count: 3, leaseMs: 2000 };
  const { next } = startProcess(PAYER, job, [...onSmallDisk, node()]);

  expect(await next()).toBe('ENOSPC');
  expect(await next()).toMatchObject({
    error: { code: 'store_failed', message: expect.stringContaining('disk is full') },
    paid: ['large'],
  });
  expect(await next()).toEqual({ status: 'completed', paid: ['a', 'b', 'c', 'large'] });
});
