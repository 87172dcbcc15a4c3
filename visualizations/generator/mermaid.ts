import { type ChartState, flatten, type Graph, isWithin } from '../graph.ts';
import { ANY_STATE, arrowsOf, isMainState, labelOf, listedIn } from './notation.ts';

/** Mermaid's ids take no dots, and are global, while two states may share a name. */
const idOf = (id: string): string => id.replaceAll('.', '_');

/**
 * Mermaid garbles an arrow that crosses the edge of a state, so each arrow joins two siblings, and its label names
 * the inner states that it really joins.
 */
function arrowsIn(graph: Graph, parent: ChartState): string[] {
  const labels = new Map<string, string[]>();
  for (const { source, target, transitions } of arrowsOf(graph).sort((a, b) => Number(b.main) - Number(a.main))) {
    const [from, to] = [source, target].map((id) => parent.states.find((state) => isWithin(id, state.id))?.id);
    if (!to || from === to || (!from && source !== parent.id)) continue;
    const inner = (word: string, id: string, outer = id): string =>
      id === outer ? '' : ` ${word} ${id.slice(parent.id.length + 1)}`;
    const ends = inner('from', source, from) + inner('to', target, to);
    const arrow = `${from ? idOf(from) : `${idOf(parent.id)}_any`} --> ${idOf(to)}`;
    labels.set(arrow, [...(labels.get(arrow) ?? []), ...transitions.map((each) => labelOf(graph, each) + ends)]);
  }
  return [...labels].map(([arrow, lines]) => `${arrow}: ${lines.join('<br>')}`);
}

function linesIn(graph: Graph, parent: ChartState): string[] {
  const box = (id: string, name: string): string =>
    `"${[name, ...listedIn(graph, id).map((each) => labelOf(graph, each))].join('<br>')}"`;
  const states = parent.states.flatMap((state) => [
    ...(state.states.length > 0
      ? [`state "${state.name}" as ${idOf(state.id)} {`, ...linesIn(graph, state), '}']
      : [`state ${box(state.id, state.name)} as ${idOf(state.id)}`]),
    ...(state.initial ? [`[*] --> ${idOf(state.id)}`] : []),
    ...(state.final ? [`${idOf(state.id)} --> [*]`] : []),
  ]);
  const hasOwn = parent === graph || listedIn(graph, parent.id).length > 0;
  const own = hasOwn ? [`state ${box(parent.id, ANY_STATE)} as ${idOf(parent.id)}_any`] : [];
  return [...states, ...own, ...arrowsIn(graph, parent)].map((line) => `  ${line}`);
}

export function mermaidOf(graph: Graph): string {
  const main = flatten(graph).filter(({ id }) => isMainState(graph, id));
  return [
    'stateDiagram-v2',
    ...linesIn(graph, graph),
    '  classDef main stroke:#3b6fe8,stroke-width:3px',
    `  class ${main.map(({ id }) => idOf(id))} main`,
    '',
  ].join('\n');
}
