import type { Fault } from './scenario.ts';
import type { Violation } from './witness.ts';

export interface Edge {
  readonly from: State;
  readonly label: string;
  readonly fault: Fault | undefined;
  /** What it counts against `maxFaults`. */
  readonly cost: number;
  /** Whose work it moves on, for as long as it is not known to have run any of the user's code. */
  owner: string | undefined;
  /** Left out if a bound stopped the search before it went this way. */
  to: State | undefined;
}

export interface Trail {
  readonly edge: Edge;
  readonly before: Trail | undefined;
}

export interface State {
  readonly id: number;
  /** The edge by which it was first reached, which is on a path with as few faults as any. */
  readonly via: Edge | undefined;
  /** The edges of the replay that found it. A state that counts as the same may have other writes still to make. */
  readonly trail: Trail | undefined;
  readonly faults: number;
  readonly depth: number;
  readonly edges: Edge[];
  /** The edges with an owner that lead here from a state at rest, by way of any writes. */
  readonly into: Edge[];
  readonly hasEnded: boolean;
  /** A write is on its way. */
  readonly isSaving: boolean;
  readonly violations: readonly Violation[];
}

export interface Graph {
  readonly states: readonly State[];
  /** The ids of the machines' transitions that were taken. */
  readonly taken: ReadonlySet<string>;
  /** `undefined` if no path had to be left out for having had its faults. */
  readonly maxFaults: number | undefined;
  /** The bound that stopped the search, if one did. */
  readonly bound: { readonly message: string; readonly at: State } | undefined;
}

export function edgesTo(state: State): Edge[] {
  const edges: Edge[] = [];
  for (let trail = state.trail; trail; trail = trail.before) edges.push(trail.edge);
  return edges.reverse();
}
