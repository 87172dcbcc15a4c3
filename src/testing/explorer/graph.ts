import type { Execution, Fault } from './scenario.ts';
import type { Violation } from './witness.ts';

export interface Edge {
  readonly from: State;
  readonly label: string;
  readonly fault: Fault | undefined;
  /** What it counts against `maxFaults`. */
  readonly cost: number;
  /** The calls and steps that it executed. */
  logged: readonly Execution[];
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
  readonly hasEnded: boolean;
  /** A write is on its way. */
  readonly isSaving: boolean;
  readonly violations: readonly Violation[];
}

export interface Failing {
  readonly violation: Violation;
  readonly faults: number;
  readonly path: readonly string[];
}

export interface Graph {
  readonly states: readonly State[];
  /** The ids of the machines' transitions that were taken. */
  readonly taken: ReadonlySet<string>;
  /** `undefined` if no path had to be left out for having had its faults. */
  readonly maxFaults: number | undefined;
  /** The failures that only some logs of executions lead to, each with a path that has such a log. */
  readonly ofLogs: readonly Failing[];
  /** The bound that stopped the search, if one did. */
  readonly bound: { readonly message: string; readonly at: State } | undefined;
}

export function edgesTo(state: State): Edge[] {
  const edges: Edge[] = [];
  for (let trail = state.trail; trail; trail = trail.before) edges.push(trail.edge);
  return edges.reverse();
}
