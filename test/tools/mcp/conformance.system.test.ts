import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { expect, test } from 'vitest';

const suite = createRequire(import.meta.url).resolve('@modelcontextprotocol/conformance/dist/index.js');

// The suite's servers listen on every interface, so it gets a network of its own that has only loopback.
const ISOLATED = ['--unshare-net', '--die-with-parent', '--dev-bind', '/', '/'];

test.each(['initialize', 'tools_call', 'elicitation-sep1034-client-defaults', 'sse-retry'])(
  'the conformance scenario %s passes',
  (scenario) => {
    const client = ['client', '--command', `${process.execPath} conformance-client.mjs`, '--scenario', scenario];
    const { status, stdout, stderr, error } = spawnSync('bwrap', [...ISOLATED, process.execPath, suite, ...client], {
      cwd: import.meta.dirname,
      encoding: 'utf8',
    });
    expect(error).toBeUndefined();
    expect(stdout + stderr).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
    expect(status, stdout + stderr).toBe(0);
  },
);
