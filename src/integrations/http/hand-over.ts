// A stream may be read many times: after a reload, in a second tab, or on a retry. Its client calls must run once.
import { inStore } from '../../store/layout.ts';
import type { Store } from '../../store/store.ts';
import { type CallRef, recordAt, type Thread } from '../../thread/thread.ts';
import type { Pending } from '../../thread/view.ts';

export const isUnsafeToRepeat = (thread: Thread, { kind, id }: Pending): boolean =>
  kind === 'client' && recordAt(thread.find(id) as CallRef).started?.idempotency === 'none';

/** Whether this request is the first, in any process, to ask for the call. A store keeps only the first post to a key. */
export function claimCall({ backend }: Store, threadId: string, pending: Pending, requestId: string): Promise<boolean> {
  const [key, json] = [`notes/handed/${pending.callId ?? pending.id}`, JSON.stringify(requestId)];
  return inStore(`hand over a call of Thread '${threadId}'`, async () => {
    await backend.post(threadId, [key, json]);
    return (await backend.read(threadId, { from: key, to: `${key}-` }))?.parts[0]?.[1] === json;
  });
}
