import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { type Transition, transitionsOf } from '../../machines/index.ts';
import { type ChartState, flatten, type Graph, isWithin } from '../graph.ts';

/** All the transitions from one state to another, drawn as one line. */
export interface Arrow {
  readonly source: string;
  readonly target: string;
  readonly transitions: readonly Transition[];
  readonly main: boolean;
}

/** The way through each machine when nothing goes wrong, as runs of states. A definition cannot say which that is. */
const MAIN_PATHS = [
  'run.preparing run.requesting run.dispatching',
  'run.dispatching.running run.saving run.requesting run.validatingOutput run.ending',
  'run.ending.stoppingCalls run.ending.saving run.ending.closing run.completed',
  'call.created call.validating call.checkingPolicy call.executing call.bounding call.ok',
].map((path) => path.split(' '));

export const isMainState = (id: string): boolean => MAIN_PATHS.some((path) => path.includes(id));

const isMainArrow = (source: string, target: string): boolean =>
  MAIN_PATHS.some((path) => path.some((id, index) => id === source && path[index + 1] === target));

const stateOf = (node: AnyStateNode): ChartState => ({
  id: node.id,
  name: node.key,
  description: node.description,
  initial: node.parent?.initial.target[0] === node,
  final: node.type === 'final',
  entry: node.entry.map((action) => (typeof action === 'string' ? action : (action as { type: string }).type)),
  states: Object.values<AnyStateNode>(node.states).map(stateOf),
});

export const graphOf = (machine: AnyStateMachine): Graph => ({
  ...stateOf(machine.root),
  transitions: transitionsOf(machine),
});

/** Folds up each state whose inside is off the main path. Its transitions keep their ids, and start from it. */
export function outlineOf(graph: Graph): Graph {
  const fold = (state: ChartState): ChartState => ({
    ...state,
    states: state.states.some(({ id }) => isMainState(id)) ? state.states.map(fold) : [],
  });
  const root = fold(graph);
  const shown = (id: string): string => flatten(root).findLast((state) => isWithin(id, state.id))?.id ?? id;
  const transitions = graph.transitions.map((each) => ({
    ...each,
    source: shown(each.source),
    target: each.target && shown(each.target),
  }));
  return { ...root, transitions };
}

/** It stays in its state, or enters that state or one around it again, so it is listed in the box and has no arrow. */
const staysInside = ({ source, target }: Transition): boolean => target === undefined || isWithin(source, target);

export const listedIn = (graph: Graph, id: string): Transition[] =>
  graph.transitions.filter((transition) => transition.source === id && staysInside(transition));

export function arrowsOf(graph: Graph): Arrow[] {
  const groups = new Map<string, Transition[]>();
  for (const transition of graph.transitions) {
    const key = `${transition.source} ${transition.target}`;
    if (!staysInside(transition)) groups.set(key, [...(groups.get(key) ?? []), transition]);
  }
  return [...groups].map(([key, transitions]) => {
    const [source, target] = key.split(' ') as [string, string];
    return { source, target, transitions, main: isMainArrow(source, target) };
  });
}

/** A transition's label, in two parts. The unguarded last of several alternatives reads `[else]`. */
export function wordsOf(graph: Graph, transition: Transition): { event: string; guard: string } {
  const { source, target, trigger } = transition;
  const hasRivals = graph.transitions.some(
    (other) => other !== transition && other.source === source && other.trigger === trigger,
  );
  const guard = transition.guard ?? (hasRivals ? 'else' : undefined);
  const again = target !== undefined && staysInside(transition) ? '↻ ' : '';
  return { event: again + (trigger === 'always' && guard ? '' : trigger), guard: guard ? `[${guard}]` : '' };
}

export const labelOf = (graph: Graph, transition: Transition): string =>
  Object.values(wordsOf(graph, transition)).join(' ').trim();

/** What the machine's root is called where it is drawn as the source of a transition. */
export const ANY_STATE = 'in any state';
