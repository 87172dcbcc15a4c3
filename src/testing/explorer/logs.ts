// Invariants may read the log of executions, and nothing else does. So paths that differ only in their logs share their
// states, and the logs that lead to each ending are found by walking the graph, which needs no Run.

import { COMMIT } from './choice.ts';
import type { Edge, State } from './graph.ts';
import { whole } from './names.ts';
import type { Execution } from './scenario.ts';

/** Equal logs are one object. */
export class Log {
  readonly #before: Log | undefined;
  readonly #last: Execution | undefined;
  readonly #longer = new Map<string, Log>();

  constructor(before?: Log, last?: Execution) {
    this.#before = before;
    this.#last = last;
  }

  get executions(): Execution[] {
    return this.#before ? [...this.#before.executions, this.#last as Execution] : [];
  }

  with(execution: Execution, text: string): Log {
    if (!this.#longer.has(text)) this.#longer.set(text, new Log(this, execution));
    return this.#longer.get(text) as Log;
  }
}

/** One way to reach a state with one log. */
export interface Visit {
  readonly state: State;
  readonly log: Log;
  readonly faults: number;
  readonly via: Edge | undefined;
  readonly before: Visit | undefined;
}

export const pathOf = ({ via, before }: Visit): string[] =>
  before && via ? [...pathOf(before), ...(via.label === COMMIT ? [] : [via.label])] : [];

/** A loop, such as a crash that loses the same read again and again, is gone round twice and no more. */
function hasLooped(visit: Visit): boolean {
  let times = 0;
  for (let each = visit.before; each; each = each.before) if (each.state === visit.state) times++;
  return times > 1;
}

/** For each ending, a visit for each log that leads there. `undefined` if there are more visits than `most`. */
export function logsByEnding(
  start: State,
  opening: readonly Execution[],
  maxFaults: number,
  most: number,
): Map<State, Visit[]> | undefined {
  const texts = new Map<Execution, string>();
  const textOf = (execution: Execution): string =>
    texts.get(execution) ?? (texts.set(execution, whole(execution)).get(execution) as string);
  const extended = (log: Log, more: readonly Execution[]): Log =>
    more.reduce((each, execution) => each.with(execution, textOf(execution)), log);
  const seen = new Map<State, Set<Log>>();
  const endings = new Map<State, Visit[]>();
  const byFaults: Visit[][] = [
    [{ state: start, log: extended(new Log(), opening), faults: 0, via: undefined, before: undefined }],
  ];
  let count = 0;
  for (const visits of byFaults) {
    for (const visit of visits ?? []) {
      const { state, log } = visit;
      const logs = seen.get(state) ?? new Set();
      if (logs.has(log) || (visit.via?.cost && hasLooped(visit))) continue;
      seen.set(state, logs.add(log));
      if (++count > most) return undefined;
      if (state.hasEnded) endings.get(state)?.push(visit) ?? endings.set(state, [visit]);
      for (const via of state.edges) {
        const faults = visit.faults + via.cost;
        if (via.to === undefined || faults > maxFaults) continue;
        byFaults[faults] ??= [];
        byFaults[faults].push({ state: via.to, log: extended(log, via.logged), faults, via, before: visit });
      }
    }
  }
  return endings;
}
