import type { Transition } from '../../machines/transitions.ts';
import { entered, type Graph, isWithin } from '../graph.ts';
import type { Marks } from '../light.ts';

interface Way {
  /** The innermost state in which it ends. */
  readonly state: string;
  readonly arrows: readonly string[];
}

const topOf = (state: string): string | undefined => state.split('.')[1];

/**
 * A journal shows the states that a machine was in, and not every one between them. This finds those in the chart
 * itself, as the shortest way from each to the next.
 */
export class Router {
  readonly #graph: Graph;
  readonly #onlyAsStop: RegExp;
  readonly #ways = new Map<string, Way>();

  /** `onlyAsStop` matches the states that a journal would have shown, which no way merely passes through. */
  constructor(graph: Graph, onlyAsStop: RegExp) {
    this.#graph = graph;
    this.#onlyAsStop = onlyAsStop;
  }

  /** `stops` are names of states, and `''` is a fresh start. */
  marksOf(stops: Iterable<string>): Marks {
    const { id } = this.#graph;
    const taken = new Set<string>();
    const start = entered(this.#graph, id);
    let [state, latest] = [start, undefined as string | undefined];
    for (const stop of stops) {
      const way = stop === '' ? { state: start, arrows: [] } : this.#way(state, stop);
      for (const arrow of way.arrows) taken.add(arrow);
      [state, latest] = [way.state, way.arrows.at(-1) ?? (way.state === state ? latest : undefined)];
    }
    return { taken: [...taken], latest, state };
  }

  #way(from: string, stop: string): Way {
    const key = `${from} ${stop}`;
    if (!this.#ways.has(key)) this.#ways.set(key, this.#search(from, stop));
    return this.#ways.get(key) as Way;
  }

  #search(from: string, stop: string): Way {
    const graph = this.#graph;
    const goal = `${graph.id}.${stop}`;
    // Of two ways that are equally short, a cancel takes its own, and anything else that of the innermost state.
    const rank = ({ trigger, source }: Transition): number =>
      trigger === 'cancel' ? (stop === 'cancelled' ? Infinity : -1) : source.length;
    const transitions = graph.transitions.toSorted((a, b) => Math.sign(rank(b) - rank(a)) || 0);
    const reached = new Map<string, readonly string[]>([[from, []]]);
    for (const [state, arrows] of reached) {
      if (isWithin(state, goal)) return { state, arrows };
      const isDetour = this.#onlyAsStop.test(state) && ![from, goal].some((end) => topOf(end) === topOf(state));
      if (isDetour || graph.states.some(({ id, final }) => final && id === state)) continue;
      for (const { id, source, target } of transitions) {
        const next = target && isWithin(state, source) && entered(graph, target);
        if (next && !reached.has(next)) reached.set(next, [...arrows, id]);
      }
    }
    return { state: entered(graph, goal), arrows: [] };
  }
}
