// What the tests of planted bugs share: each expects a bug to be found, and then the mended code to pass.
import type { Agent } from 'runchart';
import { type Counterexample, explore, type Report, replay, type Scenario } from 'runchart/testing';
import { expect } from 'vitest';

/** An agent and its scenario, with the bug or without. */
export type Plant = (hasBug: boolean) => { agent: Agent<unknown>; scenario: Scenario };

/** Runs a counterexample's `replay` line, as it is printed. */
export const runLine = (line: string, agent: Agent<unknown>, scenario: Scenario): Promise<void> =>
  new Function('replay', 'agent', 'scenario', `return (async () => { ${line} })()`)(replay, agent, scenario);

export async function passes(agent: Agent<unknown>, scenario: Scenario): Promise<Report> {
  const report = await explore(agent, scenario);
  expect(report.failures.map(({ invariant, message, path }) => ({ invariant, message, path }))).toEqual([]);
  expect(report.complete).toBe(true);
  return report;
}

/** The scenario's first invariant must be the only one to fail, and its line must show that again. */
export async function fails(agent: Agent<unknown>, scenario: Scenario): Promise<Counterexample> {
  const [invariant] = Object.keys(scenario.invariants ?? {});
  const { failures, complete } = await explore(agent, scenario);
  const others = failures.filter((each) => each.invariant !== invariant);
  expect(others.map(({ message, path }) => ({ message, path }))).toEqual([]);
  expect([complete, failures.length]).toEqual([true, 1]);
  await expect(runLine(failures[0].replay, agent, scenario)).rejects.toThrow(`"${invariant}" fails.`);
  return failures[0];
}

export async function foundAndMended(plant: Plant): Promise<Counterexample> {
  const [buggy, mended] = [plant(true), plant(false)];
  const failure = await fails(buggy.agent, buggy.scenario);
  await passes(mended.agent, mended.scenario);
  return failure;
}

/** A scenario's `setup` and `world` for fakes that keep their state in one object. */
export function resetting<State extends object>(state: State) {
  const initial = structuredClone(state);
  return { setup: () => Object.assign(state, structuredClone(initial)), world: () => state };
}
