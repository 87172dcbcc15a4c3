import { RunchartError } from '../../base/errors.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import type { ExploreOptions } from '../report.ts';
import { adviceFor } from './advice.ts';
import { type Choice, COMMIT, costOf } from './choice.ts';
import { choicesOf, step, writingLane } from './choices.ts';
import { type Edge, edgesTo, type Graph, type State, type Trail } from './graph.ts';
import { judge } from './judge.ts';
import { type Observed, Replay, type Setting } from './replay.ts';
import { type Fault, RARE_FAULTS } from './scenario.ts';
import { stateKey } from './state-key.ts';

/** Each further fault multiplies the states by about five, and two are enough to fail during a recovery. */
const DEFAULT_MAX_FAULTS = 2;

export const diverged = (label: string, choices: readonly Choice[]): RunchartError =>
  new RunchartError(
    'invalid_input',
    `The path cannot go on with "${label}". The choices there are: ${choices.map((choice) => `"${choice.label}"`).join(', ') || 'none'}. If neither the agent nor the scenario has changed, one of them is not deterministic: reset its fakes in scenario.setup.`,
  );

function follow(replay: Replay, { label }: Edge, known?: readonly Choice[]): Promise<void> {
  const writing = label === COMMIT && writingLane(replay);
  if (writing) return step(replay, { take: () => writing.commit() });
  const choices = known ?? choicesOf(replay);
  const choice = choices.find((each) => each.label === label);
  if (choice === undefined) throw diverged(label, choices);
  return step(replay, choice);
}

/** Where an edge leads once the store has saved all that it has. */
function restAfter(edge: Edge | undefined): State | undefined {
  const to = edge?.to;
  return to?.isSaving ? restAfter(to.edges[0]) : to;
}

/** Whether the host's own code is given every call's result, or every request. */
const seesHistory = ({ capabilities, plugins, config }: Blueprint): boolean =>
  plugins.some(({ onEvent, around }) => onEvent ?? around) ||
  capabilities.some(({ wrapRequest, prepareRequest }) => wrapRequest ?? prepareRequest) ||
  (config.context !== false && config.context?.window !== undefined);

/**
 * Finds every state by replaying on the real runtime, since a live Run cannot be copied. Paths with fewer faults come
 * first, and a replay goes on for as long as the state that it is in has a way that has not been tried.
 */
class Search {
  readonly states: State[] = [];
  readonly taken = new Set<string>();
  bound: Graph['bound'];
  hasLeftOut = false;
  readonly #setting: Setting & { readonly observed: Observed };
  readonly #options: ExploreOptions;
  readonly #reduces: boolean;
  readonly #assumed: string;
  readonly #byKey = new Map<string, State>();
  /** The edges that have yet to be taken, by the faults on the way to where they lead. */
  readonly #byFaults: Edge[][] = [[]];
  readonly #tried = new Set<string>();
  readonly #firstTo = new Map<string, Edge>();
  /** Edges that are not played, each with the one that leads to the same state. */
  readonly #twins = new Map<Edge, Edge>();
  #layer = 0;
  #transitions = 0;

  constructor(setting: Setting & { readonly observed: Observed }, options: ExploreOptions) {
    this.#setting = setting;
    this.#options = options;
    this.#reduces = options.reduce !== false;
    this.#assumed = JSON.stringify(setting.observed);
  }

  /** The user's code has read something that the keys so far have left out. */
  get isStale(): boolean {
    return JSON.stringify(this.#setting.observed) !== this.#assumed;
  }

  get maxFaults(): number {
    return this.#setting.scenario.maxFaults ?? DEFAULT_MAX_FAULTS;
  }

  async run(): Promise<void> {
    await this.#explore(undefined);
    for (; this.#layer < this.#byFaults.length; this.#layer++) {
      for (const edge of this.#byFaults[this.#layer] ?? []) {
        if (this.bound || this.isStale) return;
        if (this.#isOpen(edge)) await this.#explore(edge);
      }
    }
    for (const [edge, twin] of this.#twins) edge.to = twin.to;
  }

  /**
   * Whether an edge has yet to be played. It need not be if it commutes with an edge that led here, and the two have
   * been played in the other order.
   */
  #isOpen(edge: Edge): boolean {
    if (edge.to || this.#twins.has(edge)) return false;
    for (const before of edge.owner === undefined ? [] : edge.from.into) {
      const first = before.from.edges.find(({ label }) => label === edge.label);
      const second =
        first?.owner &&
        before.owner !== edge.owner &&
        restAfter(first)?.edges.find(({ label }) => label === before.label);
      if (!second || second.to === undefined || this.#hasRoom(edge)) continue;
      edge.to = restAfter(second);
      edge.owner = second.owner && edge.owner;
      if (edge.to) return false;
    }
    return true;
  }

  /** Whether a fault may strike during the writes that follow an edge, which differ with the order. */
  #hasRoom(edge: Edge): boolean {
    const { hasDisk } = this.#flags;
    return hasDisk && edge.from.faults + edge.cost < this.maxFaults;
  }

  #flags = { hasDisk: true, commutes: false };

  /** Unless the scenario lists its faults, the rarer ones take a path's whole allowance, and so strike alone. */
  #costOf(fault: Fault | undefined): number {
    const isAlone = fault !== undefined && RARE_FAULTS.includes(fault) && this.#setting.scenario.faults === undefined;
    return isAlone ? Math.max(1, Math.min(this.maxFaults, DEFAULT_MAX_FAULTS)) : costOf({ fault });
  }

  #addEdges(state: State, choices: readonly Choice[]): void {
    for (const { label, fault, owner, leadsTo, tries } of choices) {
      const edge: Edge = {
        from: state,
        label,
        fault,
        cost: this.#costOf(fault),
        owner: this.#flags.commutes ? owner : undefined,
        to: undefined,
      };
      const cost = state.faults + edge.cost;
      this.hasLeftOut ||= cost > this.maxFaults;
      if (cost > this.maxFaults) continue;
      const untried = this.#reduces ? tries?.()?.filter((each) => !this.#tried.has(each)) : undefined;
      if (untried?.length === 0) continue;
      for (const each of untried ?? []) this.#tried.add(each);
      state.edges.push(edge);
      const key = this.#reduces ? leadsTo?.() : undefined;
      const twin = key === undefined ? undefined : this.#firstTo.get(key);
      if (twin) this.#twins.set(edge, twin);
      else {
        if (key !== undefined) this.#firstTo.set(key, edge);
        this.#byFaults[cost] ??= [];
        this.#byFaults[cost].push(edge);
      }
    }
  }

  #checkBounds(state: State): void {
    const { maxStates = 100_000, maxDepth = 200 } = this.#options;
    const { scenario, observed } = this.#setting;
    if (this.#byKey.size > maxStates)
      this.bound = {
        at: state,
        message: `The search stopped at maxStates (${maxStates}). ${adviceFor(scenario, this.states, observed.history)}`,
      };
    if (state.depth >= maxDepth && !state.hasEnded)
      this.bound = {
        at: state,
        message: `A path reached maxDepth (${maxDepth}). The last list of replies repeats: does it let the model finish?`,
      };
  }

  /** Records where a replay has got to. A state with a write on its way is passed through, and not looked up. */
  async #arrive(replay: Replay, trail: Trail | undefined): Promise<{ state: State; choices?: readonly Choice[] }> {
    const via = trail?.edge;
    for (const id of replay.takeTransitionIds()) this.taken.add(id);
    const { hasEnded } = replay;
    const isSaving = writingLane(replay) !== undefined;
    const faults = via ? via.from.faults + via.cost : 0;
    if (hasEnded) await judge(replay);
    const choices = choicesOf(replay);
    const key = isSaving && this.#reduces ? undefined : stateKey(replay);
    const known = key === undefined ? undefined : this.#byKey.get(key);
    const state = known ?? {
      id: this.states.length,
      via,
      trail,
      faults,
      depth: via ? via.from.depth + Number(via.label !== COMMIT) : 0,
      edges: [],
      into: [],
      hasEnded,
      isSaving,
      violations: [...replay.violations],
    };
    if (via) via.to = state;
    if (via && ++this.#transitions % 200 === 0)
      this.#options.onProgress?.({ states: this.#byKey.size, transitions: this.#transitions });
    if (known) return { state, choices };
    this.states.push(state);
    if (key !== undefined) this.#byKey.set(key, state);
    this.#checkBounds(state);
    this.#addEdges(state, choices);
    return { state, choices };
  }

  /** A cancel comes last, since it ends the replay. */
  #nextFrom({ edges, faults }: State): Edge | undefined {
    const open = edges.filter((edge) => faults + edge.cost === this.#layer && this.#isOpen(edge));
    return open.find(({ fault }) => fault !== 'cancel') ?? open[0];
  }

  async #explore(first: Edge | undefined): Promise<void> {
    const replay = new Replay(this.#setting);
    const { observed, blueprint } = this.#setting;
    const hasHooks = blueprint.plugins.length > 0 || blueprint.capabilities.some(({ wrapCall }) => wrapCall);
    this.#flags = { hasDisk: replay.hasDisk, commutes: this.#reduces && !hasHooks && !observed.history };
    try {
      if (first === undefined) replay.watch();
      await replay.begin();
      if (first) for (const edge of edgesTo(first.from)) await follow(replay, edge);
      replay.watch();
      let at = first ? undefined : await this.#arrive(replay, undefined);
      let trail = first?.from.trail;
      let moving: { edge: Edge; noise: number } | undefined;
      for (
        let edge = first ?? this.#nextFrom(at?.state as State);
        edge && !this.bound;
        edge = this.#nextFrom(at.state)
      ) {
        if (edge.label !== COMMIT) moving = edge.owner === undefined ? undefined : { edge, noise: replay.noise };
        await follow(replay, edge, at?.choices);
        trail = { edge, before: trail };
        at = await this.#arrive(replay, trail);
        if (moving && moving.noise !== replay.noise) moving.edge.owner = undefined;
        if (moving?.edge.owner !== undefined && !at.state.isSaving) at.state.into.push(moving.edge);
      }
    } finally {
      await replay.dispose();
    }
  }
}

/** Searches, and begins again with finer keys whenever the user's code turns out to read more than they hold. */
export async function search(setting: Setting, options: ExploreOptions): Promise<Graph> {
  const isWhole = options.reduce === false;
  const observed = { executions: isWhole, result: isWhole, history: isWhole || seesHistory(setting.blueprint) };
  for (;;) {
    const attempt = new Search({ ...setting, observed }, options);
    await attempt.run();
    const { states, taken, bound, hasLeftOut, maxFaults, isStale } = attempt;
    if (!isStale) return { states, taken, bound, maxFaults: hasLeftOut ? maxFaults : undefined };
  }
}
