import { execFileSync } from 'node:child_process';
import { median } from './measure.js';

export const ROUNDS = 3;

/** The median figures that `node script <library> <workload>` prints for runchart and for the peer, which take turns. */
export function sideBySide(script, workload, peer = 'ai') {
  const cell = (library) => Number(execFileSync(process.execPath, [script, library, workload], { encoding: 'utf8' }));
  const rounds = Array.from({ length: ROUNDS }, () => [cell('runchart'), cell(peer)]);
  return [0, 1].map((column) => median(rounds.map((round) => round[column])));
}
