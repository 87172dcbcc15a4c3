import { hash } from 'node:crypto';
import { plugin } from '../../define/plugin.ts';
import { scopeOf } from '../../runtime/live/context.ts';
import type { Run } from '../../runtime/run/handle.ts';
import { conflict } from '../../store/lease.ts';
import type { ThreadState } from '../../thread/format.ts';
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

/** What a Run is for: a message from the browser, or going on from the revision that the handler read. */
export interface Intent {
  readonly user?: UserMessage | undefined;
  readonly revision?: number | undefined;
  /** Set once the Run has read its Thread: the revision that it found, and the turn that it works on. */
  opened?: { readonly revision: number; readonly turn: number };
}

export const intents = new WeakMap<Run<unknown>, Intent>();

const digestOf = ({ prompt }: UserMessage): string => hash('sha256', JSON.stringify(prompt), 'base64url').slice(0, 16);

/** The turn that already holds this message, or -1. With other content, the same id is an edit, and so a new turn. */
export function turnOf(turns: readonly SavedTurn[], user: UserMessage): number {
  const digest = turns.some(({ id }) => id === user.id) && digestOf(user);
  return turns.findIndex((turn) => turn.id === user.id && turn.digest === digest);
}

/** It starts before the Run changes the Thread, so a turn is saved in the same write as its prompt, or not at all. */
export const turnKeeper = plugin({
  id: 'runchart-chat',
  forRun({ state, threadId }, run) {
    const intent = intents.get(run) as Intent;
    const { user } = intent;
    const thread = run.exportState();
    const { revision, inbox, messages } = thread;
    const turns = turnsOf(thread);
    if (user ? turnOf(turns, user) >= 0 : revision !== intent.revision) throw conflict(threadId);
    intent.opened = { revision, turn: user ? turns.length : turns.length - 1 };
    if (user === undefined) return;
    const [start, end] = [inbox.length, inbox.length + user.prompt.length];
    state.set([...turns, { id: user.id, digest: digestOf(user), from: messages.length, start, end }]);
  },
});

export function turnsOf({ namespaces }: Pick<ThreadState, 'namespaces'>): readonly SavedTurn[] {
  const { id } = scopeOf(turnKeeper);
  return (namespaces.find((namespace) => namespace.id === id)?.value ?? []) as unknown as readonly SavedTurn[];
}
