import { spawnSync } from 'node:child_process';

const ISOLATED = ['--unshare-net', '--unshare-pid', '--die-with-parent', '--dev-bind', '/', '/'];

/** Runs Node in a network of its own that has only loopback, for servers that listen on every interface. */
export function runIsolated(...args: string[]) {
  const options = { cwd: import.meta.dirname, encoding: 'utf8', timeout: 240_000 } as const;
  const result = spawnSync('bwrap', [...ISOLATED, process.execPath, ...args], options);
  if (result.error) throw result.error;
  return result;
}
