import { RunchartError } from '../../base/errors.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import type { ExploreOptions } from '../report.ts';
import { type Choice, COMMIT, choicesOf, costOf, step } from './choices.ts';
import { Replay } from './replay.ts';
import type { Fault, Scenario } from './scenario.ts';
import { EDGES } from './script.ts';
import { stateKey } from './state-key.ts';
import type { Violation } from './witness.ts';

export interface Edge {
  readonly from: State;
  readonly label: string;
  readonly fault: Fault | undefined;
  /** Left out if a bound stopped the search before it went this way. */
  to: State | undefined;
}

export interface State {
  readonly id: number;
  /** The edge by which it was first reached, which is on a path with as few faults as any. */
  readonly via: Edge | undefined;
  readonly faults: number;
  readonly depth: number;
  readonly edges: Edge[];
  readonly hasEnded: boolean;
  readonly violations: readonly Violation[];
}

export interface Graph {
  readonly states: readonly State[];
  /** The ids of the machines' transitions that were taken. */
  readonly taken: ReadonlySet<string>;
  /** `undefined` if no path had to be left out for having had its faults. */
  readonly maxFaults: number | undefined;
  /** The bound that stopped the search, if one did. */
  readonly bound: { readonly message: string; readonly at: State } | undefined;
}

/** Each further fault multiplies the states by about three, and two are enough to fail during a recovery. */
const DEFAULT_MAX_FAULTS = 2;

export const diverged = (label: string, choices: readonly Choice[]): RunchartError =>
  new RunchartError(
    'invalid_input',
    `The path cannot go on with "${label}". The choices there are: ${choices.map((choice) => `"${choice.label}"`).join(', ') || 'none'}. If neither the agent nor the scenario has changed, one of them is not deterministic: reset its fakes in scenario.setup.`,
  );

async function follow(replay: Replay, edge: Edge): Promise<void> {
  if (edge.label === COMMIT && replay.stage.writes.length > 0) {
    replay.commit();
    await replay.rest();
    return;
  }
  const choices = choicesOf(replay);
  const choice = choices.find(({ label }) => label === edge.label);
  if (choice === undefined) throw diverged(edge.label, choices);
  await step(replay, choice);
}

function edgesTo(state: State): Edge[] {
  const edges: Edge[] = [];
  for (let edge = state.via; edge; edge = edge.from.via) edges.push(edge);
  return edges.reverse();
}

/**
 * Finds every state by replaying on the real runtime, since a live Run cannot be copied. Paths with fewer faults come
 * first, and a replay goes on for as long as it finds new states.
 */
export async function search(blueprint: Blueprint, scenario: Scenario<never>, options: ExploreOptions): Promise<Graph> {
  const { maxStates = 50_000, maxDepth = 200, onProgress } = options;
  const { maxFaults = DEFAULT_MAX_FAULTS } = scenario;
  const states: State[] = [];
  const byKey = new Map<string, State>();
  const taken = new Set<string>();
  const byFaults: Edge[][] = [[]];
  let transitions = 0;
  let leftOut = false;
  let bound: Graph['bound'];

  /** Records where a replay has got to, and returns an edge to go on with if the state is new. */
  async function arrive(replay: Replay, via: Edge | undefined): Promise<Edge | undefined> {
    for (const { id } of replay.takeTransitions()) taken.add(id);
    const { hasEnded } = replay;
    if (hasEnded) await replay.judge();
    const choices = choicesOf(replay);
    const key = stateKey(replay);
    const known = byKey.get(key);
    const faults = via ? via.from.faults + costOf(via) : 0;
    const depth = via ? via.from.depth + Number(via.label !== COMMIT) : 0;
    const state = known ?? {
      id: states.length,
      via,
      faults,
      depth,
      edges: [],
      hasEnded,
      violations: [...replay.witness.violations],
    };
    if (via) via.to = state;
    if (via && ++transitions % 200 === 0) onProgress?.({ states: states.length, transitions });
    if (known) return undefined;

    states.push(state);
    byKey.set(key, state);
    if (states.length > maxStates)
      bound = {
        message: `The search stopped at maxStates (${maxStates}). Narrow the scenario, raise the bound, or use walk().`,
        at: state,
      };
    if (depth >= maxDepth && !hasEnded)
      bound = {
        message: `A path reached maxDepth (${maxDepth}). The last list of replies repeats: does it let the model finish?`,
        at: state,
      };
    for (const { label, fault } of choices) {
      const edge: Edge = { from: state, label, fault, to: undefined };
      const cost = faults + costOf(edge);
      leftOut ||= cost > maxFaults;
      if (cost > maxFaults) continue;
      state.edges.push(edge);
      byFaults[cost] ??= [];
      byFaults[cost].push(edge);
    }
    return state.edges.find((edge) => costOf(edge) === 0);
  }

  async function explore(first: Edge | undefined): Promise<void> {
    const replay = new Replay(blueprint, scenario, EDGES, options.patienceMs);
    try {
      if (first === undefined) replay.watch();
      await replay.begin();
      if (first) for (const edge of edgesTo(first.from)) await follow(replay, edge);
      replay.watch();
      for (let edge = first ?? (await arrive(replay, undefined)); edge && !bound; edge = await arrive(replay, edge)) {
        await follow(replay, edge);
      }
    } finally {
      await replay.dispose();
    }
  }

  await explore(undefined);
  for (const edges of byFaults) for (const edge of edges) if (!edge.to && !bound) await explore(edge);
  return { states, taken, bound, maxFaults: leftOut ? maxFaults : undefined };
}
