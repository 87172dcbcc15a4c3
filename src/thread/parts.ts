import { isObject } from '../base/json.ts';
import { checkExtent, checkState, damaged, type SizedState } from './read-state.ts';
import type { Thread } from './thread.ts';

/**
 * A store keeps a Thread as many small JSON texts, so that a step writes only what is new. The key is `thread`, or
 * `<sub-agent's call id, or nothing>/<head|messages|calls|namespaces>/<index>`.
 */
export type Part = readonly [key: string, json: string];

const LISTS = ['messages', 'calls', 'namespaces'] as const;

/** Marks everything as changed, for a Thread that the store has not seen. */
export function markAllChanged(thread: Thread): void {
  for (const transcript of thread.transcripts()) {
    thread.changes?.set(transcript.keyOf('head'), transcript.head());
    for (const list of LISTS) {
      for (const [index, item] of transcript[list].entries()) thread.changes?.set(transcript.keyOf(list, index), item);
    }
  }
}

/** Takes the changes since the last call. If they could not be written, `undo` marks them as changed again. */
export function takeChanges(thread: Thread): { parts: Part[]; undo(): void } {
  const changes = thread.changes as Map<string, unknown>;
  const taken = [...changes];
  changes.clear();
  const parts = taken.map(([key, value]): Part => [key, JSON.stringify(value)]);
  const undo = (): void => {
    for (const [key, value] of taken) if (!changes.has(key)) changes.set(key, value);
  };
  return { parts, undo };
}

function parse([key, json]: Part): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return damaged(`its stored part '${key}' is not JSON`);
  }
}

export function assembleState(parts: readonly Part[]): SizedState {
  const transcripts = new Map<string, Record<string, unknown>>();
  let head: unknown;
  let bytes = 0;
  for (const part of parts) {
    // A note belongs to whatever drives the Thread. It is deleted with the Thread, and is no part of its state.
    if (part[0].startsWith('notes/')) continue;
    bytes += Buffer.byteLength(part[1]) + 1;
    if (part[0] === 'thread') {
      head = parse(part);
      continue;
    }
    const [scope = '', list = '', index = ''] = part[0].split('/');
    const transcript = transcripts.get(scope) ?? { messages: [], calls: [], namespaces: [] };
    transcripts.set(scope, transcript);
    const items = transcript[list];
    if (list === 'head') Object.assign(transcript, parse(part));
    else if (Array.isArray(items) && /^\d+$/.test(index) && Number(index) < parts.length)
      items[Number(index)] = parse(part);
    // A newer format may have other parts, and should be refused as newer rather than as damaged.
    else transcript.messages = undefined;
  }
  if (!isObject(head)) damaged('its stored head is missing');
  const root = transcripts.get('');
  transcripts.delete('');
  const state = { ...head, ...root, subagents: Object.fromEntries(transcripts) };
  checkExtent(state);
  return checkState(state, bytes);
}
