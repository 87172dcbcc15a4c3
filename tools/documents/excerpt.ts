import { hash } from 'node:crypto';
import { type ConvertedDocument, type Deps, ModelRetry, type ToolContext, ToolError } from 'runchart';
import { z } from 'zod';

/** Room for the note that says where to go on. */
const NOTE_BYTES = 128;
const MIN_BYTES = 64;
const MAX_UNFINISHED = 8;
const SEAM_LENGTH = 1000;

export const OFFSET = z
  .int()
  .min(0)
  .default(0)
  .describe('Where to go on reading a long text, as an earlier result said.');

export interface Reading extends ConvertedDocument {
  /** Tells this text from the others that the Run reads. */
  readonly source: string;
  /** The URL or the path, which stays the same when the text changes. */
  readonly resource: string;
  /** Lines to put above each excerpt. */
  readonly notes?: readonly string[];
}

/**
 * The texts that each Run has read in part, oldest first. Converting one anew for each excerpt would take time in the
 * square of its length, and an offset means nothing in a page that has changed since.
 */
const unfinished = new WeakMap<Deps, readonly Reading[]>();

/** The text that a call goes on with. A call from the start reads its source again. */
export const continued = (source: string, offset: number, { deps }: ToolContext): Reading | undefined =>
  offset > 0 ? unfinished.get(deps)?.find((reading) => reading.source === source) : undefined;

/** Where a resource was last cut, and the text before the cut. The Thread saves it, so it outlasts a pause. */
interface Cut {
  readonly of: string;
  readonly at: number;
  readonly seam: string;
}

const digest = (text: string): string => hash('sha256', text, 'base64url').slice(0, 11);

const cutAt = ({ resource, text }: Reading, at: number): Cut => ({
  of: digest(resource),
  at,
  seam: digest(text.slice(Math.max(0, at - SEAM_LENGTH), at)),
});

/** Refuses, once, an offset that no longer leads to where the last excerpt ended: it would skip or repeat text. */
function checkSeam(reading: Reading, offset: number, { state }: Deps): void {
  const cuts = state.get<Cut[]>() ?? [];
  const now = cutAt(reading, offset);
  const then = cuts.find(({ of, at }) => of === now.of && at === offset);
  if (then === undefined || then.seam === now.seam) return;
  state.set(cuts.filter((cut) => cut !== then));
  throw new ToolError(
    `The text has changed, so offset ${offset} no longer goes on from what you read. Start again with offset 0, or repeat this call to read from there all the same.`,
  );
}

function saveCut(cut: Cut, { state }: Deps): void {
  const others = state.get<Cut[]>()?.filter(({ of }) => of !== cut.of) ?? [];
  state.set([...others, cut].slice(-MAX_UNFINISHED));
}

/** As much of a text, from `offset` on, as fits in one result, and how to get the rest. */
export function excerpt(reading: Reading, offset: number, { deps, limits }: ToolContext): string {
  const { text, title, notes = [] } = reading;
  const others = unfinished.get(deps)?.filter(({ source }) => source !== reading.source) ?? [];
  unfinished.set(deps, others);
  checkSeam(reading, offset, deps);
  if (offset > 0 && offset >= text.length)
    throw new ModelRetry(`The offset must be below ${text.length}, the length of the text.`);

  const lines = title ? [`Title: ${title.slice(0, 200)}`, ...notes] : notes;
  const head = lines.length > 0 ? `${lines.join('\n')}\n\n` : '';
  const budget = Math.min(limits.resultBytes, limits.stepResultBytes, 2 ** 26);
  const room = new Uint8Array(Math.max(MIN_BYTES, budget - Buffer.byteLength(head) - NOTE_BYTES));
  const end = offset + new TextEncoder().encodeInto(text.slice(offset, offset + room.length), room).read;
  const shown = head + (text.slice(offset, end) || '[It holds no text.]');
  if (end === text.length) return shown;
  unfinished.set(deps, [...others, reading].slice(-MAX_UNFINISHED));
  saveCut(cutAt(reading, end), deps);
  return `${shown}\n\n[Cut at character ${end} of ${text.length}. Call again with offset ${end} for more.]`;
}
