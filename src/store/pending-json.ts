import type { CallRecord } from '../thread/format.ts';
import { recordAt, type Thread } from '../thread/thread.ts';
import { pendingAt } from '../thread/view.ts';

/** A record is never changed in place. A step's entry also depends on its call, so that is not kept. */
const known = new WeakMap<CallRecord, string>();

/** What waits, as JSON. Every write lists it all, so each call's entry is made only once. */
export function pendingJson(thread: Thread): string {
  const entries: string[] = [];
  for (const ref of thread.openCalls()) {
    const record = recordAt(ref);
    if (record.phase !== 'waiting') continue;
    let entry = known.get(record);
    if (entry === undefined) {
      entry = JSON.stringify(pendingAt(ref)) ?? '';
      if (!record.step) known.set(record, entry);
    }
    if (entry) entries.push(entry);
  }
  return `[${entries.join()}]`;
}
