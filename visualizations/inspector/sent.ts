// What a request held and what a compaction dropped, worked out by the code that builds a request's history.
import { RunchartError } from '../../src/base/errors.ts';
import type { Model } from '../../src/model/spec.ts';
import { sendableAt } from '../../src/model/withheld.ts';
import { headOf, sentHistory, withResultsCleared } from '../../src/thread/compacted.ts';
import type { JournalEntry } from '../../src/thread/facts.ts';
import type { Message } from '../../src/thread/messages.ts';
import type { Transcript } from '../../src/thread/thread.ts';
import { counted } from '../wording.ts';
import { type EntryOf, type History, type Request, transcriptIn } from './history.ts';
import type { Sent } from './protocol.ts';
import type { Subject } from './scene.ts';
import { sliceOf } from './slice.ts';
import { clipped, messageText } from './text.ts';

type Headed = readonly [heading: string, content: Message | string];

const ROLES = { user: 'User', assistant: 'Model', tool: 'Results' };

const messagesOf = (all: readonly Headed[], from: number | undefined): Sent['messages'] =>
  sliceOf(all, from, ([heading, content]) => ({
    heading,
    text: typeof content === 'string' ? clipped(content) : messageText(content),
  }));

function transcriptAfter(history: History, entry: JournalEntry, seq = entry.seq): Transcript {
  const [thread, under] = [history.threadAt(seq), transcriptIn(entry)];
  return (under !== undefined && thread.subagent(under)) || thread.root;
}

function sentIn({ history, sightings }: Subject, request: Request, from: number | undefined): Sent {
  const entry = request.entries.findLast(({ type }) => type !== 'reply') ?? (request.reply as JournalEntry);
  // An interrupted reply is recorded before its request is.
  const transcript = transcriptAfter(history, entry, Math.min(entry.seq, (request.reply?.seq ?? Infinity) - 1));
  const { provider, model: modelId } = request.entries.findLast((each) => each.type === 'request') ?? {};
  const messages = sentHistory(transcript, (index) => sendableAt(transcript, index, { provider, modelId } as Model));
  const seen = sightings.get(request.chapter.runId)?.requests.get(request.nth);
  const all: Headed[] = messages.map((message) => [ROLES[message.role], message]);
  if (seen?.tools.length) all.unshift(['Tools', seen.tools.map(({ name }) => name).join(', ')]);
  if (seen?.instructions) all.unshift(['Instructions', seen.instructions]);
  const unseen = seen ? '' : ' The instructions and the tools were sent too, and a journal does not keep them.';
  return {
    title: `What request ${request.number} sent`,
    remark: `${counted(messages.length, 'message')}, before any hook changed them or they were fitted to the provider.${unseen}`,
    messages: messagesOf(all, from),
  };
}

function droppedBy(history: History, entry: EntryOf<'compacted'>, from: number | undefined): Sent {
  const { compaction } = entry;
  const { messages, compaction: before = { from: 0, cleared: 0 } } = transcriptAfter(history, entry, entry.seq - 1);
  const head = headOf(compaction, (index) => messages[index] as Message);
  const dropped = messages.slice(before.from, compaction.from);
  const cleared = messages
    .slice(Math.max(before.cleared, compaction.from), compaction.cleared)
    .filter((message) => withResultsCleared(message) !== message);
  const all: Headed[] = [
    ...(head ? [['Sent from now on, in place of what was dropped', head] as const] : []),
    ...dropped.map((message): Headed => [`Dropped: ${ROLES[message.role]}`, message]),
    ...cleared.map((message): Headed => ['Cleared, all but the ends: Results', message]),
  ];
  return {
    title: 'What this compaction dropped',
    remark: `It dropped ${counted(dropped.length, 'message')} and cleared the large results of ${counted(cleared.length, 'message')}. The journal keeps them.`,
    messages: messagesOf(all, from),
  };
}

/** `key` is that of a request or a compaction in the transcript. */
export function sentOf(subject: Subject, key: string, from: number | undefined): Sent {
  const { history } = subject;
  const seq = Number(key.split(' ').at(-1));
  const [request, entry] = [history.requests.get(seq), history.entries[seq - 1]];
  if (request) return sentIn(subject, request, from);
  if (entry?.type === 'compacted') return droppedBy(history, entry, from);
  throw new RunchartError('not_found', 'The journal has no such request or compaction.');
}
