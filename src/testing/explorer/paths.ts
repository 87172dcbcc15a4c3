import { fromTransition } from 'xstate';
import { COMMIT } from './choices.ts';
import type { Edge, Graph, State } from './search.ts';

/** A state and those that follow from it while only the store moves. */
function whileSaving(state: State): State[] {
  const next = state.edges.find(({ label }) => label === COMMIT)?.to;
  return next ? [state, ...whileSaving(next)] : [state];
}

/** The choices that a path can name next. */
const visibleEdges = (state: State): Edge[] =>
  whileSaving(state).flatMap(({ edges }) => edges.filter(({ label, to }) => label !== COMMIT && to));

/** The shortest path to each state that a choice leads to, found by handing the discovered graph to @xstate/graph. */
export async function shortestPaths({ states }: Graph): Promise<Map<State, Edge[]>> {
  const { getShortestPaths } = await import('@xstate/graph');
  type Event = { type: string; edge?: Edge };
  const logic = fromTransition((_: number, { edge }: Event) => edge?.to?.id ?? 0, 0);
  const paths = getShortestPaths(logic, {
    events: ({ context }) => visibleEdges(states[context] as State).map((edge, index) => ({ type: `e${index}`, edge })),
    serializeState: ({ context }) => `s${context}`,
    serializeEvent: ({ type }) => type,
  });
  const shortest = new Map<State, Edge[]>();
  for (const { state, steps } of paths) {
    const edges = steps.flatMap(({ event }) => event.edge ?? []);
    for (const each of whileSaving(states[state.context] as State)) {
      if (edges.length < (shortest.get(each)?.length ?? Infinity)) shortest.set(each, edges);
    }
  }
  return shortest;
}

/** For each state that can get to the end of a path with no fault, not even a cancel: the first edge of the way. */
export function waysOut({ states }: Graph): Map<State, Edge | undefined> {
  const into = new Map<State | undefined, Edge[]>();
  for (const edge of states.flatMap(({ edges }) => edges)) {
    if (!edge.fault) into.set(edge.to, [...(into.get(edge.to) ?? []), edge]);
  }
  const ways = new Map<State, Edge | undefined>();
  for (const state of states) if (state.hasEnded || state.violations.length > 0) ways.set(state, undefined);
  for (const state of ways.keys()) {
    for (const edge of into.get(state) ?? []) if (!ways.has(edge.from)) ways.set(edge.from, edge);
  }
  return ways;
}

/** Complete paths that together take every edge. Each goes on by edges that no earlier one took, while it can. */
export function coveringPaths(graph: Graph, shortest: ReadonlyMap<State, readonly Edge[]>): Edge[][] {
  const ways = waysOut(graph);
  const covered = new Set<Edge>();
  const paths: Edge[][] = [];
  const fresh = (state: State): Edge | undefined => visibleEdges(state).find((edge) => !covered.has(edge));
  for (const [state, prefix] of shortest) {
    for (let first = fresh(state); first; first = fresh(state)) {
      const path = [...prefix];
      for (let edge: Edge | undefined = first; edge?.to; edge = fresh(edge.to) ?? ways.get(edge.to)) {
        covered.add(edge);
        if (edge.label !== COMMIT) path.push(edge);
      }
      for (const edge of prefix) covered.add(edge);
      paths.push(path);
    }
  }
  return paths;
}
