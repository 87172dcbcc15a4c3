import type { Transition } from '../machines/transitions.ts';

export type MachineName = 'run' | 'tool-call';

export interface ChartState {
  readonly id: string;
  readonly name: string;
  readonly description: string | undefined;
  readonly initial: boolean;
  readonly final: boolean;
  readonly entry: readonly string[];
  readonly states: readonly ChartState[];
}

/** A machine as plain data. This is also the JSON chart. */
export interface Graph extends ChartState {
  readonly transitions: readonly Transition[];
  /** The ids of the transitions that are taken when nothing goes wrong. */
  readonly mainPath: readonly string[];
}

export const flatten = (state: ChartState): ChartState[] => [state, ...state.states.flatMap(flatten)];

export const isWithin = (id: string, outer: string): boolean => `${id}.`.startsWith(`${outer}.`);
