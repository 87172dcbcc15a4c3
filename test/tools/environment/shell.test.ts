import { chmodSync, existsSync } from 'node:fs';
import fc from 'fast-check';
import { localEnvironment, sandboxEnvironment } from 'runchart/environment';
import { afterEach, expect, test, vi } from 'vitest';
import { BoundedOutput } from '../../../tools/environment/tools/output.ts';
import { scratch } from './scratch.ts';
import { shellSuite } from './shell-suite.ts';

afterEach(() => void vi.unstubAllEnvs());

shellSuite(localEnvironment);

test('bounded output is the start and the end, however it was divided', () => {
  const property = fc.property(fc.array(fc.string({ maxLength: 25 })), (chunks) => {
    const output = new BoundedOutput(20);
    for (const chunk of chunks) output.add(Buffer.from(chunk));
    const all = chunks.join('');
    const cut = `${all.slice(0, 10)}\n[The middle is cut: ${all.length} bytes in all.]\n${all.slice(-10)}`;
    expect(output.toString()).toBe(all.length <= 20 ? all : cut);
  });
  fc.assert(property, { seed: 5, numRuns: 500 });
});

test('there is no sandbox without bubblewrap, and one that the model could have written does not count', () => {
  const { root, at } = scratch({ 'bin/bwrap': '#!/bin/sh\n: > "$0.ran"' });
  chmodSync(at('bin/bwrap'), 0o755);
  vi.stubEnv('PATH', at('bin'));
  expect(() => sandboxEnvironment({ root })).toThrow(/no bwrap on PATH.*apt install bubblewrap/);
  expect(existsSync(at('bin/bwrap.ran'))).toBe(false);
});

test('there is no sandbox where bubblewrap cannot make one', () => {
  const { at } = scratch({ bwrap: '#!/bin/sh\necho "No permissions to create new namespace" >&2; exit 1' });
  chmodSync(at('bwrap'), 0o755);
  vi.stubEnv('PATH', at('.'));
  expect(() => sandboxEnvironment({ root: scratch().root })).toThrow(/cannot make a sandbox here \(No permissions/);
});
