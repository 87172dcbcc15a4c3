import type { Transition } from '../machines/transitions.ts';

export type MachineName = 'run' | 'tool-call';

export interface ChartState {
  readonly id: string;
  readonly name: string;
  readonly description: string | undefined;
  readonly initial: boolean;
  readonly final: boolean;
  readonly tags: readonly string[];
  readonly entry: readonly string[];
  readonly states: readonly ChartState[];
}

/** A machine as plain data. This is also the JSON chart. */
export interface Graph extends ChartState {
  readonly transitions: readonly Transition[];
  /** The ids of the transitions that are taken when nothing goes wrong. */
  readonly mainPath: readonly string[];
}

export const flatten = (state: ChartState): ChartState[] => [state, ...state.states.flatMap(flatten)];

export const isWithin = (id: string, outer: string): boolean => `${id}.`.startsWith(`${outer}.`);

/** The innermost state that a transition to `id` ends up in. */
export function entered(graph: Graph, id: string): string {
  const initial = flatten(graph)
    .find((state) => state.id === id)
    ?.states.find((state) => state.initial);
  return initial ? entered(graph, initial.id) : id;
}

/** The states that these transitions leave, and the innermost ones that they enter. */
export const statesOn = (graph: Graph, path: readonly string[]): string[] =>
  graph.transitions
    .filter(({ id }) => path.includes(id))
    .flatMap(({ source, target }) => (target ? [source, entered(graph, target)] : [source]));
