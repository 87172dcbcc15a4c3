import type { CallRecord, ThreadState, TranscriptState } from '../../src/thread/format.ts';
import type { ToolCallPart, ToolOutput } from '../../src/thread/messages.ts';
import type { CallFacts, Entry } from './protocol.ts';
import { partsText, replyText, shown, shownOutput } from './text.ts';

/** How much of a Thread a log already has. */
export interface Bookmark {
  readonly revision: number;
  /** How many messages, by the call that started the sub-agent; '' is the Thread's own transcript. */
  readonly messages: ReadonlyMap<string, number>;
  /** The calls that could still change. */
  readonly unfinished: ReadonlySet<string>;
}

export const BEGINNING: Bookmark = { revision: 0, messages: new Map(), unfinished: new Set() };

export function bookmarkOf(state: ThreadState): Bookmark {
  const transcripts: [string, TranscriptState][] = [['', state], ...Object.entries(state.subagents)];
  const mayChange = ({ outcome, settled }: CallRecord): boolean => !outcome || (outcome === 'unknown' && !settled);
  return {
    revision: state.revision,
    messages: new Map(transcripts.map(([id, { messages }]) => [id, messages.length])),
    unfinished: new Set(transcripts.flatMap(([, { calls }]) => calls.filter(mayChange).map(({ id }) => id))),
  };
}

function factsOf(record: CallRecord, part: ToolCallPart, output: ToolOutput | undefined): Partial<CallFacts> {
  const { tool, toolId, verdict, waiting, answers = [], started, outcome, result } = record;
  const edit = waiting?.answer?.args ?? record.edit;
  const text = output && shownOutput(output);
  return {
    tool,
    toolId,
    args: shown(part.input),
    edit: edit && shown(edit),
    checks: verdict && [verdict],
    answers: answers.concat(waiting?.answer ?? []).map(({ type, by, reason }) => ({ type, by, reason })),
    waitsFor: waiting?.answer ? undefined : waiting?.for,
    tries: started?.tries,
    outcome,
    [output?.type.startsWith('error') ? 'error' : 'result']: text,
    cutFrom: result?.cutFrom,
  };
}

function* transcriptEntries(state: ThreadState, bookmark: Bookmark, under?: string): Generator<Entry> {
  const transcript = under === undefined ? state : state.subagents[under];
  if (transcript === undefined) return;
  const { messages, calls, inbox } = transcript;
  const outputs = new Map<string, ToolOutput>();
  for (const { content } of messages) {
    for (const part of content) if (part.type === 'tool-result') outputs.set(part.toolCallId, part.output);
  }
  const known = bookmark.messages.get(under ?? '') ?? 0;
  let next = 0;
  for (const [index, { role, content }] of messages.entries()) {
    if (index >= known && role === 'user') yield { type: 'prompt', text: partsText(content), under };
    if (index >= known && role === 'assistant') yield { type: 'reply', ...replyText(content), under };
    for (let record = calls[next]; record?.message === index; record = calls[++next]) {
      if (index < known && !bookmark.unfinished.has(record.id)) continue;
      const part = content[record.part] as ToolCallPart;
      const facts = factsOf(record, part, record.result?.output ?? outputs.get(part.toolCallId));
      yield { type: 'call', id: record.id, facts, under };
      yield* transcriptEntries(state, bookmark, record.id);
    }
  }
  if (inbox.length > 0) yield { type: 'prompt', text: partsText(inbox), under };
}

/** What a saved state tells of the time after a bookmark. It has no times and no transitions. */
export const savedEntries = (state: ThreadState, bookmark: Bookmark): Entry[] =>
  state.revision > bookmark.revision ? [{ type: 'saved' }, ...transcriptEntries(state, bookmark)] : [];
