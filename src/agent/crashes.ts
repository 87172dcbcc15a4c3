// What every worker does about a Thread whose Runs keep dying.
import { RunchartError } from '../base/errors.ts';
import type { ThreadRow } from '../store/contract.ts';
import { summaryIn } from '../store/layout.ts';

/** A Thread that has been taken over from this many crashes in a row, and has got no further, is given up on. */
const MOST_CRASHES = 5;

const takeoversOf = (row: ThreadRow): number => (row.status === 'crashed' ? (summaryIn(row).crashes ?? 0) : 0);

export const isHopeless = (row: ThreadRow): boolean => takeoversOf(row) >= MOST_CRASHES;

/** Until when a Thread is left alone. Each crash in a row doubles that time, until there is nothing to wait for. */
export function leftAloneUntil(row: ThreadRow, leaseMs: number): number {
  const takeovers = takeoversOf(row);
  return takeovers === 0 || isHopeless(row) ? 0 : row.updatedAt + leaseMs * 2 ** takeovers;
}

export const keepsCrashing = (threadId: string): RunchartError =>
  new RunchartError(
    'keeps_crashing',
    `Thread '${threadId}' has crashed ${MOST_CRASHES + 1} times in a row without getting further, and is now 'stuck'. Find the cause, and then resume it with { answers: [] }.`,
  );
