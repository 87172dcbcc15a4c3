// A Run converts all of its history for the model, and gathers the call ids in it. On a stored Thread the next Run is
// given the very same messages, so it can go on from that work.
import type { Message } from '../../thread/messages.ts';
import type { Requests } from '../live/exchange.ts';
import type { LiveRun } from '../live/live.ts';

interface Left extends Pick<Requests, 'converted' | 'toolCallIds'> {
  readonly messages: readonly Message[];
  readonly declarations: unknown;
}

/** By the first message, so that it is kept only while a store keeps the Thread in memory. */
const left = new WeakMap<Message, Left>();

export function leaveForNextRun({ workspace, requests: { converted, toolCallIds } }: LiveRun): void {
  // A compaction may have replaced messages that had been converted.
  const messages = converted && !workspace.transcript.compaction ? workspace.transcript.messages : undefined;
  if (messages?.[0] && Object.isFrozen(messages[0]))
    left.set(messages[0], { messages, declarations: workspace.bound.catalog.declarations, converted, toolCallIds });
}

export function inheritFromLastRun({ workspace, requests }: LiveRun): void {
  const { messages } = workspace.transcript;
  const found = left.get(messages[0] as Message);
  if (found === undefined) return;
  left.delete(messages[0] as Message);
  const isSame =
    found.declarations === workspace.bound.catalog.declarations &&
    found.messages.every((message, index) => message === messages[index]) &&
    messages.slice(found.messages.length).every(({ role }) => role === 'user');
  if (isSame) Object.assign(requests, { converted: found.converted, toolCallIds: found.toolCallIds });
}
