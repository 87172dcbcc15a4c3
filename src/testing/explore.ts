import { checkOptions, is } from '../base/options.ts';
import type { Agent } from '../define/agent.ts';
import { type Blueprint, blueprintFor } from '../define/blueprint.ts';
import { loadPriceList } from '../model/prices.ts';
import { COMMIT } from './explorer/choices.ts';
import { coveringPaths, shortestPaths, waysOut } from './explorer/paths.ts';
import { coverageOf, play } from './explorer/play.ts';
import { Replay } from './explorer/replay.ts';
import { checkScenario, type Scenario } from './explorer/scenario.ts';
import { EDGES } from './explorer/script.ts';
import { diverged, type Edge, type Graph, type State, search } from './explorer/search.ts';
import { CAN_END, type Violation } from './explorer/witness.ts';
import type { Counterexample, ExploreOptions, Report } from './report.ts';

export interface PathTest {
  readonly name: string;
  readonly path: readonly string[];
  /** Plays the path, and rejects if an invariant fails on it. */
  run(): Promise<void>;
}

const COMPLETE = 'the search is complete';
const OPTIONS_SHAPE = {
  maxStates: is.wholeNumber(1),
  maxDepth: is.wholeNumber(1),
  patienceMs: is.wholeNumber(1),
  onProgress: is.function,
};

const labelsOf = (edges: readonly Edge[] = []): string[] => edges.map(({ label }) => label);

async function playPath(blueprint: Blueprint, scenario: Scenario<never>, path: readonly string[], patienceMs?: number) {
  const replay = new Replay(blueprint, scenario, EDGES, patienceMs);
  const left = [...path];
  const steps = await play(replay, (choices) => {
    const named = choices.find(({ label }) => label === left[0]);
    if (named) left.shift();
    const choice = named ?? choices.find(({ label }) => label === COMMIT);
    if (!choice && left[0] !== undefined) throw diverged(left[0], choices);
    return choice;
  });
  if (left[0] !== undefined && replay.witness.violations.length === 0) throw diverged(left[0], []);
  return { steps, violations: replay.witness.violations };
}

const replayLine = (path: readonly string[]): string => `await replay(agent, scenario, ${JSON.stringify(path)})`;

function failureError({ invariant, message }: Violation, path: readonly string[], line: string): Error {
  const steps = path.map((label, index) => `  ${index + 1}. ${label}`).join('\n');
  return Object.assign(new Error(`"${invariant}" fails. ${message}\n${steps}\nTo play it again: ${line}`), {
    name: 'InvariantError',
  });
}

/** Plays one path, as a failure or a path test names it, and rejects if an invariant fails on it. */
export async function replay<Output>(
  agent: Agent<Output>,
  scenario: Scenario<NoInfer<Output>>,
  path: readonly string[],
  { patienceMs }: Pick<ExploreOptions, 'patienceMs'> = {},
): Promise<void> {
  checkScenario(scenario, false);
  const [violation] = (await playPath(blueprintFor(agent), scenario, path, patienceMs)).violations;
  if (violation) throw failureError(violation, path, replayLine(path));
}

/** What only the whole graph shows: a bound that was hit, or a state with no way out but a fault. */
function graphViolations(graph: Graph): [State, Violation][] {
  if (graph.bound) return [[graph.bound.at, { invariant: COMPLETE, message: graph.bound.message }]];
  const ways = waysOut(graph);
  const violation = { invariant: CAN_END, message: 'From here, only a fault or a cancel ends the Run.' };
  return graph.states.filter((state) => !ways.has(state)).map((state) => [state, violation]);
}

async function searched(agent: Agent<unknown>, scenario: Scenario<never>, options: ExploreOptions) {
  // Loading is real I/O, which the search would take for a Run that is stuck.
  if (agent.config.prices === 'list' || agent.config.limits?.cost !== undefined) await loadPriceList();
  checkScenario(scenario, false);
  checkOptions('invalid_input', 'options', options, OPTIONS_SHAPE);
  const graph = await search(blueprintFor(agent), scenario, options);
  return { graph, ofGraph: graphViolations(graph) };
}

/**
 * Visits every state that a scenario can reach on the real runtime, under every order of replies, results, answers
 * and faults, and checks the invariants. Each one that fails is reported once, with its shortest path.
 */
export async function explore<Output>(
  agent: Agent<Output>,
  scenario: Scenario<NoInfer<Output>> = {},
  options: ExploreOptions = {},
): Promise<Report> {
  const { graph, ofGraph } = await searched(agent, scenario, options);
  const found = [
    ...graph.states.flatMap((state) => state.violations.map((violation): [State, Violation] => [state, violation])),
    ...ofGraph,
  ];
  const failures = new Map<string, Counterexample>();
  if (found.length > 0) {
    const shortest = await shortestPaths(graph);
    const length = (state: State): number => shortest.get(state)?.length ?? 0;
    for (const [state, violation] of found.sort(([a], [b]) => length(a) - length(b) || a.faults - b.faults)) {
      if (failures.has(violation.invariant)) continue;
      const path = labelsOf(shortest.get(state));
      const { steps } = await playPath(blueprintFor(agent), scenario, path, options.patienceMs);
      failures.set(violation.invariant, { ...violation, path, steps, replay: replayLine(path) });
    }
  }
  return {
    complete: graph.bound === undefined,
    ...(graph.maxFaults !== undefined && { maxFaults: graph.maxFaults }),
    states: graph.states.length,
    transitions: graph.states.reduce((count, { edges }) => count + edges.filter(({ to }) => to).length, 0),
    failures: [...failures.values()],
    coverage: coverageOf(graph.taken),
  };
}

/** Named tests, for `test.each` or any other runner, whose paths together take every transition of a scenario. */
export async function pathTests<Output>(
  agent: Agent<Output>,
  scenario: Scenario<NoInfer<Output>> = {},
  options: ExploreOptions = {},
): Promise<PathTest[]> {
  const { graph, ofGraph } = await searched(agent, scenario, options);
  const shortest = await shortestPaths(graph);
  const tests = coveringPaths(graph, shortest).map((edges): PathTest => {
    const path = labelsOf(edges);
    return { name: path.join(' → '), path, run: () => replay(agent, scenario, path, options) };
  });
  const [state, violation] = ofGraph[0] ?? [];
  if (!state || !violation) return tests;
  const path = labelsOf(shortest.get(state));
  return [
    { name: violation.invariant, path, run: () => Promise.reject(failureError(violation, path, replayLine(path))) },
    ...tests,
  ];
}
