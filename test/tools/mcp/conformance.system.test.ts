import { createRequire } from 'node:module';
import { expect, test } from 'vitest';
import { runIsolated } from './isolated.ts';

const suite = createRequire(import.meta.url).resolve('@modelcontextprotocol/conformance/dist/index.js');

test.each(['initialize', 'tools_call', 'elicitation-sep1034-client-defaults', 'sse-retry'])(
  'the conformance scenario %s passes',
  (scenario) => {
    const client = ['client', '--command', `${process.execPath} conformance-client.mjs`, '--scenario', scenario];
    const { status, stdout, stderr } = runIsolated(suite, ...client);
    expect(stdout + stderr).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
    expect(status, stdout + stderr).toBe(0);
  },
);
