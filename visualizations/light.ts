import { entered, type Graph, isWithin, statesOn } from './graph.ts';

/** What to show on a chart. All but `state` are ids of transitions. */
export interface Marks {
  readonly taken: readonly string[];
  readonly missed?: readonly string[] | undefined;
  readonly latest?: string | undefined;
  /** The id of the active state. */
  readonly state?: string | undefined;
}

/** The marks of one actor that has taken these transitions, in order. */
export function marksOfPath(graph: Graph, path: readonly string[]): Marks {
  const targets = new Map(graph.transitions.map(({ id, target }) => [id, target]));
  const move = path.findLast((id) => targets.get(id));
  return { taken: path, latest: path.at(-1), state: entered(graph, (move && targets.get(move)) ?? graph.id) };
}

/** Adds classes to a generated SVG, and nothing else: no text from `marks` gets into it. */
export function light(svg: string, graph: Graph, { taken, missed, latest, state }: Marks): string {
  const wasTaken = new Set(taken);
  const visited = statesOn(graph, [...wasTaken]);
  const flagsOf = (kind: string, ids: string[]): Record<string, boolean | undefined> => {
    const holds = (inner: string | undefined): boolean =>
      ids.some((id) => id !== graph.id && inner !== undefined && isWithin(inner, id));
    if (kind === 'state') return { taken: holds(state) || visited.some(holds), active: holds(state) };
    return {
      taken: ids.some((id) => wasTaken.has(id)),
      missed: missed?.some((id) => ids.includes(id)),
      latest: ids.some((id) => id === latest),
    };
  };
  return svg
    .replace('class="chart"', 'class="chart lit"')
    .replace(/" data-(state|transitions)="([^"]+)/g, (attribute, kind: string, ids: string) => {
      const flags = Object.entries(flagsOf(kind, ids.split('|')));
      return flags.map(([name, isSet]) => (isSet ? ` ${name}` : '')).join('') + attribute;
    });
}
