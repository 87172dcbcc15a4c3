import type { AnyStateMachine, AnyStateNode } from 'xstate';
import { type Transition, transitionsOf } from '../../machines/index.ts';
import { type ChartState, flatten, type Graph, isWithin, statesOn } from '../graph.ts';

/** All the transitions from one state to another, drawn as one line. */
export interface Arrow {
  readonly source: string;
  readonly target: string;
  readonly transitions: readonly Transition[];
  readonly main: boolean;
}

export const isMainState = (graph: Graph, id: string): boolean =>
  id !== graph.id && statesOn(graph, graph.mainPath).some((each) => isWithin(each, id));

const stateOf = (node: AnyStateNode): ChartState => ({
  id: node.id,
  name: node.key,
  description: node.description,
  initial: node.parent?.initial.target[0] === node,
  final: node.type === 'final',
  tags: node.tags,
  entry: node.entry.map((action) => (typeof action === 'string' ? action : (action as { type: string }).type)),
  states: Object.values<AnyStateNode>(node.states).map(stateOf),
});

export function graphOf(machine: AnyStateMachine, main: ReadonlySet<string>): Graph {
  const transitions = transitionsOf(machine);
  return {
    ...stateOf(machine.root),
    transitions,
    mainPath: [...main].filter((id) => transitions.some((each) => each.id === id)),
  };
}

/** Whether a Run is at work or paused is what a reader of the outline most wants to know. */
const UNFOLDED = ['run.dispatching'];

/**
 * The outline leaves out two kinds of arrow, which would bury the others: those by which a restored call gets back to
 * where it was, and those to an outcome that any state can lead to, unless they come from a try.
 */
function isClutter({ id, transitions }: Graph, { source, target }: Transition): boolean {
  if (id !== 'call' || source === id) return false;
  const sources = transitions.filter((each) => each.target === target).map((each) => each.source);
  if (source === 'call.restoring')
    return target !== 'call.validating' && sources.some((each) => each !== source && each !== target);
  return (
    sources.includes(id) && !(target === 'call.unknown' && ['call.executing', 'call.reconciling'].includes(source))
  );
}

/** Folds up the states that have states inside, and has one arrow leave a box for each target. Ids stay as they are. */
export function outlineOf(graph: Graph): Graph {
  const fold = (state: ChartState): ChartState => ({
    ...state,
    tags: [],
    states: state === graph || UNFOLDED.includes(state.id) ? state.states.map(fold) : [],
  });
  const root = fold(graph);
  const shown = (id: string): string => flatten(root).findLast((state) => isWithin(id, state.id))?.id ?? id;
  const transitions = graph.transitions.map((each) => {
    const { source, target } = each;
    const left = UNFOLDED.find((id) => target && isWithin(source, id) && !isWithin(target, id));
    return { ...each, source: left ?? shown(source), target: target && shown(target) };
  });
  return { ...graph, ...root, transitions: transitions.filter((each) => !isClutter({ ...graph, transitions }, each)) };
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
    return { source, target, transitions, main: transitions.some(({ id }) => graph.mainPath.includes(id)) };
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

export const tagsOf = ({ tags }: ChartState): string => tags.map((tag) => ` #${tag}`).join('');

/** What the machine's root is called where it is drawn as the source of a transition. */
export const ANY_STATE = 'in any state';
