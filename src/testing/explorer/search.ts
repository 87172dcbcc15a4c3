import { RunchartError } from '../../base/errors.ts';
import type { Blueprint } from '../../define/blueprint.ts';
import type { ExploreOptions } from '../report.ts';
import { adviceFor } from './advice.ts';
import { type Choice, COMMIT, costOf } from './choice.ts';
import { choicesOf, eachChoice, step, writingLane } from './choices.ts';
import { type Edge, edgesTo, type Failing, type Graph, type State, type Trail } from './graph.ts';
import { breachOf, judge } from './judge.ts';
import { logsByEnding, pathOf } from './logs.ts';
import { whileSaving } from './paths.ts';
import { type Observed, Replay, type Setting } from './replay.ts';
import { DEFAULT_MAX_FAULTS, type Execution, type Fault, RARE_FAULTS } from './scenario.ts';
import { stateKey } from './state-key.ts';

export const diverged = (label: string, choices: readonly Choice[]): RunchartError =>
  new RunchartError(
    'invalid_input',
    `The path cannot go on with "${label}". The choices there are: ${choices.map((choice) => `"${choice.label}"`).join(', ') || 'none'}. If neither the agent nor the scenario has changed, one of them is not deterministic: reset its fakes in scenario.setup.`,
  );

function follow(replay: Replay, { label }: Edge, known?: readonly Choice[]): Promise<void> {
  const writing = label === COMMIT && writingLane(replay);
  if (writing) return step(replay, { take: () => writing.commit() });
  for (const choice of known ?? eachChoice(replay)) if (choice.label === label) return step(replay, choice);
  throw diverged(label, choicesOf(replay));
}

/** Whether the host's own code is given every call's result, or every request. */
const seesHistory = ({ capabilities, plugins, config }: Blueprint): boolean =>
  plugins.some(({ onEvent, around }) => onEvent ?? around) ||
  capabilities.some(({ wrapRequest, prepareRequest }) => wrapRequest ?? prepareRequest) ||
  (config.context !== false && config.context?.window !== undefined);

const NOTHING: readonly never[] = [];
/** Walking the graph costs so much less than playing it that it may have this many visits for each state of the bound. */
const VISITS_A_STATE = 30;

/**
 * Finds every state by replaying on the real runtime, since a live Run cannot be copied. Paths with fewer faults come
 * first, and a replay goes on for as long as the state that it is in has a way that has not been tried.
 */
class Search {
  readonly states: State[] = [];
  readonly taken = new Set<string>();
  readonly ofLogs: Failing[] = [];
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
  /** By state: the edges that are left out unless the one result that is tried there turns out to run the user's code. */
  readonly #postponed = new Map<State, Edge[]>();
  #opening: readonly Execution[] = NOTHING;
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

  get #maxStates(): number {
    return this.#options.maxStates ?? 100_000;
  }

  async run(): Promise<void> {
    await this.#explore(undefined);
    for (; this.#layer < this.#byFaults.length; this.#layer++) {
      for (const edge of this.#byFaults[this.#layer] ?? [])
        if (!edge.to && !this.bound && !this.isStale) await this.#explore(edge);
    }
    // Two cancels have only their endings in common, and not the writes on the way there.
    for (const [edge, { to, logged }] of this.#twins)
      Object.assign(edge, { to: to && edge.fault === 'cancel' ? whileSaving(to).at(-1) : to, logged });
    const { executions, order } = this.#setting.observed;
    if (executions && !order && !this.isStale) await this.#judgeLogs();
  }

  /** Plays each ending once, for its fakes and its result, and holds every log that leads there to the invariants. */
  async #judgeLogs(): Promise<void> {
    const start = this.states[0] as State;
    const endings = logsByEnding(start, this.#opening, this.maxFaults, VISITS_A_STATE * this.#maxStates);
    if (endings === undefined) this.#stopAt(start);
    for (const [state, visits] of endings ?? []) {
      await this.#replaying(state, async (replay) => {
        for (const [invariant, holds] of Object.entries(this.#setting.scenario.invariants ?? {})) {
          for (const visit of visits) {
            const message = await breachOf(replay, holds, visit.log.executions);
            if (message)
              this.ofLogs.push({ violation: { invariant, message }, faults: visit.faults, path: pathOf(visit) });
          }
        }
      });
    }
  }

  /** Unless the scenario lists its faults, the rarer ones take a path's whole allowance, and so strike alone. */
  #costOf(fault: Fault | undefined): number {
    const isAlone = fault !== undefined && RARE_FAULTS.includes(fault) && this.#setting.scenario.faults === undefined;
    return isAlone ? Math.max(1, Math.min(this.maxFaults, DEFAULT_MAX_FAULTS)) : costOf({ fault });
  }

  /**
   * The partial-order reduction. Once no fault can strike, it makes no difference when a result is handed over, as long
   * as a cancel cannot tell and no hook hears of it. So one call's result goes first, and the other orders are left out.
   */
  #firstResult(state: State, choices: readonly Choice[]): string | undefined {
    const { plugins, capabilities } = this.#setting.blueprint;
    if (!this.#reduces || state.isSaving || plugins.length > 0 || capabilities.some(({ wrapCall }) => wrapCall))
      return undefined;
    const { resultOf } = choices.find((choice) => choice.resultOf) ?? {};
    const isFree = ({ fault, leadsTo, tries }: Choice) =>
      fault === undefined || (fault === 'cancel' && (leadsTo ? leadsTo() : tries));
    return resultOf && choices.every(isFree) ? resultOf : undefined;
  }

  #schedule(edge: Edge): void {
    const cost = edge.from.faults + edge.cost;
    edge.from.edges.push(edge);
    this.#byFaults[cost] ??= [];
    this.#byFaults[cost].push(edge);
  }

  #addEdges(state: State, all: readonly Choice[]): void {
    const choices = all.filter(({ fault }) => state.faults + this.#costOf(fault) <= this.maxFaults);
    this.hasLeftOut ||= choices.length < all.length;
    const first = this.#firstResult(state, choices);
    if (first) this.#postponed.set(state, []);
    for (const { label, fault, resultOf, leadsTo, tries } of choices) {
      const edge: Edge = { from: state, label, fault, cost: this.#costOf(fault), logged: NOTHING, to: undefined };
      const untried = this.#reduces ? tries?.().filter((each) => !this.#tried.has(each)) : undefined;
      for (const each of untried ?? NOTHING) this.#tried.add(each);
      const key = this.#reduces ? leadsTo?.() : undefined;
      const twin = key === undefined || untried?.length ? undefined : this.#firstTo.get(key);
      if (key !== undefined && !this.#firstTo.has(key)) this.#firstTo.set(key, edge);
      if (twin) {
        state.edges.push(edge);
        this.#twins.set(edge, twin);
      } else if (untried?.length === 0 && !leadsTo) continue;
      else if (first && resultOf !== first && !fault && !untried) this.#postponed.get(state)?.push(edge);
      else this.#schedule(edge);
    }
  }

  #stopAt(at: State): void {
    const { scenario, observed } = this.#setting;
    this.bound ??= {
      at,
      message: `The search stopped at maxStates (${this.#maxStates}). ${adviceFor(scenario, this.states, observed.history)}`,
    };
  }

  /**
   * Records where a replay has got to. A state with a write on its way is passed through, and not looked up, unless a
   * write has just failed: those can follow each other for ever with no rest between.
   */
  async #arrive(replay: Replay, trail: Trail | undefined): Promise<{ state: State; choices?: readonly Choice[] }> {
    for (const id of replay.takeTransitionIds()) this.taken.add(id);
    const { maxDepth = 200, onProgress } = this.#options;
    const { hasEnded } = replay;
    const via = trail?.edge;
    const isSaving = writingLane(replay) !== undefined;
    if (hasEnded) await judge(replay);
    const choices = choicesOf(replay);
    const key = isSaving && this.#reduces && via?.fault !== 'write-error' ? undefined : stateKey(replay);
    const known = key === undefined ? undefined : this.#byKey.get(key);
    const state = known ?? {
      id: this.states.length,
      via,
      trail,
      faults: via ? via.from.faults + via.cost : 0,
      depth: via ? via.from.depth + Number(via.label !== COMMIT) : 0,
      edges: [],
      hasEnded,
      isSaving,
      violations: [...replay.violations],
    };
    if (via) via.to = state;
    if (via && ++this.#transitions % 200 === 0)
      onProgress?.({ states: this.#byKey.size, transitions: this.#transitions });
    if (known) return { state, choices };
    this.states.push(state);
    if (key !== undefined) this.#byKey.set(key, state);
    if (this.#byKey.size > this.#maxStates) this.#stopAt(state);
    if (state.depth >= maxDepth && !hasEnded)
      this.bound = {
        at: state,
        message: `A path reached maxDepth (${maxDepth}). The last list of replies repeats: does it let the model finish?`,
      };
    this.#addEdges(state, choices);
    return { state, choices };
  }

  /** A cancel comes last, since it ends the replay. */
  #nextFrom({ edges, faults }: State): Edge | undefined {
    const open = edges.filter((edge) => faults + edge.cost === this.#layer && !edge.to && !this.#twins.has(edge));
    return open.find(({ fault }) => fault !== 'cancel') ?? open[0];
  }

  async #replaying(state: State | undefined, work: (replay: Replay) => Promise<void>): Promise<void> {
    const replay = new Replay(this.#setting);
    try {
      if (state === undefined) replay.watch();
      await replay.begin();
      for (const edge of state ? edgesTo(state) : NOTHING) await follow(replay, edge);
      await work(replay);
    } finally {
      await replay.dispose();
    }
  }

  #explore(first: Edge | undefined): Promise<void> {
    return this.#replaying(first?.from, async (replay) => {
      replay.watch();
      if (first === undefined) this.#opening = [...replay.log];
      let at = first ? undefined : await this.#arrive(replay, undefined);
      let trail = first?.from.trail;
      for (
        let edge = first ?? this.#nextFrom(at?.state as State);
        edge && !this.bound;
        edge = this.#nextFrom(at.state)
      ) {
        const [noise, logged] = [replay.noise, replay.log.length];
        await follow(replay, edge, at?.choices);
        if (replay.log.length > logged) edge.logged = replay.log.slice(logged);
        if (replay.noise !== noise) this.#takeUpPostponed(edge);
        trail = { edge, before: trail };
        at = await this.#arrive(replay, trail);
        // What follows a write is in no key, so only the replay that found such a state can go on from it.
        if (at.state.isSaving && at.state.trail !== trail) return;
        // Keys leave out the tries that the allowed faults cannot use up, and this replay has had more than that state.
        if (at.state.faults < edge.from.faults + edge.cost) return;
      }
    });
  }

  /** The user's code has followed this edge, so the last state at rest before it needs all its orders after all. */
  #takeUpPostponed({ from }: Edge): void {
    if (from.isSaving && from.via) this.#takeUpPostponed(from.via);
    else for (const edge of this.#postponed.get(from)?.splice(0) ?? NOTHING) this.#schedule(edge);
  }
}

/** Searches, and begins again with finer keys whenever the user's code turns out to read more than they hold. */
export async function search(setting: Setting, options: ExploreOptions): Promise<Graph> {
  const all = options.reduce === false;
  const observed = {
    executions: all,
    order: all,
    tries: all,
    result: all,
    history: all || seesHistory(setting.blueprint),
  };
  for (;;) {
    const attempt = new Search({ ...setting, observed }, options);
    await attempt.run();
    const { states, taken, bound, ofLogs, hasLeftOut, maxFaults, isStale } = attempt;
    if (!isStale) return { states, taken, bound, ofLogs, maxFaults: hasLeftOut ? maxFaults : undefined };
  }
}
