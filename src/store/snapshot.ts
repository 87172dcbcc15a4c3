import type { JournalEntry } from '../thread/facts.ts';
import { FORMAT, FORMAT_VERSION } from '../thread/format.ts';
import type { Thread } from '../thread/thread.ts';
import type { Part } from './contract.ts';
import { pageKey, SNAPSHOT, type Snapshot } from './layout.ts';
import type { Extent } from './recent.ts';

const HEAD = { format: FORMAT, version: FORMAT_VERSION } as const;

/**
 * What one write stores: the entries after number `after`, and perhaps a new snapshot. That is renewed at rest, once
 * the entries after it are half its size, and so costs each entry a constant.
 */
export function partsFor(
  thread: Thread,
  entries: readonly JournalEntry[],
  after: number,
  before: Extent,
  isResting: boolean,
): { parts: Part[]; extent: Extent } {
  const seq = after + entries.length;
  const parts: Part[] = entries.length > 0 ? [[pageKey(seq), JSON.stringify(entries)]] : [];
  const extent = { snapshot: before.snapshot, tail: before.tail + (parts[0]?.[1].length ?? 0) };
  if (isResting && 2 * extent.tail > extent.snapshot) {
    const json = JSON.stringify({ ...HEAD, seq, state: thread.export() } satisfies Snapshot);
    return { parts: [...parts, [SNAPSHOT, json]], extent: { snapshot: json.length, tail: 0 } };
  }
  if (after === 0) parts.push([SNAPSHOT, JSON.stringify({ ...HEAD, seq: 0 } satisfies Snapshot)]);
  return { parts, extent };
}
