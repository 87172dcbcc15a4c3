import type { Arbitrary, GeneratorValue } from 'fast-check';
import { checkOptions, is } from '../base/options.ts';
import type { Agent } from '../define/agent.ts';
import { blueprintFor } from '../define/blueprint.ts';
import { arbitraryOf } from './explorer/arbitrary.ts';
import { type Choice, costOf } from './explorer/choice.ts';
import { describeExecution } from './explorer/counterexample.ts';
import { coverageOf, executionsOf, play } from './explorer/play.ts';
import { Replay } from './explorer/replay.ts';
import { checkScenario, type WalkScenario } from './explorer/scenario.ts';
import type { Source } from './explorer/script.ts';
import { Reach } from './explorer/vacuity.ts';
import type { Counterexample, Report } from './report.ts';

export interface WalkOptions {
  /** How many paths to try. Default 500. */
  readonly runs?: number;
  /** The same seed gives the same paths. Default 1. */
  readonly seed?: number;
}

export interface WalkReport extends Pick<Report, 'failures' | 'coverage'> {
  /** The paths that were tried before shrinking began. */
  readonly runs: number;
  readonly seed: number;
}

/** How many choices of a path are drawn. After them it takes the first that is no fault, until it ends. */
const DRAWN_CHOICES = 80;

/** Which of the choices to take, and whether from among the faults. Both shrink towards the plain path. */
interface Roll {
  readonly fault: boolean;
  readonly index: number;
}

function chooser(picks: readonly Roll[], maxFaults: number): (choices: readonly Choice[]) => Choice | undefined {
  let next = 0;
  let faults = 0;
  return (choices) => {
    const { fault = false, index = 0 } = picks[next++] ?? {};
    const allowed = choices.filter((choice) => Boolean(choice.fault) === fault && faults + costOf(choice) <= maxFaults);
    const choice = allowed[index % allowed.length] ?? choices.find((each) => !each.fault);
    faults += choice ? costOf(choice) : 0;
    return choice;
  };
}

/**
 * Tries seeded random paths through the choices that `explore` takes all of, for scenarios too large for that. Replies
 * and results may be fast-check arbitraries. A failure is shrunk, in its choices and in its data.
 */
export async function walk<Output>(
  agent: Agent<Output>,
  scenario: WalkScenario<NoInfer<Output>> = {},
  options: WalkOptions = {},
): Promise<WalkReport> {
  checkScenario(scenario, true);
  checkOptions('invalid_input', 'options', options, { runs: is.wholeNumber(1), seed: is.wholeNumber(0) });
  const { runs = 500, seed = 1 } = options;
  const fc = await import('fast-check');
  const blueprint = blueprintFor(agent);
  const taken = new Set<string>();
  let failure: Counterexample | undefined;
  let mistake: unknown;
  const reach = new Reach();
  const line = `await walk(agent, scenario, { seed: ${seed}, runs: ${runs} })`;

  // `gen` can shrink a value only if it is drawn again through the same function.
  const builders = new WeakMap<object, () => Arbitrary<unknown>>();
  const builderOf = (key: object, build: () => Arbitrary<unknown>) =>
    builders.get(key) ?? (builders.set(key, build) && build);
  const sourceOf = (draw: GeneratorValue): Source => ({
    draw: <Value>(arbitrary: object) => draw(builderOf(arbitrary, () => arbitrary as Arbitrary<Value>)) as Value,
    argumentsFor: (schema) => [draw(builderOf(schema, () => arbitraryOf(fc, schema)))],
    freeSteps: 4,
  });

  const pick = fc.record({ fault: fc.nat(7).map((roll) => roll === 5), index: fc.nat(59) });
  const picks = fc.array(pick, { maxLength: DRAWN_CHOICES, size: 'max' });
  const property = fc.asyncProperty(picks, fc.gen(), async (drawn, draw) => {
    const replay = new Replay({ blueprint, scenario, source: sourceOf(draw), reach });
    const steps = await play(replay, chooser(drawn, scenario.maxFaults ?? Infinity)).catch((error) => {
      mistake ??= error;
      return [];
    });
    for (const { transitions } of steps) for (const { id } of transitions) taken.add(id);
    // While shrinking, only the same failure counts.
    const violation = replay.violations.find(({ invariant }) => !failure || invariant === failure.invariant);
    if (violation === undefined) return true;
    const executions = executionsOf(replay);
    const ran = executions.map((each) => describeExecution(each, replay.lanes.length > 1));
    failure = { ...violation, path: steps.map(({ choice }) => choice), steps, executions, ran, replay: line };
    return false;
  });
  const { numRuns } = await fc.check(property, { numRuns: runs, seed });
  if (mistake) throw mistake;
  const empty = reach.violation(scenario, false);
  if (empty)
    failure ??= {
      invariant: empty.invariant,
      message: empty.message,
      path: [],
      steps: [],
      executions: [],
      ran: [],
      replay: line,
    };
  return { runs: numRuns, seed, failures: failure ? [failure] : [], coverage: coverageOf(taken) };
}
