// Holds what a Thread says of an order that has ended against what the ledger says.
import type { StoredThread } from 'runchart';
import { STEPS } from './shop.ts';

export type Ending = 'done' | 'undone' | 'unknown';

export interface Evidence {
  readonly thread: StoredThread;
  /** In the order that they happened. */
  readonly effects: readonly string[];
  readonly wasApproved: boolean;
  /** It was denied or cancelled, or cannot be shipped, or the host said that a lost step had not happened. */
  readonly mayFail: boolean;
}

export function judge({ thread, effects, wasApproved, mayFail }: Evidence): { ending: Ending; problems: string[] } {
  const unknown = thread.unknown.map(({ step }) => step);
  const isOk = thread.state.calls[0]?.outcome === 'ok';
  const ending = unknown.length > 0 ? 'unknown' : isOk ? 'done' : 'undone';
  const did = (what: string) => effects.includes(what);
  const isAccountedFor = (name: string) => unknown.includes(name) || unknown.includes(`undo ${name}`);
  // An order with a lost step waits to be settled, unless it was cancelled or has begun to undo.
  const isUnwound = !isOk && (ending === 'undone' || unknown.some((step) => step?.startsWith('undo')));
  // A step that was killed before each of its tries has failed for certain.
  const isOutOfTries = Object.values(thread.state.bodies ?? {})
    .flat()
    .some(({ started }) => started?.tries === 3);
  const rules = {
    'a step happened twice': new Set(effects).size < effects.length,
    'it was shipped without approval': did('ship') && !wasApproved,
    'it was undone before it was done': STEPS.some(
      (name) => did(`undo ${name}`) && !effects.slice(0, effects.indexOf(`undo ${name}`)).includes(name),
    ),
    'it is said to be done, and is not': isOk && effects.toSorted().join() !== STEPS.toSorted().join(),
    'a step was not undone':
      isUnwound && STEPS.some((name) => did(name) && !did(`undo ${name}`) && !isAccountedFor(name)),
    'it failed for no reason': ending === 'undone' && !mayFail && !isOutOfTries,
    'something unknown is not a step': unknown.includes(undefined),
    'it needs a person': thread.pending.length > 0 || !['completed', 'cancelled'].includes(thread.status),
  };
  return { ending, problems: Object.entries(rules).flatMap(([problem, isBroken]) => (isBroken ? problem : [])) };
}
