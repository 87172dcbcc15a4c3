import { COMMIT } from './choice.ts';
import type { Edge, Graph, State } from './graph.ts';

/** A state and those that follow from it while only the store moves. */
export function whileSaving(state: State): State[] {
  const next = state.edges.find(({ label }) => label === COMMIT)?.to;
  return next ? [state, ...whileSaving(next)] : [state];
}

/** The choices that a path can name next. */
const visibleEdges = (state: State): Edge[] =>
  whileSaving(state).flatMap(({ edges }) => edges.filter(({ label, to }) => label !== COMMIT && to));

/** Whether an edge is on a path that has as few faults as any to where it leads. */
const isSparing = ({ from, cost, to }: Edge): boolean => from.faults + cost <= (to as State).faults;

/** The shortest path to each state, with as few faults as any of that length. */
export function shortestPaths({ states }: Graph, mayTake = (_: Edge) => true): (state: State) => Edge[] {
  const last = new Map<State, { readonly edge: Edge; readonly from: State } | undefined>();
  let level = whileSaving(states[0] as State).slice(0, 1);
  for (const state of whileSaving(states[0] as State)) last.set(state, undefined);
  while (level.length > 0) {
    const next: State[] = [];
    const ways = level.flatMap((from) =>
      visibleEdges(from)
        .filter(mayTake)
        .map((edge) => ({ edge, from })),
    );
    for (const way of ways.sort((a, b) => a.from.faults + a.edge.cost - b.from.faults - b.edge.cost)) {
      const to = way.edge.to as State;
      if (!last.has(to)) next.push(to);
      for (const state of whileSaving(to)) if (!last.has(state)) last.set(state, way);
    }
    level = next;
  }
  return (state) => {
    const edges: Edge[] = [];
    for (let way = last.get(state); way; way = last.get(way.from)) edges.push(way.edge);
    return edges.reverse();
  };
}

/** For each state that can get to the end of a path with no fault, not even a cancel: the first edge of the way. */
export function waysOut({ states }: Graph): Map<State, Edge | undefined> {
  const into = new Map<State | undefined, Edge[]>();
  for (const edge of states.flatMap(({ edges }) => edges)) {
    if (!edge.fault) into.get(edge.to)?.push(edge) ?? into.set(edge.to, [edge]);
  }
  const ways = new Map<State, Edge | undefined>();
  for (const state of states) if (state.hasEnded || state.violations.length > 0) ways.set(state, undefined);
  for (const state of ways.keys()) {
    for (const edge of into.get(state) ?? []) if (!ways.has(edge.from)) ways.set(edge.from, edge);
  }
  return ways;
}

/** Complete paths that together take every edge. Each goes on by edges that no earlier one took, while its faults last. */
export function coveringPaths(graph: Graph): Edge[][] {
  const [ways, shortest] = [waysOut(graph), shortestPaths(graph, isSparing)];
  const { maxFaults = Infinity } = graph;
  const covered = new Set<Edge>();
  const paths: Edge[][] = [];
  const fresh = (state: State, faults: number): Edge | undefined =>
    visibleEdges(state).find((edge) => !covered.has(edge) && faults + edge.cost <= maxFaults);
  for (const state of graph.states) {
    for (let first = fresh(state, state.faults); first; first = fresh(state, state.faults)) {
      const prefix = shortest(state);
      const path = [...prefix];
      let { faults } = state;
      for (let edge: Edge | undefined = first; edge?.to; edge = fresh(edge.to, faults) ?? ways.get(edge.to)) {
        covered.add(edge);
        faults += edge.cost;
        if (edge.label !== COMMIT) path.push(edge);
      }
      for (const edge of prefix) covered.add(edge);
      paths.push(path);
    }
  }
  return paths;
}
