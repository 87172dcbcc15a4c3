import { isA, messageOf, RunchartError } from '../base/errors.ts';
import { jsonBytes } from '../base/json.ts';
import { apply } from './apply.ts';
import type { JournalEntry } from './facts.ts';
import type { ThreadState } from './format.ts';
import { damaged } from './read-state.ts';
import { Thread } from './thread.ts';

/** Applies the entries that follow number `after`. With no Thread yet, the first must be its origin. */
export function fold(start: Thread | undefined, after: number, entries: Iterable<JournalEntry>): Thread {
  let thread = start;
  let seq = after;
  try {
    for (const entry of entries) {
      if (entry.seq !== ++seq) damaged(`entry ${seq} of its journal is missing`);
      if (entry.type === 'created') thread = new Thread(entry.threadId);
      else if (entry.type === 'imported')
        thread = new Thread(entry.state.threadId, entry.state, jsonBytes(entry.state));
      else apply(thread as Thread, entry);
    }
  } catch (error) {
    if (isA(error, RunchartError)) throw error;
    damaged(`entry ${seq} of its journal does not fit those before it (${messageOf(error)})`);
  }
  return thread ?? damaged('its journal is empty');
}

/**
 * The state that a journal leads to. Give it the entries up to any point, and it is the Thread as it was then.
 *
 * @example
 * const entries = [];
 * for await (const entry of store.journal('order-17')) entries.push(entry);
 * const beforeTheAnswer = foldJournal(entries.slice(0, entries.findIndex(({ type }) => type === 'answer')));
 */
export const foldJournal = (entries: Iterable<JournalEntry>): ThreadState =>
  Object.assign(fold(undefined, 0, entries).export(), { stored: true });
