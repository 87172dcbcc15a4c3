import { RunchartError } from '../base/errors.ts';
import { checkOptions, is } from '../base/options.ts';
import type { Agent } from '../define/agent.ts';
import { blueprintFor } from '../define/blueprint.ts';
import { loadPriceList } from '../model/prices.ts';
import { breaksAfter, counterexampleOf, errorOf, untilBroken } from './explorer/counterexample.ts';
import type { Edge, Graph, State } from './explorer/graph.ts';
import { coveringPaths, shortestPaths, waysOut } from './explorer/paths.ts';
import { coverageOf, playPath } from './explorer/play.ts';
import type { Setting } from './explorer/replay.ts';
import { checkScenario, type Scenario } from './explorer/scenario.ts';
import { EDGES } from './explorer/script.ts';
import { search } from './explorer/search.ts';
import { Reach } from './explorer/vacuity.ts';
import { CAN_END, type Violation } from './explorer/witness.ts';
import type { Counterexample, ExploreOptions, ReplayOptions, Report } from './report.ts';

export interface PathTest {
  readonly name: string;
  readonly path: readonly string[];
  /** Plays the path, and rejects if an invariant fails on it. */
  run(): Promise<void>;
}

const COMPLETE = 'the search is complete';
/** How many of the shortest paths that end in a failure are looked at for where it first broke. */
const CANDIDATES = 12;
const OPTIONS_SHAPE = {
  maxStates: is.wholeNumber(1),
  maxDepth: is.wholeNumber(1),
  patienceMs: is.wholeNumber(1),
  reduce: is.boolean,
  onProgress: is.function,
};

const labelsOf = (edges: readonly Edge[]): string[] => edges.map(({ label }) => label);

async function settingOf(
  agent: Agent<unknown>,
  scenario: Scenario<never>,
  patienceMs: number | undefined,
): Promise<Setting> {
  // Loading is real I/O, which the search would take for a Run that is stuck.
  if (agent.config.prices === 'list' || agent.config.limits?.cost !== undefined) await loadPriceList();
  checkScenario(scenario, false);
  return { blueprint: blueprintFor(agent), scenario, source: EDGES, patienceMs };
}

/** Plays one path, as a failure or a path test names it, and rejects if an invariant fails on it. */
export async function replay<Output>(
  agent: Agent<Output>,
  scenario: Scenario<NoInfer<Output>>,
  path: readonly string[],
  { patienceMs, invariant }: ReplayOptions = {},
): Promise<void> {
  checkOptions('invalid_input', 'replay()', { path }, { path: is.listOf(is.string) }, ['path']);
  const setting = await settingOf(agent, scenario, patienceMs);
  if (invariant !== undefined && !Object.hasOwn(scenario.invariants ?? {}, invariant))
    throw new RunchartError('invalid_input', `The scenario has no invariant '${invariant}'.`);
  const { violations } = await playPath(setting, path);
  const violation = violations.find((each) => invariant === undefined || each.invariant === invariant);
  if (violation) throw errorOf(await counterexampleOf(setting, violation, path));
}

/** What only the whole search shows: a bound that was hit, a state with no way out but a fault, or calls that got nowhere. */
function graphViolations(
  graph: Graph,
  vacuity: (wentEverywhere: boolean) => Violation | undefined,
): [State, Violation][] {
  const { states, bound } = graph;
  const empty = vacuity(!bound && states.every(({ violations, hasEnded }) => hasEnded || violations.length === 0));
  const found: [State, Violation][] = empty ? [[states[0] as State, empty]] : [];
  if (bound) return [...found, [bound.at, { invariant: COMPLETE, message: bound.message, isOfSearch: true }]];
  const ways = waysOut(graph);
  const stuck: Violation = {
    invariant: CAN_END,
    message: 'From here, only a fault or a cancel ends the Run.',
    isOfSearch: true,
  };
  return found.concat(states.filter((state) => !ways.has(state)).map((state) => [state, stuck]));
}

async function searched(agent: Agent<unknown>, scenario: Scenario<never>, options: ExploreOptions) {
  checkOptions('invalid_input', 'options', options, OPTIONS_SHAPE);
  const setting = await settingOf(agent, scenario, options.patienceMs);
  const reach = new Reach();
  const graph = await search({ ...setting, reach }, options);
  return {
    setting,
    graph,
    ofGraph: graphViolations(graph, (wentEverywhere) => reach.violation(scenario, wentEverywhere)),
  };
}

async function failuresOf(
  setting: Setting,
  graph: Graph,
  found: readonly (readonly [State, Violation])[],
): Promise<Counterexample[]> {
  const shortest = found.length > 0 ? shortestPaths(graph) : () => [];
  const all = found
    .map(([state, violation]) => ({
      violation,
      faults: state.faults,
      path: labelsOf(shortest(state)) as readonly string[],
    }))
    .concat(graph.ofLogs)
    .sort((a, b) => a.path.length - b.path.length || a.faults - b.faults);
  const failures: Counterexample[] = [];
  for (const invariant of new Set(all.map(({ violation }) => violation.invariant))) {
    const candidates = all.filter(({ violation }) => violation.invariant === invariant).slice(0, CANDIDATES);
    const cut = [];
    for (const each of candidates) cut.push({ ...each, length: await breaksAfter(setting, invariant, each.path) });
    const { violation, path, length } = cut.reduce((best, each) => (each.length < best.length ? each : best));
    failures.push(await counterexampleOf(setting, violation, await untilBroken(setting, invariant, path, length)));
  }
  return failures;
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
  const { setting, graph, ofGraph } = await searched(agent, scenario, options);
  const ofStates = graph.states.flatMap((state) => state.violations.map((violation) => [state, violation] as const));
  return {
    complete: graph.bound === undefined,
    ...(graph.maxFaults !== undefined && { maxFaults: graph.maxFaults }),
    states: graph.states.filter(({ isSaving }) => !isSaving).length,
    transitions: graph.states.reduce((count, { edges }) => count + edges.filter(({ to }) => to).length, 0),
    failures: await failuresOf(setting, graph, [...ofStates, ...ofGraph]),
    coverage: coverageOf(graph.taken),
  };
}

/** Named tests, for `test.each` or any other runner, whose paths together take every transition of a scenario. */
export async function pathTests<Output>(
  agent: Agent<Output>,
  scenario: Scenario<NoInfer<Output>> = {},
  options: ExploreOptions = {},
): Promise<PathTest[]> {
  const { setting, graph, ofGraph } = await searched(agent, scenario, options);
  const failing = (await failuresOf(setting, graph, ofGraph)).map(
    (failure): PathTest => ({
      name: failure.invariant,
      path: failure.path,
      run: () => Promise.reject(errorOf(failure)),
    }),
  );
  const tests = coveringPaths(graph).map((edges): PathTest => {
    const path = labelsOf(edges);
    return { name: path.join(' → '), path, run: () => replay(agent, scenario, path, options) };
  });
  return [...failing, ...tests];
}
