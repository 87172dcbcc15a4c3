import { hash } from 'node:crypto';
import { plugin } from '../capabilities/plugin.ts';
import { ownerOf } from '../run/context.ts';
import type { Run } from '../run/handle.ts';
import { conflict } from '../stores/lease.ts';
import type { ThreadState } from '../thread/format.ts';
import type { UserMessage } from './body.ts';

/**
 * A message from the browser. History has no ids, and puts prompts and notes for the model in the same messages, so
 * this is what tells a repeat from a new message, and the user's words from the notes.
 */
export interface SavedTurn {
  readonly id: string;
  readonly digest: string;
  /** It is in the first user message from this index on, or still in the inbox. */
  readonly from: number;
  /** Its parts there. */
  readonly start: number;
  readonly end: number;
}

interface Intent {
  readonly revision: number;
  readonly user: UserMessage | undefined;
}

const intents = new WeakMap<Run<unknown>, Intent>();

export const digestOf = ({ prompt }: UserMessage): string =>
  hash('sha256', JSON.stringify(prompt), 'base64url').slice(0, 16);

/** Tells the plugin what a Run that has just been made is for, and at which revision of the Thread that was decided. */
export const declareIntent = (run: Run<unknown>, intent: Intent): unknown => intents.set(run, intent);

/** It starts before the Run changes the Thread, so a turn is saved in the same write as its prompt, or not at all. */
export const turnKeeper = plugin({
  id: 'runchart-chat',
  forRun({ state, threadId }, run) {
    const { revision, user } = intents.get(run) as Intent;
    const thread = run.exportState();
    if (thread.revision !== revision) throw conflict(threadId);
    if (user === undefined) return;
    const start = thread.inbox.length;
    const turn = {
      id: user.id,
      digest: digestOf(user),
      from: thread.messages.length,
      start,
      end: start + user.prompt.length,
    };
    state.set([...turnsOf(thread), turn]);
  },
});

export function turnsOf({ namespaces }: Pick<ThreadState, 'namespaces'>): readonly SavedTurn[] {
  const { id } = ownerOf(turnKeeper);
  return (namespaces.find((namespace) => namespace.id === id)?.value ?? []) as unknown as readonly SavedTurn[];
}
