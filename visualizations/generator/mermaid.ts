import { type ChartState, flatten, type Graph } from '../graph.ts';
import { ANY_STATE, arrowsOf, isMainState, labelOf, listedIn } from './notation.ts';

/** Mermaid's ids take no dots, and are global, while two states may share a name. */
const idOf = (id: string): string => id.replaceAll('.', '_');

export function mermaidOf(graph: Graph): string {
  const declare = ({ id, name }: ChartState): string => {
    const lines = listedIn(graph, id).map((transition) => labelOf(graph, transition));
    return `state "${[name, ...lines].join('<br>')}" as ${idOf(id)}`;
  };
  const inside = (parent: ChartState): string[] =>
    parent.states
      .flatMap((state) => [
        ...(state.states.length > 0 ? [`${declare(state)} {`, ...inside(state), '}'] : [declare(state)]),
        ...(state.initial ? [`[*] --> ${idOf(state.id)}`] : []),
        ...(state.final ? [`${idOf(state.id)} --> [*]`] : []),
      ])
      .map((line) => `  ${line}`);
  const arrows = arrowsOf(graph).map(({ source, target, transitions }) => {
    const label = transitions.map((transition) => labelOf(graph, transition)).join('<br>');
    return `  ${idOf(source)} --> ${idOf(target)}: ${label}`;
  });
  const main = flatten(graph).filter(({ id }) => isMainState(graph, id));
  return [
    'stateDiagram-v2',
    ...inside(graph),
    `  ${declare({ ...graph, name: ANY_STATE })}`,
    ...arrows,
    '  classDef main stroke:#3b6fe8,stroke-width:3px',
    `  class ${main.map(({ id }) => idOf(id))} main`,
    '',
  ].join('\n');
}
