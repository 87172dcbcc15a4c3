import type { Execution } from './explorer/scenario.ts';

/** Transition ids, as `transitionsOf` in `runchart/machines` gives them. */
export interface MachineCoverage {
  readonly taken: readonly string[];
  readonly missed: readonly string[];
}

/** The actor that took a transition. With neither name, it is the Run that has the Thread. */
export interface Taker {
  /** A call, such as `refund#1`, or `clerk#1/refund#1` inside a sub-agent. */
  readonly call?: string;
  /** Another Run: a sub-agent's, by the name of its call, or `refused` for the loser of a double resume. */
  readonly run?: string;
  /** Which of the scenario's `threads` it is in, from 0, if there are several. */
  readonly thread?: number;
}

/** One choice on a path, and what the machines did in response. */
export interface PathStep {
  readonly choice: string;
  readonly transitions: readonly ({ readonly id: string } & Taker)[];
}

export interface Counterexample {
  readonly invariant: string;
  /** What was wrong, in a sentence. */
  readonly message: string;
  /** The shortest path to it, as readable choices. It ends where the invariant breaks. */
  readonly path: readonly string[];
  readonly steps: readonly PathStep[];
  /** The calls and steps that were executed on that path, in order. `ran` has the same as sentences. */
  readonly executions: readonly Execution[];
  readonly ran: readonly string[];
  /** One line of code that plays the path again. */
  readonly replay: string;
}

/** What `explore` found. It is plain JSON. */
export interface Report {
  /** False if a bound stopped the search. `failures` then has an entry that says so. */
  readonly complete: boolean;
  /** Set when the scenario has paths with more faults than its `maxFaults`, which are not part of the search. */
  readonly maxFaults?: number;
  readonly states: number;
  readonly transitions: number;
  readonly failures: readonly Counterexample[];
  readonly coverage: { readonly run: MachineCoverage; readonly call: MachineCoverage };
}

export interface ExploreOptions {
  /** The search stops, incomplete, at this many states. Default 100,000. */
  readonly maxStates?: number;
  /** And at paths of this many choices. Default 200. */
  readonly maxDepth?: number;
  /** How long the agent's own callbacks and real tool bodies may take between two choices. Default 5,000. */
  readonly patienceMs?: number;
  /** `false` plays every order and merges only equal states. It finds the same failures, much more slowly. */
  readonly reduce?: boolean;
  readonly onProgress?: (progress: { readonly states: number; readonly transitions: number }) => void;
}

export interface ReplayOptions extends Pick<ExploreOptions, 'patienceMs'> {
  /** Checks only this one of the scenario's invariants. A rule about endings may not hold where a path stops short. */
  readonly invariant?: string | undefined;
}
