import type { Thread } from '../../src/thread/thread.ts';
import { type CallView, type Entry as ViewEntry, viewOf } from '../../src/thread/view.ts';
import { factsOf, mayChange, newsIn } from './call-facts.ts';
import type { CallFacts, Entry } from './protocol.ts';
import { clipped, partsText, replyText } from './text.ts';

/** Prompts are counted by their parts, since the projection joins those that follow each other. */
type Counts = Record<ViewEntry['type'], number>;

/** How much of a Thread a log already has. */
export interface Bookmark {
  readonly revision: number;
  /** By the call that started the sub-agent; `undefined` is the Thread's own transcript. */
  readonly counts: ReadonlyMap<string | undefined, Readonly<Counts>>;
  /** The calls that could still change. */
  readonly unfinished: ReadonlyMap<string, CallFacts>;
}

export const BEGINNING: Bookmark = { revision: 0, counts: new Map(), unfinished: new Map() };
const NOTHING: Readonly<Counts> = { prompt: 0, note: 0, reply: 0 };

const sizeOf = (entry: ViewEntry): number => (entry.type === 'prompt' ? entry.content.length : 1);

const callsIn = (entry: ViewEntry): (CallView & { id: string })[] =>
  entry.type === 'reply'
    ? entry.parts.filter((part): part is CallView & { id: string } => part.type === 'call' && part.id !== undefined)
    : [];

export function bookmarkOf(thread: Thread): Bookmark {
  const counts = new Map<string | undefined, Counts>();
  const unfinished = new Map<string, CallFacts>();
  const read = (view: readonly ViewEntry[], under?: string): void => {
    const count = { ...NOTHING };
    counts.set(under, count);
    for (const entry of view) count[entry.type] += sizeOf(entry);
    for (const call of view.flatMap(callsIn)) {
      if (mayChange(call)) unfinished.set(call.id, factsOf(call));
      if (call.subagent) read(call.subagent, call.id);
    }
  };
  read(viewOf(thread));
  return { revision: thread.revision, counts, unfinished };
}

function* entriesIn(view: readonly ViewEntry[], bookmark: Bookmark, under?: string): Generator<Entry> {
  const toSkip = { ...(bookmark.counts.get(under) ?? NOTHING) };
  for (const entry of view) {
    const known = Math.min(toSkip[entry.type], sizeOf(entry));
    const isNew = known < sizeOf(entry);
    toSkip[entry.type] -= known;
    if (isNew && entry.type === 'prompt') yield { type: 'prompt', text: partsText(entry.content.slice(known)), under };
    if (isNew && entry.type === 'note') yield { type: 'note', text: clipped(entry.text), under };
    if (isNew && entry.type === 'reply') yield { type: 'reply', ...replyText(entry.parts), under };
    for (const call of callsIn(entry)) {
      const before = bookmark.unfinished.get(call.id);
      const facts = (isNew || before) && newsIn(factsOf(call), before);
      if (facts) yield { type: 'call', id: call.id, facts, under };
      if (call.subagent) yield* entriesIn(call.subagent, bookmark, call.id);
    }
  }
}

/**
 * What a saved Thread tells of the time after a bookmark. It has no times and no transitions. An equal revision may
 * have news too, since saving an answer or a late result starts no Run.
 */
export function savedEntries(thread: Thread, bookmark: Bookmark): Entry[] {
  const entries = thread.revision < bookmark.revision ? [] : [...entriesIn(viewOf(thread), bookmark)];
  return entries.length > 0 || thread.revision > bookmark.revision ? [{ type: 'saved' }, ...entries] : [];
}
